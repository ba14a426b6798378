{{- define "sparkgate.rules.policies" -}}
- apiGroups: [sparkgate.dev]
  resources: [sparkprofiles]
  verbs: [get, list, watch]
- apiGroups: [sparkgate.dev]
  resources: [sparkqueues]
  verbs: [get, list, watch, patch]
- apiGroups: [sparkgate.dev]
  resources: [sparkprofiles/status, sparkqueues/status]
  verbs: [patch]
{{- end }}

{{- define "sparkgate.rules.records" -}}
- apiGroups: [sparkgate.dev]
  resources: [sparkslots, sparkscheduleslots]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [sparkgate.dev]
  resources: [sparkruns]
  verbs: [get, list, watch, create, delete]
- apiGroups: [sparkgate.dev]
  resources: [sparkmanifests]
  verbs: [get, create, delete]
{{ include "sparkgate.rules.policies" . }}
{{- end }}

{{- define "sparkgate.rules.served" -}}
{{ if not .Values.targetOnly }}{{ include "sparkgate.rules.records" . }}
{{ end -}}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [spark.apache.org]
  resources: [sparkapplications, sparkclusters]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [sparkoperator.k8s.io]
  resources: [scheduledsparkapplications]
  verbs: [get, list, create, update, delete]
- apiGroups: [sparkoperator.k8s.io]
  resources: [scheduledsparkapplications/status]
  verbs: [patch]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch{{ if not .Values.targetOnly }}, create{{ end }}]
# What a predecessor can leave in its successor's way.
{{- /* admission-policy.yaml must name every kind that is deleted here and is not Spark's own. */}}
- apiGroups: [""]
  resources: [services, configmaps]
  verbs: [get, delete]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get, delete]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, delete]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [get, delete]
{{- end }}

{{- define "sparkgate.rules.cluster" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    - sparkapplications.sparkoperator.k8s.io
    - scheduledsparkapplications.sparkoperator.k8s.io
    - sparkapplications.spark.apache.org
    - sparkclusters.spark.apache.org
    - workloads.kueue.x-k8s.io
  verbs: [get, list, watch]
{{- if .Values.targetOnly }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- else }}
# Its UID tells one cluster from another.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
{{- if has "kubernetes" .Values.auth.modes }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}
{{- if not (has "none" .Values.auth.modes) }}
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end }}
{{- end }}

{{- define "sparkgate.rules.lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [sparkgate]
  verbs: [get, update]
# RBAC cannot narrow a create by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# Home has no SparkTarget until it is first cordoned.
- apiGroups: [sparkgate.dev]
  resources: [sparktargets]
  verbs: [get, list, watch, patch, create]
{{- end -}}

{{- if include "sparkgate.createsAccount" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "sparkgate.account" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if include "sparkgate.createsRoles" . }}
{{- $grant := dict "root" . "account" (include "sparkgate.account" .) "name" (include "sparkgate.globalName" .) }}
{{- $served := include "sparkgate.rules.served" . }}
{{- $cluster := include "sparkgate.rules.cluster" . }}
{{- range .Values.namespaces }}
{{- include "sparkgate.grant" (merge (dict "namespace" . "rules" $served) $grant) }}
{{- else }}
{{- $cluster = printf "%s\n%s" $cluster $served }}
{{- end }}
{{- include "sparkgate.grant" (merge (dict "rules" $cluster) $grant) }}
{{- if not .Values.targetOnly }}
{{- $lease := include "sparkgate.rules.lease" . }}
{{- /* Profiles and queues in the gateway's own namespace are shared, even if it runs no jobs there. */}}
{{- if .Values.namespaces }}
{{- $lease = printf "%s\n%s" $lease (include "sparkgate.rules.policies" .) }}
{{- end }}
{{- /* This name is fixed, as the Lease's is. Two releases in a namespace would share a leader, and so Helm refuses the second. */}}
{{- include "sparkgate.grant" (merge (dict "name" "sparkgate-lease" "namespace" .Release.Namespace "rules" $lease) $grant) }}
{{- end }}
{{- end }}
