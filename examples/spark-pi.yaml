# Estimates pi with the example that ships in the Spark image. For Kubeflow's operator.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: spark-pi
spec:
  type: Python
  mode: cluster
  sparkVersion: 4.0.1
  image: spark:4.0.1
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  arguments: ["100"]
  driver:
    cores: 1
    coreRequest: 250m
    memory: 1g
    # The account that the operator's Helm chart creates for jobs.
    serviceAccount: spark-operator-spark
  executor:
    instances: 2
    cores: 1
    coreRequest: 250m
    memory: 1g
