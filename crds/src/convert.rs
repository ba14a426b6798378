//! The parts of stored objects, to and from the core's types. Every field is named, so that none is forgotten.

use sparkgate_core::{
    name::{Key, Name},
    profile, run as core, schedule as core_schedule,
};

use crate::{
    packing::KeptChange,
    record::{DelayedCancel, InQueue, Record, Request, SeenDriver, Stop, Verb, Verdict},
    recovery::{EndedAttempt, Options, Recovery, Retry},
    run::{Driver, Executors, RunStatus, State, Transition},
    schedule::{Change, Rollout, UsedKey},
};

/// Both conversions for two enums with the same variants.
macro_rules! variants {
    ($stored:ty, $core:ty: $($variant:ident),*) => {
        impl From<$stored> for $core {
            fn from(value: $stored) -> Self {
                match value { $(<$stored>::$variant => Self::$variant,)* }
            }
        }

        impl From<$core> for $stored {
            fn from(value: $core) -> Self {
                match value { $(<$core>::$variant => Self::$variant,)* }
            }
        }
    };
}

/// Both conversions for two structs with the same fields.
macro_rules! fields {
    ($stored:ty, $core:ty: $($field:ident),*) => {
        impl From<$stored> for $core {
            fn from(value: $stored) -> Self {
                Self { $($field: value.$field.into(),)* }
            }
        }

        impl From<$core> for $stored {
            fn from(value: $core) -> Self {
                Self { $($field: value.$field.into(),)* }
            }
        }
    };
}

variants!(State, core::State: Pending, Queued, Starting, Running, Stopping, Succeeded, Failed, Cancelled, Replaced);
variants!(Verb, core::Verb: Submit, Replace);
variants!(Rollout, core_schedule::Rollout: Auto, Now, Next);
fields!(Transition, core::Transition: state, reason, time);
fields!(Verdict, core::Verdict: state, reason, message, retryable);
fields!(Stop, core::Stop: at, verdict);
fields!(DelayedCancel, core::DelayedCancel: at, fence, message, force);
fields!(Driver, core::Driver: pod_name, exit_code);
fields!(Executors, core::Executors: pending, running, finished, failed);
fields!(Options, core::Options: retries, retry_delay_seconds, oom_memory_permille, max_memory_permille, timeout_seconds, heartbeat_seconds);
fields!(Retry, core::Retry: failure, failed_at, due_at, deletes_object);
fields!(EndedAttempt, core::EndedAttempt: number, began_at, started_at, failed_at, failure, had_driver, exit_code, last_lines, cluster);
fields!(KeptChange, profile::Change: profile, field, value, overrides);
fields!(UsedKey, core_schedule::UsedKey: key, request, at);

impl From<Record> for core::Run {
    /// What `notes` stores is left at its default.
    fn from(record: Record) -> Self {
        let run = record.run;
        let details = core::Details {
            executions: run.attempt,
            operator_state: run.operator_state,
            spark_application_id: run.spark_application_id,
            ui_url: run.ui_url,
            driver: run.driver.map(Into::into),
            executors: run.executors.map(Into::into),
        };
        let attempt = core::Attempt {
            start_by: record.start_by,
            queued_since: record.queued_since,
            object_uid: record.object_uid,
            healed: record.healed,
            contested: record.contested,
            last_driver: record.last_driver.map(Into::into),
            details,
        };
        Self {
            id: run.run_id,
            name: Name { namespace: run.namespace, name: run.name },
            key: Key::stored(run.idempotency_key),
            kept_by: record.kept_by.into_iter().map(Key::stored).collect(),
            api_version: run.api_version,
            kind: run.kind,
            labels: run.labels,
            submitted_by: run.submitted_by,
            traceparent: record.traceparent,
            request: record.request.map(Into::into),
            manifest: record.manifest,
            fence: record.fence,
            delayed_cancel: record.delayed_cancel.map(Into::into),
            stop: record.stop.map(Into::into),
            state: run.state.into(),
            reason: run.reason,
            message: run.message,
            retryable: run.retryable,
            sequence: run.sequence,
            history: run.history.into_iter().map(Into::into).collect(),
            accepted_at: run.accepted_at,
            started_at: run.started_at,
            finished_at: run.finished_at,
            attempt,
            recovery: record.recovery.map(Into::into).unwrap_or_default(),
            queue: record.queue.map(Into::into),
            placement: record.placement.map(|it| Box::new(it.into())),
            profile: None,
            proxy_user: None,
            job: None,
            rerun_of: None,
            kept_manifest: core::KeptManifest::Apart,
        }
    }
}

impl From<core::Run> for Record {
    fn from(run: core::Run) -> Self {
        let (attempt, is_final) = (run.attempt, run.state.is_final());
        let shown = RunStatus {
            run_id: run.id,
            namespace: run.name.namespace,
            name: run.name.name,
            idempotency_key: run.key.as_str().into(),
            api_version: run.api_version,
            kind: run.kind,
            labels: run.labels,
            state: run.state.into(),
            is_final,
            reason: run.reason,
            message: run.message,
            retryable: run.retryable,
            sequence: run.sequence,
            attempt: attempt.details.executions,
            stale: false,
            history: run.history.into_iter().map(Into::into).collect(),
            operator_state: attempt.details.operator_state,
            spark_application_id: attempt.details.spark_application_id,
            ui_url: attempt.details.ui_url,
            driver: attempt.details.driver.map(Into::into),
            executors: attempt.details.executors.map(Into::into),
            submitted_by: run.submitted_by,
            accepted_at: run.accepted_at,
            started_at: run.started_at,
            finished_at: run.finished_at,
        };
        Self {
            run: shown,
            request: run.request.map(Into::into),
            manifest: run.manifest,
            fence: run.fence,
            start_by: attempt.start_by,
            queued_since: attempt.queued_since,
            object_uid: attempt.object_uid,
            healed: attempt.healed,
            contested: attempt.contested,
            last_driver: attempt.last_driver.map(Into::into),
            delayed_cancel: run.delayed_cancel.map(Into::into),
            stop: run.stop.map(Into::into),
            kept_by: run.kept_by.iter().map(|key| key.as_str().into()).collect(),
            traceparent: run.traceparent,
            recovery: (run.recovery != core::Recovery::default()).then(|| run.recovery.into()),
            queue: run.queue.map(Into::into),
            placement: run.placement.map(|it| (*it).into()),
        }
    }
}

impl From<InQueue> for core::InQueue {
    fn from(InQueue { namespace, name, priority, since, has_place, has_turn, was_held }: InQueue) -> Self {
        Self { queue: Name { namespace, name }, priority, since, has_place, has_turn, was_held }
    }
}

impl From<core::InQueue> for InQueue {
    fn from(core::InQueue { queue, priority, since, has_place, has_turn, was_held }: core::InQueue) -> Self {
        Self { namespace: queue.namespace, name: queue.name, priority, since, has_place, has_turn, was_held }
    }
}

impl From<Recovery> for core::Recovery {
    fn from(recovery: Recovery) -> Self {
        Self {
            options: recovery.options.into(),
            earlier: recovery.earlier.into_iter().map(Into::into).collect(),
            retry: recovery.retry.map(Into::into),
            attempt_began_at: recovery.attempt_began_at,
            attempt_started_at: recovery.attempt_started_at,
            times_out_at: recovery.times_out_at,
            queued_since: recovery.queued_since,
            awaits_heartbeat: recovery.awaits_heartbeat,
        }
    }
}

impl From<core::Recovery> for Recovery {
    fn from(recovery: core::Recovery) -> Self {
        Self {
            options: recovery.options.into(),
            earlier: recovery.earlier.into_iter().map(Into::into).collect(),
            retry: recovery.retry.map(Into::into),
            attempt_began_at: recovery.attempt_began_at,
            attempt_started_at: recovery.attempt_started_at,
            times_out_at: recovery.times_out_at,
            queued_since: recovery.queued_since,
            awaits_heartbeat: recovery.awaits_heartbeat,
        }
    }
}

impl From<Request> for core::Request {
    /// `spelt_hash` is stored in an annotation.
    fn from(Request { verb, manifest_hash, start_timeout_seconds, driver_name, ttl_seconds, spares }: Request) -> Self {
        let (verb, may_not_delete) = (verb.into(), spares);
        Self { verb, manifest_hash, spelt_hash: None, start_timeout_seconds, driver_name, ttl_seconds, may_not_delete }
    }
}

impl From<core::Request> for Request {
    fn from(request: core::Request) -> Self {
        let core::Request {
            verb,
            manifest_hash,
            spelt_hash: _,
            start_timeout_seconds,
            driver_name,
            ttl_seconds,
            may_not_delete,
        } = request;
        Self {
            verb: verb.into(),
            manifest_hash,
            start_timeout_seconds,
            driver_name,
            ttl_seconds,
            spares: may_not_delete,
        }
    }
}

impl From<SeenDriver> for core::SeenDriver {
    fn from(SeenDriver { uid, attempt, submission, outcome, last_lines }: SeenDriver) -> Self {
        Self { uid, execution: attempt, submission, outcome: outcome.map(Into::into), last_lines, cause: None }
    }
}

impl From<core::SeenDriver> for SeenDriver {
    fn from(core::SeenDriver { uid, execution, submission, outcome, last_lines, cause: _ }: core::SeenDriver) -> Self {
        Self { uid, attempt: execution, submission, outcome: outcome.map(Into::into), last_lines }
    }
}

impl From<Change> for core_schedule::Change {
    fn from(change: Change) -> Self {
        let Change { id, manifest, rollout, drained, refused, spares_schedule, spares_children, quiet_until } = change;
        let (may_not_update, may_not_drain) = (spares_schedule, spares_children);
        Self { id, manifest, rollout: rollout.into(), drained, refused, may_not_update, may_not_drain, quiet_until }
    }
}

impl From<core_schedule::Change> for Change {
    fn from(change: core_schedule::Change) -> Self {
        let core_schedule::Change {
            id,
            manifest,
            rollout,
            drained,
            refused,
            may_not_update,
            may_not_drain,
            quiet_until,
        } = change;
        let (spares_schedule, spares_children) = (may_not_update, may_not_drain);
        Self { id, manifest, rollout: rollout.into(), drained, refused, spares_schedule, spares_children, quiet_until }
    }
}
