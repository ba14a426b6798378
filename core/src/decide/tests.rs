use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use proptest::{option, prelude::*, sample::select};

use super::*;
use crate::{
    action::Action,
    adapter::{Failure, Phase, Report, Restart, SubmissionStage, kind_of},
    calls::{ask, cancel_key},
    evidence::Evidence,
    object::FINALIZER,
    observed::{Application, Disturbance, Exit, Observation, Observed, Pod, Role},
    run::{Reason, Run, State, Verb},
    seeded::seeded,
    slot::{self, Slot},
};

const GRACE: SignedDuration = SignedDuration::from_secs(30);
const START: Timestamp = Timestamp::UNIX_EPOCH;

/// A run in any situation, whether or not a cluster could produce it.
#[derive(Clone, Debug)]
struct Situation {
    created: bool,
    cancelled: bool,
    application: Option<(Report, bool, bool)>,
    driver: Option<(Pod, bool)>,
    elapsed: i64,
}

fn situations() -> impl Strategy<Value = Situation> {
    let failed = |failure| Phase::Failed(failure, Reason::DriverFailed.job_failure("reported"));
    let failures = [Failure::DriverMissing, Failure::Collision, Failure::Driver, Failure::Operator].map(failed);
    let phases = [
        &[Phase::New, Phase::Suspended, Phase::Active, Phase::Restarting("again".into()), Phase::Succeeded],
        &failures[..],
    ]
    .concat();
    let report = (select(phases), any::<[bool; 2]>()).prop_map(|(phase, [repeats, retries])| Report {
        stage: match phase {
            Phase::New | Phase::Restarting(_) => SubmissionStage::InFlight,
            Phase::Active | Phase::Failed(Failure::DriverMissing, _) => SubmissionStage::AwaitsDriver,
            _ => SubmissionStage::Settled,
        },
        restart: Restart::of(repeats && !phase.is_over(), retries || repeats),
        driver_name: "job-driver".into(),
        phase,
        ..Report::default()
    });
    let exits = option::of(select(vec![0, 1]).prop_map(|code| Exit { code, at: Some(START), ..Exit::default() }));
    let disturbances =
        option::of(select(vec![Disturbance::Deleted, Disturbance::Disrupted("Evicted".into(), String::new())]));
    let pod = (exits, disturbances).prop_map(|(exit, disturbance)| Pod {
        name: "job-driver".into(),
        role: Role::Driver,
        started: Some(START),
        deleting: disturbance == Some(Disturbance::Deleted),
        exit: exit.map(Box::new),
        disturbance,
        ..Pod::default()
    });
    let objects = (option::of((report, any::<bool>(), any::<bool>())), option::of((pod, any::<bool>())));
    (any::<[bool; 2]>(), objects, select(vec![0, 60, 1000])).prop_map(
        |([created, cancelled], (application, driver), elapsed)| Situation {
            created,
            cancelled,
            application,
            driver,
            elapsed,
        },
    )
}

impl Situation {
    fn build(&self) -> (Slot, Observed) {
        let (mut slot, ask) = (Slot::default(), ask(Verb::Replace, "k", "m"));
        slot::launch(&mut slot, None, &ask, START).unwrap();
        slot.runs[0].attempt.object_uid = self.created.then(|| "own".into());
        if self.cancelled {
            slot::cancel(&mut slot, None, &cancel_key("k"), START).unwrap();
        }
        let (kind, id) = (kind_of(&slot.runs[0]).unwrap(), |own: bool| own.then(|| ask.run_id.clone()));
        let application = self.application.clone().map(|(report, own, deleting)| {
            let (uid, finalizers) = (if own { "own" } else { "other" }.into(), vec![FINALIZER.into()]);
            Arc::new(Application {
                retry: 0,
                kind,
                name: "job".into(),
                uid,
                version: 1,
                run_id: id(own),
                queued: false,
                deleting,
                finalizers,
                report,
            })
        });
        let pods = self.driver.clone().map(|(pod, own)| Arc::new(Pod { run_id: id(own), ..pod }));
        let applications = vec![(kind, application.map_or(Observation::Absent, Observation::Present))];
        (slot, Observed { applications, pods: Observation::Present(Vec::from_iter(pods)), ..Observed::default() })
    }

    /// Stores every change, at the start and again after the time has passed, up to the first other step.
    fn settle(&self, mut slot: Slot, seen: &Evidence) -> (Run, Step) {
        let (mut memory, mut now, end) = (Memory::default(), START, START + SignedDuration::from_secs(self.elapsed));
        for _ in 0..20 {
            match decide(Some(&slot), seen, &mut memory, GRACE, now) {
                Step::Store(next) => slot = next,
                Step::Wait(_) if now < end => now = end,
                step => return (slot.runs.remove(0), step),
            }
        }
        panic!("the slot never settles");
    }

    fn own_driver(&self) -> Option<&Pod> {
        self.driver.as_ref().filter(|(_, own)| *own).map(|(pod, _)| pod)
    }
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn nothing_is_done_or_judged_on_a_failed_read(situation in situations(), pods_fail in any::<bool>()) {
        let (slot, mut seen) = situation.build();
        if pods_fail {
            seen.pods = Observation::Unreadable("503".into());
        } else {
            seen.applications[0].1 = Observation::Unreadable("503".into());
        }
        prop_assert_eq!(situation.settle(slot.clone(), &Evidence::assume_confirmed(seen)), (slot.runs[0].clone(), Step::Blind("503".into())));
    }

    #[test]
    fn the_cache_alone_leads_to_nothing_but_a_seen_success_and_its_release(situation in situations()) {
        let (slot, seen) = situation.build();
        let (run, step) = situation.settle(slot, &Evidence::Cached(seen));
        if let Step::Act(action) = step {
            let is_over = |it: &Application| it.report.phase.is_over() && it.run_id.as_ref() == Some(&run.id);
            prop_assert!(run.is_final() && matches!(action, Action::Release(it) if is_over(&it)), "a blind action");
        }
        prop_assert!(!run.is_final() || (run.state == State::Succeeded && situation.own_driver().is_some()));
    }

    #[test]
    fn every_verdict_and_every_create_keeps_the_guarantees(situation in situations()) {
        let (slot, seen) = situation.build();
        let (run, step) = situation.settle(slot, &Evidence::assume_confirmed(seen));
        let own = situation.application.as_ref().filter(|(_, own, _)| *own);
        let driver = situation.own_driver();
        if matches!(step, Step::Act(Action::Create(_))) {
            prop_assert!(!situation.created && !situation.cancelled && situation.application.is_none() && situation.driver.is_none());
        }
        match run.state {
            State::Succeeded => prop_assert!(match driver {
                Some(pod) => pod.disturbance.is_none() && pod.exit.as_ref().is_some_and(|exit| exit.code == 0),
                None => situation.driver.is_none() && own.is_some_and(|(report, ..)| report.phase == Phase::Succeeded),
            }, "a false success"),
            State::Failed => {
                prop_assert!(driver.is_none_or(|pod| !pod.may_run()));
                prop_assert!(own.is_none_or(|(report, ..)| report.phase.is_over() || (report.phase == Phase::Active && !report.restart.retries())));
            }
            State::Cancelled | State::Replaced => prop_assert!(driver.is_none() && own.is_none()),
            State::Running => {}
            _ => prop_assert!(run.reason.is_some() || run.stop.is_some()),
        }
    }
}
