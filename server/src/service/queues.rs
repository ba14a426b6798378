//! The calls on queues, and a new run's way into one.

use sparkgate_core::{
    adapter::ResourceType,
    name::{Name, check_namespace},
    observed::Observation,
    queue::{Caps, Counts},
    run::{InQueue, Reason, Run},
};
use sparkgate_proto::{self as api, ErrorReason, ListQueuesParams, Problem, Queue, QueueList, RunQueue};

use super::{
    Service,
    options::Settled,
    problems::{check_object_name, from_cluster, in_time, refused, unavailable},
};
use crate::{
    access::{Caller, Right},
    store::Joining,
    telemetry::Effect,
};

const RESOURCE: ResourceType = ResourceType { group: "sparkgate.dev", kind: "SparkQueue", plural: "sparkqueues" };

/// The queue that a call's run would join, if any.
#[derive(Default)]
pub(super) struct Entry {
    /// With the run's priority.
    pub queue: Option<(Name, i64)>,
    /// `None` if the queue is full.
    joining: Option<Joining>,
}

impl Entry {
    /// A run that keeps its predecessor's place needs no room.
    pub fn check_room(&self, run: &Run) -> Result<(), Problem> {
        match &run.queue {
            Some(InQueue { queue, since, .. }) if self.joining.is_none() && *since == run.accepted_at => {
                Err(ErrorReason::Overloaded
                    .because(format!("the queue {queue} has reached its maxQueued; repeat the same request")))
            }
            _ => Ok(()),
        }
    }
}

impl Service {
    pub(super) async fn entry(&self, name: &Name, settled: &Settled) -> Result<Entry, Problem> {
        let Some((queue, priority)) = &settled.queue else { return Ok(Entry::default()) };
        let found = self.store.queues.find(&name.namespace, queue).await;
        let found = found.map_err(|error| unavailable(format!("cannot read the queues: {error}")))?;
        let (queue, seen) = found.ok_or_else(|| {
            let mut problem = self.no_such("queue", &name.namespace, queue);
            let given_by = settled.changes.iter().find(|change| change.field == "queue");
            problem.detail.extend(given_by.map(|change| format!("; the profile {} names it", change.profile)));
            problem
        })?;
        Ok(Entry { joining: self.store.lines.join(&queue, &seen.caps, name), queue: Some((queue, *priority)) })
    }

    /// A run's place in line is not stored, so that waiting costs no write.
    pub(super) fn show_queue(&self, run: &Run, shown: &mut api::Run) {
        let Some(InQueue { queue, priority, has_place, .. }) = &run.queue else { return };
        let mut position = None;
        if run.has_reason(Reason::WaitingInQueue) {
            position = self.store.lines.with(queue, |line| line.position(run));
            let why = match self.store.queues.cache.get(queue) {
                Observation::Present(seen) if seen.caps.paused && !has_place => ", which is paused",
                Observation::Absent => ", which no longer exists; create it again, or cancel the run",
                _ => "",
            };
            shown.message = position.map(|position| format!("number {position} in the queue {queue}{why}"));
        }
        let (Name { namespace, name }, position) = (queue.clone(), position.map(|position| position as i64));
        shown.queue = Some(RunQueue { namespace, name, priority: *priority, position });
    }

    pub(super) fn present_queue(&self, name: &Name, caps: &Caps) -> Queue {
        let (Counts { queued, starting, running }, waiting_since) =
            self.store.lines.with(name, |line| (line.counts(), line.waiting_since()));
        let cap = |cap: Option<usize>| cap.map(|cap| cap as i64);
        Queue {
            namespace: name.namespace.clone(),
            name: name.name.clone(),
            shared: name.namespace == self.store.lease_namespace(),
            paused: caps.paused,
            max_running: cap(caps.max_running),
            max_starting: cap(caps.max_starting),
            max_queued: cap(caps.max_queued),
            queued: queued as i64,
            starting: starting as i64,
            running: running as i64,
            waiting_since,
        }
    }

    /// It has those of the namespaces asked for in which the caller may list queues.
    pub async fn list_queues(&self, caller: &Caller, params: ListQueuesParams) -> Result<QueueList, Problem> {
        let namespace = params.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        namespace.map(check_namespace).transpose().map_err(refused)?;
        let right = |scope: &str| Right::new("list", RESOURCE, &Name::new(scope, ""));
        let asked = namespace
            .map_or_else(|| self.store.queues.scopes().collect(), |one| vec![one, self.store.lease_namespace()]);
        let mut scopes = Vec::new();
        for scope in asked {
            scopes.extend(caller.may(&[right(scope)]).await?.then_some(scope));
        }
        if scopes.is_empty() {
            return Err(caller.denial(&right(namespace.unwrap_or_default())));
        }
        namespace.map(|namespace| self.check_has_queues(namespace)).transpose()?;
        if let Some(fault) = scopes.iter().find_map(|scope| self.store.queues.cache.fault(scope)) {
            return Err(unavailable(fault));
        }
        let mut all = self.store.queues.cache.find(|_| true);
        all.retain(|(name, _)| scopes.iter().any(|scope| scope.is_empty() || *scope == name.namespace));
        Ok(QueueList { queues: all.iter().map(|(name, seen)| self.present_queue(name, &seen.caps)).collect() })
    }

    pub async fn set_paused(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        paused: bool,
    ) -> Result<Queue, Problem> {
        check_namespace(namespace).map_err(refused)?;
        check_object_name("queue", Some(name))?;
        let name = Name::new(namespace, name);
        in_time(async {
            caller.require(&[Right::new("patch", RESOURCE, &name)]).await?;
            self.check_has_queues(namespace)?;
            let seen = self.store.set_paused(&name, paused).await.map_err(|error| from_cluster(&name, error))?;
            let seen = seen.ok_or_else(|| ErrorReason::NotFound.because(format!("there is no queue {name}")))?;
            caller.record.note().effect = Some(Effect::Recorded);
            Ok(self.present_queue(&name, &seen.caps))
        })
        .await
    }

    pub async fn may_pause(&self, caller: &Caller, queue: &Queue) -> Result<bool, Problem> {
        caller.may(&[Right::new("patch", RESOURCE, &Name::new(&queue.namespace, &queue.name))]).await
    }

    fn check_has_queues(&self, namespace: &str) -> Result<(), Problem> {
        if namespace == self.store.lease_namespace() { Ok(()) } else { self.check_served(namespace) }
    }
}
