{{- if .Values.targetToken -}}
{{- if not .Values.targetOnly }}
{{- fail "targetToken needs targetOnly" }}
{{- end -}}
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ include "sparkgate.name" . }}-token
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ include "sparkgate.account" . | quote }}
{{- end }}
