//! Writes runs to the tables, and deletes them. Any replica may write any run at any time: the later state wins.

use std::{borrow::Cow, collections::HashMap};

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};
use sparkgate_core::{
    adapter::kind_of,
    run::{KeptManifest, Run},
};
use sparkgate_crds::Format;

use super::{
    database::{Result, Session},
    sql::{Sql, Value},
};

/// The most runs in one transaction.
pub const BATCH: usize = 200;
/// The `ends_at` of a run without a verdict.
pub const NEVER: i64 = i64::MAX;
/// What makes a run `is_long`.
pub const LONG: SignedDuration = SignedDuration::from_hours(24);
/// Above any sequence.
const FIRST_FINAL_VERSION: i64 = 1 << 40;
/// Postgres indexes no entry over 2,704 bytes.
const MAX_SEARCHABLE_BYTES: usize = 2048;
/// A statement has at most 32,766 values, and a manifest can have any number of labels.
const LABELS_AT_ONCE: usize = 2000;

/// Rises with each change of a run. A verdict is above all else, since a restore of etcd can lower a sequence.
pub fn version(run: &Run) -> i64 {
    if run.is_final() { final_version(finish(run)) } else { run.sequence }
}

pub fn final_version(finished_at: Timestamp) -> i64 {
    FIRST_FINAL_VERSION + finished_at.as_microsecond().max(0)
}

fn finish(run: &Run) -> Timestamp {
    run.finished_at.unwrap_or(run.accepted_at)
}

/// The text as a column has it. What Postgres would refuse is stored, and looked for, as its digest.
pub fn searchable(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_SEARCHABLE_BYTES && !text.contains('\0') {
        return text.into();
    }
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}

/// Writes those of the runs that the tables lack, or have an earlier state of. It belongs in a transaction.
///
/// Only a database that is `lasting` gets manifests and log lines.
pub async fn put(session: &mut Session, runs: &[Run], lasting: bool) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    let known = Sql::new("SELECT id, version FROM sparkgate_runs").with_list(" WHERE id IN ", ids(runs));
    let known: HashMap<String, i64> = session.all(known).await?.into_iter().collect();
    let mut news = Vec::from_iter(runs.iter().filter(|run| known.get(&run.id) < Some(&version(run))));
    if news.is_empty() {
        return Ok(());
    }
    // All writers lock rows in the same order, so no two wait for each other.
    news.sort_by_key(|run| &run.id);
    let upsert = Sql::new(
        "INSERT INTO sparkgate_runs (id, namespace, name, job, cluster, resource, submitted_by, state, reason, \
         accepted_at, started_at, ends_at, is_long, version)",
    )
    .with_rows(news.iter().map(|run| row(run)))
    .then(
        " ON CONFLICT (id) DO UPDATE SET cluster = excluded.cluster, state = excluded.state, reason = excluded.reason, \
         started_at = excluded.started_at, ends_at = excluded.ends_at, is_long = excluded.is_long, \
         version = excluded.version WHERE sparkgate_runs.version < excluded.version RETURNING id",
    );
    // Another replica may have written a later state meanwhile.
    let won: Vec<(String,)> = session.all(upsert).await?;
    news.retain(|run| won.iter().any(|(id,)| *id == run.id));
    if news.is_empty() {
        return Ok(());
    }
    let records = Sql::new("INSERT INTO sparkgate_records (id, record)")
        .with_rows(news.iter().map(|run| [run.id.as_str().into(), Value::Text(Some(record(run, lasting)))]));
    session.execute(records.then(" ON CONFLICT (id) DO UPDATE SET record = excluded.record")).await?;
    news.retain(|run| !known.contains_key(&run.id));
    put_labels(session, &news).await?;
    if lasting && !news.is_empty() {
        let manifests = Sql::new("INSERT INTO sparkgate_manifests (id, packed)")
            .with_rows(news.iter().map(|run| [run.id.as_str().into(), manifest(run)]));
        session.execute(manifests.then(" ON CONFLICT DO NOTHING")).await?;
    }
    Ok(())
}

fn ids(runs: &[Run]) -> impl Iterator<Item = &str> {
    runs.iter().map(|run| &*run.id)
}

fn row(run: &Run) -> [Value; 14] {
    let is_long = !run.is_final() || finish(run).duration_since(run.accepted_at) > LONG;
    [
        run.id.as_str().into(),
        run.name.namespace.as_str().into(),
        run.name.name.as_str().into(),
        searchable(run.job_or_name()).into(),
        run.cluster().unwrap_or_default().into(),
        Value::Text(Some(kind_of(run).map(|kind| kind.resource().crd_name()).unwrap_or_default())),
        searchable(run.submitted_by.as_deref().unwrap_or_default()).into(),
        run.state.to_string().as_str().into(),
        searchable(run.reason.as_deref().unwrap_or_default()).into(),
        run.accepted_at.as_microsecond().into(),
        Value::Number(run.started_at.map(|time| time.as_microsecond())),
        if run.is_final() { finish(run).as_microsecond() } else { NEVER }.into(),
        i64::from(is_long).into(),
        version(run).into(),
    ]
}

fn record(run: &Run, lasting: bool) -> String {
    let mut run = run.clone();
    if run.kept_manifest.in_slot().is_some() {
        run.kept_manifest = KeptManifest::Apart;
    }
    if !lasting {
        run.attempt.last_driver.iter_mut().for_each(|driver| driver.last_lines = None);
        run.recovery.earlier.iter_mut().for_each(|attempt| attempt.last_lines = None);
    }
    serde_json::to_string(&run.into_object(Default::default())).expect("a SparkRun is JSON")
}

fn manifest(run: &Run) -> Value {
    match &run.kept_manifest {
        KeptManifest::InSlot(packed) => packed.as_str().into(),
        KeptManifest::Apart if run.request.is_some() => Value::Text(None),
        _ => "".into(),
    }
}

async fn put_labels(session: &mut Session, runs: &[&Run]) -> Result<()> {
    let of_run = |run: &Run| {
        let (time, id) = (run.accepted_at.as_microsecond(), run.id.as_str());
        let row = |(label, value): (&String, &String)| -> [Value; 4] {
            [time.into(), id.into(), searchable(label).into(), searchable(value).into()]
        };
        Vec::from_iter(run.labels.iter().map(row))
    };
    let rows: Vec<_> = runs.iter().flat_map(|run| of_run(run)).collect();
    for rows in rows.chunks(LABELS_AT_ONCE) {
        let insert = Sql::new("INSERT INTO sparkgate_labels (accepted_at, id, label, value)").with_rows(rows.to_vec());
        session.execute(insert.then(" ON CONFLICT DO NOTHING")).await?;
    }
    Ok(())
}

/// Deletes all that the tables have of these runs. It belongs in a transaction.
pub async fn delete(session: &mut Session, ids: &[String]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let of_them = |text: &'static str| Sql::default().with_list(text, ids.iter().map(String::as_str));
    let times = of_them("DELETE FROM sparkgate_runs WHERE id IN ").then(" RETURNING accepted_at");
    let times = Vec::from_iter(session.all::<(i64,)>(times).await?.into_iter().map(|(time,)| time));
    if !times.is_empty() {
        let labels = of_them("DELETE FROM sparkgate_labels WHERE id IN ").with_list(" AND accepted_at IN ", times);
        session.execute(labels).await?;
        session.execute(of_them("DELETE FROM sparkgate_records WHERE id IN ")).await?;
        session.execute(of_them("DELETE FROM sparkgate_manifests WHERE id IN ")).await?;
    }
    Ok(())
}
