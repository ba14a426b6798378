//! `sparkgate schedule`

use clap::{
    Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use jiff::Timestamp;
use sparkgate_proto::{ApplyScheduleParams, ListSchedulesParams, Rollout, Schedule, SchedulePage, ScheduleResult};

use super::{
    Failure, Session,
    args::{Source, word},
    launch::Upload,
    launch::warn,
    names::{DEFAULT_NAMESPACE, Target},
    table::{Cell, Give, Table},
};

#[derive(Subcommand)]
pub enum Command {
    /// Create or change a schedule, and roll its template out.
    Apply {
        #[command(flatten)]
        source: Source,
        /// Which outdated live children to drain: the failing, retrying or Always ones; all; or none.
        #[arg(long, default_value = "auto", value_parser = PossibleValuesParser::new(["auto", "now", "next"]).try_map(word::<Rollout>))]
        rollout: Rollout,
        /// Check the manifest against the cluster, and change nothing.
        #[arg(long)]
        dry_run: bool,
    },
    /// Show a schedule, its children, and what blocks it.
    Get { name: Target },
    /// List schedules.
    List {
        /// Only schedules whose labels match, as for kubectl.
        #[arg(short = 'l', long)]
        selector: Option<String>,
    },
    /// Drain a schedule's children, and delete it.
    Delete {
        name: Target,
        /// The idempotency key [default: a random one]
        #[arg(long)]
        key: Option<String>,
    },
}

impl Session {
    pub(super) async fn schedule(&self, command: Command) -> Result<(), Failure> {
        let named = |target: &Target| -> Result<_, Failure> {
            Ok(self.client.schedule(self.namespace_of(target)?.unwrap_or(DEFAULT_NAMESPACE), &target.name))
        };
        let result = match command {
            Command::Apply { source, rollout, dry_run } => {
                let params = ApplyScheduleParams { rollout, strict: source.strict, dry_run };
                let Upload { namespace, name, key, bytes } = self.upload(source)?;
                self.client.schedule(&namespace, &name).apply(&key, bytes, &params).await?
            }
            Command::Delete { name, key } => {
                named(&name)?.delete(&key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string())).await?
            }
            Command::Get { name } => return Ok(self.format.print(&named(&name)?.get().await?, description)?),
            Command::List { selector } => {
                let mut params = ListSchedulesParams {
                    namespace: self.namespace.clone(),
                    label_selector: selector,
                    page_size: Some(1000),
                    page_token: None,
                };
                let mut all = SchedulePage::default();
                loop {
                    let page = self.client.schedules(&params).await?;
                    all.schedules.extend(page.schedules);
                    params.page_token = page.next_page_token;
                    if params.page_token.is_none() {
                        return Ok(self.format.print(&all, |all| schedules_table(&all.schedules))?);
                    }
                }
            }
        };
        warn(&result.warnings, result.replayed);
        Ok(self.format.print(&result, |ScheduleResult { schedule, .. }| match schedule {
            Some(schedule) => schedules_table(std::slice::from_ref(schedule)),
            None => super::output::DRY_RUN_PASSED.into(),
        })?)
    }
}

fn time(time: Option<Timestamp>) -> Option<String> {
    time.map(|time| format!("{time:.0}"))
}

fn schedules_table(schedules: &[Schedule]) -> String {
    let row = |it: &Schedule| {
        let known = [
            Some(it.namespace.clone()),
            Some(it.name.clone()),
            it.schedule.clone(),
            Some(it.state.to_string()),
            time(it.next_run),
            it.blocked_by.clone(),
        ];
        known.map(|text| Cell::from(text.unwrap_or_default()))
    };
    let headings = ["NAMESPACE", "NAME", "SCHEDULE", "STATE", "NEXT RUN", "BLOCKED BY"].map(Cell::from);
    Table::new([Give::Cut, Give::Cut, Give::Cut, Give::Never, Give::Hide, Give::Cut])
        .lines([headings].into_iter().chain(schedules.iter().map(row)))
}

fn description(schedule: &Schedule) -> String {
    let facts = [
        ("Name", Some(format!("{}/{}", schedule.namespace, schedule.name))),
        ("Schedule", schedule.schedule.clone()),
        ("State", Some(schedule.state.to_string())),
        ("Message", schedule.message.clone()),
        ("Last run", time(schedule.last_run)),
        ("Next run", time(schedule.next_run)),
        ("Blocked by", schedule.blocked_by.clone()),
    ];
    let children = schedule.children.iter().map(|child| {
        [child.name.clone(), child.state.to_string(), if child.outdated { "outdated" } else { "" }.into()]
            .map(Cell::from)
    });
    format!("{}\n\n{}", super::output::facts(facts), Table::new([Give::Cut, Give::Never, Give::Never]).lines(children))
}
