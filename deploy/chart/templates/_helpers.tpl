{{/*
Objects in the release's namespace have fixed names. The Lease has one too, so two releases in a namespace would
share a leader; this way Helm refuses the second. Objects elsewhere are told apart by the release's namespace.
*/}}
{{- define "sparkgate.globalName" -}}
sparkgate{{ if ne .Release.Namespace "sparkgate" }}.{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "sparkgate.selector" -}}
app.kubernetes.io/name: sparkgate
app.kubernetes.io/component: server
{{- end }}

{{- define "sparkgate.labels" -}}
app.kubernetes.io/name: sparkgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "sparkgate.portName" -}}
{{ if .Values.tls.secretName }}https{{ else }}http{{ end }}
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

{{/*
The flags of the console's login, of a proxy and of other sites. After `helm upgrade --reuse-values` from 0.1.0,
none of their values exist.
*/}}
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
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}

{{- define "sparkgate.grantMetadata" -}}
name: {{ .name }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels: {{- include "sparkgate.labels" .root | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
