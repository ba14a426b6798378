{{- /*
These are no hooks, although a hook could follow its CRD in one install. Helm would delete a hook at each upgrade,
and with it a queue's places and its pause, and would leave one behind that the values no longer have.
*/}}
{{- if not .Values.targetOnly }}
{{- range $key, $kind := dict "profiles" "SparkProfile" "queues" "SparkQueue" }}
{{- $seen := dict }}
{{- range get $.Values $key | default list }}
{{- include "sparkgate.needCrd" (dict "root" $ "kind" $kind "without" "profiles=null,queues=null") }}
{{- $namespace := .namespace | default $.Release.Namespace }}
{{- $id := print $namespace "/" .name }}
{{- if and $.Values.namespaces (not (has $namespace (append $.Values.namespaces $.Release.Namespace))) }}
{{- fail (printf "%s has %s, which the gateway would not see: add its namespace to namespaces" $key $id) }}
{{- end }}
{{- if hasKey $seen $id }}
{{- fail (printf "%s has %s twice" $key $id) }}
{{- end }}
{{- $_ := set $seen $id true }}
---
apiVersion: sparkgate.dev/v1
kind: {{ $kind }}
metadata:
  name: {{ quote .name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "sparkgate.labels" $ | nindent 4 }}
{{- /* As JSON, since Helm would trim a last newline from YAML, and drop the text "<no value>". */}}
spec: {{- toPrettyJson .spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
