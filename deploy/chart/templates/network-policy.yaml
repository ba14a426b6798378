{{- if and (.Values.networkPolicy).enabled (not .Values.targetOnly) -}}
{{- $policy := .Values.networkPolicy }}
{{- if not $policy.from }}
{{- fail "with networkPolicy.enabled, set networkPolicy.from: Kubernetes takes an empty list to mean everyone" }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "sparkgate.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "sparkgate.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- /* No port is named: the server has only one, and a mesh delivers to ports of its own. */}}
  ingress:
    - from: {{- toYaml $policy.from | nindent 8 }}
  {{- with $policy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
