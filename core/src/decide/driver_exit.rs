//! Whether a driver's exit was its own.
//!
//! A driver can turn SIGTERM into exit 0, and the kubelet often writes nothing on a pod that it has stopped. But it
//! always sends a `Killing` Event first. Events travel apart from the status, so only a pod that gives cause for
//! doubt waits for them.

use jiff::{SignedDuration, Timestamp};

use super::{
    decision::Decision,
    step::{Decided, Halt},
    verdict,
};
use crate::{
    adapter::Report,
    observed::{Disturbance, Happening, Pod, PodEvent},
    run::{Reason, Run, Verdict},
};

/// How long after the exit an Event from before it may still arrive.
const EVENT_LAG: SignedDuration = SignedDuration::from_secs(2);

impl Decision<'_> {
    /// How the driver ended, or is bound to: one that was told to stop cannot succeed, whatever it exits with.
    pub(super) fn outcome(&mut self, pod: &Pod, exists: bool) -> Decided<Option<Verdict>> {
        match &pod.disturbance {
            // The mark of a disruption is taken off again if the pod is spared.
            _ if pod.may_run() && !pod.deleting => return Ok(None),
            Some(Disturbance::Deleted) => return Ok(Some(verdict::deleted(&pod.name))),
            Some(Disturbance::Disrupted(reason, message)) => return Ok(Some(verdict::disrupted(reason, message))),
            Some(Disturbance::DeletedNearItsEnd) | None => {}
        }
        let Some(own) = verdict::of_exit(pod) else { return Ok(None) };
        let is_unordered = pod.disturbance.is_some();
        if pod.closing && exists && !self.is_forced(pod) {
            self.wait_for_evidence(pod, self.grace)?;
        }
        // An Event from before the container's last restart, or from after its exit, is not about this exit.
        let is_this_time = |event: &PodEvent| {
            pod.exit.as_ref().and_then(|exit| exit.at).is_none_or(|end| event.first <= end)
                && (!pod.restarted || pod.started.is_none_or(|start| event.last > start))
        };
        let stopped = self.stopped_by_kubelet(&pod.uid, &pod.container, is_this_time);
        if let Some(stopped) = stopped.filter(|_| !Reason::DriverOomKilled.explains(&own)) {
            return Ok(Some(if is_unordered && Reason::DriverLost.explains(&stopped) {
                verdict::deleted(&pod.name)
            } else {
                stopped
            }));
        }
        let is_in_doubt = is_unordered || pod.may_be_stopped_quietly || pod.closing || self.seen.misses_events;
        if is_in_doubt && !self.seen.has_read_events {
            self.wait_for_evidence(pod, EVENT_LAG)?;
            return Err(Halt::ReadEvents(pod.uid.clone()));
        }
        Ok(Some(own))
    }

    /// Checks the operator's word for the success of a driver that went unseen.
    pub(super) fn doubt_the_operator(&mut self, run: &mut Run, report: &Report) -> Decided {
        let Some(driver) = run.attempt.last_driver.as_mut().filter(|driver| driver.outcome.is_none()) else {
            return Ok(());
        };
        // With no date of the end to go by, only a stop of this very container counts, and only its last.
        let counts =
            |event: &PodEvent| event.what != Happening::Evicted && !event.message.contains("will be restarted");
        driver.outcome = self.stopped_by_kubelet(&driver.uid, &report.driver_container, counts);
        if driver.outcome.is_none() && !self.seen.has_read_events {
            return Err(Halt::ReadEvents(driver.uid.clone()));
        }
        Ok(())
    }

    /// Decides nothing until the driver's end has been in sight for this long.
    fn wait_for_evidence(&mut self, pod: &Pod, time: SignedDuration) -> Decided {
        let until: Timestamp = self.memory.unexplained_since(&pod.uid, self.now) + time;
        if self.now < until { Err(Halt::Until(until)) } else { Ok(()) }
    }

    /// The verdict, if the Events that `count` show that the kubelet stopped this container.
    fn stopped_by_kubelet(&self, uid: &str, container: &str, count: impl Fn(&PodEvent) -> bool) -> Option<Verdict> {
        let all = |what: Happening| {
            let is_its = move |it: &PodEvent| what == Happening::Evicted || it.container.as_deref() == Some(container);
            let count = &count;
            self.seen.events.iter().filter(move |it| it.what == what && it.pod_uid == uid && is_its(it) && count(it))
        };
        if let Some(evicted) = all(Happening::Evicted).next() {
            return Some(verdict::disrupted("Evicted", &evicted.message));
        }
        let killing = all(Happening::Killing).next()?;
        // A probe that failed once, long ago, explains nothing.
        let check = all(Happening::FailedCheck).find(|check| killing.last.duration_since(check.last) <= EVENT_LAG);
        let text = |cause: &PodEvent| format!("the kubelet stopped the driver: {}", cause.message);
        Some(match check {
            Some(check) => Reason::DriverFailed.job_failure(&text(check)),
            None => Reason::DriverLost.retryable_failure(&text(killing)),
        })
    }
}
