# What a platform team sets once. A job asks for it with --profile standard; one named default applies unasked.
apiVersion: sparkgate.dev/v1
kind: SparkProfile
metadata:
  name: standard
spec:
  manifests:
    - apiVersion: sparkoperator.k8s.io/v1beta2
      kind: SparkApplication
      defaults:
        spec:
          mode: cluster
          sparkVersion: 4.0.1
          image: spark:4.0.1
          driver: {memory: 1g}
          executor: {instances: 2, memory: 1g}
      overrides:
        spec:
          driver: {serviceAccount: spark-operator-spark}
    - apiVersion: spark.apache.org/v1
      kind: SparkApplication
      defaults:
        spec:
          runtimeVersions: {sparkVersion: 4.0.1}
          sparkConf:
            spark.kubernetes.container.image: spark:4.0.1
      overrides:
        spec:
          sparkConf:
            spark.kubernetes.authenticate.driver.serviceAccountName: spark
  limits:
    executors: 50
    cores: 200
    memory: 1Ti
    images: ["spark:*"]
  run:
    retries: 2
    timeoutSeconds: 43200
    queue: nightly
