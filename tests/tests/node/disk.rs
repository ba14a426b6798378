//! The history's database on a disk that fills up. The disk is a small file system in a user namespace.

use std::io::Write;

use serde_json::json;
use sparkgate::HistoryPage;
use sparkgate_sandbox::postgres::Postgres;
use sparkgate_tests::{
    Job, Real, World, eventually,
    history::{until_count, until_it_has},
};

#[tokio::test]
async fn a_full_disk_holds_up_nothing_and_loses_nothing() {
    let server = Postgres::start_on_small_disk(96).await.unwrap();
    let url = Postgres::url(server.port(), "postgres");
    let world = World::setup().real(Real::Node).env(vec![("SPARKGATE_HISTORY_DB", url.clone())]).start().await;
    world.plant_run(1, json!({})).await;
    until_it_has(&world.client, 1, json!({})).await;

    let filler = server.data().join("filler");
    let mut file = std::fs::File::create(&filler).unwrap();
    let error = std::iter::repeat_with(|| file.write_all(&[0; 4096])).find_map(Result::err).unwrap();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    drop(file);
    let job = Job::quick().set("/metadata/labels/team", "a");
    let run = world.ends(&world.submit("job", &job).await, "SUCCEEDED").await;
    eventually("the error", async || world.gateway.log().contains("No space left on device").then_some(())).await;
    let says_so = |page: &HistoryPage| page.incomplete && page.warnings[0].contains("database cannot be used");
    eventually("a warning", async || world.client.history(&Default::default()).await.ok().filter(says_so)).await;

    std::fs::remove_file(filler).unwrap();
    assert_eq!(until_it_has(&world.client, 1, json!({"labelSelector": "team=a"})).await.runs, [run]);
    until_count(&url, "sparkgate_manifests WHERE packed <> ''", 1).await;
}
