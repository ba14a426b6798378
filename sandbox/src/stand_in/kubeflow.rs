//! A stand-in for Kubeflow's operator: its state machine, its retries, and its bugs.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt};
use jiff::{SignedDuration, Timestamp};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
    runtime::{Controller, WatchStreamExt, controller, controller::Action, reflector::ObjectRef, watcher},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    KUBEFLOW_APPLICATION, POD, SERVICE, Scope, SparkSubmit, container::Program, driver::Driver, pod_status::now, pods,
    scope::try_again,
};
use crate::crds::Kubeflow;

const NAME_LABEL: &str = "sparkoperator.k8s.io/app-name";
/// The default of the operator's `--controller-threads`.
const WORKERS: u16 = 10;

struct Operator {
    version: Kubeflow,
    client: Client,
    spark: Option<SparkSubmit>,
    /// The spec last seen of each application, by UID, to notice edits.
    specs: Mutex<HashMap<String, Value>>,
    /// The UIDs that the thread with the delete callback has reached. 1.x learns of new applications from it.
    announced: Mutex<HashSet<String>>,
    /// The UIDs of applications whose first submission 1.x has dropped.
    dropped: Mutex<HashSet<String>>,
}

impl Kubeflow {
    pub async fn run(self, scope: Scope) {
        let operator = Arc::new(Operator {
            version: self,
            client: scope.client.clone(),
            spark: scope.spark.clone(),
            specs: Mutex::default(),
            announced: Mutex::default(),
            dropped: Mutex::default(),
        });
        let (resource, config) = (KUBEFLOW_APPLICATION.resource(), watcher::Config::default());
        let application_of = |pod: DynamicObject| {
            let name = pod.labels().get(NAME_LABEL)?;
            Some(ObjectRef::new_with(name, KUBEFLOW_APPLICATION.resource()).within(&pod.namespace()?))
        };
        let controller = Controller::new_with(scope.all(KUBEFLOW_APPLICATION), config.clone(), resource)
            .with_config(controller::Config::default().concurrency(WORKERS))
            .watches_with(scope.all(POD), POD.resource(), config.clone().labels("spark-role=driver"), application_of)
            .run(|cached, operator| async move { operator.reconcile(&cached).await }, try_again, operator.clone());
        let mut events = watcher(scope.all(KUBEFLOW_APPLICATION), config).default_backoff().boxed();
        let deletions = async {
            while let Some(event) = events.next().await {
                if let Ok(watcher::Event::Apply(known) | watcher::Event::InitApply(known)) = &event {
                    operator.announced.lock().extend(known.uid());
                }
                let Ok(watcher::Event::Delete(gone)) = event else { continue };
                operator.specs.lock().remove(&gone.uid().unwrap_or_default());
                if self == Self::V1 {
                    // By name and only once, whoever the pod belongs to by now.
                    let _ = operator.open(&gone).delete_driver().await;
                }
            }
        };
        tokio::join!(controller.for_each(|_| async {}), deletions, super::kubeflow_schedule::run(self, scope));
    }
}

/// One application during one reconciliation.
struct Application {
    version: Kubeflow,
    name: String,
    object: Value,
    status: Value,
    pods: Api<DynamicObject>,
    services: Api<DynamicObject>,
    client: Client,
    spark: Option<SparkSubmit>,
}

impl Operator {
    fn open(&self, object: &DynamicObject) -> Application {
        let namespace = object.namespace().unwrap_or_default();
        Application {
            version: self.version,
            name: object.name_any(),
            status: object.data.get("status").cloned().unwrap_or_else(|| json!({"driverInfo": {}})),
            object: json!(object),
            pods: POD.within(&self.client, &namespace),
            services: SERVICE.within(&self.client, &namespace),
            client: self.client.clone(),
            spark: self.spark.clone(),
        }
    }

    async fn reconcile(&self, cached: &DynamicObject) -> kube::Result<Action> {
        let api = KUBEFLOW_APPLICATION.within(&self.client, &cached.namespace().unwrap_or_default());
        let mut retrying = false;
        loop {
            let Some(live) = api.get_opt(&cached.name_any()).await? else { return Ok(Action::await_change()) };
            let mut application = self.open(&live);
            // After a conflict, 2.x repeats its step, spark-submit included, without a look for a deletion.
            if live.metadata.deletion_timestamp.is_some() && !retrying {
                return application.delete_driver().await.map(|()| Action::await_change());
            }
            let (before, uid) = (application.status.clone(), live.uid().unwrap_or_default());
            if self.version == Kubeflow::V1 && !self.announced.lock().contains(&uid) {
                return Ok(Action::requeue(Duration::from_millis(20)));
            }
            if self.dropped.lock().contains(&uid) {
                return Ok(Action::await_change());
            }
            let wait = if self.was_edited(&live) && !application.state().is_empty() {
                application.enter("INVALIDATING", "");
                None
            } else {
                application.step(&api).await?
            };
            if application.status == before {
                self.dropped.lock().extend(application.state().is_empty().then_some(uid));
                return Ok(wait.map_or(Action::await_change(), Action::requeue));
            }
            // 1.x writes its status over whatever is there.
            let version = live.resource_version().filter(|_| self.version == Kubeflow::V2);
            let metadata = version.map_or(json!({}), |version| json!({"resourceVersion": version}));
            let patch = Patch::Merge(json!({"metadata": metadata, "status": application.status}));
            match api.patch_status(&application.name, &PatchParams::default(), &patch).await {
                Err(kube::Error::Api(status)) if status.code == 409 => retrying = true,
                written => return written.map(|_| Action::await_change()),
            }
        }
    }

    fn was_edited(&self, object: &DynamicObject) -> bool {
        let mut spec = object.data["spec"].clone();
        (spec["suspend"], spec["timeToLiveSeconds"]) = (Value::Null, Value::Null);
        self.specs.lock().insert(object.uid().unwrap_or_default(), spec.clone()).is_some_and(|earlier| earlier != spec)
    }
}

impl Application {
    fn state(&self) -> String {
        self.status["applicationState"]["state"].as_str().unwrap_or_default().into()
    }

    fn enter(&mut self, state: &str, error: &str) {
        self.status["applicationState"] = json!({"state": state, "errorMessage": error});
    }

    fn count(&self, counter: &str) -> i64 {
        self.status[counter].as_i64().unwrap_or(0)
    }

    fn driver_name(&self) -> String {
        let spec = &self.object["spec"];
        let chosen =
            spec["driver"]["podName"].as_str().or(spec["sparkConf"]["spark.kubernetes.driver.pod.name"].as_str());
        chosen.map_or_else(|| format!("{}-driver", self.name), Into::into)
    }

    async fn delete_driver(&self) -> kube::Result<()> {
        pods::delete(&self.pods, &self.driver_name()).await?;
        pods::delete(&self.services, &format!("{}-ui-svc", self.name)).await
    }

    /// Takes one step, and says how long to wait if it is too early for one.
    async fn step(&mut self, api: &Api<DynamicObject>) -> kube::Result<Option<Duration>> {
        let (state, spec) = (self.state(), self.object["spec"].clone());
        let error = self.status["applicationState"]["errorMessage"].as_str().unwrap_or_default().to_owned();
        let (policy, suspended) = (&spec["restartPolicy"], spec["suspend"] == true && self.version == Kubeflow::V2);
        let always = policy["type"] == "Always";
        let allows = |limit: &str, count: i64| {
            always || (policy["type"] == "OnFailure" && policy[limit].as_i64() >= Some(count))
        };
        match state.as_str() {
            "COMPLETED" | "FAILED" => {
                let Some(ttl) = spec["timeToLiveSeconds"].as_i64() else { return Ok(None) };
                let wait = self.time_until("terminationTime", ttl);
                return if wait.is_some() { Ok(wait) } else { pods::delete(api, &self.name).await.map(|()| None) };
            }
            "SUSPENDING" => self.delete_driver().await.map(|()| self.enter("SUSPENDED", ""))?,
            "SUSPENDED" if suspended => {}
            "SUSPENDED" => self.enter("RESUMING", ""),
            _ if suspended => self.enter("SUSPENDING", ""),
            "" => self.submit().await?,
            "PENDING_RERUN" | "RESUMING" if self.pods.get_opt(&self.driver_name()).await?.is_none() => {
                self.submit().await?
            }
            "SUBMITTED" | "RUNNING" | "UNKNOWN" => self.mirror_driver().await?,
            "SUCCEEDING" if always => self.rerun().await?,
            "SUCCEEDING" => self.enter("COMPLETED", ""),
            "FAILING" if allows("onFailureRetries", self.count("executionAttempts")) => {
                match self
                    .time_until("lastSubmissionAttemptTime", policy["onFailureRetryInterval"].as_i64().unwrap_or(5))
                {
                    None => self.rerun().await?,
                    wait => return Ok(wait),
                }
            }
            "SUBMISSION_FAILED" if allows("onSubmissionFailureRetries", self.count("submissionAttempts")) => match self
                .time_until(
                    "lastSubmissionAttemptTime",
                    policy["onSubmissionFailureRetryInterval"].as_i64().unwrap_or(5),
                ) {
                None if self.pods.get_opt(&self.driver_name()).await?.is_some() => self.delete_driver().await?,
                None => self.submit().await?,
                wait => return Ok(wait),
            },
            "FAILING" | "SUBMISSION_FAILED" => self.enter("FAILED", &error),
            "INVALIDATING" => {
                (self.status["submissionAttempts"], self.status["executionAttempts"]) = (0.into(), 0.into());
                self.rerun().await?;
            }
            _ => {}
        }
        if matches!(&*self.state(), "COMPLETED" | "FAILED") {
            self.status["terminationTime"] = now().into();
        }
        Ok(None)
    }

    fn time_until(&self, since: &str, seconds: i64) -> Option<Duration> {
        let due = self.status[since]
            .as_str()?
            .parse::<Timestamp>()
            .ok()?
            .checked_add(SignedDuration::from_secs(seconds))
            .ok()?;
        due.duration_since(Timestamp::now()).try_into().ok()
    }

    async fn rerun(&mut self) -> kube::Result<()> {
        self.delete_driver().await.map(|()| self.enter("PENDING_RERUN", ""))
    }

    /// A spark-submit, which nothing stops once it has begun.
    async fn submit(&mut self) -> kube::Result<()> {
        let submission = uuid::Uuid::new_v4().to_string();
        let driver = self.driver(&submission);
        driver.begin_submission(&self.client, &self.object, &self.spark).await;
        let (api, spark, late) = (self.pods.clone(), self.spark.clone(), driver.job().driver_late);
        let create = async move { driver.create(&api, &spark).await };
        let created = match late {
            Some(delay) => {
                tokio::spawn(tokio::time::sleep(delay).then(|()| create));
                Ok(())
            }
            None => create.await,
        };
        match created {
            Err(kube::Error::Api(status)) if status.code == 409 && self.version == Kubeflow::V1 => return Ok(()),
            Err(kube::Error::Api(status)) if status.code == 409 => {
                self.enter("SUBMISSION_FAILED", "failed to submit spark application: driver pod already exist");
            }
            Err(kube::Error::Api(status)) => {
                let trace = format!(
                    "Exception in thread \"main\" Failure executing: POST. Message: {}. Received status: Status()",
                    status.message
                );
                self.enter(
                    "SUBMISSION_FAILED",
                    &format!("failed to run spark-submit: simulated\n{trace}\n\tat Client.run"),
                );
            }
            Err(error) => return Err(error),
            Ok(()) => {
                self.enter("SUBMITTED", "");
                self.status["executionAttempts"] = (self.count("executionAttempts") + 1).into();
                self.expose_ui().await;
            }
        }
        self.status["submissionAttempts"] = (self.count("submissionAttempts") + 1).into();
        self.status["submissionID"] = submission.into();
        self.status["lastSubmissionAttemptTime"] = now().into();
        self.status["driverInfo"] = json!({"podName": self.driver_name()});
        Ok(())
    }

    async fn expose_ui(&mut self) {
        let metadata = json!({
            "name": format!("{}-ui-svc", self.name), "labels": {NAME_LABEL: self.name}, "ownerReferences": [pods::owner(&self.object, false)],
        });
        let service =
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}});
        if let Err(error) = pods::create(&self.services, service).await {
            tracing::debug!("no UI service for {}: {error}", self.name);
        }
    }

    fn driver(&self, submission: &str) -> Driver {
        let spec = &self.object["spec"];
        let labels = |role: &str| {
            let mut labels = pods::strings(&json!({
                NAME_LABEL: self.name,
                "sparkoperator.k8s.io/submission-id": submission,
                "sparkoperator.k8s.io/launched-by-spark-operator": "true",
                "spark-app-selector": format!("simulated-{}", &submission[..8]),
                "spark-role": role,
            }));
            labels.extend(pods::strings(&self.object["metadata"]["labels"]));
            labels.extend(pods::strings(&spec[role]["labels"]));
            labels
        };
        let variables = spec["driver"]["env"].as_array().into_iter().flatten();
        let env = variables.filter_map(|variable| Some((variable["name"].as_str()?, variable["value"].as_str()?)));
        let program = Program {
            file: spec["mainApplicationFile"].as_str().unwrap_or_default().into(),
            main_class: spec["mainClass"].as_str().map(Into::into),
            py_files: pods::texts(&spec["deps"]["pyFiles"]),
            jars: pods::texts(&spec["deps"]["jars"]),
            arguments: pods::texts(&spec["arguments"]),
            conf: json!(conf(spec)),
            env: env.collect(),
        };
        Driver {
            name: self.driver_name(),
            namespace: self.object["metadata"]["namespace"].as_str().unwrap_or_default().into(),
            labels: labels("driver"),
            annotations: pods::strings(&spec["driver"]["annotations"]),
            owners: Vec::from_iter((self.version == Kubeflow::V2).then(|| pods::owner(&self.object, true))),
            template: spec["driver"]["template"].clone(),
            sidecars: spec["driver"]["sidecars"].as_array().cloned().unwrap_or_default(),
            executors: spec["executor"]["instances"].as_u64().unwrap_or(0),
            executor_labels: labels("executor"),
            program,
            execution: self.count("executionAttempts") as usize,
        }
    }

    /// Looks at the pod's phase only, and takes any exit code 0 for a success, even that of an evicted driver.
    async fn mirror_driver(&mut self) -> kube::Result<()> {
        let Some(pod) = self.pods.get_opt(&self.driver_name()).await? else {
            self.enter("FAILING", "driver pod not found");
            return Ok(());
        };
        self.status["sparkApplicationId"] = pod.labels().get("spark-app-selector").cloned().unwrap_or_default().into();
        match (
            pod.data["status"]["phase"].as_str().unwrap_or_default(),
            pods::terminated(&pod.data, pods::DRIVER_CONTAINER),
        ) {
            ("Running", _) => self.enter("RUNNING", ""),
            ("Succeeded", _) => self.enter("SUCCEEDING", ""),
            ("Failed", Some(end)) if end["exitCode"] == 0 => self.enter("SUCCEEDING", ""),
            ("Failed", Some(end)) => {
                let reason = end["reason"].as_str().unwrap_or_default();
                self.enter(
                    "FAILING",
                    &format!("driver container failed with ExitCode: {}, Reason: {reason}", end["exitCode"]),
                );
            }
            ("Failed", None) => self.enter("FAILING", "driver container status missing"),
            _ => {}
        }
        Ok(())
    }
}

/// `sparkConf`, and the settings that the common fields stand for.
fn conf(spec: &Value) -> BTreeMap<String, String> {
    let fields = [
        ("/image", "kubernetes.container.image"),
        ("/driver/serviceAccount", "kubernetes.authenticate.driver.serviceAccountName"),
        ("/driver/cores", "driver.cores"),
        ("/driver/coreRequest", "kubernetes.driver.request.cores"),
        ("/driver/memory", "driver.memory"),
        ("/executor/instances", "executor.instances"),
        ("/executor/cores", "executor.cores"),
        ("/executor/coreRequest", "kubernetes.executor.request.cores"),
        ("/executor/memory", "executor.memory"),
    ];
    let setting = |(pointer, key): (&str, &str)| {
        let value = spec.pointer(pointer)?;
        Some((format!("spark.{key}"), value.as_str().map_or_else(|| value.to_string(), Into::into)))
    };
    pods::strings(&spec["sparkConf"]).into_iter().chain(fields.into_iter().filter_map(setting)).collect()
}
