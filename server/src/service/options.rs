//! Checks the options of Submit and Replace, and fills them in from the run's profiles.

use serde::Serialize;
use serde_json::json;
use sparkgate_core::{
    profile::{Change, Profile, RunDefaults},
    run::{ClusterWish, MAX_RETRY_DELAY_SECONDS, Options},
};
use sparkgate_proto::{Problem, RunOptions};

use super::{
    choice::wish_of,
    manifest::Prepared,
    problems::{MAX_SECONDS, check_object_name, refused, within},
};

const MAX_RETRIES: i64 = 20;
const MIN_HEARTBEAT_SECONDS: i64 = 10;
const MAX_JOB_CHARS: usize = 512;
const MAX_PRIORITY: i64 = 1_000_000;

/// What a caller asks for beside its manifest.
pub(super) struct Wishes {
    pub given: RunOptions,
    pub cluster: ClusterWish,
    pub rerun_of: Option<String>,
    /// It is refused unless the run that it repeats goes on.
    pub if_live: bool,
}

/// What a new run gets.
#[derive(Default)]
pub(super) struct Settled {
    pub options: Options,
    pub start_timeout_seconds: Option<i64>,
    pub ttl_seconds: Option<i64>,
    /// Its name, and the run's priority.
    pub queue: Option<(String, i64)>,
    /// All that profiles have done, to the manifest and to the options.
    pub changes: Vec<Change>,
}

/// Takes what a caller has left out from the last profile that has it.
struct Defaults<'a> {
    profiles: &'a [Profile],
    changes: Vec<Change>,
}

impl Defaults<'_> {
    fn or<T: Serialize>(&mut self, given: Option<T>, option: &str, of: fn(&RunDefaults) -> Option<T>) -> Option<T> {
        given.or_else(|| {
            let (profile, value) = self.profiles.iter().rev().find_map(|profile| Some((profile, of(&profile.run)?)))?;
            self.changes.push(profile.change(option, &json!(value), false));
            Some(value)
        })
    }
}

impl Wishes {
    pub fn of(given: RunOptions) -> Result<Self, Problem> {
        within("retries", given.retries, 0..=MAX_RETRIES)?;
        within("retryDelaySeconds", given.retry_delay_seconds, 0..=MAX_RETRY_DELAY_SECONDS)?;
        if let Some(factor) = given.oom_memory_factor.filter(|factor| !(1.1..=4.0).contains(factor)) {
            let rule = format!("oomMemoryFactor is {factor:?}; it must be from 1.1 to 4");
            return Err(Problem::invalid("oomMemoryFactor", rule));
        }
        within("timeoutSeconds", given.timeout_seconds, 1..=MAX_SECONDS)?;
        within("heartbeatSeconds", given.heartbeat_seconds, MIN_HEARTBEAT_SECONDS..=MAX_SECONDS)?;
        within("priority", given.priority, -MAX_PRIORITY..=MAX_PRIORITY)?;
        check_object_name("profile", given.profile.as_deref())?;
        check_object_name("queue", given.queue.as_deref())?;
        let is_fit =
            |job: &String| (1..=MAX_JOB_CHARS).contains(&job.chars().count()) && !job.contains(char::is_control);
        if !given.job.iter().all(is_fit) {
            let rule = format!("job must have 1 to {MAX_JOB_CHARS} characters, and no control characters");
            return Err(Problem::invalid("job", rule));
        }
        let cluster = wish_of(given.cluster.clone(), given.cluster_selector.clone())?;
        Ok(Self { given, cluster, rerun_of: None, if_live: false })
    }

    /// What the caller has asked for is refused if it cannot work with this manifest. A profile's default is left out instead.
    pub fn settle(&self, prepared: &Prepared, start_timeout_seconds: Option<i64>) -> Result<Settled, Problem> {
        let given = &self.given;
        let mut defaults = Defaults { profiles: &prepared.profiles, changes: prepared.applied.changes.clone() };
        let mut options = self.retries(prepared, &mut defaults)?;
        options.timeout_seconds = defaults.or(given.timeout_seconds, "timeoutSeconds", |run| run.timeout_seconds);
        options.heartbeat_seconds = given.heartbeat_seconds;
        let queue = match defaults.or(given.queue.clone(), "queue", |run| run.queue.clone()) {
            Some(queue) => Some((queue, defaults.or(given.priority, "priority", |run| run.priority).unwrap_or(0))),
            None if given.priority.is_some() => return Err(Problem::invalid("priority", "priority needs a queue")),
            None => None,
        };
        if self.cluster == ClusterWish::default() {
            defaults.or(None, "clusterSelector", |run| run.cluster_selector.clone());
        }
        Ok(Settled {
            options,
            queue,
            start_timeout_seconds: defaults
                .or(start_timeout_seconds, "startTimeoutSeconds", |run| run.start_timeout_seconds),
            ttl_seconds: defaults.or(prepared.to_run().ttl_seconds, "ttlSeconds", |run| run.ttl_seconds),
            changes: defaults.changes,
        })
    }

    fn retries(&self, prepared: &Prepared, defaults: &mut Defaults) -> Result<Options, Problem> {
        let (given, kind) = (&self.given, prepared.kind);
        let may_retry =
            given.retries.or_else(|| prepared.profiles.iter().rev().find_map(|it| it.run.retries)) > Some(0);
        let object = may_retry.then(|| prepared.object());
        let (retries, mut object) = match object.map(|object| (kind.adapter().own_retries(&object), object)) {
            Some((Some(why), _)) if given.retries.is_some() => {
                return Err(Problem::invalid("retries", format!("{why}; leave out either that or retries")));
            }
            Some((None, object)) => (defaults.or(given.retries, "retries", |run| run.retries).unwrap_or(0), object),
            _ if given.oom_memory_factor.is_some() => {
                let rule = "oomMemoryFactor needs retries, which says how many attempts may follow";
                return Err(Problem::invalid("oomMemoryFactor", rule));
            }
            _ => return Ok(Options::default()),
        };
        let factor = match kind.multiply_driver_memory(&mut object, 1.0) {
            Ok(()) => defaults.or(given.oom_memory_factor, "oomMemoryFactor", |run| run.oom_memory_factor),
            Err(unreadable) if given.oom_memory_factor.is_some() => return Err(refused(unreadable)),
            Err(_) => None,
        };
        Ok(Options {
            retries,
            retry_delay_seconds: defaults
                .or(given.retry_delay_seconds, "retryDelaySeconds", |run| run.retry_delay_seconds),
            oom_memory_permille: factor.map(|factor| (factor * 1000.0).round() as i64),
            max_memory_permille: factor.and(prepared.applied.memory_growth).map(|most| (most * 1000.0).floor() as i64),
            ..Options::default()
        })
    }
}
