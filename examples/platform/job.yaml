# All that a job has to say when profile.yaml gives the rest.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: small-pi
spec:
  type: Python
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
