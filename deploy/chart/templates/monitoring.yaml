{{- if and .Values.serviceMonitor.enabled (not .Values.targetOnly) }}
{{- if and .Values.tls.secretName (not .Values.serviceMonitor.tlsConfig) }}
{{- fail "with tls.secretName, set serviceMonitor.tlsConfig: Prometheus calls each pod by its address, so it needs a serverName and a CA" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: sparkgate
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "sparkgate.labels" . | nindent 6 }}
  endpoints:
    - port: {{ include "sparkgate.portName" . }}
      scheme: {{ include "sparkgate.portName" . }}
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

{{- if and .Values.prometheusRule.enabled (not .Values.targetOnly) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sparkgate
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- /* Each release alerts on its own replicas alone. */}}
{{- $own := printf "job=\"sparkgate\", namespace=%q" .Release.Namespace }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "job=\"sparkgate\"" $own | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if and .Values.dashboard.enabled (not .Values.targetOnly) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sparkgate-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  sparkgate.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
