{{- /*
Helm never upgrades what is in a chart's crds/ folder, so these are templates. They stay after an uninstall, and
carry none of the release's labels, because deleting them would delete every run and its key.
*/}}
{{- if and .Values.crds.install (not .Values.targetOnly) }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml . }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
