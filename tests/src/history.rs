//! What the history's tests share: made-up runs, a look into the database, and a network that can hang.

use jiff::Timestamp;
use serde_json::{Value, json};
use sparkgate::{Client, HistoryPage, HistoryParams, Run};
use sparkgate_sandbox::stand_in::Type;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Gateway, Objects, PATIENCE, World, eventually};

pub fn params(filters: Value) -> HistoryParams {
    serde_json::from_value(filters).unwrap()
}

pub fn client(gateway: &Gateway) -> Client {
    Client::new(&gateway.url).unwrap().with_patience(PATIENCE)
}

pub fn ids(runs: &[Run]) -> Vec<&str> {
    runs.iter().map(|run| &*run.run_id).collect()
}

/// Waits until the history is complete, and has this many runs that match.
pub async fn until_it_has(client: &Client, count: usize, filters: Value) -> HistoryPage {
    let params = params(filters);
    let is_it = |page: &HistoryPage| !page.incomplete && page.runs.len() == count;
    eventually(&format!("{count} runs in the history"), async || client.history(&params).await.ok().filter(is_it)).await
}

/// The SparkRun of a success that has just ended, apart from these fields.
fn spark_run(namespace: &str, number: usize, fields: Value) -> Value {
    let mut run = json!({
        "runId": format!("{number:020x}-00000000"), "namespace": namespace, "name": "job", "idempotencyKey": format!("key-{number}"),
        "apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication", "labels": {}, "state": "SUCCEEDED", "final": true,
        "retryable": false, "sequence": 5, "stale": false, "history": [], "acceptedAt": Timestamp::now(), "finishedAt": Timestamp::now(),
    });
    run.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let fields = run.as_object_mut().unwrap();
    let notes = json!({"job": fields.remove("job"), "cause": fields.remove("cause").map(|summary| json!({"driver": "uid", "summary": summary, "source": "log"}))});
    let name = run["name"].as_str().unwrap();
    let request = sparkgate_crds::Request::default();
    json!({
        "apiVersion": "sparkgate.dev/v1", "kind": "SparkRun",
        "metadata": {
            "name": format!("{name}.{number:020x}"), "labels": {"sparkgate.dev/name": name},
            "annotations": {"sparkgate.dev/notes": json!({run["runId"].as_str().unwrap(): notes}).to_string()},
        },
        "spec": {"format": 1, "record": {"run": run, "request": request, "lastDriver": {"uid": "uid", "attempt": 1}}},
    })
}

impl World {
    /// Writes a finished run into the cluster, with these of the Run's fields, and gives its id.
    pub async fn plant_run(&self, number: usize, fields: Value) -> String {
        let namespace = fields["namespace"].as_str().unwrap_or(&self.namespace).to_owned();
        let spark_runs = Objects(Type("sparkgate.dev/v1", "SparkRun").within(&self.kube, &namespace));
        let created = spark_runs.create(spark_run(&namespace, number, fields)).await;
        created["spec"]["record"]["run"]["runId"].as_str().unwrap().into()
    }

    /// Removes all that Kubernetes has of the namespace's finished runs, as the end of their retention would.
    pub async fn expire_all(&self) {
        let manifests = self.objects(Type("sparkgate.dev/v1", "SparkManifest"));
        for objects in [self.applications(), self.pods(), self.spark_runs(), self.slots(), manifests] {
            objects.0.delete_collection(&Default::default(), &Default::default()).await.unwrap();
            eventually("the objects to go", async || objects.list().await.is_empty().then_some(())).await;
        }
    }

    /// One more replica, with this `--history-db`.
    pub async fn replica_on(&self, database: &str) -> Gateway {
        self.replica_with(vec![("SPARKGATE_HISTORY_DB", database.into())]).await
    }
}

pub async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

pub async fn execute(url: &str, statements: &str) {
    execute_on(&mut connect(url).await, statements).await;
}

pub async fn execute_on(connection: &mut AnyConnection, statements: &str) {
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(connection).await.unwrap();
}

/// The number of rows in a table, which a condition may follow. A table that does not exist has -1.
pub async fn count(url: &str, rows: &str) -> i64 {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
    query.fetch_one(&mut connect(url).await).await.unwrap_or(-1)
}

pub async fn until_count(url: &str, rows: &str, wanted: i64) {
    eventually(&format!("{wanted} of {rows}"), async || (count(url, rows).await == wanted).then_some(())).await
}

/// Passes connections on to a port on loopback.
pub struct Relay {
    pub port: u16,
    is_hung: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn start(to: u16) -> Self {
        let (listener, is_hung) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::Sender::new(false));
        let (port, news) = (listener.local_addr().unwrap().port(), is_hung.subscribe());
        let relay = async move {
            let mut connections = JoinSet::new();
            while let Ok((mut near, _)) = listener.accept().await {
                let mut news = news.clone();
                connections.spawn(async move {
                    let Ok(mut far) = TcpStream::connect(("127.0.0.1", to)).await else { return };
                    tokio::select! {
                        biased;
                        _ = async { news.wait_for(|is_hung| *is_hung).await.is_ok() } => {}
                        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => return,
                    }
                    drop(far);
                    let _ = news.wait_for(|is_hung| !is_hung).await;
                });
            }
        };
        Self { port, is_hung, _task: AbortOnDropHandle::new(tokio::spawn(relay)) }
    }

    /// While it hangs, connections stay open and get no answer. Afterwards those are closed.
    pub fn hang(&self, is_hung: bool) {
        self.is_hung.send_replace(is_hung);
    }
}
