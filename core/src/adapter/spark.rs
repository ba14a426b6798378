//! Settings of Spark itself, which mean the same under every operator.

use serde_json::Value;

pub const DRIVER_CONTAINER: &str = "spark-kubernetes-driver";

pub fn spark_conf<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["spec"]["sparkConf"][key].as_str().filter(|value| !value.is_empty())
}

/// The container that Spark makes its driver: the chosen one if the pod template has it, and else the template's first.
pub fn driver_container<'a>(object: &'a Value, template: &'a Value) -> &'a str {
    let chosen = spark_conf(object, "spark.kubernetes.driver.podTemplateContainerName").unwrap_or(DRIVER_CONTAINER);
    let names = || template["spec"]["containers"].as_array().into_iter().flatten().filter_map(|it| it["name"].as_str());
    names().find(|name| *name == chosen).or(names().next()).unwrap_or(chosen)
}
