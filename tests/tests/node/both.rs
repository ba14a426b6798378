//! Runs one story on the real node and on the stand-in, and checks that the two write the same.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, future::ready};
use kube::runtime::{WatchStreamExt, watcher};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sparkgate::Run;
use sparkgate_sandbox::stand_in::EVENT;
use sparkgate_tests::{PATIENCE, Real, World};
use tokio::time::{Duration, Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

/// The reasons of the Events that the gateway has a use for.
const REASONS: &[&str] = &["Killing", "Evicted", "Unhealthy", "FailedPostStartHook", "FailedMount", "DeadlineExceeded"];

/// What a node has written about the pod `job-driver`, without times, ids and free text.
#[derive(Debug)]
struct Writing {
    last_status: Value,
    events: BTreeSet<String>,
}

impl Writing {
    /// A kubelet removes the containers of a pod that it evicts as soon as they die. That races with its own reading
    /// of their exit codes, and if it wins, the status says that their end is unknown. The stand-in always knows.
    fn agrees_with(&self, stand_in: &Self) -> bool {
        // A restarted kubelet seldom gets its refusal into the status. The stand-in never does.
        if self.last_status["reason"] == "NodeAffinity" {
            return true;
        }
        let mut expected = stand_in.last_status.clone();
        if matches!(self.last_status["reason"].as_str(), Some("Evicted" | "Preempting")) {
            let is_unread = |(_, state): &(&String, &Value)| state[1] == "ContainerStatusUnknown";
            for (container, state) in self.last_status.as_object().unwrap().iter().filter(is_unread) {
                expected[container] = state.clone();
            }
        }
        self.last_status == expected && self.events == stand_in.events
    }
}

struct Watched {
    world: World,
    pod: Arc<Mutex<Value>>,
    _task: AbortOnDropHandle<()>,
}

/// The story must submit a job named `job`, and assert its verdict.
pub async fn on_both_nodes(story: impl AsyncFn(&World)) {
    on_the_stand_in_and(Real::Node, story).await;
}

pub async fn on_the_stand_in_and(real: Real, story: impl AsyncFn(&World)) {
    let tell = async |setup: sparkgate_tests::Setup| {
        let watched = Watched::new(setup.start().await);
        story(&watched.world).await;
        watched
    };
    let (real, stand_in) = tokio::join!(tell(World::setup().real(real)), tell(World::setup()));
    // A verdict can come before a node's last write.
    let began = Instant::now();
    let (real, stand_in) = loop {
        let both = (real.writing().await, stand_in.writing().await);
        if both.0.agrees_with(&both.1) || began.elapsed() > PATIENCE {
            break both;
        }
        sleep(Duration::from_millis(200)).await;
    };
    assert!(
        real.agrees_with(&stand_in),
        "\nreal:     {} {:?}\nstand-in: {} {:?}",
        real.last_status,
        real.events,
        stand_in.last_status,
        stand_in.events
    );
}

/// Whether an evicted driver has exited 0, unless its kubelet has missed that. See [`Writing::agrees_with`].
pub async fn exited_politely(world: &World, run: &Run) -> bool {
    let pod = world.pods().get("job-driver").await.unwrap();
    pod["status"]["containerStatuses"][0]["state"]["terminated"]["reason"] == "ContainerStatusUnknown"
        || run.driver.as_ref().unwrap().exit_code == Some(0)
}

impl Watched {
    fn new(world: World) -> Self {
        let pod = Arc::<Mutex<Value>>::default();
        let (changes, last) =
            (watcher(world.pods().0, watcher::Config::default().fields("metadata.name=job-driver")), pod.clone());
        let task = changes.touched_objects().for_each(move |pod| {
            *last.lock() = json!(pod.unwrap());
            ready(())
        });
        Self { world, pod, _task: AbortOnDropHandle::new(tokio::spawn(task)) }
    }

    async fn writing(&self) -> Writing {
        let pod = self.pod.lock().clone();
        let is_wanted = |event: &&Value| {
            // Only pods on the real node have a service account's volume.
            let is_about_token = event["message"].as_str().is_some_and(|it| it.contains("kube-api-access"));
            !is_about_token
                && event["involvedObject"]["uid"] == pod["metadata"]["uid"]
                && REASONS.iter().any(|it| event["reason"] == *it)
        };
        let words = |event: &Value| {
            [&event["type"], &event["reason"], &event["involvedObject"]["fieldPath"]]
                .map(|it| it.as_str().unwrap_or("-"))
                .join(" ")
        };
        let events = self.world.objects(EVENT).list().await.iter().filter(is_wanted).map(words).collect();
        Writing { last_status: essence(&pod["status"]), events }
    }
}

fn essence(status: &Value) -> Value {
    let items = |field: &str| status[field].as_array().cloned().unwrap_or_default().into_iter();
    let mut essence = json!({"phase": status["phase"], "reason": status["reason"]});
    for condition in items("conditions") {
        match condition["type"].as_str().unwrap() {
            kind @ "PodReadyToStartContainers" => essence[kind] = condition["status"].clone(),
            kind @ "DisruptionTarget" => essence[kind] = condition["reason"].clone(),
            _ => {}
        }
    }
    for container in items("initContainerStatuses").chain(items("containerStatuses")) {
        let (state, detail) = container["state"].as_object().unwrap().iter().next().unwrap();
        essence[container["name"].as_str().unwrap()] =
            json!([state, detail["reason"], detail["exitCode"], container["restartCount"]]);
    }
    essence
}
