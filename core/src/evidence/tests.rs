use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::{
    name::Name,
    observed::{Application, Observation, Observed, Pod, Role, Workload},
};

fn application(version: u64, state: &str) -> Application {
    let object = json!({
        "apiVersion": "sparkoperator.k8s.io/v1beta2",
        "kind": "SparkApplication",
        "metadata": {"name": "job", "uid": "a", "resourceVersion": version.to_string()},
        "status": {"applicationState": {"state": state}},
    });
    Application::read(&object).unwrap()
}

fn pod(uid: &str, role: Role, version: u64) -> Pod {
    Pod { uid: uid.into(), application: Some("job".into()), role, version, ..Pod::default() }
}

fn cached() -> CacheRead {
    let application = application(1, "SUBMITTED");
    let seen = Observed {
        applications: vec![(application.kind, Observation::Present(application.into()))],
        pods: Observation::Present(vec![pod("driver", Role::Driver, 2).into()]),
        workloads: Observation::Present(vec![Workload::read(&json!({"metadata": {"name": "w"}}), 3).into()]),
        ..Observed::default()
    };
    CacheRead { slot_version: Some(4), seen }
}

/// Compares the caches with a live read that is the same, but for a change.
fn compared(change: impl FnOnce(&mut LiveRead, &mut CacheRead)) -> Comparison {
    let application = application(1, "SUBMITTED");
    let mut live = LiveRead {
        slot_version: Some(4),
        applications: vec![(application.kind, Observation::Present(application))],
        pods: vec![pod("driver", Role::Driver, 2)],
        workloads: Observation::Present(vec![("w".into(), 3)]),
        ..LiveRead::default()
    };
    let mut after = cached();
    change(&mut live, &mut after);
    compare(&Name::new("etl", "job"), cached(), &after, live).unwrap()
}

fn confirmed(change: impl FnOnce(&mut LiveRead)) -> Observed {
    match compared(|live, _| change(live)) {
        Comparison::Agrees(confirmed) => confirmed.seen,
        other => panic!("{other:?}"),
    }
}

#[test]
fn whatever_the_watches_have_yet_to_deliver_keeps_the_caches_from_being_confirmed() {
    let changes: [fn(&mut LiveRead); 9] = [
        |live| live.slot_version = Some(5),
        |live| live.applications.clear(),
        |live| live.applications[0].1 = Observation::Absent,
        |live| live.applications[0].1 = Observation::Present(application(5, "FAILED")),
        |live| live.pods.clear(),
        |live| live.pods[0].version = 5,
        |live| live.pods.push(pod("late", Role::Driver, 5)),
        |live| live.pods_with_driver_name.push(pod("later", Role::Driver, 5)),
        |live| live.workloads = Observation::Present(vec![("w".into(), 5)]),
    ];
    for (at, change) in changes.into_iter().enumerate() {
        assert!(matches!(compared(|live, _| change(live)), Comparison::Behind), "change {at}");
    }
}

#[test]
fn a_driver_that_comes_and_goes_during_the_read_overtakes_it() {
    let comparison = compared(|_, after| after.seen.departed.push(Arc::new(pod("brief", Role::Driver, 5))));
    assert!(matches!(comparison, Comparison::Overtaken));
    assert!(matches!(compared(|_, after| after.slot_version = Some(5)), Comparison::Overtaken));
}

#[test]
fn details_executors_and_strangers_are_taken_from_the_live_read() {
    let seen = confirmed(|live| {
        live.applications[0].1 = Observation::Present(application(5, "RUNNING"));
        live.pods.push(pod("executor", Role::Executor, 6));
        live.pods_with_driver_name = vec![pod("driver", Role::Driver, 2), Pod::default()];
    });
    assert_eq!(seen.present_applications().next().unwrap().version, 5);
    assert_eq!((seen.present_pods().len(), seen.strangers.len()), (2, 1));
}

#[test]
fn what_the_live_read_could_not_see_is_unreadable_whatever_the_caches_say() {
    let seen = confirmed(|live| {
        live.applications[0].1 = Observation::Unreadable("503".into());
        live.workloads = Observation::Unreadable("503".into());
    });
    assert!(seen.applications[0].1.clone().known().is_err() && seen.workloads.known().is_err());
}
