$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
required: [image, replicas, ipv6, namespaces, auth, tls, logFormat, otlpEndpoint, logArchive, uiUrl, historyUrl, extraArgs,
  extraEnv, extraEnvFrom, extraVolumes, extraVolumeMounts, shutdownDelaySeconds, terminationGracePeriodSeconds, tmpSizeLimit,
  podAnnotations, podLabels, podSecurityContext, priorityClassName, nodeSelector, tolerations, affinity, spreadOver, disruptionBudget,
  serviceAccount, service, ingress, serviceMonitor, prometheusRule, dashboard, crds, cleanup]
properties:
  image:
    type: object
    additionalProperties: false
    required: [repository, tag, digest, pullPolicy, pullSecrets]
    properties:
      repository: {type: string, minLength: 1}
      tag: {type: string, pattern: '^[A-Za-z0-9_.-]*$'}
      digest: {type: string, pattern: '^(sha256:[0-9a-f]{64})?$'}
      pullPolicy:
        enum: [Always, IfNotPresent, Never]
      pullSecrets:
        type: array
        items: {type: string, minLength: 1}
  replicas: {type: integer, minimum: 0}
  ipv6: {type: boolean}
  namespaces:
    type: array
    items: {type: string, pattern: '^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$'}
    uniqueItems: true
  auth:
    type: object
    additionalProperties: false
    required: [modes, tokenAudiences, cache, oidc]
    properties:
      modes:
        type: array
        items:
          enum: [kubernetes, oidc, none]
        minItems: 1
        uniqueItems: true
        if:
          contains: {const: none}
        then: {maxItems: 1}
      tokenAudiences:
        type: array
        items: {type: string, minLength: 1}
      cache: {type: string, pattern: '^[1-9][0-9]*[sm]$'}
      oidc:
        type: object
        additionalProperties: false
        required: [issuer, audience, caConfigMap, userClaim, groupsClaim, prefix]
        properties:
          issuer: {$ref: '#/definitions/optionalUrl'}
          audience: {type: string}
          caConfigMap: {$ref: '#/definitions/optionalName'}
          userClaim: {type: string, minLength: 1}
          groupsClaim: {type: string, minLength: 1}
          prefix: {type: string, minLength: 1}
    if:
      properties:
        modes:
          contains: {const: oidc}
    then:
      properties:
        oidc:
          properties:
            issuer: {type: string, minLength: 1}
            audience: {type: string, minLength: 1}
  tls:
    type: object
    additionalProperties: false
    required: [secretName]
    properties:
      secretName: {$ref: '#/definitions/optionalName'}
  logFormat:
    enum: [text, json]
  otlpEndpoint: {$ref: '#/definitions/optionalUrl'}
  logArchive: {type: string}
  uiUrl: {type: string}
  historyUrl: {type: string}
  extraArgs:
    type: array
    items:
      type: string
      not: {pattern: ^--(auth|listen|namespace|lease-namespace|shutdown-delay)(=|$)}
  extraEnv:
    type: array
    items: {type: object}
  extraEnvFrom:
    type: array
    items: {type: object}
  extraVolumes:
    type: array
    items: {type: object}
  extraVolumeMounts:
    type: array
    items: {type: object}
  shutdownDelaySeconds: {type: integer, minimum: 0, maximum: 3600}
  terminationGracePeriodSeconds: {type: integer, minimum: 45}
  resources:
    type: object
    additionalProperties: false
    properties:
      requests: {type: object}
      limits: {type: object}
  tmpSizeLimit: {type: string, pattern: '^[1-9][0-9]*[MGT]i?$'}
  podAnnotations: {$ref: '#/definitions/strings'}
  podLabels: {$ref: '#/definitions/strings'}
  podSecurityContext: {type: object}
  priorityClassName: {$ref: '#/definitions/optionalName'}
  nodeSelector: {$ref: '#/definitions/strings'}
  tolerations:
    type: array
    items: {type: object}
  affinity: {type: object}
  spreadOver:
    type: array
    items: {type: string, minLength: 1}
    uniqueItems: true
  disruptionBudget:
    type: object
    additionalProperties: false
    required: [enabled]
    properties:
      enabled: {type: boolean}
  serviceAccount:
    type: object
    additionalProperties: false
    required: [annotations]
    properties:
      annotations: {$ref: '#/definitions/strings'}
  service:
    type: object
    additionalProperties: false
    required: [type, port, annotations]
    properties:
      type:
        enum: [ClusterIP, NodePort, LoadBalancer]
      port: {type: integer, minimum: 1, maximum: 65535}
      annotations: {$ref: '#/definitions/strings'}
  ingress:
    type: object
    additionalProperties: false
    required: [enabled, host, className, annotations, tlsSecretName, paths]
    properties:
      enabled: {type: boolean}
      host: {type: string}
      className: {$ref: '#/definitions/optionalName'}
      annotations: {$ref: '#/definitions/strings'}
      tlsSecretName: {$ref: '#/definitions/optionalName'}
      paths:
        type: array
        items: {type: string, pattern: ^/}
        minItems: 1
    if:
      properties:
        enabled: {const: true}
    then:
      properties:
        host: {type: string, minLength: 1}
  serviceMonitor:
    type: object
    additionalProperties: false
    required: [enabled, labels, interval, tlsConfig]
    properties:
      enabled: {type: boolean}
      labels: {$ref: '#/definitions/strings'}
      interval: {$ref: '#/definitions/duration'}
      tlsConfig: {type: object}
  prometheusRule:
    type: object
    additionalProperties: false
    required: [enabled, labels]
    properties:
      enabled: {type: boolean}
      labels: {$ref: '#/definitions/strings'}
  dashboard:
    type: object
    additionalProperties: false
    required: [enabled, labels]
    properties:
      enabled: {type: boolean}
      labels: {$ref: '#/definitions/strings'}
  crds:
    type: object
    additionalProperties: false
    required: [install]
    properties:
      install: {type: boolean}
  cleanup:
    type: object
    additionalProperties: false
    required: [enabled]
    properties:
      enabled: {type: boolean}
  global: {type: object}
definitions:
  strings:
    type: object
    additionalProperties: {type: string}
  optionalName: {type: string, pattern: '^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?$'}
  optionalUrl: {type: string, pattern: '^(https?://\S+)?$'}
  duration: {type: string, pattern: '^([0-9]+(ms|s|m|h))+$'}
