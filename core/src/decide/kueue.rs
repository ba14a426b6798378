//! What Kueue adds to a run's status. The gateway only reads Workloads.

use super::{decision::Decision, step::Decided, verdict::Judgement};
use crate::{
    adapter::Report,
    observed::Application,
    run::{Reason, State, Verdict},
};

pub(super) enum Queue {
    /// The application is in no queue, or the cluster has no Kueue.
    None,
    /// It asks for a queue, and has no Workload yet.
    Unregistered,
    Waiting(Reason, String),
    Admitted,
    GivenUp(Verdict),
}

impl Decision<'_> {
    pub(super) fn place_in_queue(&self, application: &Application) -> Decided<Queue> {
        let workloads = if application.queued { self.seen.workloads.clone().known()? } else { None };
        let Some(workloads) = workloads else { return Ok(Queue::None) };
        let own = workloads.iter().filter(|workload| workload.owner_uids.contains(&application.uid));
        let Some(workload) = own.max_by_key(|workload| workload.version) else { return Ok(Queue::Unregistered) };
        Ok(match (workload.given_up.clone(), workload.waits_for.clone()) {
            (Some(failure), _) => Queue::GivenUp(failure),
            (None, Some((reason, message))) => Queue::Waiting(reason, message),
            (None, None) => Queue::Admitted,
        })
    }
}

impl Queue {
    /// Whether Kueue stops a driver that it had let run.
    pub(super) fn has_taken_back(&self) -> bool {
        matches!(self, Self::Waiting(Reason::Preempted | Reason::Deactivated, _))
    }

    /// Revises the judgement of a run that has no driver at work.
    pub(super) fn weigh(&self, judgement: Judgement, report: &Report) -> Judgement {
        // A driver that was lost to a preemption has not failed; one that ended by itself keeps its verdict.
        let stands = match &judgement {
            Judgement::Final(verdict) | Judgement::FinalOnceDrained(verdict) => {
                verdict.state == State::Succeeded || !verdict.retryable || !self.has_taken_back()
            }
            _ => false,
        };
        match (self, judgement) {
            (_, judgement) if stands || report.phase.is_over() => judgement,
            (Self::Waiting(reason, message), _) => Judgement::Queued(*reason, message.clone()),
            (Self::Unregistered, Judgement::Suspended) => {
                Judgement::Queued(Reason::WaitingForQuota, "waiting for Kueue to make its Workload".into())
            }
            (Self::Admitted, Judgement::Suspended) => Judgement::WaitingForOperator,
            // Admission rewrites the spec, which the operator takes for an edit.
            (Self::Admitted, Judgement::Restarting(_)) if report.submission.is_none() => Judgement::WaitingForOperator,
            (_, judgement) => judgement,
        }
    }
}
