{{- if and .Values.disruptionBudget.enabled (not .Values.targetOnly) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "sparkgate.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "sparkgate.selector" . | nindent 6 }}
{{- end }}
