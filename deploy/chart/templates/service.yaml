{{- if not .Values.targetOnly -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sparkgate.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "sparkgate.selector" . | nindent 4 }}
  ports:
    - name: {{ include "sparkgate.portName" . }}
      port: {{ int .Values.service.port }}
      targetPort: 8080
      {{- /* By the name http alone, Istio would pass gRPC on as HTTP/1.1. Linkerd holds kubernetes.io/h2c to HTTP/2. */}}
      {{- $protocol := dig "appProtocol" "auto" .Values.service }}
      {{- if eq $protocol "auto" }}
      appProtocol: {{ if include "sparkgate.tlsSecret" . }}https{{ else }}http2{{ end }}
      {{- else if $protocol }}
      appProtocol: {{ quote $protocol }}
      {{- end }}
{{- end }}
