# The made-up jobs that fill the demo's console.
#
# A job's past runs are `every` apart, and the last began `last` ago. `mishaps` says which of them went wrong,
# counting back from the last, which is 0. A job with `now` is also submitted, and simulated with those annotations.
troubles:
  late-orders:
    reason: DRIVER_FAILED
    message: the driver exited with code 1
    exitCode: 1
    after: 40s
    cause: "pyspark.errors.AnalysisException: [PATH_NOT_FOUND] Path does not exist: s3a://lake/raw/orders/{date}"
  renamed-column:
    reason: DRIVER_FAILED
    message: the driver exited with code 1
    exitCode: 1
    after: 3m
    cause: "pyspark.errors.AnalysisException: [UNRESOLVED_COLUMN] There is no column `region_code`. Did you mean `region`?"
    change: {/spec/image: "registry.example/jobs:4.13.0", /spec/executor/instances: 12}
  heap:
    reason: DRIVER_FAILED
    message: the driver exited with code 1
    exitCode: 1
    after: 52m
    cause: "java.lang.OutOfMemoryError: Java heap space"
    change: {/spec/driver/memory: 2g}
  evicted:
    reason: DRIVER_EVICTED
    message: "Kubernetes ended the driver (TerminationByKubelet): the node is shutting down"
    exitCode: 143
    after: 4m
    retryable: true
  evicted-and-retried:
    reason: DRIVER_EVICTED
    message: "Kubernetes ended the driver (EvictionByEvictionAPI): the node is being drained"
    exitCode: 143
    after: 9m
    retryable: true
    retried: true
  cancelled:
    reason: CANCEL_REQUESTED
    message: the wrong date was given
    exitCode: 143
    after: 2m

jobs:
  - {namespace: etl, name: orders-hourly, job: orders.load, team: data, every: 1h, last: 34m, takes: 8m, executors: 8,
     mishaps: {4: late-orders, 5: late-orders, 6: late-orders, 19: evicted-and-retried, 41: evicted}}
  - {namespace: etl, name: clicks-sessionize, job: clicks.sessionize, team: data, every: 1h, last: 61m, takes: 17m,
     executors: 16, mishaps: {8: evicted, 30: cancelled}, now: {log-lines: "40"}}
  - {namespace: etl, name: orders-enrich, job: orders.enrich, team: data, every: 24h, last: 5h 20m, takes: 31m,
     executors: 12, mishaps: {0: late-orders}}
  - {namespace: etl, name: customers-dedupe, job: customers.dedupe, team: data, every: 24h, last: 7h 5m, takes: 44m,
     executors: 10, mishaps: {0: evicted-and-retried}}
  - {namespace: etl, name: lake-compaction, job: lake.compact, team: platform, every: 6h, last: 6h 10m, takes: 58m,
     executors: 6, now: {log-lines: "12"}}
  - {namespace: etl, name: inventory-snapshot, job: inventory.snapshot, team: data, every: 24h, last: 24h, takes: 12m,
     executors: 4, isSuspended: true, now: {}}
  - {namespace: etl, name: ledger-reconcile, job: ledger.reconcile, team: finance, every: 24h, last: 6h 40m, takes: 26m,
     executors: 6}
  - {namespace: analytics, name: revenue-report, job: revenue.report, team: finance, every: 24h, last: 3h 15m,
     takes: 22m, executors: 8, mishaps: {0: renamed-column}}
  - {namespace: analytics, name: funnel-rollup, job: funnel.rollup, team: growth, every: 3h, last: 95m, takes: 14m,
     executors: 6, mishaps: {3: cancelled}}
  - {namespace: analytics, name: cohort-export, job: cohorts.export, team: growth, every: 24h, last: 5h 50m, takes: 9m,
     executors: 2}
  - {namespace: ml, name: churn-features, job: churn.features, team: ml, every: 12h, last: 4h 30m, takes: 71m,
     executors: 20, mishaps: {0: heap}}
  - {namespace: ml, name: ranker-training, job: ranker.train, team: ml, every: 24h, last: 24h 10m, takes: 2h 20m,
     executors: 4, now: {unschedulable: "0/24 nodes are available: 4 Insufficient nvidia.com/gpu, 20 have no GPU."}}
  - {namespace: ml, name: embeddings-refresh, job: embeddings.refresh, team: ml, every: 8h, last: 8h 15m, takes: 39m,
     executors: 12, now: {log-lines: "25"}}

schedules:
  - {namespace: analytics, name: dashboard-cache, team: growth, cron: "*/15 * * * *", runsFor: 20s}
  # Its first child outlasts the interval, and so blocks the next.
  - {namespace: etl, name: cdc-catch-up, team: data, cron: "@every 5s", runsFor: 24h}
