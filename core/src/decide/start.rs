//! From acceptance until the operator's object exists: clear the name, then create.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{
    decision::{Decision, is_of, is_of_attempt, may_not_delete},
    step::{Decided, Halt},
    verdict,
};
use crate::{
    action::Action,
    adapter::kind_of,
    observed::{Application, Pod},
    run::{Reason, Run, State, Verb},
};

impl Decision<'_> {
    pub(super) fn start(&mut self, run: &mut Run) -> Decided {
        if self.pods()?.iter().chain(&self.seen.departed).any(|pod| is_of_attempt(pod, run)) {
            // Its driver has started, so creating the object again could run the job twice.
            let message = "the driver appeared after its submission had been given up";
            let given_up = Reason::SubmissionFailed.retryable_failure(message);
            let end = if run.attempt.healed.is_empty() { verdict::deleted_externally() } else { given_up };
            self.give_up_attempt(run, end);
            return Ok(());
        }
        let failure = self.memory.create_failure_of(&run.id);
        if let Some(failure) = failure.as_ref().filter(|failure| failure.refused) {
            run.stop(Reason::Rejected.job_failure(&failure.message), self.now);
            self.needs_live_read = true;
            return Ok(());
        }
        if run.attempt.start_by.is_some_and(|deadline| self.reached(deadline)) {
            self.give_up_attempt(run, verdict::timed_out(run));
            return Ok(());
        }
        if let Some(what) = self.clear_name(run)? {
            run.wait_to_create(Reason::WaitingForPredecessor, &format!("waiting for {what}"), self.now);
            return Ok(());
        }
        let driver_name = run.request.as_ref().map(|request| &request.driver_name);
        if let Some(pod) = self.seen.strangers.iter().find(|pod| Some(&pod.name) == driver_name) {
            self.poll();
            let message = format!(
                "the driver's name is taken by pod {}, which is not this application's and will not be deleted",
                pod.name
            );
            run.wait_to_create(Reason::DriverNameTaken, &message, self.now);
            return Ok(());
        }
        if let Some(failure) = failure {
            let message = format!("the cluster has not accepted the application yet: {}", failure.message);
            run.wait_to_create(Reason::CreateRetrying, &message, self.now);
            let backoff = SignedDuration::from_millis(100 << failure.retries.min(6));
            if !self.reached(failure.at + backoff) {
                return Ok(());
            }
        }
        self.act(Action::Create(Box::new(run.clone())));
        Ok(())
    }

    /// Removes whatever has the name, and says what the run still waits for.
    pub(super) fn clear_name(&mut self, run: &Run) -> Decided<Option<String>> {
        let Some(request) = &run.request else { return Err(Halt::Blind("the run has no request".into())) };
        let (applications, pods) = (self.applications()?, self.pods()?);
        // A Replace takes the name once. What someone creates between its attempts is theirs.
        let takes_the_name = request.verb == Verb::Replace && run.state == State::Pending;
        for application in &applications {
            let ours = is_of(&application.run_id, run) || self.has_ended(&application.run_id);
            if !takes_the_name && !ours && application.is_live(&pods) {
                let kind = application.kind.resource().kind;
                return Ok(Some(format!("the end of a {kind} of this name that someone else created")));
            }
        }
        let is_protected = |application: &&Arc<Application>| {
            !application.deleting && !is_of(&application.run_id, run) && may_not_delete(run, Some(application.kind))
        };
        if let Some(application) = applications.iter().find(is_protected) {
            let kind = application.kind.resource().kind;
            return Ok(Some(format!("someone to delete the {kind} of this name, which the run's submitter may not")));
        }
        let is_protected_orphan = |pod: &&Arc<Pod>| {
            let kind = pod.kind.or(kind_of(run));
            !pod.deleting
                && !is_of(&pod.run_id, run)
                && applications.iter().all(|it| Some(it.kind) != kind)
                && may_not_delete(run, kind)
        };
        if let Some(pod) = pods.iter().find(is_protected_orphan) {
            return Ok(Some(format!("someone to delete pod {}, which the run's submitter may not", pod.name)));
        }
        self.drain(&applications, &pods, run.attempt_began_at(), false)
    }
}
