generatorName: python
additionalProperties:
  # The package in python/ has the name `sparkgate`.
  packageName: sparkgate_sdk
  projectName: sparkgate-sdk
