{{- if and (.Values.tls.certManager).enabled (not .Values.targetOnly) -}}
{{- $wanted := .Values.tls.certManager }}
{{- if not ($wanted.issuerRef).name }}
{{- fail "with tls.certManager.enabled, set tls.certManager.issuerRef.name" }}
{{- end }}
{{- $name := include "sparkgate.name" . }}
{{- $host := print $name "." .Release.Namespace }}
{{- $service := list $name $host (print $host ".svc") (print $host ".svc.cluster.local") -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
spec:
  secretName: {{ include "sparkgate.tlsSecret" . | quote }}
  issuerRef: {{- toYaml $wanted.issuerRef | nindent 4 }}
  dnsNames: {{- $wanted.dnsNames | default $service | toYaml | nindent 4 }}
{{- end }}
