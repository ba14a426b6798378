sparkgate-server:
  --kubeconfig: {takes_value: true, env: SPARKGATE_KUBECONFIG}
  --listen: {takes_value: true, env: SPARKGATE_LISTEN, default: '127.0.0.1:8080'}
  --namespace: {takes_value: true, env: SPARKGATE_NAMESPACE, default: all}
  --lease-namespace: {takes_value: true, env: SPARKGATE_LEASE_NAMESPACE}
  --lease-duration: {takes_value: true, env: SPARKGATE_LEASE_DURATION, default: 15s}
  --start-timeout: {takes_value: true, env: SPARKGATE_START_TIMEOUT, default: 15m}
  --driver-grace: {takes_value: true, env: SPARKGATE_DRIVER_GRACE, default: 30s}
  --retention: {takes_value: true, env: SPARKGATE_RETENTION, default: 72h}
  --log-archive: {takes_value: true, env: SPARKGATE_LOG_ARCHIVE}
  --max-retained-runs: {takes_value: true, env: SPARKGATE_MAX_RETAINED_RUNS, default: '100000'}
  --shutdown-delay: {takes_value: true, env: SPARKGATE_SHUTDOWN_DELAY, default: 0s}
  --ui-url: {takes_value: true, env: SPARKGATE_UI_URL}
  --history-url: {takes_value: true, env: SPARKGATE_HISTORY_URL}
  --otlp-endpoint: {takes_value: true, env: SPARKGATE_OTLP_ENDPOINT}
  --log-format:
    takes_value: true
    env: SPARKGATE_LOG_FORMAT
    default: text
    values: [text, json]
  --help: {short: -h}
  --version: {short: -V}
  --auth:
    takes_value: true
    env: SPARKGATE_AUTH
    values: [kubernetes, oidc, none]
  --auth-cache: {takes_value: true, env: SPARKGATE_AUTH_CACHE, default: 10s}
  --token-audience: {takes_value: true, env: SPARKGATE_TOKEN_AUDIENCE}
  --oidc-issuer: {takes_value: true, env: SPARKGATE_OIDC_ISSUER}
  --oidc-audience: {takes_value: true, env: SPARKGATE_OIDC_AUDIENCE}
  --oidc-ca-file: {takes_value: true, env: SPARKGATE_OIDC_CA_FILE}
  --oidc-user-claim: {takes_value: true, env: SPARKGATE_OIDC_USER_CLAIM, default: sub}
  --oidc-groups-claim: {takes_value: true, env: SPARKGATE_OIDC_GROUPS_CLAIM, default: groups}
  --oidc-prefix: {takes_value: true, env: SPARKGATE_OIDC_PREFIX, default: 'oidc:'}
  --tls-cert: {takes_value: true, env: SPARKGATE_TLS_CERT}
  --tls-key: {takes_value: true, env: SPARKGATE_TLS_KEY}
  --max-calls: {takes_value: true, env: SPARKGATE_MAX_CALLS, default: '512'}
  --max-streams: {takes_value: true, env: SPARKGATE_MAX_STREAMS, default: '40000'}
  --max-connections: {takes_value: true, env: SPARKGATE_MAX_CONNECTIONS, default: '50000'}
  --read-timeout: {takes_value: true, env: SPARKGATE_READ_TIMEOUT, default: 10s}
  --idle-timeout: {takes_value: true, env: SPARKGATE_IDLE_TIMEOUT, default: 2m}
sparkgate-server crds:
  --kubeconfig: {takes_value: true, env: SPARKGATE_KUBECONFIG}
  --namespace: {takes_value: true, env: SPARKGATE_NAMESPACE, default: all}
  --lease-namespace: {takes_value: true, env: SPARKGATE_LEASE_NAMESPACE}
  --help: {short: -h}
sparkgate-server openapi:
  --kubeconfig: {takes_value: true, env: SPARKGATE_KUBECONFIG}
  --namespace: {takes_value: true, env: SPARKGATE_NAMESPACE, default: all}
  --lease-namespace: {takes_value: true, env: SPARKGATE_LEASE_NAMESPACE}
  --help: {short: -h}
sparkgate-server release:
  --kubeconfig: {takes_value: true, env: SPARKGATE_KUBECONFIG}
  --namespace: {takes_value: true, env: SPARKGATE_NAMESPACE, default: all}
  --lease-namespace: {takes_value: true, env: SPARKGATE_LEASE_NAMESPACE}
  --help: {short: -h}
