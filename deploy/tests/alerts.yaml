# For promtool test rules. Samples are a minute apart.
rule_files: [../chart/files/alerts.yaml]
tests:
  - name: the last replica goes
    interval: 1m
    input_series:
      - series: up{job="sparkgate", namespace="gate", instance="a"}
        values: 1x4 0x20
      - series: up{job="sparkgate", namespace="gate", instance="b"}
        values: 1x9 0x15
    alert_rule_test:
      - {eval_time: 11m, alertname: SparkgateDown, exp_alerts: []}
      - eval_time: 13m
        alertname: SparkgateDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of sparkgate answers.

  - name: nothing is scraped at all
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 3m
        alertname: SparkgateDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of sparkgate answers.

  - name: one replica of two stays away
    interval: 1m
    input_series:
      - series: up{job="sparkgate", namespace="gate", instance="a"}
        values: 0x20
      - series: up{job="sparkgate", namespace="gate", instance="b"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 10m, alertname: SparkgateReplicaDown, exp_alerts: []}
      - eval_time: 16m
        alertname: SparkgateReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, job: sparkgate, instance: a}
            exp_annotations:
              summary: The replica a does not answer.

  - name: a hand-over is quiet, and a vacancy is not
    interval: 1m
    input_series:
      - series: sparkgate_leader{job="sparkgate", namespace="gate", instance="a"}
        values: 1 1 0x20
      - series: sparkgate_leader{job="sparkgate", namespace="gate", instance="b"}
        values: 0 0 0 1x6 0x12
    alert_rule_test:
      - {eval_time: 2m, alertname: SparkgateNoLeader, exp_alerts: []}
      - {eval_time: 8m, alertname: SparkgateNoLeader, exp_alerts: []}
      - eval_time: 13m
        alertname: SparkgateNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: No replica leads, so no run starts, stops or gets a verdict.

  - name: replicas report the same stale runs
    interval: 1m
    input_series:
      - series: sparkgate_stale_runs{job="sparkgate", namespace="gate", instance="a"}
        values: 3x10
      - series: sparkgate_stale_runs{job="sparkgate", namespace="gate", instance="b"}
        values: 3x10
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkgateStaleRuns, exp_alerts: []}
      - eval_time: 6m
        alertname: SparkgateStaleRuns
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: The gateway cannot follow 3 runs.

  - name: only the cluster's failures count against calls
    interval: 1m
    input_series:
      - series: sparkgate_calls_total{job="sparkgate", namespace="gate", instance="a", outcome="OK"}
        values: 0+30x40
      - series: sparkgate_calls_total{job="sparkgate", namespace="gate", instance="a", outcome="PERMISSION_DENIED"}
        values: 0+60x40
      - series: sparkgate_calls_total{job="sparkgate", namespace="gate", instance="a", outcome="CLUSTER_UNAVAILABLE"}
        values: 0x15 10+10x24
    alert_rule_test:
      - {eval_time: 15m, alertname: SparkgateCallsFailing, exp_alerts: []}
      - eval_time: 35m
        alertname: SparkgateCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: 10% of calls end in CLUSTER_UNAVAILABLE.

  - name: a burst of refusals is quiet, and a steady trickle is not
    interval: 1m
    input_series:
      - series: sparkgate_calls_total{job="sparkgate", namespace="gate", instance="a", outcome="OVERLOADED"}
        values: 0 500x19 501+1x20
    alert_rule_test:
      - {eval_time: 17m, alertname: SparkgateOverloaded, exp_alerts: []}
      - eval_time: 40m
        alertname: SparkgateOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: Calls keep being refused as OVERLOADED.

  - name: bad manifests are not the API server's errors
    interval: 1m
    input_series:
      - series: sparkgate_api_requests_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0+100x40
      - series: sparkgate_api_errors_total{job="sparkgate", namespace="gate", instance="a", code="422"}
        values: 0+50x40
      - series: sparkgate_api_errors_total{job="sparkgate", namespace="gate", instance="a", code="none"}
        values: 0x15 10+10x24
      - series: sparkgate_api_errors_total{job="sparkgate", namespace="gate", instance="a", code="503"}
        values: 0x15 10+10x24
    alert_rule_test:
      - {eval_time: 15m, alertname: SparkgateApiErrors, exp_alerts: []}
      - eval_time: 35m
        alertname: SparkgateApiErrors
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: 20% of requests to the API server fail.

  - name: a drain does not end
    interval: 1m
    input_series:
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", state="STOPPING"}
        values: 0+60x20
    alert_rule_test:
      - {eval_time: 10m, alertname: SparkgateRunStuckStopping, exp_alerts: []}
      - eval_time: 15m
        alertname: SparkgateRunStuckStopping
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: A run has been STOPPING for 15m 0s, and holds up its name.

  - name: a queued run may wait, and a starting one may not
    interval: 1m
    input_series:
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", state="QUEUED"}
        values: 9000+60x20
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", state="STARTING"}
        values: 0+60x20
    alert_rule_test:
      - {eval_time: 10m, alertname: SparkgateRunSlowToStart, exp_alerts: []}
      - eval_time: 14m
        alertname: SparkgateRunSlowToStart
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, state: STARTING}
            exp_annotations:
              summary: A run has been STARTING for 14m 0s.

  - name: lost drivers count from a series' first sample, and failed jobs never
    interval: 1m
    input_series:
      - series: sparkgate_verdicts_total{job="sparkgate", namespace="gate", instance="a", reason="DRIVER_FAILED"}
        values: 0+9x100
      - series: sparkgate_verdicts_total{job="sparkgate", namespace="gate", instance="a", reason="DRIVER_LOST"}
        values: _x10 6x50 7x9 13x30
    alert_rule_test:
      - {eval_time: 9m, alertname: SparkgateInfrastructureFailures, exp_alerts: []}
      - eval_time: 11m
        alertname: SparkgateInfrastructureFailures
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: Five or more runs in 30 minutes could not start, or lost their drivers.
      - {eval_time: 65m, alertname: SparkgateInfrastructureFailures, exp_alerts: []}
      - eval_time: 75m
        alertname: SparkgateInfrastructureFailures
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: Five or more runs in 30 minutes could not start, or lost their drivers.

  - name: one stray
    interval: 1m
    input_series:
      - series: sparkgate_strays_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0x5 1x50
    alert_rule_test:
      - {eval_time: 5m, alertname: SparkgateStrays, exp_alerts: []}
      - eval_time: 7m
        alertname: SparkgateStrays
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: A driver or an application appeared after its run had ended.
      - {eval_time: 40m, alertname: SparkgateStrays, exp_alerts: []}

  - name: one early eviction
    interval: 1m
    input_series:
      - series: sparkgate_early_evictions_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0x5 1x50
    alert_rule_test:
      - {eval_time: 5m, alertname: SparkgateKeysExpiringEarly, exp_alerts: []}
      - eval_time: 7m
        alertname: SparkgateKeysExpiringEarly
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: Finished runs are removed before their retention ends, so a late retry can run a job again.
      - {eval_time: 40m, alertname: SparkgateKeysExpiringEarly, exp_alerts: []}

  - name: one failed reload
    interval: 1m
    input_series:
      - series: sparkgate_tls_reload_failures_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0x5 1x70
    alert_rule_test:
      - {eval_time: 5m, alertname: SparkgateCertificateNotReloaded, exp_alerts: []}
      - eval_time: 7m
        alertname: SparkgateCertificateNotReloaded
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, job: sparkgate, instance: a}
            exp_annotations:
              summary: The replica a could not load a new certificate.
      - {eval_time: 70m, alertname: SparkgateCertificateNotReloaded, exp_alerts: []}

  - name: runs are accepted and go nowhere, whether or not the caches show them
    interval: 1m
    input_series:
      - series: sparkgate_accepted_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0+1x40
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0+1x15 15x24
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="one", instance="b", state="PENDING"}
        values: 0x25 0+60x14
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="one", instance="b"}
        values: 7x40
    alert_rule_test:
      - {eval_time: 22m, alertname: SparkgateNoProgress, exp_alerts: []}
      - eval_time: 36m
        alertname: SparkgateNoProgress
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: Runs have been accepted, and none has moved on for ten minutes.
          - exp_labels: {severity: critical, namespace: one}
            exp_annotations:
              summary: Runs have been accepted, and none has moved on for ten minutes.

  - name: etcd is restored
    interval: 1m
    input_series:
      - series: sparkgate_restores_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0x5 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkgateEtcdRestored, exp_alerts: []}
      - eval_time: 8m
        alertname: SparkgateEtcdRestored
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: etcd has been restored, so keys accepted since its snapshot would run their jobs again.

  - name: another gateway writes a slot
    interval: 1m
    input_series:
      - series: sparkgate_rival_writes_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0x5 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkgateRivalGateway, exp_alerts: []}
      - eval_time: 8m
        alertname: SparkgateRivalGateway
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: A gateway with another Lease serves one of the same namespaces.

  - name: one replica cannot write the history for long, and another for a moment
    interval: 1m
    input_series:
      - series: sparkgate_history_failing{job="sparkgate", namespace="gate", instance="a"}
        values: 0x4 1x24 0x10
      - series: sparkgate_history_failing{job="sparkgate", namespace="gate", instance="b"}
        values: 0x14 1x9 0x15
    alert_rule_test:
      - {eval_time: 18m, alertname: SparkgateHistoryFailing, exp_alerts: []}
      - eval_time: 22m
        alertname: SparkgateHistoryFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, job: sparkgate, instance: a}
            exp_annotations:
              summary: The replica a cannot write runs to the history.
      - {eval_time: 32m, alertname: SparkgateHistoryFailing, exp_alerts: []}

  - name: runs are accepted into a queue that admits none, wait there, and are cancelled
    interval: 1m
    input_series:
      - series: sparkgate_accepted_total{job="sparkgate", namespace="gate", instance="a"}
        values: 0+1x20 20x20
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="gate", instance="a"}
        values: 7x40
      - series: sparkgate_runs{job="sparkgate", namespace="gate", instance="a", state="QUEUED", reason="WAITING_IN_QUEUE"}
        values: _ 1+1x19 stale
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", state="QUEUED"}
        values: _ 0+60x19 stale
    alert_rule_test:
      - {eval_time: 20m, alertname: SparkgateNoProgress, exp_alerts: []}
      - {eval_time: 20m, alertname: SparkgateRunSlowToStart, exp_alerts: []}
      - {eval_time: 26m, alertname: SparkgateNoProgress, exp_alerts: []}
      - {eval_time: 29m, alertname: SparkgateNoProgress, exp_alerts: []}

  - name: waiting in a queue hides neither a pending run nor the trouble of another gateway
    interval: 1m
    input_series:
      - series: sparkgate_runs{job="sparkgate", namespace="gate", instance="a", state="QUEUED", reason="WAITING_IN_QUEUE"}
        values: 5x20
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", state="PENDING"}
        values: 0+60x20
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="gate", instance="a"}
        values: 7x20
      - series: sparkgate_accepted_total{job="sparkgate", namespace="one", instance="a"}
        values: 0+1x20
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="one", instance="a"}
        values: 7x20
    alert_rule_test:
      - eval_time: 15m
        alertname: SparkgateNoProgress
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: Runs have been accepted, and none has moved on for ten minutes.
          - exp_labels: {severity: critical, namespace: one}
            exp_annotations:
              summary: Runs have been accepted, and none has moved on for ten minutes.

  - name: a queue may be empty, full, paused or quick, but not idle while runs wait, nor gone
    interval: 1m
    input_series:
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/empty", stage="queued"}
        values: 0x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/empty", stage="running"}
        values: 0x30
      - series: sparkgate_queue_paused{job="sparkgate", namespace="gate", instance="a", queue="etl/empty"}
        values: 0x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/full", stage="queued"}
        values: 9x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/full", stage="running"}
        values: 2x30
      - series: sparkgate_queue_paused{job="sparkgate", namespace="gate", instance="a", queue="etl/full"}
        values: 0x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/paused", stage="queued"}
        values: 9x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/paused", stage="running"}
        values: 0x30
      - series: sparkgate_queue_paused{job="sparkgate", namespace="gate", instance="a", queue="etl/paused"}
        values: 1x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/quick", stage="queued"}
        values: 9x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/quick", stage="running"}
        values: 0x30
      - series: sparkgate_queue_paused{job="sparkgate", namespace="gate", instance="a", queue="etl/quick"}
        values: 0x30
      - series: sparkgate_queue_admissions_total{job="sparkgate", namespace="gate", instance="a", queue="etl/quick"}
        values: 0+3x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/idle", stage="queued"}
        values: 3x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/idle", stage="running"}
        values: 1x4 0x15 1x9
      - series: sparkgate_queue_paused{job="sparkgate", namespace="gate", instance="a", queue="etl/idle"}
        values: 0x30
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="b", queue="etl/idle", stage="queued"}
        values: 3x20 0x9
      - series: sparkgate_queue_admissions_total{job="sparkgate", namespace="gate", instance="a", queue="etl/idle"}
        values: 4x20 5x9
      - series: sparkgate_queue_runs{job="sparkgate", namespace="gate", instance="a", queue="etl/gone", stage="queued"}
        values: 0x4 2x15 0x9
    alert_rule_test:
      - {eval_time: 14m, alertname: SparkgateQueueStuck, exp_alerts: []}
      - eval_time: 16m
        alertname: SparkgateQueueStuck
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate, queue: etl/idle}
            exp_annotations:
              summary: The queue etl/idle runs nothing, although it is not paused and 3 runs wait.
          - exp_labels: {severity: critical, namespace: gate, queue: etl/gone}
            exp_annotations:
              summary: The queue etl/gone runs nothing, although it is not paused and 2 runs wait.
      - {eval_time: 22m, alertname: SparkgateQueueStuck, exp_alerts: []}

  - name: a wait of hours is too long, unless the queue is paused or has just been resumed
    interval: 1m
    input_series:
      - series: sparkgate_queue_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", queue="etl/slow"}
        values: 14100+60x30
      - series: sparkgate_queue_longest_wait_seconds{job="sparkgate", namespace="gate", instance="b", queue="etl/slow"}
        values: 14100+60x30
      - series: sparkgate_queue_paused{job="sparkgate", namespace="gate", instance="a", queue="etl/slow"}
        values: 0x30
      - series: sparkgate_queue_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", queue="etl/paused"}
        values: 90000+60x30
      - series: sparkgate_queue_paused{job="sparkgate", namespace="gate", instance="a", queue="etl/paused"}
        values: 1x19 0x10
    alert_rule_test:
      - {eval_time: 19m, alertname: SparkgateQueueSlow, exp_alerts: []}
      - eval_time: 25m
        alertname: SparkgateQueueSlow
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, queue: etl/slow}
            exp_annotations:
              summary: A run has waited in the queue etl/slow for 4h 20m 0s.

  - name: one bad profile is mended at once, and the next is not
    interval: 1m
    input_series:
      - series: sparkgate_invalid_profiles{job="sparkgate", namespace="gate", instance="a"}
        values: 0 1 1 0x4 1x10
      - series: sparkgate_invalid_profiles{job="sparkgate", namespace="gate", instance="b"}
        values: 0 1 1 0x4 1x10
    alert_rule_test:
      - {eval_time: 2m, alertname: SparkgateInvalidProfile, exp_alerts: []}
      - eval_time: 12m
        alertname: SparkgateInvalidProfile
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: A profile is not valid, so the jobs that use it are refused.

  - name: a dead target pages once, with its name, and hides no fault of home
    interval: 1m
    input_series:
      - series: sparkgate_cluster_up{job="sparkgate", namespace="gate", instance="a", cluster="home"}
        values: 1x40
      - series: sparkgate_cluster_up{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 1 0x39
      - series: sparkgate_cluster_cordoned{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 0x40
      - series: sparkgate_cluster_runs{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 3x40
      - series: sparkgate_cluster_stale_runs{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 0 3x39
      - series: sparkgate_cluster_stale_runs{job="sparkgate", namespace="gate", instance="a", cluster="home"}
        values: 0x20 2x19
      - series: sparkgate_stale_runs{job="sparkgate", namespace="gate", instance="a"}
        values: 0 3x19 5x19
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", state="PENDING"}
        values: 0+60x40
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="gate", instance="a"}
        values: 7x40
      - series: sparkgate_calls_total{job="sparkgate", namespace="gate", instance="a", call="Logs", outcome="CLUSTER_UNAVAILABLE"}
        values: 0+50x40
      - series: sparkgate_calls_total{job="sparkgate", namespace="gate", instance="a", call="Submit", outcome="OK"}
        values: 0+9x40
      - series: sparkgate_calls_total{job="sparkgate", namespace="gate", instance="a", call="Submit", outcome="CLUSTER_UNAVAILABLE"}
        values: 0x20 1+1x19
    alert_rule_test:
      - {eval_time: 5m, alertname: SparkgateClusterDown, exp_alerts: []}
      - eval_time: 7m
        alertname: SparkgateClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate, cluster: east}
            exp_annotations:
              summary: The cluster east cannot be reached, or is a duplicate of another.
      - {eval_time: 20m, alertname: SparkgateStaleRuns, exp_alerts: []}
      - {eval_time: 20m, alertname: SparkgateNoProgress, exp_alerts: []}
      - {eval_time: 20m, alertname: SparkgateCallsFailing, exp_alerts: []}
      - eval_time: 40m
        alertname: SparkgateStaleRuns
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: The gateway cannot follow 2 runs.
      - eval_time: 40m
        alertname: SparkgateCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: 10% of calls end in CLUSTER_UNAVAILABLE.

  - name: home being down silences nothing, and nor does a target that is up
    interval: 1m
    input_series:
      - series: sparkgate_cluster_up{job="sparkgate", namespace="gate", instance="a", cluster="home"}
        values: 0x20
      - series: sparkgate_cluster_up{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 1x20
      - series: sparkgate_cluster_stale_runs{job="sparkgate", namespace="gate", instance="a", cluster="home"}
        values: 2x20
      - series: sparkgate_cluster_stale_runs{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 1x20
      - series: sparkgate_stale_runs{job="sparkgate", namespace="gate", instance="a"}
        values: 3x20
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", state="PENDING"}
        values: 0+60x20
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="gate", instance="a"}
        values: 7x20
      - series: sparkgate_calls_total{job="sparkgate", namespace="gate", instance="a", call="Logs", outcome="CLUSTER_UNAVAILABLE"}
        values: 0+50x20
    alert_rule_test:
      - eval_time: 20m
        alertname: SparkgateClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate, cluster: home}
            exp_annotations:
              summary: The cluster home cannot be reached, or is a duplicate of another.
      - eval_time: 20m
        alertname: SparkgateStaleRuns
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: The gateway cannot follow 3 runs.
      - eval_time: 20m
        alertname: SparkgateNoProgress
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: Runs have been accepted, and none has moved on for ten minutes.
      - eval_time: 20m
        alertname: SparkgateCallsFailing
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: 100% of calls end in CLUSTER_UNAVAILABLE.

  - name: a cordoned cluster may be off only once it is empty
    interval: 1m
    input_series:
      - series: sparkgate_cluster_up{job="sparkgate", namespace="gate", instance="a", cluster="empty"}
        values: 0x10
      - series: sparkgate_cluster_cordoned{job="sparkgate", namespace="gate", instance="a", cluster="empty"}
        values: 1x10
      - series: sparkgate_cluster_runs{job="sparkgate", namespace="gate", instance="a", cluster="empty"}
        values: 0x10
      - series: sparkgate_cluster_up{job="sparkgate", namespace="gate", instance="a", cluster="busy"}
        values: 0x10
      - series: sparkgate_cluster_cordoned{job="sparkgate", namespace="gate", instance="a", cluster="busy"}
        values: 1x10
      - series: sparkgate_cluster_runs{job="sparkgate", namespace="gate", instance="a", cluster="busy"}
        values: 1x10
    alert_rule_test:
      - eval_time: 10m
        alertname: SparkgateClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate, cluster: busy}
            exp_annotations:
              summary: The cluster busy cannot be reached, or is a duplicate of another.

  - name: only one replica is cut off from a target
    interval: 1m
    input_series:
      - series: sparkgate_cluster_up{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 0x10
      - series: sparkgate_cluster_stale_runs{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 3x10
      - series: sparkgate_stale_runs{job="sparkgate", namespace="gate", instance="a"}
        values: 3x10
      - series: sparkgate_cluster_up{job="sparkgate", namespace="gate", instance="b", cluster="east"}
        values: 1x10
      - series: sparkgate_cluster_stale_runs{job="sparkgate", namespace="gate", instance="b", cluster="east"}
        values: 0x10
      - series: sparkgate_stale_runs{job="sparkgate", namespace="gate", instance="b"}
        values: 0x10
    alert_rule_test:
      - eval_time: 10m
        alertname: SparkgateClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate, cluster: east}
            exp_annotations:
              summary: The cluster east cannot be reached, or is a duplicate of another.
      - {eval_time: 10m, alertname: SparkgateStaleRuns, exp_alerts: []}

  - name: runs that wait for a cluster are no lack of progress, but others beside them are
    interval: 1m
    input_series:
      - series: sparkgate_runs{job="sparkgate", namespace="gate", instance="a", state="PENDING", reason="WAITING_FOR_CLUSTER"}
        values: 2x30
      - series: sparkgate_runs{job="sparkgate", namespace="gate", instance="a", state="PENDING", reason="ACCEPTED"}
        values: _x20 1x10
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", state="PENDING"}
        values: 0+60x30
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="gate", instance="a"}
        values: 7x30
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkgateRunsWaitForCluster, exp_alerts: []}
      - eval_time: 6m
        alertname: SparkgateRunsWaitForCluster
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: No cluster can take 2 runs.
      - {eval_time: 19m, alertname: SparkgateNoProgress, exp_alerts: []}
      - eval_time: 25m
        alertname: SparkgateNoProgress
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: Runs have been accepted, and none has moved on for ten minutes.

  - name: remains go from one cluster, and stay in another
    interval: 1m
    input_series:
      - series: sparkgate_cluster_abandoned{job="sparkgate", namespace="gate", instance="a", cluster="west"}
        values: 4x20 0x20
      - series: sparkgate_cluster_abandoned{job="sparkgate", namespace="gate", instance="a", cluster="east"}
        values: 2x40
      - series: sparkgate_cluster_abandoned{job="sparkgate", namespace="gate", instance="b", cluster="east"}
        values: 2x40
    alert_rule_test:
      - {eval_time: 20m, alertname: SparkgateAbandonedRemains, exp_alerts: []}
      - eval_time: 35m
        alertname: SparkgateAbandonedRemains
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, cluster: east}
            exp_annotations:
              summary: 2 abandoned jobs have not been removed from the cluster east, and may still run.
