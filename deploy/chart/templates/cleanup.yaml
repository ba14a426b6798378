{{- define "sparkgate.rules.release" -}}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [list, patch]
- apiGroups: [spark.apache.org]
  resources: [sparkapplications, sparkclusters]
  verbs: [list, patch]
- apiGroups: [sparkgate.dev]
  resources: [sparkslots]
  verbs: [list]
{{- end }}

{{- define "sparkgate.rules.releaseCluster" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    - sparkapplications.sparkoperator.k8s.io
    - sparkapplications.spark.apache.org
    - sparkclusters.spark.apache.org
  verbs: [get]
{{- end }}

{{- define "sparkgate.rules.releaseLease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [sparkgate]
  verbs: [get]
- apiGroups: [sparkgate.dev]
  resources: [sparktargets]
  verbs: [list]
{{- end }}

{{- /* The server's account is gone by the time this runs, so the Job has its own, for as long as it needs it. */}}
{{- if and .Values.cleanup.enabled (not .Values.targetOnly) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $first := merge (dict "helm.sh/hook-weight" "-1") $hook }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sparkgate-release
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  annotations: {{- toYaml $first | nindent 4 }}

{{- $name := print (include "sparkgate.globalName" .) ":release" }}
{{- $grant := dict "root" . "account" "sparkgate-release" "name" $name "annotations" $first }}
{{- $served := include "sparkgate.rules.release" . }}
{{- $cluster := include "sparkgate.rules.releaseCluster" . }}
{{- range .Values.namespaces }}
{{- include "sparkgate.grant" (merge (dict "namespace" . "rules" $served) $grant) }}
{{- else }}
{{- $cluster = printf "%s\n%s" $cluster $served }}
{{- end }}
{{- include "sparkgate.grant" (merge (dict "rules" $cluster) $grant) }}
{{- $lease := include "sparkgate.rules.releaseLease" . }}
{{- include "sparkgate.grant" (merge (dict "name" "sparkgate-release-lease" "namespace" .Release.Namespace "rules" $lease) $grant) }}
{{- /* Helm has also deleted the SparkTargets of the values, so the Job gets copies. */}}
{{- range $name, $target := (.Values.targets).clusters }}
{{- if ($target).context }}
---
apiVersion: sparkgate.dev/v1
kind: SparkTarget
metadata:
  name: release-{{ regexReplaceAll "-+$" (trunc 55 $name) "" }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "sparkgate.labels" $ | nindent 4 }}
  annotations: {{- toYaml $first | nindent 4 }}
spec: {{- omit $target "labels" | toYaml | nindent 2 }}
{{- end }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sparkgate-release
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "sparkgate.labels" . | nindent 8 }}
    spec:
      serviceAccountName: sparkgate-release
      restartPolicy: Never
      {{- include "sparkgate.pod" . | nindent 6 }}
      containers:
        - name: release
          {{- include "sparkgate.container" . | nindent 10 }}
          args:
            - release
            {{- include "sparkgate.scopeArgs" . | nindent 12 }}
          {{- if (.Values.targets).kubeconfigSecret }}
          volumeMounts: {{- include "sparkgate.targetsMount" . | nindent 12 }}
      volumes: {{- include "sparkgate.targetsVolume" . | nindent 8 }}
          {{- end }}
{{- end }}
