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

{{- /*
What the chart made for the server is gone by the time this runs, so the Job has its own, for as long as it needs it.
If someone else provides the account or its rights, those go by the server's account's name, which the Job then takes.
*/}}
{{- if and .Values.cleanup.enabled (not .Values.targetOnly) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $first := merge (dict "helm.sh/hook-weight" "-1") $hook }}
{{- $job := print (include "sparkgate.name" .) "-release" }}
{{- $account := include "sparkgate.account" . }}
{{- if include "sparkgate.createsAccount" . }}
{{- if include "sparkgate.createsRoles" . }}
{{- $account = $job }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  annotations: {{- toYaml $first | nindent 4 }}
{{- end }}

{{- if include "sparkgate.createsRoles" . }}
{{- $name := print (include "sparkgate.globalName" .) ":release" }}
{{- $grant := dict "root" . "account" $account "name" $name "annotations" $first }}
{{- $served := include "sparkgate.rules.release" . }}
{{- $cluster := include "sparkgate.rules.releaseCluster" . }}
{{- range .Values.namespaces }}
{{- include "sparkgate.grant" (merge (dict "namespace" . "rules" $served) $grant) }}
{{- else }}
{{- $cluster = printf "%s\n%s" $cluster $served }}
{{- end }}
{{- include "sparkgate.grant" (merge (dict "rules" $cluster) $grant) }}
{{- $lease := include "sparkgate.rules.releaseLease" . }}
{{- include "sparkgate.grant" (merge (dict "name" (print $job "-lease") "namespace" .Release.Namespace "rules" $lease) $grant) }}
{{- end }}

{{- $selector := dict "app.kubernetes.io/name" "sparkgate" "app.kubernetes.io/component" "release" }}
{{- if and (.Values.networkPolicy).enabled (.Values.networkPolicy).egress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $job }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  annotations: {{- toYaml $first | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}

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
  name: {{ $job }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "sparkgate.labelsWith" (list . $selector) | nindent 8 }}
    spec:
      serviceAccountName: {{ quote $account }}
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
