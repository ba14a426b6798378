//! A stand-in for Apache's operator 1.0, for SparkApplication and SparkCluster.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams},
    runtime::{Controller, controller::Action, reflector::ObjectRef, watcher},
};
use serde_json::{Value, json};

use super::{
    APACHE_APPLICATION, APACHE_CLUSTER, CONFIG_MAP, POD, SERVICE, SIMULATED_IMAGE, STATEFUL_SET, Scope, Type,
    container::Program, driver::Driver, pods, scope::try_again,
};

const APPLICATION_LABEL: &str = "spark.operator/spark-app-name";
const CLUSTER_LABEL: &str = "spark.operator/spark-cluster-name";

pub async fn apache(scope: Scope) {
    let (config, scope) = (watcher::Config::default(), Arc::new(scope));
    let application_of = |pod: DynamicObject| {
        Some(
            ObjectRef::new_with(pod.labels().get(APPLICATION_LABEL)?, APACHE_APPLICATION.resource())
                .within(&pod.namespace()?),
        )
    };
    let controller = |kind: Type| Controller::new_with(scope.all(kind), config.clone(), kind.resource());
    let applications = controller(APACHE_APPLICATION)
        .watches_with(scope.all(POD), POD.resource(), config.clone().labels("spark-role=driver"), application_of)
        .run(
            |cached, scope| async move { reconcile(APACHE_APPLICATION, &cached, scope).await },
            try_again,
            scope.clone(),
        );
    let clusters = controller(APACHE_CLUSTER).run(
        |cached, scope| async move { reconcile(APACHE_CLUSTER, &cached, scope).await },
        try_again,
        scope.clone(),
    );
    tokio::join!(applications.for_each(|_| async {}), clusters.for_each(|_| async {}));
}

async fn reconcile(kind: Type, cached: &DynamicObject, scope: Arc<Scope>) -> kube::Result<Action> {
    let (name, namespace) = (cached.name_any(), cached.namespace().unwrap_or_default());
    let api = kind.within(&scope.client, &namespace);
    let Some(live) = api.get_opt(&name).await? else { return Ok(Action::await_change()) };
    let finalizer = format!("{}.spark.apache.org/finalizer", kind.resource().plural);
    let mut resource = Resource { status: live.data["status"].clone(), object: json!(live), name, namespace, scope };
    let (mut finalizers, deleting) = (live.finalizers().to_vec(), live.metadata.deletion_timestamp.is_some());
    // Nothing is made before the finalizer is on, and it comes off only when no submission is under way.
    if deleting == finalizers.contains(&finalizer) {
        finalizers.retain(|other| *other != finalizer);
        if deleting {
            resource.delete_driver().await?
        } else {
            finalizers.push(finalizer)
        }
        let patch = json!({"metadata": {"resourceVersion": live.resource_version(), "finalizers": finalizers}});
        api.patch(&resource.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    } else if !deleting {
        let wait =
            if kind == APACHE_CLUSTER { resource.step_cluster().await? } else { resource.step_application().await? };
        if resource.status != live.data["status"] {
            api.patch_status(
                &resource.name,
                &PatchParams::default(),
                &Patch::Merge(json!({"status": resource.status})),
            )
            .await?;
        }
        return Ok(wait.map_or(Action::await_change(), Action::requeue));
    }
    Ok(Action::await_change())
}

struct Resource {
    name: String,
    namespace: String,
    object: Value,
    status: Value,
    scope: Arc<Scope>,
}

impl Resource {
    fn api(&self, kind: Type) -> Api<DynamicObject> {
        kind.within(&self.scope.client, &self.namespace)
    }

    fn state(&self) -> String {
        self.status["currentState"]["currentStateSummary"].as_str().unwrap_or_default().into()
    }

    fn enter(&mut self, summary: &str, message: &str) {
        let state = json!({"currentStateSummary": summary, "message": message, "lastTransitionTime": Timestamp::now()});
        let position = self.status["stateTransitionHistory"].as_object().map_or(0, |history| history.len());
        self.status["stateTransitionHistory"][position.to_string()] = state.clone();
        self.status["currentState"] = state;
    }

    /// How much of this many milliseconds is left since the last change of state.
    fn remaining(&self, millis: &Value, default: u64) -> Option<Duration> {
        let since: Timestamp = self.status["currentState"]["lastTransitionTime"].as_str()?.parse().ok()?;
        Duration::from_millis(millis.as_u64().unwrap_or(default))
            .checked_sub(Timestamp::now().duration_since(since).unsigned_abs())
    }

    fn attempt(&self) -> u64 {
        self.status["currentAttemptSummary"]["attemptInfo"]["id"].as_u64().unwrap_or(0)
    }

    fn driver_name(&self) -> String {
        let chosen = self.object["spec"]["sparkConf"]["spark.kubernetes.driver.pod.name"].as_str();
        chosen.map_or_else(|| format!("{}-{}-driver", self.name, self.attempt()), Into::into)
    }

    async fn delete_driver(&self) -> kube::Result<()> {
        let limit = &self.object["spec"]["applicationTolerations"]["applicationTimeoutConfig"]["forceTerminationGracePeriodMillis"];
        let params = match self.remaining(limit, 300_000) {
            Some(_) => DeleteParams::foreground(),
            None => DeleteParams::default().grace_period(0),
        };
        let drivers = ListParams::default().labels(&format!("{APPLICATION_LABEL}={},spark-role=driver", self.name));
        self.api(POD).delete_collection(&params, &drivers).await.map(drop)
    }

    async fn step_application(&mut self) -> kube::Result<Option<Duration>> {
        let (state, tolerations) = (self.state(), self.object["spec"]["applicationTolerations"].clone());
        let restart = &tolerations["restartConfig"];
        match state.as_str() {
            "" => self.enter("Submitted", ""),
            "ScheduledToRestart" if let wait @ Some(_) = self.remaining(&restart["restartBackoffMillis"], 30_000) => {
                return Ok(wait);
            }
            "Submitted" | "ScheduledToRestart" => self.request_driver().await?,
            "DriverRequested" | "RunningHealthy" => return self.follow_driver().await,
            "Succeeded" | "Failed" | "DriverEvicted" | "SchedulingFailure" | "DriverStartTimedOut" => {
                let is_infrastructures = matches!(&*state, "SchedulingFailure" | "DriverStartTimedOut");
                let applies = |policy: &Value| policy == "Always" || (policy == "OnFailure" && state != "Succeeded");
                let wanted = applies(&restart["restartPolicy"])
                    || (restart["restartPolicy"] == "OnInfrastructureFailure" && is_infrastructures);
                let next = self.attempt() + 1;
                if wanted && next <= restart["maxRestartAttempts"].as_u64().unwrap_or(3) {
                    self.delete_driver().await?;
                    self.status["currentAttemptSummary"] = json!({"attemptInfo": {"id": next, "restartCounter": next}});
                    self.enter("ScheduledToRestart", "");
                } else if applies(&tolerations["resourceRetainPolicy"]) {
                    self.enter("TerminatedWithoutReleaseResources", "");
                } else {
                    self.delete_driver().await?;
                    self.enter("ResourceReleased", "");
                }
            }
            "ResourceReleased" if tolerations["ttlAfterStopMillis"].is_u64() => {
                match self.remaining(&tolerations["ttlAfterStopMillis"], 0) {
                    None => pods::delete(&self.api(APACHE_APPLICATION), &self.name).await?,
                    wait => return Ok(wait),
                }
            }
            _ => {}
        }
        Ok(None)
    }

    /// Goes by the containers, so a pod that its node has refused is only ever a driver that did not start in time.
    async fn follow_driver(&mut self) -> kube::Result<Option<Duration>> {
        let Some(pod) = self.api(POD).get_opt(&self.driver_name()).await? else {
            self.enter("Failed", "Driver removed.");
            return Ok(None);
        };
        let (status, requested) = (&pod.data["status"], self.state() == "DriverRequested");
        let phase = status["phase"].as_str().filter(|_| status["containerStatuses"].is_array());
        let timeouts = &self.object["spec"]["applicationTolerations"]["applicationTimeoutConfig"];
        match (phase, pods::terminated(&pod.data, pods::DRIVER_CONTAINER)) {
            (Some("Failed"), _) if status["reason"] == "Evicted" => self.enter("DriverEvicted", ""),
            (Some("Failed"), _) => self.enter("Failed", "The driver has failed."),
            (_, Some(end)) if end["exitCode"] == 0 => self.enter("Succeeded", ""),
            (_, Some(_)) => self.enter("Failed", "The driver has failed."),
            (Some("Running"), None) if requested => self.enter("RunningHealthy", ""),
            _ if requested => match self.remaining(&timeouts["driverStartTimeoutMillis"], 300_000) {
                None => self.enter("DriverStartTimedOut", "The driver did not start in time."),
                wait => return Ok(wait),
            },
            _ => {}
        }
        Ok(None)
    }

    /// A pod that already has the driver's name is silently taken for this application's own.
    async fn request_driver(&mut self) -> kube::Result<()> {
        let conf = pods::strings(&self.object["spec"]["sparkConf"]);
        let with_prefix = |prefix: String| {
            conf.iter().filter_map(move |(key, value)| Some((key.strip_prefix(&prefix)?.to_owned(), value.clone())))
        };
        let labels = |role: &str| {
            let mut labels = pods::strings(
                &json!({APPLICATION_LABEL: self.name, "spark-role": role, "spark-app-selector": "simulated"}),
            );
            labels.extend(with_prefix(format!("spark.kubernetes.{role}.label.")));
            labels
        };
        let spec = &self.object["spec"];
        let files = |field: &str| {
            spec[field].as_str().into_iter().flat_map(|files| files.split(',')).map(String::from).collect::<Vec<_>>()
        };
        let (mut py_files, mut jars) = (files("pyFiles"), files("jars"));
        let main_class = spec["mainClass"].as_str().filter(|_| py_files.is_empty()).map(Into::into);
        let main = if py_files.is_empty() { &mut jars } else { &mut py_files };
        let file = main.drain(..main.len().min(1)).collect();
        let env = with_prefix("spark.kubernetes.driverEnv.".into()).collect();
        let program = Program {
            file,
            main_class,
            py_files,
            jars,
            arguments: pods::texts(&spec["driverArgs"]),
            conf: json!(conf),
            env,
        };
        let driver = Driver {
            name: self.driver_name(),
            namespace: self.namespace.clone(),
            labels: labels("driver"),
            annotations: with_prefix("spark.kubernetes.driver.annotation.".into()).collect(),
            owners: vec![pods::owner(&self.object, true)],
            template: spec["driverSpec"]["podTemplateSpec"].clone(),
            sidecars: Vec::new(),
            executors: conf.get("spark.executor.instances").and_then(|count| count.parse().ok()).unwrap_or(0),
            executor_labels: labels("executor"),
            program,
            execution: self.attempt() as usize,
        };
        driver.begin_submission(&self.scope.client, &self.object, &self.scope.spark).await;
        let created = refusal(driver.create(&self.api(POD), &self.scope.spark).await)?;
        self.equip_driver().await?;
        self.enter(
            if created.is_ok() { "DriverRequested" } else { "SchedulingFailure" },
            &created.err().unwrap_or_default(),
        );
        Ok(())
    }

    /// The driver owns its configuration and its service. Those of an earlier driver are taken as they are.
    async fn equip_driver(&self) -> kube::Result<()> {
        let Some(pod) = self.api(POD).get_opt(&self.driver_name()).await? else { return Ok(()) };
        let owner = pods::owner(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": pod.metadata}), true);
        for (kind, suffix, mut object) in [
            (
                CONFIG_MAP,
                "spark-drv-conf-map",
                json!({"data": {"sparkConf": self.object["spec"]["sparkConf"].to_string()}}),
            ),
            (SERVICE, "driver-svc", json!({"spec": {"clusterIP": "None"}})),
        ] {
            let name = format!("{}-{}-{suffix}", self.name, self.attempt());
            object["metadata"] = json!({"name": name, "labels": pod.labels(), "ownerReferences": [owner]});
            drop(self.create(kind, object).await?);
        }
        Ok(())
    }

    async fn create(&self, kind: Type, object: Value) -> kube::Result<Result<(), String>> {
        refusal(pods::create(&self.api(kind), object).await.map(drop))
    }

    /// A cluster is called healthy as soon as its StatefulSets exist.
    async fn step_cluster(&mut self) -> kube::Result<Option<Duration>> {
        match self.state().as_str() {
            "" => self.enter("Submitted", ""),
            "Submitted" => {
                let workers = self.object["spec"]["clusterTolerations"]["instanceConfig"]["initWorkers"].clone();
                let mut created = self.create(STATEFUL_SET, self.stateful_set("master", 1.into())).await?;
                if created.is_ok() {
                    created = self.create(STATEFUL_SET, self.stateful_set("worker", workers)).await?;
                }
                self.enter(
                    if created.is_ok() { "RunningHealthy" } else { "SchedulingFailure" },
                    &created.err().unwrap_or_default(),
                );
            }
            "SchedulingFailure" => self.enter("Failed", ""),
            _ => {}
        }
        Ok(None)
    }

    fn stateful_set(&self, role: &str, replicas: Value) -> Value {
        let mut metadata =
            self.object["spec"][format!("{role}Spec")]["statefulSetSpec"]["template"]["metadata"].clone();
        let selector = json!({CLUSTER_LABEL: self.name, "spark-role": role});
        (metadata["labels"][CLUSTER_LABEL], metadata["labels"]["spark-role"]) = (self.name.clone().into(), role.into());
        json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {"name": format!("{}-{role}", self.name), "labels": selector, "ownerReferences": [pods::owner(&self.object, true)]},
            "spec": {
                "replicas": replicas,
                "podManagementPolicy": "Parallel",
                "selector": {"matchLabels": selector},
                "template": {"metadata": metadata, "spec": {"containers": [{"name": role, "image": SIMULATED_IMAGE, "command": ["sleep", "inf"]}]}},
            },
        })
    }
}

/// The inner error is the cluster's refusal. An object that exists already counts as created.
fn refusal(created: kube::Result<()>) -> kube::Result<Result<(), String>> {
    match created {
        Err(kube::Error::Api(status)) if status.code != 409 => {
            Ok(Err(format!("Failed to request it. Message: {}", status.message)))
        }
        Ok(()) | Err(kube::Error::Api(_)) => Ok(Ok(())),
        Err(error) => Err(error),
    }
}
