//! History, ListJobs and GetUi, and the commands that use them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sparkgate::{Client, ErrorReason, HistoryParams, Run, State, v1};
use sparkgate_sandbox::{postgres::Postgres, proxy::Fault, stand_in::Type};
use sparkgate_tests::{
    Gateway, Job, Operator, World,
    cli::sparkgate,
    eventually,
    history::{client, ids, params, until_it_has},
    rbac, refusal,
};

#[tokio::test]
async fn a_failure_that_a_success_has_followed_is_still_there_also_after_a_restart() {
    let mut world = World::start().await;
    let failed = world.ends(&world.submit("job", &Job::quick().failing()).await, "FAILED DRIVER_FAILED").await;
    let succeeded = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    let live = world.run("other", &Job::quick().endless()).await;
    for _ in 0..2 {
        let runs = until_it_has(&world.client, 3, json!({})).await.runs;
        assert_eq!((&runs[0].run_id, runs[0].state), (&live.run_id, State::Running));
        assert_eq!(runs[1..], [succeeded.clone(), failed.clone()]);
        world.gateway.kill();
        world.gateway.resume().await;
    }
    until_it_has(&world.client, 1, json!({"state": "FAILED"})).await;
    let request = v1::HistoryRequest { state: v1::State::Failed.into(), ..Default::default() };
    let page = world.grpc().await.history(request).await.unwrap().into_inner();
    assert_eq!(page.runs, [failed.clone().into()]);
    let request = v1::ListJobsRequest { job: "job".into(), ..Default::default() };
    let jobs = world.grpc().await.list_jobs(request).await.unwrap().into_inner();
    assert_eq!(jobs.jobs, v1::JobPage::from(world.client.jobs(&params(json!({"job": "job"}))).await.unwrap()).jobs);
    assert_eq!(jobs.jobs[0].counts, Some(v1::Counts { succeeded: 1, failed: 1, ..Default::default() }));

    let (code, table, _) = sparkgate(&world, "history --since 1h --state failed", "").await;
    assert!(code == 0 && table.lines().count() == 2 && table.contains(&failed.run_id), "{table}");
    let (_, table, notes) = sparkgate(&world, "history job --limit 1", "").await;
    assert!(table.contains(&succeeded.run_id) && notes.contains("--limit 0"), "{table}{notes}");
    assert_eq!(sparkgate(&world, "history --until 2020-01-31", "").await.1.lines().count(), 1);
    assert_eq!(sparkgate(&world, "history --since yesterday", "").await.0, 2);
    let table = sparkgate(&world, "jobs --job job", "").await.1;
    assert_eq!(
        Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace().skip(1).take(5)),
        ["job", "SUCCEEDED", "2", "1", "1"]
    );
}

/// Values that SQL or a URL could trip over are among them.
const JOBS: [&str; 4] = ["daily.load", "Daily.load", "it's 100% a/b?", "'); DROP TABLE sparkgate_runs; --"];

fn random_run(random: &mut fastrand::Rng, now: Timestamp) -> Value {
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let (state, reason) =
        pick(&["SUCCEEDED ", "SUCCEEDED ", "FAILED DRIVER_FAILED", "FAILED DRIVER_LOST", "CANCELLED CANCEL_REQUESTED"])
            .split_once(' ')
            .unwrap();
    let labels = [("team", pick(&["a", "b", ""])), ("a.io/tier", pick(&["1", "2", ""]))];
    let (name, job, user) = (pick(&["first", "second"]), pick(&JOBS), pick(&["ann", "bob"]));
    // Whole hours, so that runs tie. Some last for over a day.
    let hours = |count: i64| SignedDuration::from_hours(count);
    let end = now - hours(random.i64(1..50));
    let start = end - hours([0, 1, 2, 30, 90][random.usize(..5)]);
    let mut run = json!({
        "name": name, "job": job, "state": state, "submittedBy": user, "finishedAt": end,
        "labels": BTreeMap::from_iter(labels.into_iter().filter(|(_, value)| !value.is_empty())),
        "acceptedAt": start - hours(random.i64(0..2)), "startedAt": (random.u8(..5) > 0).then_some(start),
    });
    run["reason"] = json!((!reason.is_empty()).then_some(reason));
    run
}

/// Whether a run with this team and tier is wanted. A label that a run lacks is "".
type Selects = fn(&str, &str) -> bool;

const SELECTORS: [(&str, Selects); 7] = [
    ("team=a", |team, _| team == "a"),
    ("team!=a", |team, _| team != "a"),
    ("team", |team, _| !team.is_empty()),
    ("!team", |team, _| team.is_empty()),
    ("team in (a,b),a.io/tier notin (1)", |team, tier| !team.is_empty() && tier != "1"),
    ("a.io/tier=2,team=b", |team, tier| team == "b" && tier == "2"),
    ("team=A", |_, _| false),
];

fn random_search(random: &mut fastrand::Rng, runs: &[Run]) -> (HistoryParams, Vec<Run>) {
    let (like, other) = (&runs[random.usize(..runs.len())], &runs[random.usize(..runs.len())]);
    let (selector, selects) = SELECTORS[random.usize(..SELECTORS.len())];
    let (mut search, mut maybe) = (HistoryParams::default(), || random.u8(..4) == 0);
    (search.name, search.job) = (maybe().then(|| like.name.clone()), maybe().then(|| like.job.clone()));
    (search.state, search.reason) = (maybe().then_some(like.state), like.reason.clone().filter(|_| maybe()));
    search.submitted_by = like.submitted_by.clone().filter(|_| maybe());
    search.label_selector = (maybe() || maybe()).then(|| selector.into());
    search.cluster = maybe().then(|| "home".into());
    (search.since, search.until) =
        (other.finished_at.filter(|_| maybe() || maybe()), maybe().then_some(like.accepted_at));
    let matches = |run: &&Run| {
        let label = |key: &str| run.labels.get(key).map_or("", String::as_str);
        search.name.iter().all(|it| *it == run.name)
            && search.job.iter().all(|it| *it == run.job)
            && search.state.iter().all(|it| *it == run.state)
            && (search.reason.is_none() || search.reason == run.reason)
            && (search.submitted_by.is_none() || search.submitted_by == run.submitted_by)
            && (search.label_selector.is_none() || selects(label("team"), label("a.io/tier")))
            && run.finished_at >= search.since
            && search.until.iter().all(|it| run.accepted_at < *it)
    };
    let expected = runs.iter().filter(matches).cloned().collect();
    search.page_size = Some(random.i64(3..30));
    (search, expected)
}

async fn check_runs(client: &Client, mut search: HistoryParams, expected: &[Run]) {
    let mut found = Vec::new();
    loop {
        let page = client.history(&search).await.unwrap();
        assert!(page.runs.len() as i64 <= search.page_size.unwrap());
        found.extend(page.runs);
        search.page_token = page.next_page_token;
        if search.page_token.is_none() {
            return assert_eq!(ids(&found), ids(expected), "{search:?}");
        }
    }
}

async fn check_jobs(client: &Client, mut search: HistoryParams, expected: &[Run]) {
    let (mut found, mut by_job) = (BTreeMap::new(), BTreeMap::<&str, Vec<Run>>::new());
    expected.iter().for_each(|run| by_job.entry(&run.job).or_default().push(run.clone()));
    search.page_size = Some(3);
    loop {
        let page = client.jobs(&search).await.unwrap();
        page.jobs.into_iter().for_each(|job| assert!(found.insert(job.job.clone(), job).is_none()));
        search.page_token = page.next_page_token;
        if search.page_token.is_none() {
            break;
        }
    }
    assert!(found.keys().eq(by_job.keys()), "{search:?}");
    for (job, runs) in found.values().zip(by_job.values()) {
        let failed = runs.iter().filter(|run| run.state == State::Failed).count();
        assert_eq!((job.counts.total() as usize, job.counts.failed as usize), (runs.len(), failed));
        assert!(job.last_runs.iter().map(|run| &run.run_id).eq(ids(runs).into_iter().take(10)));
        let ran = |run: &Run| Some(run.finished_at?.duration_since(run.started_at?).as_secs());
        let mut durations = Vec::from_iter(runs.iter().filter_map(ran));
        durations.sort();
        let median = durations.get(durations.len().saturating_sub(1) / 2).copied();
        assert_eq!(job.duration.map(|it| it.median_seconds as i64), median);
    }
}

#[tokio::test]
async fn every_search_finds_exactly_its_runs_in_each_kind_of_database() {
    let (world, postgres) = tokio::join!(World::setup().operator(Operator::None).start(), Postgres::start());
    let (postgres, mut random) = (postgres.unwrap(), fastrand::Rng::with_seed(19));
    let (now, mut runs) = (Timestamp::from_second(Timestamp::now().as_second()).unwrap(), Vec::new());
    for number in 0..60 {
        let fields = random_run(&mut random, now);
        let (name, id) = (fields["name"].as_str().unwrap().to_owned(), world.plant_run(number, fields).await);
        runs.push(world.app(&name).get(Some(&id), &Default::default()).await.unwrap());
    }
    runs.sort_by_key(|run| std::cmp::Reverse((run.accepted_at, run.run_id.clone())));
    let file = world.replica_on(&format!("sqlite://{}", world.scratch.join("a history?.db").display())).await;
    let server = world.replica_on(&Postgres::url(postgres.port(), "postgres")).await;
    for client in [world.client.clone(), client(&file), client(&server)] {
        assert_eq!(until_it_has(&client, 60, json!({})).await.runs, runs);
        for round in 0..40 {
            let (search, expected) = random_search(&mut random, &runs);
            check_runs(&client, search.clone(), &expected).await;
            if round % 4 == 0 {
                check_jobs(&client, search, &expected).await;
            }
        }
        for nothing in [
            json!({"job": "a\0b"}),
            json!({"name": "x".repeat(5000)}),
            json!({"cluster": "east"}),
            json!({"since": "9999-01-01T00:00:00Z"}),
        ] {
            until_it_has(&client, 0, nothing).await;
        }
        for bad in [
            json!({"pageToken": "x"}),
            json!({"labelSelector": "a b"}),
            json!({"labelSelector": "!a,".repeat(12) + "b"}),
            json!({"namespace": "A"}),
            json!({"pageSize": -1}),
        ] {
            assert_eq!(refusal(client.history(&params(bad.clone())).await).reason, ErrorReason::InvalidArgument);
            assert_eq!(refusal(client.jobs(&params(bad)).await).reason, ErrorReason::InvalidArgument);
        }
    }
}

#[tokio::test]
async fn a_caller_sees_only_the_namespaces_and_kinds_that_it_may_list_and_a_cause_only_if_it_may_read_logs() {
    let world = World::setup().operator(Operator::None).start().await;
    let other = format!("{}-b", world.namespace);
    world.global(Type("v1", "Namespace")).create(json!({"metadata": {"name": other}})).await;
    let flags = format!("--auth kubernetes --namespace {0},{other} --lease-namespace {0}", world.namespace);
    let gateway = Gateway::start(&world.account.kubeconfig, &flags).await;
    let own = world.plant_run(1, json!({"state": "FAILED", "cause": "a secret"})).await;
    let apache = world.plant_run(2, json!({"apiVersion": "spark.apache.org/v1", "job": "apache"})).await;
    let elsewhere = world.plant_run(3, json!({"namespace": other})).await;

    let list = "list sparkapplications.sparkoperator.k8s.io";
    let as_caller =
        async |name, rights: &[&str]| client(&gateway).with_token(&world.caller(name, rights).await).unwrap();
    let narrow = as_caller("narrow", &[list]).await;
    let wide = as_caller("wide", &[list, "list sparkapplications.spark.apache.org", "get pods/log"]).await;
    let subject = json!({"kind": "ServiceAccount", "name": "wide", "namespace": world.namespace});
    rbac::grant(&world.kube, &other, "wide", subject, &[list]).await;

    let all = until_it_has(&wide, 3, json!({})).await.runs;
    assert_eq!((ids(&all), &*all[2].cause.as_ref().unwrap().summary), (vec![&*elsewhere, &apache, &own], "a secret"));
    let some = until_it_has(&narrow, 1, json!({"pageSize": 1})).await;
    assert_eq!((ids(&some.runs), &some.runs[0].cause, &some.next_page_token), (vec![&*own], &None, &None));
    let jobs = narrow.jobs(&Default::default()).await.unwrap().jobs;
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| (&*job.job, job.counts.total()))), [("job", 1)]);
    assert_eq!(refusal(narrow.history(&params(json!({"namespace": other}))).await).status, 403);
}

#[tokio::test]
async fn the_embedded_history_says_when_it_cannot_see_and_forgets_what_has_expired() {
    let world = World::setup().operator(Operator::None).proxied().start().await;
    world.plant_run(1, json!({})).await;
    until_it_has(&world.client, 1, json!({})).await;
    world.proxy().inject([Fault::Status(500).on("list watch", "sparkruns")]);
    let all = HistoryParams::default();
    let page = eventually("a warning", async || {
        Some(world.client.history(&all).await.unwrap())
            .filter(|page| page.warnings.concat().contains("cannot see the cluster"))
    })
    .await;
    assert!(page.incomplete && page.runs.len() == 1 && world.client.jobs(&all).await.unwrap().incomplete);
    world.plant_run(2, json!({})).await;
    world.proxy().heal();
    until_it_has(&world.client, 2, json!({})).await;
    world.expire_all().await;
    until_it_has(&world.client, 0, json!({})).await;
}

#[tokio::test]
async fn one_link_leads_to_the_live_ui_and_then_to_the_history_server() {
    let flags = "--ui-url https://ui.example/{driverPod} --history-url https://history.example/{runId}";
    let world = World::setup().flags(flags).start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let browser = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let goes_to = async || {
        let request = world.request("GET", &format!("job/runs/{}/ui", run.run_id)).build().unwrap();
        let response = browser.execute(request).await.unwrap();
        assert_eq!(response.status(), 302);
        response.headers()["location"].to_str().unwrap().to_owned()
    };
    assert_eq!(goes_to().await, "https://ui.example/job-driver");
    assert_eq!(sparkgate(&world, "ui job", "").await.1, "https://ui.example/job-driver\n");
    world.cancel(&run).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(goes_to().await, format!("https://history.example/{}", run.run_id));
    let waiting = world.submit("waiting", &Job::quick().set("/spec/suspend", true)).await;
    let problem = refusal(world.app("waiting").ui_link(&waiting.run_id).await);
    assert!(problem.reason == ErrorReason::NotFound && problem.detail.contains("not started"), "{problem}");
}

#[tokio::test]
async fn cancel_by_label_shows_what_it_will_stop_asks_first_and_spares_a_successor() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let world = World::start().await;
    let of = |team: &str| Job::quick().endless().set("/metadata/labels/team", team);
    let (a, b, spared) = (of("x"), of("x"), of("y"));
    let (a, b, spared) = tokio::join!(world.run("a", &a), world.run("b", &b), world.run("spared", &spared));
    for answer in ["", "n\n"] {
        let (code, _, asked) = sparkgate(&world, "cancel -l team=x", answer).await;
        assert!(
            code == 2 && asked.contains(&a.run_id) && asked.contains("these 2 runs?") && !asked.contains("spared"),
            "{asked}"
        );
    }
    for bad in ["cancel", "cancel --selector= --yes", "cancel a -l team=x", "cancel --yes"] {
        assert_eq!(sparkgate(&world, bad, "y\n").await.0, 2, "{bad}");
    }
    assert_eq!((world.now(&a).await.state, world.now(&b).await.state), (State::Running, State::Running));

    let mut asking = sparkgate_tests::cli::spawn(&world, "cancel -l team=x --message enough");
    while asking.stderr.as_mut().unwrap().read_u8().await.unwrap() != b'?' {}
    let successor = world.replace("b", &of("x")).await;
    asking.stdin.take().unwrap().write_all(b"y\n").await.unwrap();
    assert_eq!(sparkgate_tests::cli::ended(asking).await.0, 0);
    assert_eq!(world.ends(&a, "CANCELLED CANCEL_REQUESTED").await.message.unwrap(), "enough");
    world.running(&successor).await;
    assert_eq!(sparkgate(&world, "cancel -l team=x --yes", "").await.0, 0);
    world.ends(&successor, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(world.now(&spared).await.state, State::Running);
}
