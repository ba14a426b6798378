{{- /*
RBAC cannot say which pods or services an account may delete, so this does. It must let through all that the gateway
picks: `Pod::application_of` in core/src/observed/pod.rs, and `ReadPlan::leftover` in core/src/evidence/plan.rs.
The account cannot write these kinds, so it cannot put a label or an owner on someone else's object.
*/}}
{{- if include "sparkgate.hasAdmissionPolicy" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "sparkgate.globalName" . }}-deletes
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: [""], apiVersions: ["*"], resources: [pods, services, configmaps]}
      - {operations: [DELETE], apiGroups: [networking.k8s.io], apiVersions: ["*"], resources: [ingresses]}
      - {operations: [DELETE], apiGroups: [apps], apiVersions: ["*"], resources: [statefulsets]}
      - {operations: [DELETE], apiGroups: [scheduling.volcano.sh], apiVersions: ["*"], resources: [podgroups]}
  matchConditions:
    - name: by-the-gateway
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "sparkgate.account" . }}'
  variables:
    - name: hasApplicationLabel
      expression: >-
        ['sparkoperator.k8s.io/app-name', 'spark.operator/spark-app-name', 'spark.operator/spark-cluster-name']
        .exists(label, oldObject.metadata.?labels[label].hasValue())
    - name: isOwnedByApplication
      expression: >-
        oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.kind + '.' + owner.apiVersion.split('/')[0] in
        ['SparkApplication.sparkoperator.k8s.io', 'SparkApplication.spark.apache.org', 'SparkCluster.spark.apache.org'])
    # A SparkCluster's StatefulSet can lose its owner, and would still bring the pods back.
    - name: makesPodsOfRun
      expression: >-
        request.resource.resource == 'statefulsets' &&
        dyn(oldObject).spec.template.metadata.?labels['sparkgate.dev/run-id'].hasValue()
  validations:
    - expression: variables.hasApplicationLabel || variables.isOwnedByApplication || variables.makesPodsOfRun
      message: sparkgate may delete only what belongs to a Spark application
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "sparkgate.globalName" . }}-deletes
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
spec:
  policyName: {{ include "sparkgate.globalName" . }}-deletes
  validationActions: [Deny, Audit]
{{- end }}
