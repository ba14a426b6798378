# A compact stand-in for Kubeflow's CRDs: the common fields, typed as in 2.x.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: sparkapplications.sparkoperator.k8s.io
    annotations: &unapproved
      api-approved.kubernetes.io: unapproved, a stand-in for tests
  spec:
    group: sparkoperator.k8s.io
    scope: Namespaced
    names: {kind: SparkApplication, plural: sparkapplications, shortNames: [sparkapp]}
    versions:
      - name: v1beta2
        served: true
        storage: true
        subresources: {status: {}}
        additionalPrinterColumns:
          - {name: Status, type: string, jsonPath: .status.applicationState.state}
          - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        schema:
          openAPIV3Schema:
            type: object
            properties:
              status: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
              spec: &application
                type: object
                required: [type, sparkVersion, driver, executor]
                properties:
                  type: {type: string, enum: [Java, Python, Scala, R]}
                  mode: {type: string, enum: [cluster, client]}
                  sparkVersion: &text {type: string}
                  pythonVersion: {type: string, enum: ["2", "3"]}
                  image: *text
                  imagePullPolicy: *text
                  imagePullSecrets: &texts {type: array, items: {type: string}}
                  mainClass: *text
                  mainApplicationFile: *text
                  arguments: *texts
                  sparkConf: &map {type: object, additionalProperties: {type: string}}
                  hadoopConf: *map
                  nodeSelector: *map
                  batchScheduler: *text
                  suspend: {type: boolean}
                  timeToLiveSeconds: &integer {type: integer}
                  monitoring: *open
                  dynamicAllocation: *open
                  deps:
                    type: object
                    properties: {jars: *texts, files: *texts, pyFiles: *texts, packages: *texts}
                  volumes:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        configMap:
                          type: object
                          properties: {name: *text, defaultMode: *integer}
                  restartPolicy:
                    type: object
                    properties:
                      type: {type: string, enum: [Never, Always, OnFailure]}
                      onFailureRetries: *integer
                      onFailureRetryInterval: *integer
                      onSubmissionFailureRetries: *integer
                      onSubmissionFailureRetryInterval: *integer
                  driver:
                    type: object
                    properties:
                      podName: *text
                      <<: &pod
                        cores: {type: integer, minimum: 1}
                        coreLimit: *text
                        coreRequest: *text
                        memory: *text
                        memoryOverhead: *text
                        javaOptions: *text
                        serviceAccount: *text
                        labels: *map
                        annotations: *map
                        nodeSelector: *map
                        securityContext: *open
                        template: *open
                        env: &objects {type: array, items: *open}
                        sidecars: *objects
                        tolerations: *objects
                        volumeMounts: *objects
                  executor:
                    type: object
                    properties:
                      instances: {type: integer, minimum: 1}
                      <<: *pod
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: scheduledsparkapplications.sparkoperator.k8s.io
    annotations: *unapproved
  spec:
    group: sparkoperator.k8s.io
    scope: Namespaced
    names: {kind: ScheduledSparkApplication, plural: scheduledsparkapplications}
    versions:
      - name: v1beta2
        served: true
        storage: true
        subresources: {status: {}}
        schema:
          openAPIV3Schema:
            type: object
            properties:
              status: *open
              spec:
                type: object
                required: [schedule, template]
                properties:
                  schedule: *text
                  timeZone: *text
                  concurrencyPolicy: *text
                  suspend: {type: boolean}
                  successfulRunHistoryLimit: *integer
                  failedRunHistoryLimit: *integer
                  template: *application
