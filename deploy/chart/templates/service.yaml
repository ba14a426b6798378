{{- if not .Values.targetOnly -}}
apiVersion: v1
kind: Service
metadata:
  name: sparkgate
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
{{- end }}
