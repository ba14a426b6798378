{{- if not .Values.targetOnly -}}
{{- $values := .Values }}
{{- $oidc := has "oidc" $values.auth.modes }}
{{- $issuerCA := and $oidc $values.auth.oidc.caConfigMap }}
{{- $tls := include "sparkgate.tlsSecret" . }}
{{- $port := include "sparkgate.portName" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sparkgate.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "sparkgate.labels" . | nindent 4 }}
spec:
  replicas: {{ int $values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels: {{- include "sparkgate.selector" . | nindent 6 }}
  template:
    metadata:
      {{- $labels := merge (include "sparkgate.selector" . | fromYaml) (include "sparkgate.releaseLabels" . | fromYaml) $values.podLabels }}
      labels: {{- include "sparkgate.labelsWith" (list . $labels) | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sparkgate.account" . | quote }}
      terminationGracePeriodSeconds: {{ max $values.terminationGracePeriodSeconds (add $values.shutdownDelaySeconds 40) }}
      {{- include "sparkgate.pod" . | nindent 6 }}
      {{- with $values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "sparkgate.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: server
          {{- include "sparkgate.container" . | nindent 10 }}
          args:
            - --listen={{ ternary "[::]" "0.0.0.0" $values.ipv6 }}:8080
            {{- include "sparkgate.scopeArgs" . | nindent 12 }}
            - --shutdown-delay={{ int $values.shutdownDelaySeconds }}s
            - --log-format={{ $values.logFormat }}
            {{- range $values.auth.modes }}
            - --auth={{ . }}
            {{- end }}
            - --auth-cache={{ $values.auth.cache }}
            {{- range $values.auth.tokenAudiences }}
            - {{ print "--token-audience=" . | quote }}
            {{- end }}
            {{- if $oidc }}
            {{- range $key := list "issuer" "audience" "userClaim" "groupsClaim" "prefix" }}
            - {{ printf "--oidc-%s=%s" (kebabcase $key) (get $values.auth.oidc $key) | quote }}
            {{- end }}
            {{- end }}
            {{- if $issuerCA }}
            - --oidc-ca-file=/etc/sparkgate/oidc/ca.crt
            {{- end }}
            {{- with include "sparkgate.browserArgs" . | trim }}
            {{- nindent 12 . }}
            {{- end }}
            {{- if $tls }}
            - --tls-cert=/etc/sparkgate/tls/tls.crt
            - --tls-key=/etc/sparkgate/tls/tls.key
            {{- end }}
            {{- range $key := list "otlpEndpoint" "logArchive" "uiUrl" "historyUrl" "publicUrl" }}
            {{- with get $values $key }}
            - {{ printf "--%s=%s" (kebabcase $key) . | quote }}
            {{- end }}
            {{- end }}
            {{- if and (($values.history).databaseSecret).name ($values.history).retention }}
            - --history-retention={{ $values.history.retention }}
            {{- end }}
            {{- if ($values.livy).enabled }}
            - --livy
            {{- end }}
            {{- if ($values.metrics).byNamespace }}
            - --metrics-by-namespace
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with include "sparkgate.env" . | trim }}
          env: {{- nindent 12 . }}
          {{- end }}
          {{- with $values.extraEnvFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: {{ $port }}
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $port }}, scheme: {{ upper $port }}}
            periodSeconds: 2
            timeoutSeconds: 2
          # The port opens only after a first check of the cluster, which takes up to five seconds.
          startupProbe:
            httpGet: {path: /healthz, port: {{ $port }}, scheme: {{ upper $port }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: {{ $port }}, scheme: {{ upper $port }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if $tls }}
            - name: tls
              mountPath: /etc/sparkgate/tls
              readOnly: true
            {{- end }}
            {{- if $issuerCA }}
            - name: oidc
              mountPath: /etc/sparkgate/oidc
              readOnly: true
            {{- end }}
            {{- if ($values.targets).kubeconfigSecret }}
            {{- include "sparkgate.targetsMount" . | nindent 12 }}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: {{ $values.tmpSizeLimit }}
        {{- with $tls }}
        - name: tls
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with $issuerCA }}
        - name: oidc
          configMap:
            name: {{ quote . }}
        {{- end }}
        {{- if ($values.targets).kubeconfigSecret }}
        {{- include "sparkgate.targetsVolume" . | nindent 8 }}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
