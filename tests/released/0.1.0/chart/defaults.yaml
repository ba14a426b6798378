image:
  repository: sparkgate
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []
replicas: 2
ipv6: false
namespaces: []
auth:
  modes: [kubernetes]
  tokenAudiences: []
  cache: 10s
  oidc: {issuer: '', audience: '', caConfigMap: '', userClaim: sub, groupsClaim: groups, prefix: 'oidc:'}
tls: {secretName: ''}
logFormat: json
otlpEndpoint: ''
logArchive: ''
uiUrl: ''
historyUrl: ''
extraArgs: []
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
shutdownDelaySeconds: 5
terminationGracePeriodSeconds: 45
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
tmpSizeLimit: 4Gi
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]
disruptionBudget: {enabled: true}
serviceAccount:
  annotations: {}
service:
  type: ClusterIP
  port: 8080
  annotations: {}
ingress:
  enabled: false
  host: ''
  className: ''
  annotations: {}
  tlsSecretName: ''
  paths: [/v1]
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  tlsConfig: {}
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels: {grafana_dashboard: '1'}
crds: {install: true}
cleanup: {enabled: true}
