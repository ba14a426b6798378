# The chart adds its namespace to each job="sparkgate". docs/tasks/alerts.md has a section for each alert.
# `namespace` is the gateway's. `run_namespace` is the run's, and exists only with --metrics-by-namespace.
groups:
  - name: sparkgate
    rules:
      - alert: SparkgateDown
        expr: absent(up{job="sparkgate"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of sparkgate answers.

      - alert: SparkgateReplicaDown
        expr: up{job="sparkgate"} == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The replica {{ $labels.instance }} does not answer.

      - alert: SparkgateNoLeader
        expr: sum by (namespace) (sparkgate_leader{job="sparkgate"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica leads, so no run starts, stops or gets a verdict.

      # One replica that cannot reach it is enough, since that may be the leader. An emptied cluster may be off.
      # Later rules read this one's state, so that a dead target pages once.
      - alert: SparkgateClusterDown
        expr: >-
          min by (namespace, cluster) (sparkgate_cluster_up{job="sparkgate"}) == 0
          unless on (namespace, cluster) (
            min by (namespace, cluster) (sparkgate_cluster_cordoned{job="sparkgate"}) == 1
            and max by (namespace, cluster) (sparkgate_cluster_runs{job="sparkgate"}) == 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The cluster {{ $labels.cluster }} cannot be reached, or is a duplicate of another.

      - alert: SparkgateRunsWaitForCluster
        expr: max by (namespace, run_namespace) (sparkgate_runs{job="sparkgate", reason="WAITING_FOR_CLUSTER"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No cluster can take {{ $value }} runs.

      - alert: SparkgateAbandonedRemains
        expr: max by (namespace, cluster) (sparkgate_cluster_abandoned{job="sparkgate"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} abandoned jobs have not been removed from the cluster {{ $labels.cluster }}, and may still run.'

      # Less those in targets that are down. Replicas can differ, so each has its own taken off.
      - alert: SparkgateStaleRuns
        expr: >-
          max by (namespace) (
            sparkgate_stale_runs{job="sparkgate"} - on (namespace, instance) sum by (namespace, instance) (
              sparkgate_cluster_stale_runs{job="sparkgate", cluster!="home"} and sparkgate_cluster_up{job="sparkgate"} == 0
            )
            or on (namespace, instance) sparkgate_stale_runs{job="sparkgate"}
          ) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The gateway cannot follow {{ $value }} runs.

      # The second condition holds even if the caches show nothing of what is accepted. It cannot tell which runs went
      # into a queue, so it is off while any wait in one. Runs that wait for a cluster, or for a dead target, have
      # alerts of their own. It is about the gateway as a whole, so it has no run_namespace.
      - alert: SparkgateNoProgress
        expr: >-
          (
            max by (namespace) (sparkgate_longest_wait_seconds{job="sparkgate", state="PENDING"}) > 300
            or (
              sum by (namespace) (increase(sparkgate_accepted_total{job="sparkgate"}[5m] offset 5m)) > 0
              unless on (namespace) max_over_time(sparkgate_runs{job="sparkgate", reason="WAITING_IN_QUEUE"}[10m]) > 0
            )
          ) and sum by (namespace) (increase(sparkgate_dispatched_total{job="sparkgate"}[10m])) == 0
          unless on (namespace) (
            max_over_time(sparkgate_runs{job="sparkgate", reason="WAITING_FOR_CLUSTER"}[10m]) > 0
            unless on (namespace) sparkgate_runs{job="sparkgate", state="PENDING", reason!="WAITING_FOR_CLUSTER"} > 0
          )
          unless on (namespace) ALERTS{alertname="SparkgateClusterDown", cluster!="home"}
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Runs have been accepted, and none has moved on for ten minutes.

      # While a target is down, only Submit counts, which needs none.
      - alert: SparkgateCallsFailing
        expr: >-
          (
            sum by (namespace) (rate(sparkgate_calls_total{job="sparkgate", outcome="CLUSTER_UNAVAILABLE"}[5m]))
            / sum by (namespace) (rate(sparkgate_calls_total{job="sparkgate"}[5m])) > 0.05
            unless on (namespace) ALERTS{alertname="SparkgateClusterDown", cluster!="home"}
          ) or (
            sum by (namespace) (rate(sparkgate_calls_total{job="sparkgate", call="Submit", outcome="CLUSTER_UNAVAILABLE"}[5m]))
            / sum by (namespace) (rate(sparkgate_calls_total{job="sparkgate", call="Submit"}[5m])) > 0.05
            and on (namespace) ALERTS{alertname="SparkgateClusterDown", cluster!="home"}
          )
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: '{{ $value | humanizePercentage }} of calls end in CLUSTER_UNAVAILABLE.'

      - alert: SparkgateOverloaded
        expr: sum by (namespace) (rate(sparkgate_calls_total{job="sparkgate", outcome="OVERLOADED"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Calls keep being refused as OVERLOADED.

      # A 400 or a 422 answers a caller's bad manifest, and a 410 an old watch.
      - alert: SparkgateApiErrors
        expr: >-
          sum by (namespace) (rate(sparkgate_api_errors_total{job="sparkgate", code=~"none|401|403|429|5.."}[5m]))
          / sum by (namespace) (rate(sparkgate_api_requests_total{job="sparkgate"}[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of requests to the API server fail.'

      - alert: SparkgateRunStuckStopping
        expr: max by (namespace, run_namespace) (sparkgate_longest_wait_seconds{job="sparkgate", state="STOPPING"}) > 600
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A run has been STOPPING for {{ $value | humanizeDuration }}, and holds up its name.

      # QUEUED is left out, since waiting for quota or a place is its purpose.
      - alert: SparkgateRunSlowToStart
        expr: >-
          max by (namespace, run_namespace, state) (
            sparkgate_longest_wait_seconds{job="sparkgate", state=~"PENDING|STARTING"}
          ) > 600
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A run has been {{ $labels.state }} for {{ $value | humanizeDuration }}.

      # A queue that is full of long jobs admits nothing either, and is healthy. Short jobs can slip between scrapes.
      - alert: SparkgateQueueStuck
        expr: >-
          max by (namespace, queue) (sparkgate_queue_runs{job="sparkgate", stage="queued"}) > 0
          unless on (namespace, queue) sparkgate_queue_paused{job="sparkgate"} == 1
          unless on (namespace, queue) sparkgate_queue_runs{job="sparkgate", stage="running"} > 0
          unless on (namespace, queue) increase(sparkgate_queue_admissions_total{job="sparkgate"}[5m]) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: The queue {{ $labels.queue }} runs nothing, although it is not paused and {{ $value }} runs wait.

      - alert: SparkgateQueueSlow
        expr: >-
          max by (namespace, queue) (sparkgate_queue_longest_wait_seconds{job="sparkgate"}) > 4 * 3600
          unless on (namespace, queue) sparkgate_queue_paused{job="sparkgate"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A run has waited in the queue {{ $labels.queue }} for {{ $value | humanizeDuration }}.

      - alert: SparkgateInvalidProfile
        expr: max by (namespace) (sparkgate_invalid_profiles{job="sparkgate"}) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A profile is not valid, so the jobs that use it are refused.

      # A series appears with its first failure, which increase() cannot see, so the `unless` counts those.
      # The second sum is for failures that are spread over namespaces, none of which has five.
      - alert: SparkgateInfrastructureFailures
        expr: >-
          sum by (namespace, run_namespace) (
            (
              sparkgate_verdicts_total{job="sparkgate",
                reason=~"START_TIMEOUT|SUBMISSION_FAILED|DRIVER_(EVICTED|LOST|NOT_FOUND)"}
              unless last_over_time(sparkgate_verdicts_total{job="sparkgate"}[30m] offset 30m)
            ) or increase(
              sparkgate_verdicts_total{job="sparkgate",
                reason=~"START_TIMEOUT|SUBMISSION_FAILED|DRIVER_(EVICTED|LOST|NOT_FOUND)"}[30m]
            )
          ) >= 5
          or on (namespace) sum by (namespace) (
            (
              sparkgate_verdicts_total{job="sparkgate",
                reason=~"START_TIMEOUT|SUBMISSION_FAILED|DRIVER_(EVICTED|LOST|NOT_FOUND)"}
              unless last_over_time(sparkgate_verdicts_total{job="sparkgate"}[30m] offset 30m)
            ) or increase(
              sparkgate_verdicts_total{job="sparkgate",
                reason=~"START_TIMEOUT|SUBMISSION_FAILED|DRIVER_(EVICTED|LOST|NOT_FOUND)"}[30m]
            )
          ) >= 5
        labels:
          severity: warning
        annotations:
          summary: Five or more runs in 30 minutes could not start, or lost their drivers.

      - alert: SparkgateStrays
        expr: sum by (namespace) (increase(sparkgate_strays_total{job="sparkgate"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A driver or an application appeared after its run had ended.

      - alert: SparkgateKeysExpiringEarly
        expr: sum by (namespace) (increase(sparkgate_early_evictions_total{job="sparkgate"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Finished runs are removed before their retention ends, so a late retry can run a job again.

      - alert: SparkgateCertificateNotReloaded
        expr: increase(sparkgate_tls_reload_failures_total{job="sparkgate"}[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: The replica {{ $labels.instance }} could not load a new certificate.

      - alert: SparkgateEtcdRestored
        expr: sum by (namespace) (increase(sparkgate_restores_total{job="sparkgate"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: etcd has been restored, so keys accepted since its snapshot would run their jobs again.

      - alert: SparkgateRivalGateway
        expr: sum by (namespace) (increase(sparkgate_rival_writes_total{job="sparkgate"}[1h])) > 0
        labels:
          severity: critical
        annotations:
          summary: A gateway with another Lease serves one of the same namespaces.

      # Runs are lost from the database only if this outlasts --retention.
      - alert: SparkgateHistoryFailing
        expr: sparkgate_history_failing{job="sparkgate"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The replica {{ $labels.instance }} cannot write runs to the history.
