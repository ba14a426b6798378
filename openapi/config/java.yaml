generatorName: java
additionalProperties:
  library: native
  groupId: dev.sparkgate
  artifactId: sparkgate-sdk
  invokerPackage: dev.sparkgate.sdk
  apiPackage: dev.sparkgate.sdk.api
  modelPackage: dev.sparkgate.sdk.model
  openApiNullable: false
  # A builder for each call, in place of a row of nulls.
  useSingleRequestParameter: true
