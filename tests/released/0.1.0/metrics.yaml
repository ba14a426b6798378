sparkgate_calls: {type: counter, labels: [call, outcome, protocol]}
sparkgate_call_seconds: {type: histogram, labels: [call]}
sparkgate_replays: {type: counter, labels: [call]}
sparkgate_lock_wait_seconds: {type: histogram, labels: []}
sparkgate_drain_seconds: {type: histogram, labels: []}
sparkgate_start_seconds: {type: histogram, labels: []}
sparkgate_runs: {type: gauge, labels: [reason, state]}
sparkgate_longest_wait_seconds: {type: gauge, labels: [state]}
sparkgate_stale_runs: {type: gauge, labels: []}
sparkgate_retained_runs: {type: gauge, labels: []}
sparkgate_leader: {type: gauge, labels: []}
sparkgate_streams: {type: gauge, labels: []}
sparkgate_connections: {type: gauge, labels: []}
sparkgate_verdicts: {type: counter, labels: [reason, state]}
sparkgate_heals: {type: counter, labels: []}
sparkgate_strays: {type: counter, labels: []}
sparkgate_early_evictions: {type: counter, labels: []}
sparkgate_api_requests: {type: counter, labels: [verb]}
sparkgate_api_errors: {type: counter, labels: [code, verb]}
sparkgate_tls_reload_failures: {type: counter, labels: []}
