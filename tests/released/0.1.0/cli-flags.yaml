sparkgate:
  --help: {short: -h}
  --version: {short: -V}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate run:
  argument 1: {}
  --file: {short: -f, takes_value: true, required: true}
  --key: {takes_value: true}
  --strict: {}
  --start-timeout: {takes_value: true}
  --replace: {}
  --rerun-failed: {}
  --detach: {}
  --result-file: {takes_value: true}
  --no-logs: {}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate submit:
  argument 1: {}
  --file: {short: -f, takes_value: true, required: true}
  --key: {takes_value: true}
  --strict: {}
  --start-timeout: {takes_value: true}
  --dry-run: {}
  --watch: {short: -w}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate replace:
  argument 1: {}
  --file: {short: -f, takes_value: true, required: true}
  --key: {takes_value: true}
  --strict: {}
  --start-timeout: {takes_value: true}
  --dry-run: {}
  --watch: {short: -w}
  --expected-run-id: {takes_value: true}
  --if-unchanged:
    takes_value: true
    default: rerun
    values: [rerun, keep]
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate cancel:
  argument 1: {required: true}
  --run-id: {takes_value: true}
  --key: {takes_value: true}
  --message: {takes_value: true}
  --force: {}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate get:
  argument 1: {required: true}
  --run-id: {takes_value: true}
  --key: {takes_value: true}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate list:
  argument 1: {}
  --state: {takes_value: true}
  --selector: {short: -l, takes_value: true}
  --all-namespaces: {short: -A}
  --watch: {short: -w}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate watch:
  argument 1: {required: true}
  --run-id: {takes_value: true}
  --key: {takes_value: true}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate logs:
  argument 1: {required: true}
  --run-id: {takes_value: true}
  --key: {takes_value: true}
  --follow: {short: -f}
  --tail: {takes_value: true}
  --executor: {takes_value: true}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate schedule:
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate schedule apply:
  argument 1: {}
  --file: {short: -f, takes_value: true, required: true}
  --key: {takes_value: true}
  --strict: {}
  --rollout:
    takes_value: true
    default: auto
    values: [auto, now, next]
  --dry-run: {}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate schedule get:
  argument 1: {required: true}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate schedule list:
  --selector: {short: -l, takes_value: true}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate schedule delete:
  argument 1: {required: true}
  --key: {takes_value: true}
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
sparkgate completion:
  argument 1:
    required: true
    values: [bash, elvish, fish, powershell, zsh]
  --help: {short: -h}
  --server: {takes_value: true, env: SPARKGATE_SERVER, default: 'http://127.0.0.1:8080'}
  --token: {takes_value: true, env: SPARKGATE_TOKEN}
  --token-file: {takes_value: true, env: SPARKGATE_TOKEN_FILE}
  --ca-file: {takes_value: true, env: SPARKGATE_CA_FILE}
  --namespace: {short: -n, takes_value: true}
  --output:
    short: -o
    takes_value: true
    default: table
    values: [table, json, yaml]
  --retry-for: {takes_value: true, default: 30s}
