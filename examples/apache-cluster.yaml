# A standalone cluster with two workers, for Apache's operator. It runs until it is cancelled or replaced.
apiVersion: spark.apache.org/v1
kind: SparkCluster
metadata:
  name: shared
spec:
  runtimeVersions:
    sparkVersion: 4.0.1
  sparkConf:
    spark.kubernetes.container.image: spark:4.0.1
  clusterTolerations:
    instanceConfig: {initWorkers: 2, minWorkers: 2, maxWorkers: 2}
