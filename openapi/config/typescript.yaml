generatorName: typescript-fetch
additionalProperties:
  npmName: sparkgate-sdk
  supportsES6: true
nameMappings:
  # Not a reserved word in TypeScript, although the generator would write `_final`.
  final: final
