{{- /* The values cannot set `cordoned` or `draining`, so Helm never owns them, and an upgrade keeps a cordon. */}}
{{- if not .Values.targetOnly }}
{{- range $name, $target := (.Values.targets).clusters }}
{{- /* A null drops an entry, and Helm leaves it in the map. */}}
{{- if kindIs "map" $target }}
{{- include "sparkgate.needCrd" (dict "root" $ "kind" "SparkTarget" "without" "targets.clusters=null") }}
{{- if eq $name "home" }}
{{- if $target.context }}
{{- fail "targets.clusters.home is the gateway's own cluster, and takes no context" }}
{{- end }}
{{- else if not $target.context }}
{{- fail (printf "set targets.clusters.%s.context to a context of the targets' kubeconfig" $name) }}
{{- else if not $.Values.targets.kubeconfigSecret }}
{{- fail (printf "with targets.clusters.%s, set targets.kubeconfigSecret" $name) }}
{{- end }}
---
apiVersion: sparkgate.dev/v1
kind: SparkTarget
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  {{- /* Selectors match these, so the chart adds none of its own. */}}
  {{- with $target.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- omit $target "labels" | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
