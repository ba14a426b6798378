# For promtool test rules: the alerts on the metrics of a server with --metrics-by-namespace.
rule_files: [../chart/files/alerts.yaml]
tests:
  - name: a slow run alerts its own namespace, once for both replicas
    interval: 1m
    input_series:
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", run_namespace="etl", state="STOPPING"}
        values: 0+60x20
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="b", run_namespace="etl", state="STOPPING"}
        values: 0+60x20
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", run_namespace="ml", state="STOPPING"}
        values: 30x20
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", run_namespace="etl", state="STARTING"}
        values: 30x20
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", run_namespace="ml", state="STARTING"}
        values: 0+60x20
    alert_rule_test:
      - eval_time: 15m
        alertname: SparkgateRunStuckStopping
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, run_namespace: etl}
            exp_annotations:
              summary: A run has been STOPPING for 15m 0s, and holds up its name.
      - eval_time: 15m
        alertname: SparkgateRunSlowToStart
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, run_namespace: ml, state: STARTING}
            exp_annotations:
              summary: A run has been STARTING for 15m 0s.

  - name: each namespace hears of its runs that wait for a cluster, and a lack of progress is the gateway's
    interval: 1m
    input_series:
      - series: sparkgate_runs{job="sparkgate", namespace="gate", instance="a", run_namespace="etl", state="PENDING", reason="WAITING_FOR_CLUSTER"}
        values: 2x30
      - series: sparkgate_runs{job="sparkgate", namespace="gate", instance="a", run_namespace="ml", state="PENDING", reason="WAITING_FOR_CLUSTER"}
        values: 3x30
      - series: sparkgate_runs{job="sparkgate", namespace="gate", instance="a", run_namespace="reports", state="PENDING", reason="ACCEPTED"}
        values: _x20 1x10
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", run_namespace="etl", state="PENDING"}
        values: 0+60x30
      - series: sparkgate_longest_wait_seconds{job="sparkgate", namespace="gate", instance="a", run_namespace="ml", state="PENDING"}
        values: 0+60x30
      - series: sparkgate_dispatched_total{job="sparkgate", namespace="gate", instance="a"}
        values: 7x30
    alert_rule_test:
      - eval_time: 6m
        alertname: SparkgateRunsWaitForCluster
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, run_namespace: etl}
            exp_annotations:
              summary: No cluster can take 2 runs.
          - exp_labels: {severity: warning, namespace: gate, run_namespace: ml}
            exp_annotations:
              summary: No cluster can take 3 runs.
      - {eval_time: 19m, alertname: SparkgateNoProgress, exp_alerts: []}
      - eval_time: 25m
        alertname: SparkgateNoProgress
        exp_alerts:
          - exp_labels: {severity: critical, namespace: gate}
            exp_annotations:
              summary: Runs have been accepted, and none has moved on for ten minutes.

  - name: lost drivers alert the namespace that has five, and the gateway if they only add up to five
    interval: 1m
    input_series:
      - series: sparkgate_verdicts_total{job="sparkgate", namespace="gate", instance="a", run_namespace="etl", reason="DRIVER_LOST"}
        values: _x2 3x7 6x10
      - series: sparkgate_verdicts_total{job="sparkgate", namespace="gate", instance="a", run_namespace="ml", reason="DRIVER_LOST"}
        values: _x5 2x15
    alert_rule_test:
      - {eval_time: 4m, alertname: SparkgateInfrastructureFailures, exp_alerts: []}
      - eval_time: 7m
        alertname: SparkgateInfrastructureFailures
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate}
            exp_annotations:
              summary: Five or more runs in 30 minutes could not start, or lost their drivers.
      - eval_time: 12m
        alertname: SparkgateInfrastructureFailures
        exp_alerts:
          - exp_labels: {severity: warning, namespace: gate, run_namespace: etl}
            exp_annotations:
              summary: Five or more runs in 30 minutes could not start, or lost their drivers.
