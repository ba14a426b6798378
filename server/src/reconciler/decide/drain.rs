//! Removing an application and its pods, in an order that lets no driver start afterwards.

use std::sync::Arc;

use jiff::Timestamp;
use sparkgate_crds::Record;

use super::{Action, Played, Turn, is_of, verdict};
use crate::{
    observed::{Application, Phase, Pod, Report, Role},
    slot::Status,
};

impl Turn<'_> {
    /// Drains a stopping run and then gives its verdict. Until then, says what it waits for.
    pub(super) fn stop(&mut self, record: &mut Record, own: Option<&Arc<Application>>) -> Played<Option<String>> {
        let Some(stop) = record.stop.clone() else { return Ok(None) };
        let driver = self.note_driver(record, own.map(|application| &application.report))?;
        let is_last = |pod: &&Arc<Pod>| record.last_driver.as_ref().is_some_and(|last| last.uid == pod.uid);
        let driver = driver.as_ref().or(self.seen.departed.iter().find(is_last)).map(Arc::as_ref);
        if let Some(real) =
            own.zip(driver).and_then(|(own, driver)| verdict::reached_before(stop.at, record, driver, &own.report))
        {
            record.stop = Some(sparkgate_crds::Stop { verdict: real, ..stop });
        }
        if record.object_uid.is_some() {
            // Its predecessors were drained before its object was created, so these are strays.
            let strays: Vec<_> = self.pods()?.into_iter().filter(|pod| self.has_ended(&pod.run_id)).collect();
            self.delete_pods(&strays);
        }
        let like = self.application_like(record)?.filter(|application| is_of(&application.run_id, record));
        let applications = Vec::from_iter(own.cloned().or(like));
        let unseen = |report: &Report| record.last_driver.as_ref().is_none_or(|last| !report.is_about(last));
        let driver_is_due = own.is_some_and(|own| own.report.awaits_driver && unseen(&own.report));
        let unanswered = self.memory.create_failure_of(&record.run.run_id).and_then(|failure| failure.unanswered_at);
        let in_flight = self.memory.create_in_flight.as_ref().filter(|(id, _)| *id == record.run.run_id);
        let may_land_until = unanswered.map(|at| at + self.grace).max(in_flight.map(|(_, until)| *until));
        let blocker = self.drain(&applications, &self.pods_of(record)?, stop.at, driver_is_due)?.or_else(|| {
            let in_doubt = record.object_uid.is_none() && may_land_until.is_some_and(|until| !self.reached(until));
            in_doubt.then(|| "a create that the cluster has not answered".into())
        });
        match (&blocker, record.stop.clone()) {
            (Some(what), _) if self.actions.is_empty() || self.failed_write().is_some() => {
                record.stopping_waits_for(what)
            }
            (None, Some(stop)) => {
                self.needs_proof = true;
                record.finish(stop.verdict, self.now);
            }
            _ => {}
        }
        Ok(blocker)
    }

    /// Takes the next step in removing these objects. Says what is left, or nothing when all are gone.
    ///
    /// `driver_is_due` is set if the operator has reported a submission whose driver has not been seen.
    pub(super) fn drain(
        &mut self,
        applications: &[Arc<Application>],
        pods: &[Arc<Pod>],
        asked_at: Timestamp,
        driver_is_due: bool,
    ) -> Played<Option<String>> {
        let mut blocker = None;
        for application in applications {
            // The rest goes only after the application: an operator takes a vanished driver for a reason to retry.
            match self.remove(application, asked_at, driver_is_due) {
                Removal::NotYet(what) => {
                    let report = &application.report;
                    let is_stuck = self.memory.failure_of(&Action::Delete(application.clone())).is_some();
                    if is_stuck && report.phase == Phase::Active && !report.retries && !report.repeats {
                        // This operator would not, so a force need not wait for a deletion that the cluster refuses.
                        let forced: Vec<_> = pods.iter().filter(|pod| self.is_forced(pod)).cloned().collect();
                        self.delete_pods(&forced);
                    }
                    return Ok(Some(self.with_failure(what)));
                }
                Removal::Underway(what) => blocker = Some(what),
            }
        }
        for leftover in self.seen.leftovers.clone().known()?.unwrap_or_default() {
            self.poll();
            blocker = Some(format!("{}/{} to be deleted", leftover.plural, leftover.name));
            if !leftover.deleting {
                self.act(Action::DeleteLeftover(leftover));
            }
        }
        Ok(self.drain_pods(pods).or(blocker).map(|what| self.with_failure(what)))
    }

    fn with_failure(&self, what: String) -> String {
        match self.failed_write() {
            Some(error) => format!("{what}, which the cluster does not allow: {error}"),
            None => what,
        }
    }

    fn drain_pods(&mut self, pods: &[Arc<Pod>]) -> Option<String> {
        self.delete_pods(pods);
        let first = pods.iter().min_by_key(|pod| (pod.role != Role::Driver, &pod.name))?;
        if pods.iter().any(|pod| pod.role == Role::Other) {
            self.needs_proof = true;
            self.poll();
        }
        let node = first.node.as_ref().map(|node| format!(" on node {node}")).unwrap_or_default();
        Some(format!("pod {}{node} to terminate", first.name))
    }

    fn remove(&mut self, application: &Arc<Application>, asked_at: Timestamp, driver_is_due: bool) -> Removal {
        let report = &application.report;
        let kind = application.kind.resource().kind;
        let in_flight = || Removal::NotYet("the operator to report on a submission that may be in flight".into());
        let underway = format!("the {kind} to be deleted");
        if !application.deleting {
            if report.submitting && !self.silent_for_grace(application) && !self.reached(asked_at + self.grace) {
                return in_flight();
            }
            if self.seen.strangers.iter().any(|pod| pod.name == report.driver_name) {
                self.poll();
                let pod = &report.driver_name;
                return Removal::NotYet(format!(
                    "pod {pod} to go: it is not this application's, but the operator would delete it with the {kind}"
                ));
            }
            self.act(Action::Delete(application.clone()));
            return Removal::NotYet(underway);
        }
        if application.held() {
            // A submission can have begun just before the delete. The finalizer keeps that fact across a crash.
            if (report.submitting || driver_is_due) && !self.silent_for_grace(application) {
                return in_flight();
            }
            self.act(Action::Release(application.clone()));
            return Removal::Underway(underway);
        }
        Removal::Underway(format!("{underway}, which {} holds up", application.finalizers.join(" and ")))
    }

    pub(super) fn is_forced(&self, pod: &Pod) -> bool {
        pod.run_id.as_ref().is_some_and(|id| self.slot.forced.contains(id))
    }

    pub(super) fn delete_pods(&mut self, pods: &[Arc<Pod>]) {
        let mut due: Vec<_> = pods
            .iter()
            .map(|pod| (pod.clone(), self.is_forced(pod)))
            .filter(|(pod, forced)| if *forced { !pod.graceless } else { !pod.deleting })
            .collect();
        // A driver that lives would replace its executors.
        due.sort_by_key(|(pod, _)| pod.role != Role::Driver);
        if !due.is_empty() {
            self.act(Action::DeletePods(due));
        }
    }
}

enum Removal {
    /// The application is still in force.
    NotYet(String),
    /// It will start nothing more, but has not gone.
    Underway(String),
}
