//! Where a kind's manifest says how many pods it has, how large they are, and what they run. Places are JSON pointers.

/// What holds under every operator, such as Spark's own settings, is not listed.
pub struct Layout {
    /// Fields that are another spelling of one of Spark's settings.
    pub settings: &'static [(&'static str, &'static str)],
    /// Maps whose entries are another spelling of the settings with a prefix.
    pub maps: &'static [(&'static str, &'static str)],
    /// Other fields that give a number of executors, or of workers.
    pub counts: &'static [&'static str],
    /// The driver's, or the master's.
    pub driver: PodLayout,
    /// An executor's, or a worker's.
    pub executor: PodLayout,
    /// Whether Spark makes and sizes the pods. Otherwise their templates alone do.
    pub is_sized_by_spark: bool,
}

pub struct PodLayout {
    /// The `spec` of the pod's template.
    pub template: &'static str,
    /// An object whose `sidecars`, `initContainers` and `memoryLimit` add to the pod.
    pub extras: Option<&'static str>,
}

pub(super) static KUBEFLOW: Layout = Layout {
    settings: &[
        ("/spec/image", "spark.kubernetes.container.image"),
        ("/spec/imagePullPolicy", "spark.kubernetes.container.image.pullPolicy"),
        ("/spec/memoryOverheadFactor", "spark.kubernetes.memoryOverheadFactor"),
        ("/spec/deps/jars", "spark.jars"),
        ("/spec/deps/packages", "spark.jars.packages"),
        ("/spec/deps/files", "spark.files"),
        ("/spec/deps/pyFiles", "spark.submit.pyFiles"),
        ("/spec/deps/archives", "spark.archives"),
        ("/spec/driver/image", "spark.kubernetes.driver.container.image"),
        ("/spec/driver/cores", "spark.driver.cores"),
        ("/spec/driver/coreRequest", "spark.kubernetes.driver.request.cores"),
        ("/spec/driver/coreLimit", "spark.kubernetes.driver.limit.cores"),
        ("/spec/driver/memory", "spark.driver.memory"),
        ("/spec/driver/memoryOverhead", "spark.driver.memoryOverhead"),
        ("/spec/driver/javaOptions", "spark.driver.extraJavaOptions"),
        ("/spec/driver/serviceAccount", "spark.kubernetes.authenticate.driver.serviceAccountName"),
        ("/spec/executor/instances", "spark.executor.instances"),
        ("/spec/executor/image", "spark.kubernetes.executor.container.image"),
        ("/spec/executor/cores", "spark.executor.cores"),
        ("/spec/executor/coreRequest", "spark.kubernetes.executor.request.cores"),
        ("/spec/executor/coreLimit", "spark.kubernetes.executor.limit.cores"),
        ("/spec/executor/memory", "spark.executor.memory"),
        ("/spec/executor/memoryOverhead", "spark.executor.memoryOverhead"),
        ("/spec/executor/javaOptions", "spark.executor.extraJavaOptions"),
        ("/spec/executor/serviceAccount", "spark.kubernetes.authenticate.executor.serviceAccountName"),
        ("/spec/dynamicAllocation/enabled", "spark.dynamicAllocation.enabled"),
        ("/spec/dynamicAllocation/initialExecutors", "spark.dynamicAllocation.initialExecutors"),
        ("/spec/dynamicAllocation/minExecutors", "spark.dynamicAllocation.minExecutors"),
        ("/spec/dynamicAllocation/maxExecutors", "spark.dynamicAllocation.maxExecutors"),
    ],
    maps: &[
        ("/spec/hadoopConf", "spark.hadoop."),
        ("/spec/nodeSelector", "spark.kubernetes.node.selector."),
        ("/spec/driver/labels", "spark.kubernetes.driver.label."),
        ("/spec/driver/annotations", "spark.kubernetes.driver.annotation."),
        ("/spec/executor/labels", "spark.kubernetes.executor.label."),
        ("/spec/executor/annotations", "spark.kubernetes.executor.annotation."),
    ],
    counts: &[],
    driver: PodLayout { template: "/spec/driver/template/spec", extras: Some("/spec/driver") },
    executor: PodLayout { template: "/spec/executor/template/spec", extras: Some("/spec/executor") },
    is_sized_by_spark: true,
};

pub(super) static APACHE_APPLICATION: Layout = Layout {
    settings: &[],
    maps: &[],
    counts: &[
        "/spec/applicationTolerations/instanceConfig/initExecutors",
        "/spec/applicationTolerations/instanceConfig/minExecutors",
        "/spec/applicationTolerations/instanceConfig/maxExecutors",
    ],
    driver: PodLayout { template: "/spec/driverSpec/podTemplateSpec/spec", extras: None },
    executor: PodLayout { template: "/spec/executorSpec/podTemplateSpec/spec", extras: None },
    is_sized_by_spark: true,
};

pub(super) static APACHE_CLUSTER: Layout = Layout {
    settings: &[],
    maps: &[],
    counts: &[
        "/spec/clusterTolerations/instanceConfig/initWorkers",
        "/spec/clusterTolerations/instanceConfig/minWorkers",
        "/spec/clusterTolerations/instanceConfig/maxWorkers",
        "/spec/workerSpec/statefulSetSpec/replicas",
        "/spec/workerSpec/horizontalPodAutoscalerSpec/minReplicas",
        "/spec/workerSpec/horizontalPodAutoscalerSpec/maxReplicas",
    ],
    driver: PodLayout { template: "/spec/masterSpec/statefulSetSpec/template/spec", extras: None },
    executor: PodLayout { template: "/spec/workerSpec/statefulSetSpec/template/spec", extras: None },
    is_sized_by_spark: false,
};
