//! Holds a manifest to a profile's limits.

use regex_lite::Regex;
use sparkgate_text::{brief, quoted};

use super::{
    demand::{Amount, Resource, Role},
    quantity::{MIB, quantity, show_bytes, show_cores},
    settings::{Found, Settings},
    shape::{Limits, Profile},
};
use crate::refusal::{Refusal, RefusalReason};

/// Spark rounds a driver's overhead to a MiB, and the gateway its settings when they grow.
const ROUNDING: f64 = 2.0 * MIB;
/// Sums of fractions of cores are not exact.
const EPSILON: f64 = 1e-6;

impl Limits {
    pub(super) fn fault(&self) -> Option<String> {
        let is_odd = |limit: &Option<String>| limit.clone().filter(|text| quantity(text).is_none());
        let (name, text) =
            is_odd(&self.cores).map(|it| ("cores", it)).or(is_odd(&self.memory).map(|it| ("memory", it)))?;
        Some(format!("spec.limits.{name}: {} is not a quantity such as 200 or 512Gi", quoted(&text)))
    }
}

/// If the profile limits memory, the answer is the factor by which the driver's may still grow.
pub fn check(profile: &Profile, settings: &Settings) -> Result<Option<f64>, Refusal> {
    let Limits { executors, cores, memory, images } = &profile.limits;
    let breach = |limit: &str, allowed: String, why: String| Refusal {
        field: Some("manifest".into()),
        ..RefusalReason::Rejected
            .because(brief(&format!("the profile {} limits {limit} to {allowed}, but {why}", profile.name)))
    };
    if let Some(most) = executors {
        let breach = |why| breach("executors", most.to_string(), why);
        let asked = settings.executors().map_err(breach)?;
        if asked.value > *most as f64 {
            return Err(breach(format!("the job can have {} ({})", asked.value, origin(&asked))));
        }
    }
    let mut growth = None;
    for (resource, limit, allowed) in [(Resource::Cores, "cores", cores), (Resource::Memory, "memory", memory)] {
        let show = if resource == Resource::Cores { show_cores } else { show_bytes };
        let Some((allowed, most)) = allowed.as_ref().and_then(|text| Some((text, quantity(text)?))) else { continue };
        let breach = |why| breach(limit, allowed.clone(), why);
        let pod = |role| settings.one_pod(role, resource).map_err(breach);
        let (driver, executor, count) =
            (pod(Role::Driver)?, pod(Role::Executor)?, settings.executors().map_err(breach)?);
        let total = driver.value + count.value * executor.value;
        if total > most + EPSILON {
            let part = |amount: &Amount| format!("{} ({})", show(amount.value), origin(amount));
            let executors = format!("{} executors ({}) of {}", count.value, origin(&count), part(&executor));
            return Err(breach(format!(
                "the job can take {}: {executors}, and a driver of {}",
                show(total),
                part(&driver)
            )));
        }
        if resource == Resource::Memory && driver.value > 0.0 {
            growth = Some(((most - total + driver.value - ROUNDING) / (driver.value + ROUNDING)).max(1.0));
        }
    }
    if let Some(patterns) = images {
        let breach = |why| breach("images", format!("{patterns:?}"), why);
        let is_allowed = |image: &Found| patterns.iter().any(|pattern| matches(pattern, &image.text));
        if let Some(Found { field, text }) = settings.images().map_err(breach)?.into_iter().find(|it| !is_allowed(it)) {
            return Err(breach(format!("{field} is {}", quoted(&text))));
        }
    }
    Ok(growth)
}

fn origin(amount: &Amount) -> String {
    if amount.fields.is_empty() { "by default".into() } else { amount.fields.join(" + ") }
}

fn matches(pattern: &str, image: &str) -> bool {
    let parts = Vec::from_iter(pattern.split('*').map(regex_lite::escape));
    Regex::new(&format!("^{}$", parts.join(".*"))).is_ok_and(|whole| whole.is_match(image))
}
