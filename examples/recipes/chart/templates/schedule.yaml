apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: {{ .Release.Name }}-report
spec:
  schedule: {{ .Values.schedule | quote }}
  concurrencyPolicy: Forbid
  template:
    {{- include "job" . | nindent 4 }}
    mainApplicationFile: local:///opt/jobs/report.py
