apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: {{ .Release.Name }}-stream
spec:
  {{- include "job" . | nindent 2 }}
  mainApplicationFile: local:///opt/jobs/stream.py
  restartPolicy:
    type: Always
