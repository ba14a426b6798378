# A compact stand-in for the CRDs of Apache's operator: the common fields.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: sparkapplications.spark.apache.org}
  spec:
    group: spark.apache.org
    scope: Namespaced
    names: {kind: SparkApplication, plural: sparkapplications}
    versions:
      - &application
        name: v1
        served: true
        storage: true
        subresources: {status: {}}
        schema:
          openAPIV3Schema:
            type: object
            properties:
              status: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
              spec:
                type: object
                required: [runtimeVersions]
                properties:
                  runtimeVersions: &versions {type: object, properties: {sparkVersion: &text {type: string}}}
                  sparkConf: &map {type: object, additionalProperties: {type: string}}
                  deploymentMode: {type: string, enum: [ClientMode, ClusterMode]}
                  mainClass: *text
                  jars: *text
                  pyFiles: *text
                  driverArgs: {type: array, items: *text}
                  driverSpec: *open
                  executorSpec: *open
                  applicationTolerations: *open
      - {<<: *application, name: v1beta1, storage: false}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: sparkclusters.spark.apache.org}
  spec:
    group: spark.apache.org
    scope: Namespaced
    names: {kind: SparkCluster, plural: sparkclusters}
    versions:
      - name: v1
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
                required: [runtimeVersions, clusterTolerations]
                properties:
                  runtimeVersions: *versions
                  sparkConf: *map
                  clusterTolerations: *open
                  masterSpec: *open
                  workerSpec: *open
