{{- if and .Values.serviceMonitor.enabled (not .Values.targetOnly) }}
{{- if and (include "sparkgate.tlsSecret" .) (not .Values.serviceMonitor.tlsConfig) }}
{{- fail "with TLS, set serviceMonitor.tlsConfig: Prometheus calls each pod by its address, so it needs a serverName and a CA" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "sparkgate.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  # The alerts and the dashboard ask for job="sparkgate", whatever the Service's name.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "sparkgate.releaseLabels" . | nindent 6 }}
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
  name: {{ include "sparkgate.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
{{- /* Each release alerts on its own replicas alone. */}}
{{- $own := printf "job=\"sparkgate\", namespace=%q" .Release.Namespace }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "job=\"sparkgate\"" $own | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if and .Values.dashboard.enabled (not .Values.targetOnly) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sparkgate.name" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
data:
  sparkgate.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
