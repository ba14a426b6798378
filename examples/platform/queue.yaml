# At most 3 runs go on at once, and at most 2 of those are starting. A job joins with --queue nightly.
apiVersion: sparkgate.dev/v1
kind: SparkQueue
metadata:
  name: nightly
spec:
  maxRunning: 3
  maxStarting: 2
  maxQueued: 1000
