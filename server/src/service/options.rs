//! Checks the options of Submit and Replace.

use sparkgate_core::run::{MAX_RETRY_DELAY_SECONDS, Options};
use sparkgate_proto::{Problem, RunOptions};

use super::{
    manifest::Prepared,
    problems::{MAX_SECONDS, refused, within},
};

const MAX_RETRIES: i64 = 20;
const MIN_HEARTBEAT_SECONDS: i64 = 10;
const MAX_JOB_CHARS: usize = 512;

/// What a new run gets beside its manifest.
pub(super) struct Wishes {
    pub options: Options,
    pub job: Option<String>,
    pub rerun_of: Option<String>,
}

impl Wishes {
    pub fn of(given: RunOptions) -> Result<Self, Problem> {
        let retries = within("retries", given.retries, 0..=MAX_RETRIES)?.unwrap_or(0);
        let delay = within("retryDelaySeconds", given.retry_delay_seconds, 0..=MAX_RETRY_DELAY_SECONDS)?;
        let options = Options {
            retries,
            retry_delay_seconds: delay.filter(|_| retries > 0),
            oom_memory_permille: given.oom_memory_factor.map(|factor| permille(factor, retries)).transpose()?,
            timeout_seconds: within("timeoutSeconds", given.timeout_seconds, 1..=MAX_SECONDS)?,
            heartbeat_seconds: heartbeat_seconds(given.heartbeat_seconds)?,
        };
        let is_fit =
            |job: &String| (1..=MAX_JOB_CHARS).contains(&job.chars().count()) && !job.contains(char::is_control);
        if !given.job.iter().all(is_fit) {
            let rule = format!("job must have 1 to {MAX_JOB_CHARS} characters, and no control characters");
            return Err(Problem::invalid("job", rule));
        }
        Ok(Self { options, job: given.job, rerun_of: None })
    }

    /// Refuses what cannot work with this manifest.
    pub fn check_against(&self, prepared: &Prepared) -> Result<(), Problem> {
        if self.options.retries == 0 {
            return Ok(());
        }
        let mut object = prepared.object();
        if let Some(why) = prepared.kind.adapter().own_retries(&object) {
            return Err(Problem::invalid("retries", format!("{why}; leave out either that or retries")));
        }
        match self.options.oom_memory_permille {
            Some(_) => prepared.kind.multiply_driver_memory(&mut object, 1.0).map_err(refused),
            None => Ok(()),
        }
    }
}

pub(super) fn heartbeat_seconds(given: Option<i64>) -> Result<Option<i64>, Problem> {
    within("heartbeatSeconds", given, MIN_HEARTBEAT_SECONDS..=MAX_SECONDS)
}

fn permille(factor: f64, retries: i64) -> Result<i64, Problem> {
    let fault = match factor {
        1.1..=4.0 if retries > 0 => return Ok((factor * 1000.0).round() as i64),
        1.1..=4.0 => "oomMemoryFactor needs retries, which says how many attempts may follow".into(),
        _ => format!("oomMemoryFactor is {factor:?}; it must be from 1.1 to 4"),
    };
    Err(Problem::invalid("oomMemoryFactor", fault))
}
