//! Many callers at once.

use std::collections::BTreeSet;

use futures::future::join_all;
use sparkgate::{Client, ErrorReason, State};
use sparkgate_tests::{Job, World, refusal, says, status};

/// Calls alternate between two replicas, so that the slot and not a mutex must keep them apart.
async fn two_replicas() -> (World, sparkgate_tests::Gateway, [sparkgate::Application; 2]) {
    let world = World::start().await;
    let replica = world.replica().await;
    let apps = [world.app("job"), Client::new(&replica.url).unwrap().application(&world.namespace, "job")];
    (world, replica, apps)
}

#[tokio::test]
async fn fifty_submits_with_one_key_give_one_run_and_one_driver() {
    let (world, _replica, apps) = two_replicas().await;
    let submit =
        async |caller: usize| apps[caller % 2].submit("key", Job::quick().text(), &Default::default()).await.unwrap();
    let results = join_all((0..50).map(submit)).await;
    assert_eq!(results.iter().filter(|result| !result.replayed).count(), 1);
    let ids: BTreeSet<&str> = results.iter().map(|result| &*result.run.as_ref().unwrap().run_id).collect();
    assert_eq!(ids.len(), 1);
    world.ends(results[0].run.as_ref().unwrap(), "SUCCEEDED").await;
    assert_eq!(world.witness.all_drivers().await, 1);
}

#[tokio::test]
async fn of_fifty_submits_with_different_keys_one_wins_and_the_rest_are_told_who() {
    let (world, _replica, apps) = two_replicas().await;
    let job = Job::quick().endless();
    let submit =
        async |caller: usize| apps[caller % 2].submit(&caller.to_string(), job.text(), &Default::default()).await;
    let (mut won, lost): (Vec<_>, Vec<_>) = join_all((0..50).map(submit)).await.into_iter().partition(Result::is_ok);
    let winner = won.pop().unwrap().unwrap().run.unwrap();
    assert_eq!(lost.len(), 49);
    for problem in lost.into_iter().map(refusal) {
        assert_eq!((problem.reason, problem.run_id.as_ref()), (ErrorReason::NameInUse, Some(&winner.run_id)));
    }
    world.running(&winner).await;
    assert_eq!(world.witness.all_drivers().await, 1);
}

#[tokio::test]
async fn twenty_replaces_leave_exactly_the_last_one_running() {
    let (world, _replica, apps) = two_replicas().await;
    let job = Job::quick().endless();
    let first = world.run("job", &job).await;
    let replace =
        async |caller: usize| apps[caller % 2].replace(&caller.to_string(), job.text(), &Default::default()).await;
    let mut runs: Vec<_> =
        join_all((0..20).map(replace)).await.into_iter().map(|result| result.unwrap().run.unwrap()).collect();
    runs.sort_by_key(|run| run.accepted_at);
    let last = world.running(&runs.pop().unwrap()).await;
    assert_eq!(apps[1].get(None, &Default::default()).await.unwrap().run_id, last.run_id);
    for run in runs.iter().chain([&first]) {
        assert_eq!((world.now(run).await.state, world.witness.pods(&run.run_id).await), (State::Replaced, 0));
    }
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_name_that_is_draining_delays_no_other() {
    let world = World::start().await;
    world.run("stuck", &Job::quick().endless().simulate("stop-takes", "1h")).await;
    let waiting = world.replace("stuck", &Job::quick()).await;
    world.until(&waiting, |run| says(run, "stuck-driver")).await;
    world.run("other", &Job::quick().endless()).await;
    world.ends(&world.replace("other", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(status(&world.now(&waiting).await), "PENDING WAITING_FOR_PREDECESSOR");
}
