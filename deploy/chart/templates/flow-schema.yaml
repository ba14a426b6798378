{{- $api := "flowcontrol.apiserver.k8s.io/v1" }}
{{- if include "sparkgate.hasClusterObject" (dict "root" . "enabled" (.Values.flowSchema).enabled "api" $api) -}}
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
            name: {{ include "sparkgate.account" . | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["*"]
{{- end }}
