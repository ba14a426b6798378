//! The body of `POST /batches`, and the manifest that it means. What would have no effect on Kubernetes is refused.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use sparkgate_text::{brief, quoted};

use crate::{adapter::mebibytes, refusal::Refusal};

const LISTS: [(&str, &str); 4] = [
    ("jars", "spark.jars"),
    ("pyFiles", "spark.submit.pyFiles"),
    ("files", "spark.files"),
    ("archives", "spark.archives"),
];
const SIZES: [(&str, &str); 2] = [("driverMemory", "spark.driver.memory"), ("executorMemory", "spark.executor.memory")];
const COUNTS: [(&str, &str); 3] = [
    ("driverCores", "spark.driver.cores"),
    ("executorCores", "spark.executor.cores"),
    ("numExecutors", "spark.executor.instances"),
];
const OWN_KEYS: &str = "sparkgate.key, sparkgate.ifChanged, sparkgate.profile, sparkgate.cluster, sparkgate.clusterSelector, sparkgate.priority, sparkgate.retries and sparkgate.timeoutSeconds";

#[derive(Debug, Default, PartialEq)]
pub struct Request {
    file: String,
    class_name: Option<String>,
    args: Vec<String>,
    proxy_user: Option<String>,
    /// Spark's settings, with those that the body has fields for.
    conf: BTreeMap<String, String>,
    pub name: Option<String>,
    pub queue: Option<String>,
    pub key: Option<String>,
    /// A known key means its batch even if the body differs.
    pub replays_if_changed: bool,
    pub profile: Option<String>,
    pub priority: Option<i64>,
    pub cluster: Option<String>,
    pub cluster_selector: Option<String>,
    pub retries: Option<i64>,
    pub timeout_seconds: Option<i64>,
}

fn invalid(field: &str, fault: &str) -> Refusal {
    Refusal::invalid(&brief(field), brief(&format!("{field}: {fault}")))
}

/// Clients send counts as strings, and settings as numbers.
fn text(field: &str, value: Value) -> Result<String, Refusal> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(invalid(field, "expected text or a number")),
    }
}

fn integer(field: &str, text: &str) -> Result<i64, Refusal> {
    text.trim().parse().map_err(|_| invalid(field, &format!("{} is not an integer", quoted(text))))
}

/// Livy looks for a bare path in HDFS. Here it would be a file of the operator's own pod.
fn check_location(field: &str, location: &str) -> Result<(), Refusal> {
    let scheme = location.split_once(":/").map(|(scheme, _)| scheme).filter(|it| !it.is_empty() && !it.contains('/'));
    let fault = match scheme {
        _ if location.contains(',') => "has a comma, at which Spark would split it",
        Some(scheme) if !scheme.eq_ignore_ascii_case("file") => return Ok(()),
        _ => "needs a scheme that pods can reach, such as s3a://, hdfs://, or local:// for a file in the image",
    };
    Err(invalid(field, &format!("{} {fault}", quoted(location))))
}

/// The fields that have yet to be read.
struct Body(Map<String, Value>);

impl Body {
    fn take(&mut self, field: &str) -> Option<Value> {
        self.0.remove(field).filter(|value| !value.is_null())
    }

    fn text(&mut self, field: &str) -> Result<Option<String>, Refusal> {
        Ok(self.take(field).map(|value| text(field, value)).transpose()?.filter(|text| !text.is_empty()))
    }

    fn list(&mut self, field: &str) -> Result<Vec<String>, Refusal> {
        match self.take(field) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => items.into_iter().map(|item| text(field, item)).collect(),
            Some(_) => Err(invalid(field, "expected a list")),
        }
    }
}

impl Request {
    pub fn read(body: &[u8]) -> Result<Self, Refusal> {
        let fields = serde_json::from_slice(body)
            .map_err(|error| invalid("body", &format!("expected a JSON object: {error}")))?;
        let mut body = Body(fields);
        let mut request = Self {
            file: body.text("file")?.ok_or_else(|| invalid("file", "required"))?,
            class_name: body.text("className")?,
            args: body.list("args")?,
            proxy_user: body.text("proxyUser")?,
            name: body.text("name")?,
            queue: body.text("queue")?,
            ..Self::default()
        };
        check_location("file", &request.file)?;
        match body.take("conf") {
            None => {}
            Some(Value::Object(conf)) => conf.into_iter().try_for_each(|(key, value)| request.set(key, value))?,
            Some(_) => return Err(invalid("conf", "expected a map")),
        }
        for (field, key) in LISTS {
            let in_conf = request.conf.remove(key).unwrap_or_default();
            let mut all = body.list(field)?;
            all.extend(in_conf.split(',').map(str::trim).filter(|it| !it.is_empty()).map(String::from));
            all.iter().try_for_each(|location| check_location(field, location))?;
            request.conf.extend((!all.is_empty()).then(|| (key.into(), all.join(","))));
        }
        for (field, key) in SIZES {
            let Some(size) = body.text(field)? else { continue };
            mebibytes(&size)
                .ok_or_else(|| invalid(field, &format!("{} is no size such as 4g or 512m", quoted(&size))))?;
            request.conf.insert(key.into(), size);
        }
        for (field, key) in COUNTS {
            let Some(count) = body.text(field)? else { continue };
            let count = u32::try_from(integer(field, &count)?).map_err(|_| invalid(field, "out of range"))?;
            request.conf.insert(key.into(), count.to_string());
        }
        match body.0.iter().find(|(_, value)| !value.is_null()) {
            Some((unknown, _)) => Err(invalid(unknown, "not a field of a batch")),
            None => Ok(request),
        }
    }

    fn set(&mut self, key: String, value: Value) -> Result<(), Refusal> {
        let field = format!("conf.{key}");
        let (value, refuse) = (text(&field, value)?, |why: &str| Err(invalid(&field, why)));
        match key.as_str() {
            "sparkgate.key" => self.key = Some(value),
            "sparkgate.ifChanged" if value == "replay" || value == "reject" => {
                self.replays_if_changed = value == "replay"
            }
            "sparkgate.ifChanged" => return refuse("expected replay or reject"),
            "sparkgate.profile" => self.profile = Some(value),
            "sparkgate.cluster" => self.cluster = Some(value),
            "sparkgate.clusterSelector" => self.cluster_selector = Some(value),
            "sparkgate.priority" => self.priority = Some(integer(&field, &value)?),
            "sparkgate.retries" => self.retries = Some(integer(&field, &value)?),
            "sparkgate.timeoutSeconds" => self.timeout_seconds = Some(integer(&field, &value)?),
            "spark.submit.deployMode" if value == "cluster" => {}
            "spark.submit.deployMode" => return refuse("only cluster mode has a driver pod to follow"),
            "spark.master" => return refuse("the job runs on the cluster that the gateway chooses; remove it"),
            "spark.yarn.queue" => return refuse("use the batch's field queue"),
            "spark.yarn.maxAppAttempts" => return refuse("use sparkgate.retries, which is 0 by default"),
            _ if key.starts_with("spark.yarn.") => {
                return refuse("YARN's settings have no effect on Kubernetes; remove it");
            }
            _ if key.starts_with("spark.") => drop(self.conf.insert(key, value)),
            _ => return refuse(&format!("expected a setting that begins with spark., or one of {OWN_KEYS}")),
        }
        Ok(())
    }

    /// A SparkApplication of either operator's. The image, the account and Spark's version are left to a profile.
    pub fn manifest(&self, api_version: &str) -> Result<Value, Refusal> {
        let language = match self.file.rsplit_once('.').map(|(_, ending)| ending) {
            Some("py") => "Python",
            Some("r" | "R") => "R",
            _ => "Scala",
        };
        if language != "Scala" && self.class_name.is_some() {
            return Err(invalid("className", "a script has no class; remove it"));
        }
        let mut spec = json!({"mainClass": self.class_name, "proxyUser": self.proxy_user, "sparkConf": self.conf});
        let args = Some(&self.args).filter(|args| !args.is_empty());
        if api_version.starts_with("spark.apache.org/") {
            let (file, list) = match language {
                "Python" => ("pyFiles", None),
                "R" => ("sparkRFiles", None),
                _ => ("jars", self.conf.get("spark.jars")),
            };
            (spec[file], spec["driverArgs"]) = (json!(self.file), json!(args));
            // The operator lists the main jar for the executors only if no other is listed.
            if let Some(others) = list {
                spec["sparkConf"]["spark.jars"] = format!("{others},{}", self.file).into();
            }
        } else {
            (spec["type"], spec["mode"], spec["mainApplicationFile"]) =
                (json!(language), json!("cluster"), json!(self.file));
            (spec["arguments"], spec["driver"], spec["executor"]) = (json!(args), json!({}), json!({}));
        }
        spec.as_object_mut().into_iter().for_each(|spec| spec.retain(|_, value| !value.is_null()));
        Ok(json!({"apiVersion": api_version, "kind": "SparkApplication", "spec": spec}))
    }
}
