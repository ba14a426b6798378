{{/* No time, random value or chart version belongs here: each would make every deployment a change. */}}
{{- define "job" -}}
type: Python
mode: cluster
sparkVersion: 4.0.1
image: {{ required "image is required" .Values.image | quote }}
driver:
  serviceAccount: spark-operator-spark
  {{- with .Values.driverAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
executor:
  instances: 1
{{- end }}
