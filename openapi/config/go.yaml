generatorName: go
# Together, the module path sparkgate.local/sdk/go, which a `replace` line points at the folder.
gitHost: sparkgate.local
gitUserId: sdk
gitRepoId: go
additionalProperties:
  packageName: sparkgate
  # Go's constants share one scope, and two enums have a RUNNING.
  enumClassPrefix: true
