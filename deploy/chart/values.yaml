# No image is published. Build one as docs/development/release.md says, push it, and name it here.
image:
  repository: sparkgate
  # The chart's appVersion if empty.
  tag: ""
  # Such as sha256:..., which takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Takes the place of sparkgate in the objects' names. A namespace can still hold only one release.
fullnameOverride: ""
# Labels for the pods and for every object but the CRDs and the SparkTargets. No selector uses them.
commonLabels: {}

replicas: 2
# Listen on [::], for a cluster whose pods have IPv6 addresses.
ipv6: false

# The namespaces to serve, each with a Role. They must exist. Empty for all, with a ClusterRole.
namespaces: []

auth:
  # Any of kubernetes, oidc and proxy. With [none], whoever reaches the port has the gateway's rights.
  modes: [kubernetes]
  # Accept only Kubernetes tokens for one of these audiences. Empty for the API server's own.
  tokenAudiences: []
  # How long a decision is remembered.
  cache: 10s
  oidc:
    issuer: ""
    audience: ""
    # A ConfigMap with the key ca.crt, if the issuer has a private CA.
    caConfigMap: ""
    userClaim: sub
    groupsClaim: groups
    prefix: "oidc:"
    # The console's client at the issuer, which turns on its login. It needs publicUrl.
    clientId: ""
    # The Secret with that client's secret, unless it is a public client.
    clientSecret:
      name: ""
      key: client-secret
    # What the login asks for beside openid.
    scopes: [profile, email]
  proxy:
    # Where the authenticating proxy connects from, as CIDRs. Whoever connects from there can pose as any user.
    networks: []
    userHeader: X-Forwarded-User
    # The header that lists the user's groups, if any. The proxy must drop one that a caller sends.
    groupsHeader: ""
    prefix: "proxy:"
  # Other sites whose pages may change things through a user's browser, such as https://portal.example.com.
  trustedOrigins: []

tls:
  # A Secret with the keys tls.crt and tls.key. Without it, tokens cross the pod network in the clear.
  secretName: ""
  # Has cert-manager issue and renew that Secret, which is sparkgate-tls unless it is named above.
  certManager:
    enabled: false
    issuerRef:
      name: ""
      kind: Issuer
      group: cert-manager.io
    # Empty for the Service's names inside the cluster.
    dnsNames: []

# text or json.
logFormat: json
# The base URL of an OTLP/HTTP receiver for traces.
otlpEndpoint: ""
# Where drivers' logs are kept: an s3://, gs:// or az:// URL, or a folder that all replicas share.
logArchive: ""
# URL templates for a run's Spark UI and its page on the history server.
uiUrl: ""
historyUrl: ""
# The address at which browsers reach the gateway, with any path prefix. Runs then link to the console.
publicUrl: ""

history:
  # The Secret with the database's URL, postgres://USER:PASSWORD@HOST/DATABASE. Without it, the history has only
  # the retained runs.
  databaseSecret:
    name: ""
    key: url
  # How long a finished run stays in that database.
  retention: 90d

# SparkProfiles and SparkQueues, each a name, a spec and optionally a namespace. Without one, it goes in the release's
# namespace, where all namespaces share it. The CRDs must be there first, so leave these out of a first install.
profiles: []
#  - name: default
#    spec: {limits: {executors: 50}}
queues: []
#  - name: nightly
#    namespace: etl
#    spec: {maxRunning: 100, maxStarting: 10}

# Serves Livy's batch API under /livy/NAMESPACE. Its jobs need a profile, for their image and service account.
livy:
  enabled: false

# Other clusters in which jobs run.
targets:
  # A Secret with a kubeconfig that has a context for each. A change to it needs no restart.
  kubeconfigSecret: ""
  kubeconfigKey: kubeconfig
  # SparkTargets by name, each with a context and optionally labels, a weight and namespaces. This cluster is home, and
  # has no context. The CRDs must be there first, so leave these out of a first install.
  clusters: {}
  #  east: {context: east, labels: {region: east}, weight: 2, namespaces: [etl]}
  #  home: {weight: 0}

# For a release in such a cluster: no gateway and no CRDs, only an account with a target's rights in `namespaces`.
targetOnly: false
# With targetOnly, the Secret sparkgate-token gets a token for that account, which is valid until the Secret is deleted.
targetToken: false

# Any other flag, such as --retention=168h.
extraArgs: []
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []

# A replica that is told to stop serves on for this long, and then has 13 s for its calls and its logs.
shutdownDelaySeconds: 5
# Raised if it is less than 40 s above the delay.
terminationGracePeriodSeconds: 45

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi
# /tmp holds the log of each running driver that is being captured. A pod that outgrows it is evicted.
# It also holds the history's index, of about 3 KB for each retained run: 300 MB at the default --max-retained-runs.
# That file is unlinked, so du does not show it.
tmpSizeLimit: 4Gi

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# The replicas prefer to differ in each of these node labels.
spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]

disruptionBudget:
  enabled: true

# The next two are cluster-wide objects, and take true, false or auto. With auto, each is made if the cluster has its
# kind, unless rbac.create is false: whoever installs in that way may not be allowed to make it.

# Lets the gateway delete only what belongs to Spark applications. It needs Kubernetes 1.30, and true in `helm template`.
admissionPolicy:
  enabled: auto
# Has the API server serve the Lease apart from all other requests. It needs Kubernetes 1.29.
flowSchema:
  enabled: auto

rbac:
  # With false, someone else grants the account its rights.
  create: true

serviceAccount:
  # With false, the account must exist, and nothing else should use it.
  create: true
  # The objects' name if empty.
  name: ""
  annotations: {}

networkPolicy:
  enabled: false
  # Who may connect, as a NetworkPolicy's peers: callers, the ingress controller and Prometheus.
  from: []
  #  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: airflow}}
  # A NetworkPolicy's egress rules, which must allow DNS and the API server. Empty for no limit.
  egress: []

service:
  type: ClusterIP
  port: 8080
  # What a mesh takes the port for. auto is http2, or https with TLS. Empty to leave the field out.
  appProtocol: auto
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  tlsSecretName: ""
  # /v1 is the REST API, and /livy is Livy's. / would also publish /metrics, which needs no token.
  # If publicUrl has this host, the console and the API are published under its path as well, and this may be empty.
  paths: [/v1]

metrics:
  # Gives the metrics of runs the label run_namespace, by which their alerts can be routed.
  byNamespace: false

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # How Prometheus checks the certificate. Needed with TLS.
  tlsConfig: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

crds:
  # Turn this off for every release in a cluster but one.
  install: true

cleanup:
  # On uninstall, a Job takes the gateway's finalizer off unfinished applications.
  enabled: true
