//! The filters of `sparkgate history` and `sparkgate jobs`.

use clap::Args;
use jiff::{Span, SpanRelativeTo, Timestamp, civil::DateTime, tz::TimeZone};
use sparkgate_proto::State;

use super::names::Target;

#[derive(Args)]
pub struct HistoryArgs {
    /// Only runs of this name, or NAMESPACE/NAME.
    pub name: Option<Target>,
    /// Only runs that had not ended before this: a duration back from now, such as 12h, or a date or a time.
    #[arg(long, value_parser = time, value_name = "WHEN")]
    pub since: Option<Timestamp>,
    /// Only runs that were accepted before this.
    #[arg(long, value_parser = time, value_name = "WHEN")]
    pub until: Option<Timestamp>,
    /// Only runs of this job.
    #[arg(long)]
    pub job: Option<String>,
    /// Only runs in this state.
    #[arg(long)]
    pub state: Option<State>,
    /// Only runs with this reason, such as DRIVER_OOM_KILLED.
    #[arg(long)]
    pub reason: Option<String>,
    /// Only runs whose labels match, as for kubectl.
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
    /// Only runs that this user has asked for.
    #[arg(long, value_name = "USER")]
    pub submitted_by: Option<String>,
    /// Only runs in this cluster.
    #[arg(long)]
    pub cluster: Option<String>,
    /// The most to list; 0 for all.
    #[arg(long, default_value_t = 100, value_name = "COUNT")]
    pub limit: u32,
}

/// A date or a time without an offset is in the local zone.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let back = || {
        Timestamp::now()
            .checked_sub(text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.abs())
            .ok()
    };
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse()
        .ok()
        .or_else(back)
        .or_else(local)
        .ok_or("expected a duration such as 12h, or a time such as 2026-01-31T06:00")
}
