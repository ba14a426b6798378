# Estimates pi every five minutes, one job at a time. For Kubeflow's operator.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: regular-pi
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  template:
    type: Python
    mode: cluster
    sparkVersion: 4.0.1
    image: spark:4.0.1
    mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
    driver:
      serviceAccount: spark-operator-spark
    executor:
      instances: 1
