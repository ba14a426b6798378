# One Spark job as a step that outlives its own pod. It needs the account in argo-account.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: spark-pi-
spec:
  serviceAccountName: spark-workflow
  entrypoint: run
  onExit: cancel
  arguments:
    parameters:
      - {name: image, value: "sparkgate:0.2.0"} # built from deploy/Dockerfile
      - {name: server, value: "http://sparkgate.sparkgate.svc:8080"}
      - {name: application, value: spark-pi}
  volumes:
    - name: token
      projected:
        sources:
          # Add `audience` if the gateway's chart sets auth.tokenAudiences.
          - serviceAccountToken: {path: token, expirationSeconds: 3600}
    - name: step
      emptyDir: {}
  templates:
    - name: run
      retryStrategy:
        limit: "5"
        retryPolicy: Always
        # Not after the job's own failure (1), a refusal (2) or a cancellation (4).
        expression: lastRetry.exitCode not in ["1", "2", "4"]
        backoff: {duration: 10s, factor: 2}
      inputs:
        artifacts:
          - name: manifest
            path: /step/manifest.yaml
            mode: 0444
            raw:
              data: |
                apiVersion: sparkoperator.k8s.io/v1beta2
                kind: SparkApplication
                spec:
                  type: Python
                  mode: cluster
                  sparkVersion: 4.0.1
                  image: spark:4.0.1
                  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
                  driver:
                    serviceAccount: spark-operator-spark
                  executor:
                    instances: 2
      outputs:
        parameters:
          - name: run
            valueFrom: {path: /step/run.json, default: ""}
      container:
        image: "{{workflow.parameters.image}}"
        command: [sparkgate, run]
        args:
          - "{{workflow.parameters.application}}"
          - --namespace={{workflow.namespace}}
          - --file=/step/manifest.yaml
          - --key={{workflow.uid}}
          - --rerun-failed
          - --detach
          - --result-file=/step/run.json
          - --retry-for=5m
        env:
          - {name: SPARKGATE_SERVER, value: "{{workflow.parameters.server}}"}
          - {name: SPARKGATE_TOKEN_FILE, value: /var/run/sparkgate/token}
        volumeMounts:
          - {name: token, mountPath: /var/run/sparkgate, readOnly: true}
          - {name: step, mountPath: /step}

    # Stops this workflow's newest run, whose key may be UID#rerun-N. A finished run keeps its verdict.
    - name: cancel
      retryStrategy: {limit: "3", retryPolicy: Always}
      container:
        image: "{{workflow.parameters.image}}"
        command: [sh, -euc]
        args:
          - |
            runs=$(sparkgate list "$NAME" -n "$NAMESPACE" -o json --retry-for 5m)
            key=$(printf '%s\n' "$runs" | grep -E "\"idempotencyKey\": \"$KEY(#rerun-[0-9]+)?\"" | sed q | cut -d '"' -f 4)
            if [ -n "$key" ]; then
              sparkgate cancel "$NAME" -n "$NAMESPACE" --key "$key" --message "its workflow has ended" --retry-for 5m
            fi
        env:
          - {name: NAME, value: "{{workflow.parameters.application}}"}
          - {name: NAMESPACE, value: "{{workflow.namespace}}"}
          - {name: KEY, value: "{{workflow.uid}}"}
          - {name: SPARKGATE_SERVER, value: "{{workflow.parameters.server}}"}
          - {name: SPARKGATE_TOKEN_FILE, value: /var/run/sparkgate/token}
        volumeMounts:
          - {name: token, mountPath: /var/run/sparkgate, readOnly: true}
