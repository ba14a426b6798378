{{- /* The value is missing after an upgrade from 0.1.0 with --reuse-values. */}}
{{- $enabled := dig "flowSchema" "enabled" true .Values.AsMap }}
{{- if and $enabled (.Capabilities.APIVersions.Has "flowcontrol.apiserver.k8s.io/v1") -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ include "sparkgate.globalName" . }}-lease
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 200
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            namespace: {{ quote .Release.Namespace }}
            name: sparkgate
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["*"]
{{- end }}
