version: v2
modules:
  - path: .
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # The service is sparkgate.v1.Gateway, and its name is in the path of every call.
    - SERVICE_SUFFIX
    # gRPC answers with the same objects as REST: Get returns a Run, not a GetResponse.
    - RPC_RESPONSE_STANDARD_NAME
    # For the same reason calls share an answer, as Submit, Replace and Cancel share RunResult.
    - RPC_REQUEST_RESPONSE_UNIQUE
breaking:
  use:
    # The strictest set: it protects generated code as well as the wire.
    - FILE
