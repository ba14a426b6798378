# Every optional part of the chart, turned on.
image:
  repository: team/sparkgate
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullSecrets: [pull]
ipv6: true
namespaces: [default, "2026"]
auth:
  modes: [kubernetes, oidc, proxy]
  tokenAudiences: [sparkgate]
  oidc:
    issuer: https://127.0.0.1:1
    audience: sparkgate
    caConfigMap: issuer-ca
    clientId: console
    clientSecret: {name: console-client}
    scopes: [email, groups]
  proxy: {networks: [127.0.0.2/32, "::1/128"], userHeader: X-User, groupsHeader: X-Groups, prefix: "sso:"}
  trustedOrigins: [https://portal.example]
commonLabels: {cost-center: "42", team: platform}
tls: {secretName: sparkgate-tls, certManager: {enabled: true, issuerRef: {name: internal, kind: ClusterIssuer}}}
admissionPolicy: {enabled: true}
flowSchema: {enabled: true}
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: airflow}}}, {ipBlock: {cidr: 10.0.0.0/8}}]
  egress: [{ports: [{port: 53, protocol: UDP}, {port: 443}]}]
otlpEndpoint: http://127.0.0.1:1
logArchive: /archive
extraArgs: [--retention=168h]
extraEnv: [{name: RUST_LOG, value: info}]
extraEnvFrom: [{secretRef: {name: bucket}}]
extraVolumes: [{name: archive, persistentVolumeClaim: {claimName: archive}}]
extraVolumeMounts: [{name: archive, mountPath: /archive}]
shutdownDelaySeconds: 30
podAnnotations: {team: data}
podLabels: {team: data}
priorityClassName: system-cluster-critical
nodeSelector: {pool: services}
tolerations: [{key: services, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app.kubernetes.io/name: sparkgate}}
serviceAccount: {annotations: {team: data}}
service: {port: 443, annotations: {team: data}}
ingress: {enabled: true, host: sparkgate.example, className: edge, tlsSecretName: edge-tls, annotations: {team: data}}
serviceMonitor: {enabled: true, labels: {release: monitoring}, tlsConfig: {serverName: sparkgate.example}}
prometheusRule: {enabled: true, labels: {release: monitoring}}
dashboard: {enabled: true}
uiUrl: https://spark.example/{namespace}/{name}
historyUrl: https://history.example/history/{sparkApplicationId}
publicUrl: https://sparkgate.example/spark
history: {databaseSecret: {name: history, key: uri}, retention: 30d}
livy: {enabled: true}
profiles:
  - name: default
    spec:
      manifests:
        - apiVersion: sparkoperator.k8s.io/v1beta2
          kind: SparkApplication
          defaults:
            spec:
              image: spark:4.0.1
              # Text that Helm or YAML could take for something else.
              arguments: ["{{ .Release.Name }}", "<no value>", "no", "010", "1e3", "a\n---\nb: é\n"]
      limits: {executors: 50, cores: 200, memory: 1Ti, images: ["spark:*"]}
      run: {timeoutSeconds: 2000000, queue: "null"}
  - {name: default, namespace: "2026", spec: {}}
queues:
  - {name: "null", spec: {maxRunning: 100, maxStarting: 10, maxQueued: 1000000}}
  - {name: "1", namespace: default, spec: {maxRunning: 0, paused: true}}
targets:
  kubeconfigSecret: targets
  kubeconfigKey: clusters.yaml
  clusters:
    home: {labels: {region: "no"}}
    east: {context: "arn:aws:eks:us-east-1:1:cluster/east", labels: {region: east}, weight: 0, namespaces: ["2026"]}
    "7": {context: "7"}
