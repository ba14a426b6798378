//! A decision in the making: what it rests on, what it has come to so far, and the questions that its parts ask.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Memory, step::Decided};
use crate::{
    action::Action,
    adapter::{Kind, Phase, kind_of},
    drain,
    evidence::Evidence,
    observed::{Application, Observed, Pod, Role, Unreadable},
    run::Run,
    slot::Slot,
};

/// How often to look at something that no watch covers.
const POLL: SignedDuration = SignedDuration::from_secs(1);

pub struct Decision<'a> {
    /// The slot as it is to be.
    pub slot: Slot,
    pub evidence: &'a Evidence,
    pub seen: &'a Observed,
    pub memory: &'a mut Memory,
    pub grace: SignedDuration,
    pub now: Timestamp,
    /// When to decide again, if nothing changes first.
    pub wake: Option<Timestamp>,
    /// Each is safe whether or not the others have been taken.
    pub actions: Vec<Action>,
    /// It may be carried out only if a live read agrees with the caches.
    pub needs_live_read: bool,
    /// A pod name that a stranger may hold.
    pub suspect: Option<String>,
}

impl<'a> Decision<'a> {
    pub fn new(
        slot: Slot,
        evidence: &'a Evidence,
        memory: &'a mut Memory,
        grace: SignedDuration,
        now: Timestamp,
    ) -> Self {
        Self {
            slot,
            evidence,
            seen: evidence.seen(),
            memory,
            grace,
            now,
            wake: None,
            actions: Vec::new(),
            needs_live_read: false,
            suspect: None,
        }
    }

    /// Whether the time has come. If not, the decision is made again when it has.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        self.now >= time
    }

    pub fn poll(&mut self) {
        self.reached(self.now + POLL);
    }

    /// Whether the operator has said nothing new about the object for the whole grace.
    pub fn silent_for_grace(&mut self, application: &Application) -> bool {
        self.reached(self.memory.unchanged_since(application, self.now) + self.grace)
    }

    pub fn act(&mut self, action: Action) {
        let pods = self.actions.iter_mut().find(|earlier| matches!(earlier, Action::DeletePods(_)));
        match (pods, action) {
            (Some(Action::DeletePods(earlier)), Action::DeletePods(mut more)) => {
                more.retain(|due| !earlier.contains(due));
                earlier.extend(more);
            }
            (_, action) => self.actions.push(action),
        }
    }

    /// The first action, except that those which fail take turns after the rest, so that none starves another.
    /// A release can hang on the operator's webhook, so it also lets a forced deletion go first.
    pub fn next_action(&self) -> Option<Action> {
        let is_forced = |it: &Action| matches!(it, Action::DeletePods(due) if due.iter().any(|(_, forced)| *forced));
        let gives_way = |it: &Action| matches!(it, Action::Release(_)) && self.actions.iter().any(is_forced);
        self.actions.iter().min_by_key(|it| (self.memory.failure_of(it).map(|(rank, _)| rank), gives_way(it))).cloned()
    }

    pub fn is_forced(&self, pod: &Pod) -> bool {
        drain::is_forced(pod, &self.slot.forced)
    }

    pub fn delete_pods(&mut self, pods: &[Arc<Pod>]) {
        if let Some(action) = drain::delete_pods(pods, &self.slot.forced) {
            self.act(action);
        }
    }

    /// Why one of this decision's actions failed when it was last tried.
    pub fn failed_write(&self) -> Option<&str> {
        self.actions.iter().find_map(|action| Some(self.memory.failure_of(action)?.1))
    }

    pub fn pods(&self) -> Decided<Vec<Arc<Pod>>> {
        Ok(self.seen.pods.clone().known()?.unwrap_or_default())
    }

    /// The pods of the run's present attempt.
    pub fn pods_of(&self, run: &Run) -> Decided<Vec<Arc<Pod>>> {
        Ok(self.pods()?.into_iter().filter(|pod| is_of_attempt(pod, run)).collect())
    }

    pub fn applications(&self) -> Decided<Vec<Arc<Application>>> {
        let known = self.seen.applications.iter().filter_map(|(_, seen)| seen.clone().known().transpose());
        Ok(known.collect::<Result<_, _>>()?)
    }

    /// The object of the run's kind and name, whoever made it.
    pub fn application_like(&self, run: &Run) -> Decided<Option<Arc<Application>>> {
        let kind = kind_of(run).ok_or(Unreadable::from("this version of the gateway does not know the run's kind"))?;
        match self.seen.applications.iter().find(|(known, _)| *known == kind) {
            Some((_, seen)) => Ok(seen.clone().known()?),
            // A CRD goes only after all its objects.
            None => Ok(None),
        }
    }

    pub fn own_application(&self, run: &Run) -> Decided<Option<Arc<Application>>> {
        Ok(self.application_like(run)?.filter(|application| match &run.attempt.object_uid {
            Some(uid) => application.uid == *uid && !is_taken_over(application, run),
            None => {
                is_of(&application.run_id, run)
                    && application.retry == run.retry_number()
                    && !run.attempt.healed.contains(&application.uid)
            }
        }))
    }

    /// Whether its operator reports a success, and no driver is at work. Its verdict is then at most the grace away.
    pub fn seems_to_have_succeeded(&self, run: &Run) -> bool {
        let is_reported =
            self.own_application(run).ok().flatten().is_some_and(|it| it.report.phase == Phase::Succeeded);
        is_reported
            && self.pods_of(run).is_ok_and(|pods| !pods.iter().any(|pod| pod.role == Role::Driver && pod.may_run()))
    }

    /// Whether the id is that of a run of ours with a verdict.
    pub fn has_ended(&self, run_id: &Option<String>) -> bool {
        let ended = |id: &String| self.slot.by_id(id).map_or(self.seen.retired.contains(id), |r| r.is_final());
        run_id.as_ref().is_some_and(ended)
    }
}

/// `kubectl replace` keeps an object's UID but drops our label, and what the operator then submits is not this run.
fn is_taken_over(application: &Application, run: &Run) -> bool {
    let report = &application.report;
    let follows_our_driver = !matches!(report.phase, Phase::Restarting(_))
        && run.attempt.last_driver.as_ref().is_some_and(|last| report.is_about(last));
    !is_of(&application.run_id, run) && !follows_our_driver
}

pub fn is_of(run_id: &Option<String>, run: &Run) -> bool {
    run_id.as_ref() == Some(&run.id)
}

/// Whether the pod is of the run's present attempt. One of an earlier attempt says nothing about this one.
pub fn is_of_attempt(pod: &Pod, run: &Run) -> bool {
    is_of(&pod.run_id, run) && pod.retry == run.retry_number()
}

/// Whether the run's submitter may not delete objects of this kind.
pub fn may_not_delete(run: &Run, kind: Option<Kind>) -> bool {
    run.request
        .as_ref()
        .zip(kind)
        .is_some_and(|(request, kind)| request.may_not_delete.contains(&kind.resource().crd_name()))
}
