{{/*
After `helm upgrade --reuse-values` from 0.1.0, no value that is newer exists. So each of those is read in a way that
allows for that, and has its default here as well.
*/}}

{{/* The name of the objects in the release's namespace. It does not follow the release's name. */}}
{{- define "sparkgate.name" -}}
{{ .Values.fullnameOverride | default "sparkgate" }}
{{- end }}

{{/* Objects elsewhere are told apart by the release's namespace. */}}
{{- define "sparkgate.globalName" -}}
{{ include "sparkgate.name" . }}{{ if ne .Release.Namespace "sparkgate" }}.{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "sparkgate.account" -}}
{{ .Values.serviceAccount.name | default (include "sparkgate.name" .) }}
{{- end }}

{{/* These four are empty for no. */}}
{{- define "sparkgate.createsAccount" -}}
{{ if dig "create" true .Values.serviceAccount }}true{{ end }}
{{- end }}

{{- define "sparkgate.createsRoles" -}}
{{ if dig "create" true (.Values.rbac | default dict) }}true{{ end }}
{{- end }}

{{- define "sparkgate.hasAdmissionPolicy" -}}
{{- /* The group alone says nothing: it had v1, for webhooks, long before it had policies. */}}
{{- $api := "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
{{- include "sparkgate.hasClusterObject" (dict "root" . "enabled" (.Values.admissionPolicy).enabled "api" $api) }}
{{- end }}

{{/*
Whether an optional cluster-wide object is made. Takes root, enabled and api. Helm cannot ask what its user may create,
so `auto` goes by the grant: whoever makes the chart's ClusterRole is taken to run the cluster.
*/}}
{{- define "sparkgate.hasClusterObject" -}}
{{- if kindIs "bool" .enabled }}
{{- if .enabled }}true{{ end }}
{{- else if include "sparkgate.createsRoles" .root }}
{{- if .root.Capabilities.APIVersions.Has .api }}true{{ end }}
{{- end }}
{{- end }}

{{- define "sparkgate.selector" -}}
app.kubernetes.io/name: sparkgate
app.kubernetes.io/component: server
{{- end }}

{{- define "sparkgate.releaseLabels" -}}
app.kubernetes.io/name: sparkgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Never for a selector, since commonLabels can change. */}}
{{- define "sparkgate.labels" -}}
{{ include "sparkgate.releaseLabels" . }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Takes a list of the root and an object's own labels, which win over the rest. */}}
{{- define "sparkgate.labelsWith" -}}
{{ mergeOverwrite (include "sparkgate.labels" (first .) | fromYaml) (last .) | toYaml }}
{{- end }}

{{/* Empty without TLS. */}}
{{- define "sparkgate.tlsSecret" -}}
{{- if .Values.tls.secretName }}
{{- .Values.tls.secretName }}
{{- else if (.Values.tls.certManager).enabled }}
{{- include "sparkgate.name" . }}-tls
{{- end }}
{{- end }}

{{- define "sparkgate.portName" -}}
{{ if include "sparkgate.tlsSecret" . }}https{{ else }}http{{ end }}
{{- end }}

{{/* The flags that the server and the clean-up must agree on. */}}
{{- define "sparkgate.scopeArgs" -}}
- --lease-namespace={{ .Release.Namespace }}
{{- range .Values.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- if (.Values.targets).kubeconfigSecret }}
- --targets-kubeconfig=/etc/sparkgate/targets/{{ .Values.targets.kubeconfigKey | default "kubeconfig" }}
{{- end }}
{{- end }}

{{/* No subPath, with which the kubelet would not pass on new credentials. */}}
{{- define "sparkgate.targetsMount" -}}
- name: targets
  mountPath: /etc/sparkgate/targets
  readOnly: true
{{- end }}

{{- define "sparkgate.targetsVolume" -}}
- name: targets
  secret:
    secretName: {{ quote .Values.targets.kubeconfigSecret }}
{{- end }}

{{/* Fails if the cluster lacks a CRD of ours. Takes root, kind, and the settings that leave its objects out. */}}
{{- define "sparkgate.needCrd" }}
{{- /* A lookup finds nothing in `helm template`, which knows no cluster and so none of its kinds. */}}
{{- if not (.root.Capabilities.APIVersions.Has (print "sparkgate.dev/v1/" .kind)) }}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- $step := printf "run this command once with --set %s added, and then run helm upgrade with your values" .without }}
{{- if not .root.Values.crds.install }}
{{- $step = "crds.install is false, so first upgrade the release that has the CRDs, or apply the chart's files/crds.yaml" }}
{{- end }}
{{- fail (printf "the cluster has no CRD for %s yet, and Helm cannot create one together with its objects: %s" .kind $step) }}
{{- end }}
{{- end }}
{{- end }}

{{/* The flags of the console's login, of a proxy and of other sites. */}}
{{- define "sparkgate.browserArgs" -}}
{{- $auth := .Values.auth }}
{{- if and (has "oidc" $auth.modes) $auth.oidc.clientId }}
{{- if not .Values.publicUrl }}
{{- fail "with auth.oidc.clientId, set publicUrl: the issuer sends users back there" }}
{{- end }}
- {{ print "--oidc-client-id=" $auth.oidc.clientId | quote }}
{{- /* Without the flag, the server would ask for its default scopes. */}}
{{- if hasKey $auth.oidc "scopes" }}
- {{ print "--oidc-scope=" ($auth.oidc.scopes | join "," | default "openid") | quote }}
{{- end }}
{{- end }}
{{- if has "proxy" $auth.modes }}
{{- if not ($auth.proxy).networks }}
{{- fail "with the auth mode proxy, set auth.proxy.networks: only connections from there may name a user" }}
{{- end }}
{{- range $auth.proxy.networks }}
- {{ print "--proxy-network=" . | quote }}
{{- end }}
{{- range $key := list "userHeader" "groupsHeader" "prefix" }}
{{- with get $auth.proxy $key }}
- {{ printf "--proxy-%s=%s" (kebabcase $key) . | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- range $auth.trustedOrigins }}
- {{ print "--trusted-origin=" . | quote }}
{{- end }}
{{- end }}

{{/* The server's variables. Secrets go here, since arguments show in the pod's spec and in the node's processes. */}}
{{- define "sparkgate.env" -}}
{{- $database := (.Values.history).databaseSecret | default dict }}
{{- if $database.name }}
- name: SPARKGATE_HISTORY_DB
  valueFrom:
    secretKeyRef: {name: {{ quote $database.name }}, key: {{ $database.key | default "url" | quote }}}
{{- end }}
{{- $client := .Values.auth.oidc.clientSecret | default dict }}
{{- if and (has "oidc" .Values.auth.modes) $client.name }}
{{- if not .Values.auth.oidc.clientId }}
{{- fail "with auth.oidc.clientSecret, set auth.oidc.clientId" }}
{{- end }}
- name: SPARKGATE_OIDC_CLIENT_SECRET
  valueFrom:
    secretKeyRef: {name: {{ quote $client.name }}, key: {{ $client.key | default "client-secret" | quote }}}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* What the server's pod and the clean-up's have in common. */}}
{{- define "sparkgate.pod" -}}
# A Service named sparkgate would otherwise add variables that begin like the server's own.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "sparkgate.container" -}}
{{- with .Values.image -}}
image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
command: [sparkgate-server]
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources: {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{/*
A role and its binding. Takes root, name, account, rules, and optionally annotations and a namespace;
without a namespace they are cluster-wide.
*/}}
{{- define "sparkgate.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "sparkgate.grantMetadata" . | nindent 2 }}
rules: {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "sparkgate.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote .name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote .account }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}

{{- define "sparkgate.grantMetadata" -}}
name: {{ quote .name }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels: {{- include "sparkgate.labels" .root | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
