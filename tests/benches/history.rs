//! How long a filtered page of the history takes with 1,000,000 runs, in a SQLite file and in Postgres.
//!
//! A gateway makes the tables and writes one run. SQL then multiplies that run into 90 days of 2,000 jobs in 50
//! namespaces, with three labels each. `SPARKGATE_BENCH_RUNS` sets another number.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sparkgate::Client;
use sparkgate_sandbox::postgres::Postgres;
use sparkgate_tests::{
    Job, World, eventually,
    history::{client, execute, params, until_it_has},
    own_cluster,
};

#[path = "gateway/times.rs"]
#[allow(dead_code, reason = "the other benchmarks use the rest")]
mod times;

use times::Times;

const ROUNDS: usize = 60;
const DAYS: i64 = 90;

/// One run in 23 fails, one in 997 for a rare reason, and one in 1,999 lasts for three days.
async fn fill(url: &str, runs: i64, original: &str) {
    // Nothing is so old that its retention would end meanwhile.
    let (now, step) = (Timestamp::now().as_microsecond(), (DAYS - 1) * 86_400_000_000 / runs);
    let statements = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {runs}),
         made (n, job, at, is_long) AS (SELECT n, n * 7919 % 2000, {now} - ({runs} - n + 300) * {step}, CASE WHEN n % 1999 = 0 THEN 1 ELSE 0 END FROM numbers)
         INSERT INTO sparkgate_runs
         SELECT (10000000000 + n * 2654435761 % 4294967296) || '000000000-' || (10000000 + n), 'ns-' || (job % 50), 'name-' || job, 'dag.task-' || job,
             'home', 'sparkapplications.sparkoperator.k8s.io', 'user-' || (job % 20),
             CASE WHEN n % 23 = 0 OR n % 997 = 0 THEN 'FAILED' ELSE 'SUCCEEDED' END,
             CASE WHEN n % 997 = 0 THEN 'DRIVER_OOM_KILLED' WHEN n % 23 = 0 THEN 'DRIVER_FAILED' ELSE '' END,
             at, at + 20000000, at + CASE WHEN is_long = 1 THEN 259200000000 ELSE 60000000 + n % 1800 * 1000000 END, is_long, 5
         FROM made;
         INSERT INTO sparkgate_labels SELECT accepted_at, id, label,
             CASE label WHEN 'team' THEN 't' || substr(namespace, 4) WHEN 'tier' THEN 'batch' ELSE 'b' || (accepted_at / 86400000000) || name END
         FROM sparkgate_runs, (SELECT 'team' AS label UNION ALL SELECT 'tier' UNION ALL SELECT 'batch') labels WHERE id <> '{original}' ORDER BY 1;
         INSERT INTO sparkgate_records
         SELECT r.id, replace(replace(o.record, '{original}', r.id), '\"state\":\"SUCCEEDED\"',
             '\"state\":\"' || r.state || '\"' || CASE WHEN r.reason = '' THEN '' ELSE ',\"reason\":\"' || r.reason || '\"' END)
         FROM sparkgate_runs r, sparkgate_records o WHERE o.id = '{original}' AND r.id <> o.id ORDER BY 1;"
    );
    let roomy = if url.starts_with("sqlite") { "PRAGMA cache_size = -2000000;" } else { "SET work_mem = '1GB';" };
    execute(url, &format!("{roomy} {statements}")).await;
}

/// Each search's name, and its filters for one round.
fn searches(random: &mut fastrand::Rng) -> Vec<(&'static str, Value)> {
    let job = random.i64(0..2000);
    let (namespace, team) = (format!("ns-{}", job % 50), format!("team=t{}", job % 50));
    let ago = |hours: i64| Timestamp::now() - SignedDuration::from_hours(hours);
    let past = random.i64(48..(DAYS - 2) * 24);
    let batch = format!("b{}name-{job}", ago(past).as_second() / 86_400);
    vec![
        ("no filter", json!({})),
        ("namespace", json!({"namespace": namespace})),
        ("name", json!({"namespace": namespace, "name": format!("name-{job}")})),
        ("job", json!({"job": format!("dag.task-{job}")})),
        ("job and state", json!({"job": format!("dag.task-{job}"), "state": "FAILED"})),
        ("state", json!({"state": "FAILED"})),
        ("a state that none has", json!({"state": "RUNNING", "namespace": namespace})),
        ("a rare reason in a namespace", json!({"reason": "DRIVER_OOM_KILLED", "namespace": namespace})),
        ("submitter", json!({"submittedBy": format!("user-{}", job % 20), "cluster": "home"})),
        ("a team's failures last night", json!({"labelSelector": team, "state": "FAILED", "since": ago(24)})),
        ("a team's failures", json!({"labelSelector": team, "state": "FAILED"})),
        ("a rare label", json!({"labelSelector": format!("batch={batch}")})),
        ("a label that all have, and a team", json!({"labelSelector": format!("tier=batch,{team}")})),
        ("a label that all have, and a rare one", json!({"labelSelector": format!("tier=batch,batch={batch}")})),
        ("one of two rare values", json!({"labelSelector": format!("batch in ({batch},none)")})),
        ("one of two teams", json!({"labelSelector": format!("team in (t{},t7)", job % 50)})),
        ("not a team", json!({"labelSelector": team.replace('=', "!="), "state": "FAILED"})),
        ("a day in the past", json!({"since": ago(past), "until": ago(past - 24), "namespace": namespace})),
    ]
}

/// Times the first page of 100, and the second if there is one.
async fn measure(client: &Client) {
    let (mut random, mut all) = (fastrand::Rng::with_seed(1), Times::default());
    let mut each = Vec::from_iter(searches(&mut random).into_iter().map(|(name, _)| (name, Times::default(), 0)));
    let mut jobs = Times::default();
    for _ in 0..ROUNDS {
        for ((_, filters), (name, times, found)) in searches(&mut random).into_iter().zip(&mut each) {
            let mut params = params(filters);
            for _ in 0..2 {
                let began = Instant::now();
                let page = client.history(&params).await.unwrap();
                times.push(began.elapsed());
                all.push(began.elapsed());
                assert!(!page.incomplete, "{name}: {:?}", page.warnings);
                *found += page.runs.len();
                let Some(token) = page.next_page_token else { break };
                params.page_token = Some(token);
            }
        }
        let (params, began) = (params(json!({"namespace": format!("ns-{}", random.u8(..50))})), Instant::now());
        assert!(!client.jobs(&params).await.unwrap().incomplete);
        jobs.push(began.elapsed());
    }
    each.iter().for_each(|(name, _, found)| assert_eq!(*found == 0, name.contains("none has"), "{name}"));
    let began = Instant::now();
    let lacking = client.history(&params(json!({"labelSelector": "!tier"}))).await.unwrap();
    println!("  the lack of a label that all have: {:.2?}, incomplete: {}", began.elapsed(), lacking.incomplete);
    let line = |name: &str, times: &Times| {
        format!("  {name:<36} median {:>6.1} ms   p95 {:>6.1} ms", times.median(), times.percentile(95))
    };
    each.iter().for_each(|(name, times, found)| println!("{}   {} runs a round", line(name, times), found / ROUNDS));
    println!("{}\n{}", line("all of these", &all), line("ListJobs, a namespace's 90 days", &jobs));
}

#[tokio::main]
async fn main() {
    let runs = std::env::var("SPARKGATE_BENCH_RUNS").map_or(1_000_000, |text| text.parse().unwrap());
    let (cluster, postgres) = (own_cluster().await, Postgres::start().await.unwrap());
    let mut world = World::setup().on(&cluster.access).all_namespaces().start().await;
    let original = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    world.gateway.stop().await;
    let file = format!("sqlite://{}", world.scratch.join("history.db").display());
    for (name, url) in [("SQLite", file), ("Postgres", Postgres::url(postgres.port(), "postgres"))] {
        let mut gateway = world.replica_on(&url).await;
        until_it_has(&client(&gateway), 1, json!({})).await;
        gateway.stop().await;
        let began = Instant::now();
        fill(&url, runs, &original.run_id).await;
        // Postgres would do this by itself within a minute, and the gateway has SQLite do it as it starts.
        if name == "Postgres" {
            execute(&url, "VACUUM ANALYZE").await;
        }
        gateway.resume().await;
        let gathered = "sqlite_stat1 WHERE tbl = 'sparkgate_labels' AND stat LIKE '______% %'";
        let has_statistics = async || name == "Postgres" || sparkgate_tests::history::count(&url, gathered).await > 0;
        eventually("statistics", async || has_statistics().await.then_some(())).await;
        until_it_has(&client(&gateway), 1, json!({"name": "job"})).await;
        println!("{name}, {runs} runs, filled in {:.0?}:", began.elapsed());
        if let Some(file) = url.strip_prefix("sqlite://") {
            println!("  {} bytes a run", std::fs::metadata(file).unwrap().len() as i64 / runs);
        }
        measure(&client(&gateway)).await;
    }
}
