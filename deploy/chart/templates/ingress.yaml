{{- if and .Values.ingress.enabled (not .Values.targetOnly) -}}
{{- $paths := .Values.ingress.paths }}
{{- /* The server takes the prefix off by itself. The prefix alone would also publish /metrics. */}}
{{- $public := urlParse (.Values.publicUrl | default "") }}
{{- if eq (lower $public.hostname) .Values.ingress.host }}
{{- $routes := list "/v1" "/ui" "/login" "/callback" "/logout" }}
{{- if (.Values.livy).enabled }}
{{- $routes = append $routes "/livy" }}
{{- end }}
{{- range $routes }}
{{- $paths = append $paths (print (regexReplaceAll "/+$" $public.path "") .) }}
{{- end }}
{{- end }}
{{- if not $paths }}
{{- fail "ingress.paths can be empty only if publicUrl has the host ingress.host" }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "sparkgate.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls:
    - secretName: {{ quote . }}
      hosts: [{{ quote $.Values.ingress.host }}]
  {{- end }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        paths:
          {{- range uniq $paths }}
          - path: {{ quote . }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "sparkgate.name" $ | quote }}
                port:
                  name: {{ include "sparkgate.portName" $ }}
          {{- end }}
{{- end }}
