//! `--history-db`, against a real Postgres. The test of a full disk needs a mount, and so is with the real node's.

use futures::{TryStreamExt, future::join_all};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sparkgate::{ErrorReason, GetParams, HistoryPage, LogsParams, State};
use sparkgate_sandbox::{
    postgres::{PASSWORD, Postgres},
    process::Scratch,
    proxy::{Fault, Proxy},
    stand_in::Type,
};
use sparkgate_tests::{
    Gateway, Job, Operator, Setup, World, eventually,
    history::{Relay, client, connect, count, execute, execute_on, ids, params, until_count, until_it_has},
    refusal, says,
};

async fn postgres() -> (Postgres, String) {
    let server = Postgres::start().await.unwrap();
    let url = Postgres::url(server.port(), "postgres");
    (server, url)
}

fn on(url: &str) -> Setup {
    World::setup().env(vec![("SPARKGATE_HISTORY_DB", url.into())])
}

/// Waits until the history answers from the embedded index, and says so.
async fn until_only_retained(world: &World) -> HistoryPage {
    let says_so = |page: &HistoryPage| page.incomplete && page.warnings == [ONLY_RETAINED];
    eventually("a warning", async || world.client.history(&Default::default()).await.ok().filter(says_so)).await
}

const ONLY_RETAINED: &str = "the history's database cannot be used now, or is too slow, so only the runs that Kubernetes still retains are shown";

async fn until_it_logs(gateway: &Gateway, words: &str) {
    eventually(words, async || gateway.log().contains(words).then_some(())).await
}

#[tokio::test]
async fn a_run_that_has_expired_can_be_read_and_rerun_and_its_key_is_free() {
    let ((_server, postgres), scratch) = (postgres().await, Scratch::new().unwrap());
    for url in [postgres, format!("sqlite://{}", scratch.join("history.db").display())] {
        let mut world =
            World::setup().flags(&format!("--log-archive {}", scratch.join("logs").display())).start().await;
        // This run's manifest has left its slot before there is a database, and the next one's has not.
        let (job, manifests) = (Job::quick().failing(), world.objects(Type("sparkgate.dev/v1", "SparkManifest")));
        let early = world
            .ends(&world.try_submit("job", "early", &job).await.unwrap().run.unwrap(), "FAILED DRIVER_FAILED")
            .await;
        manifests.until_present(&format!("job.{}", early.run_id)).await;
        world.slots().until("job", |slot| !slot["metadata"]["annotations"].to_string().contains("manifest")).await;
        world.gateway.stop().await;
        world.gateway = world.replica_on(&url).await;
        world.client = client(&world.gateway);
        let late = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
        let (app, logs) =
            (world.app("job"), scratch.join(&format!("logs/{}/job/{}/1.log", world.namespace, late.run_id)));
        let manifest = app.manifest(&early.run_id).await.unwrap();
        until_count(&url, "sparkgate_manifests WHERE packed <> ''", 2).await;
        eventually("the log's upload", async || logs.exists().then_some(())).await;
        until_it_has(&world.client, 1, json!({"state": "SUCCEEDED"})).await;

        world.expire_all().await;
        world.gateway.stop().await;
        world.gateway.resume().await;
        assert_eq!(until_it_has(&world.client, 2, json!({})).await.runs, [late.clone(), early.clone()]);
        assert_eq!((world.now(&early).await, app.wait(&late.run_id).await.unwrap()), (early.clone(), late.clone()));
        assert_eq!(app.manifest(&early.run_id).await.unwrap(), manifest);
        let log = app.logs(&LogsParams { run_id: Some(late.run_id.clone()), ..Default::default() });
        assert!(log.map_ok(|chunk| chunk.text).try_collect::<String>().await.unwrap().contains("exiting with code 0"));
        assert_eq!(refusal(world.app("other").get(Some(&early.run_id), &Default::default()).await).status, 404);

        let by_key = GetParams { idempotency_key: Some("early".into()), ..Default::default() };
        assert_eq!(refusal(app.get(None, &by_key).await).reason, ErrorReason::NotFound);
        let again = app.rerun(&early.run_id, "early", &Default::default()).await.unwrap();
        assert!(!again.replayed);
        assert_eq!(world.ends(&again.run.unwrap(), "FAILED DRIVER_FAILED").await.rerun_of, Some(early.run_id));
        until_it_has(&world.client, 3, json!({})).await;
    }
}

#[tokio::test]
async fn a_database_that_crashes_or_hangs_holds_up_nothing_and_misses_nothing() {
    let (mut server, direct) = postgres().await;
    let relay = Relay::start(server.port()).await;
    let mut world = on(&Postgres::url(relay.port, "postgres")).start().await;
    let expired = world.plant_run(1, json!({})).await;
    until_it_has(&world.client, 1, json!({})).await;
    world.expire_all().await;
    for (round, outage) in ["crash", "hang"].into_iter().enumerate() {
        if outage == "crash" {
            server.crash().await.unwrap();
            // A replica starts without its database too.
            world.gateway.stop().await;
            world.gateway.resume().await;
        } else {
            relay.hang(true);
        }
        let (quick, endless) =
            (world.submit("job", &Job::quick()).await, world.run("endless", &Job::quick().endless()).await);
        world.cancel(&endless).await;
        world.ends(&endless, "CANCELLED CANCEL_REQUESTED").await;
        world.ends(&quick, "SUCCEEDED").await;
        let retained = until_only_retained(&world).await.runs;
        assert_eq!((&ids(&retained)[..2], retained.len()), (&[&*endless.run_id, &quick.run_id][..], 2 * round + 2));
        // Unreadable is not absent.
        assert_eq!(world.request("GET", &format!("job/runs/{expired}")).send().await.unwrap().status(), 503);

        if outage == "crash" {
            eventually("the metric", async || (world.gateway.metric("history_failing").await == 1.0).then_some(()))
                .await;
            server.resume().await.unwrap();
        } else {
            relay.hang(false);
        }
        until_it_has(&world.client, 2 * round + 3, json!({})).await;
        until_count(&direct, "sparkgate_runs WHERE state IN ('SUCCEEDED', 'CANCELLED')", 2 * round as i64 + 3).await;
        until_count(&direct, "sparkgate_manifests WHERE packed <> ''", 2 * round as i64 + 2).await;
    }
    eventually("the metric", async || (world.gateway.metric("history_failing").await == 0.0).then_some(())).await;
    assert!(world.gateway.log().contains("cannot write to --history-db") && !world.gateway.log().contains(PASSWORD));
}

#[tokio::test]
async fn a_database_that_is_restored_from_a_backup_gets_the_retained_runs_again() {
    let (_server, url) = postgres().await;
    let world = on(&url).operator(Operator::None).start().await;
    world.plant_run(1, json!({})).await;
    until_it_has(&world.client, 1, json!({})).await;
    let tables = ["runs", "labels", "records", "manifests", "writers"];
    execute(&url, &tables.map(|it| format!("CREATE TABLE backup_{it} AS SELECT * FROM sparkgate_{it};")).concat())
        .await;
    world.plant_run(2, json!({"labels": {"team": "a"}})).await;
    until_it_has(&world.client, 2, json!({})).await;
    // One transaction, and no connection breaks, so only the content tells.
    let restore = |it| format!("DELETE FROM sparkgate_{it}; INSERT INTO sparkgate_{it} SELECT * FROM backup_{it};");
    execute(&url, &tables.map(restore).concat()).await;
    until_it_has(&world.client, 1, json!({"labelSelector": "team=a"})).await;
}

#[tokio::test]
async fn two_replicas_make_the_tables_and_write_each_run_once_and_one_that_lags_takes_no_verdict_back() {
    let (server, url) = postgres().await;
    let (mut world, relay) = (World::start().await, Relay::start(server.port()).await);
    world.gateway.stop().await;
    let proxy = Proxy::start(&world.account, &world.scratch.join("lagging.kubeconfig")).await.unwrap();
    let no_lease = Fault::Status(500).on("create update", "leases");
    proxy.inject([no_lease.clone()]);
    let flags = format!(
        "--namespace {0} --lease-namespace {0} --history-db {1}",
        world.namespace,
        Postgres::url(relay.port, "postgres")
    );
    let (leader, lagging) = tokio::join!(world.replica_on(&url), Gateway::start(&proxy.access.kubeconfig, &flags));
    (world.client, world.gateway) = (client(&leader), leader);
    let job = Job::quick().set("/metadata/labels/team", "a");
    join_all(
        (0..12).map(async |number| world.ends(&world.submit(&format!("job-{number}"), &job).await, "SUCCEEDED").await),
    )
    .await;
    let wanted = json!({"state": "SUCCEEDED", "labelSelector": "team=a"});
    assert_eq!(
        until_it_has(&client(&lagging), 12, wanted.clone()).await,
        until_it_has(&world.client, 12, wanted).await
    );
    assert_eq!(count(&url, "sparkgate_migrations").await, 1);
    assert!(![&world.gateway, &lagging].iter().any(|gateway| gateway.log().contains("deadlock")));

    // It sees the run run, and can write that only after the other has written the verdict.
    relay.hang(true);
    let run = world.run("late", &Job::quick().endless()).await;
    let there = client(&lagging).application(&world.namespace, "late");
    let sees = async |wanted: fn(&sparkgate::Run) -> bool| {
        eventually("its news", async || there.get(Some(&run.run_id), &Default::default()).await.ok().filter(wanted))
            .await
    };
    sees(|run| run.state == State::Running).await;
    proxy.inject([no_lease, Fault::Status(500).on("get list watch", "sparkslots")]);
    sees(|run| run.stale).await;
    world.cancel(&run).await;
    until_count(&url, "sparkgate_runs WHERE state = 'CANCELLED'", 1).await;
    relay.hang(false);
    let has_written =
        |page: &HistoryPage| page.warnings.len() == 1 && page.warnings[0].contains("cannot see the cluster");
    eventually("its write", async || client(&lagging).history(&Default::default()).await.ok().filter(has_written))
        .await;
    assert_eq!(count(&url, "sparkgate_runs WHERE state = 'CANCELLED'").await, 1);
    let cancelled = async || client(&lagging).history(&params(json!({"state": "CANCELLED"}))).await.ok()?.runs.pop();
    assert_eq!(eventually("the verdict on the replica that lags", cancelled).await.run_id, run.run_id);
    assert_eq!(count(&url, r#"sparkgate_records WHERE record LIKE '%"state":"CANCELLED"%'"#).await, 1);
}

#[tokio::test]
async fn a_write_that_another_replica_overtakes_changes_nothing() {
    let (_server, url) = postgres().await;
    let world = on(&url).start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    until_count(&url, "sparkgate_runs WHERE state = 'RUNNING'", 1).await;
    // The other's later state is committed only after the gateway has looked at the row, and has begun to write it.
    let mut other = connect(&url).await;
    execute_on(&mut other, &format!("BEGIN; UPDATE sparkgate_runs SET state = 'FAILED', version = {}", i64::MAX)).await;
    world.cancel(&run).await;
    until_count(&url, "pg_stat_activity WHERE wait_event_type = 'Lock'", 1).await;
    execute_on(&mut other, "COMMIT").await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    until_it_has(&world.client, 1, json!({})).await;
    assert_eq!(count(&url, "sparkgate_runs WHERE state = 'FAILED'").await, 1);
}

#[tokio::test]
async fn a_manifest_that_cannot_be_read_is_not_taken_for_absent() {
    let (_server, url) = postgres().await;
    let mut world = World::setup().proxied().start().await;
    let run = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    world.slots().until("job", |slot| !slot["metadata"]["annotations"].to_string().contains("manifest")).await;
    world.gateway.stop().await;
    world.proxy().inject([Fault::TypeNotFound.on("get", "sparkmanifests")]);
    let flags = format!("--namespace {0} --lease-namespace {0} --history-db {url}", world.namespace);
    let gateway = Gateway::start(&world.proxy().access.kubeconfig, &flags).await;
    until_it_has(&client(&gateway), 1, json!({})).await;
    eventually("a second try", async || (world.proxy().count("get", "sparkmanifests") >= 2).then_some(())).await;
    world.proxy().heal();
    until_count(&url, &format!("sparkgate_manifests WHERE packed <> '' AND id = '{}'", run.run_id), 1).await;
}

#[tokio::test]
async fn a_migration_that_fails_leaves_nothing_half_done_and_a_later_releases_tables_are_left_alone() {
    let (server, url) = postgres().await;
    execute(&url, "CREATE TABLE sparkgate_writers (in_the_way TEXT)").await;
    let mut world = on(&url).operator(Operator::None).start().await;
    world.plant_run(1, json!({})).await;
    until_it_logs(&world.gateway, "already exists").await;
    until_only_retained(&world).await;
    assert_eq!(count(&url, "sparkgate_runs").await, -1);
    execute(&url, "DROP TABLE sparkgate_writers").await;
    until_it_has(&world.client, 1, json!({})).await;

    world.gateway.stop().await;
    execute(&url, "INSERT INTO sparkgate_migrations VALUES (99, '', now(), true, '', 0)").await;
    world.plant_run(2, json!({})).await;
    world.gateway.resume().await;
    until_it_logs(&world.gateway, "version 99, from a later sparkgate").await;
    assert_eq!((until_only_retained(&world).await.runs.len(), count(&url, "sparkgate_runs").await), (2, 1));

    execute(&url, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0").await;
    until_it_logs(&world.replica_on(&Postgres::url(server.port(), "latin")).await, "must be UTF8").await;
}

#[tokio::test]
async fn runs_go_when_their_time_is_up_and_one_whose_end_was_never_seen_gets_no_verdict() {
    let (_server, url) = postgres().await;
    let mut world = on(&url).flags("--history-retention 30h").operator(Operator::None).start().await;
    let ended = |hours| {
        let end = Timestamp::now() - SignedDuration::from_hours(hours);
        json!({"acceptedAt": end - SignedDuration::from_hours(20), "finishedAt": end, "labels": {"team": "a"}})
    };
    let (old, recent) = (world.plant_run(1, ended(40)).await, world.plant_run(2, ended(20)).await);
    let vanished = world.submit("vanished", &Job::quick()).await;
    world.applications().until_present("vanished").await;
    until_it_has(&world.client, 3, json!({})).await;
    world.gateway.stop().await;
    world.applications().patch("vanished", json!({"metadata": {"finalizers": null}})).await;
    world.expire_all().await;
    let earlier = (vanished.accepted_at - SignedDuration::from_hours(1)).to_string();
    execute(
        &url,
        &format!("UPDATE sparkgate_records SET record = replace(record, '{}', '{earlier}')", vanished.accepted_at),
    )
    .await;
    // It is past the history's retention, and Kubernetes still has it.
    let retained = world.plant_run(3, ended(50)).await;
    world.gateway.resume().await;

    until_count(&url, &format!("sparkgate_runs WHERE id = '{old}'"), 0).await;
    let runs = until_it_has(&world.client, 3, json!({})).await.runs;
    assert_eq!(ids(&runs), [&vanished.run_id, &recent, &retained]);
    assert!(runs[0].stale && !runs[0].is_final && says(&runs[0], "lacks its end"), "{:?}", runs[0]);
    assert!(world.client.jobs(&params(json!({"job": "vanished"}))).await.unwrap().jobs[0].last_runs[0].stale);
    assert_eq!(refusal(world.app("vanished").wait(&vanished.run_id).await).reason, ErrorReason::NotFound);
    for (table, rows) in [("labels", 2), ("records", 3), ("manifests", 3)] {
        assert_eq!(count(&url, &format!("sparkgate_{table}")).await, rows, "{table}");
    }
}

#[tokio::test]
async fn no_text_of_a_run_keeps_it_or_another_from_being_written() {
    let (_server, url) = postgres().await;
    let world = on(&url).operator(Operator::None).start().await;
    let mut random = fastrand::Rng::with_seed(1);
    // Postgres compresses an index's entries, so these must not repeat.
    let job: String = (0..512).map(|_| random.char('\u{20000}'..'\u{2a000}')).collect();
    let long: String = (0..6000).map(|_| random.alphanumeric()).collect();
    let labels = serde_json::Map::from_iter((0..9000).map(|number| (format!("l{number}"), "v".into())));
    world.plant_run(1, json!({"job": job, "submittedBy": long, "labels": labels})).await;
    world.plant_run(2, json!({"submittedBy": "a\0b", "state": "FAILED", "cause": "c\0d"})).await;
    until_it_has(&world.client, 1, json!({"job": job, "submittedBy": long, "labelSelector": "l8999=v"})).await;
    let page = until_it_has(&world.client, 1, json!({"submittedBy": "a\0b"})).await;
    assert_eq!(page.runs[0].cause.as_ref().unwrap().summary, "c\0d");
}

#[tokio::test]
async fn a_url_that_cannot_be_used_is_refused_and_not_repeated() {
    let world = World::setup().operator(Operator::None).start().await;
    for (url, words) in [
        ("mysql://user:hunter2@host/db", "must be sqlite://PATH or postgres://"),
        ("postgres://user:hunter2@host:port/db", "cannot use --history-db"),
        ("sqlite:///no/such/folder/history.db", "cannot open /no/such/folder/history.db"),
    ] {
        let said = Gateway::refusal(&world.account.kubeconfig, &format!("--history-db {url}")).await;
        assert!(said.contains(words) && !said.contains("hunter2"), "{said}");
    }
}
