//! `sparkgate schedule`

use jiff::Timestamp;
use sparkgate_proto::{
    ApplyScheduleParams, ListSchedulesParams, Schedule, ScheduleOptions, SchedulePage, ScheduleResult,
};

use super::{
    args::ScheduleCommand,
    exit::Failure,
    launch::{Upload, warn},
    names::{DEFAULT_NAMESPACE, Target},
    output::HOME,
    session::Session,
    table::{Cell, Give, Table},
};

impl Session {
    pub(super) async fn schedule(&self, command: ScheduleCommand) -> Result<(), Failure> {
        let named = |target: &Target| -> Result<_, Failure> {
            Ok(self.client.schedule(self.namespace_of(target)?.unwrap_or(DEFAULT_NAMESPACE), &target.name))
        };
        let result = match command {
            ScheduleCommand::Apply { source, rollout, dry_run, profile, choice } => {
                let mut options = ScheduleOptions::default();
                (options.profile, options.cluster, options.cluster_selector) =
                    (profile, choice.cluster, choice.cluster_selector);
                let params = ApplyScheduleParams { rollout, strict: source.strict, dry_run };
                let Upload { namespace, name, key, bytes } = self.upload(source)?;
                self.client.schedule(&namespace, &name).apply_with(&key, bytes, &params, &options).await?
            }
            ScheduleCommand::Delete { name, key } => {
                named(&name)?.delete(&key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string())).await?
            }
            ScheduleCommand::Get { name } => return Ok(self.format.print(&named(&name)?.get().await?, description)?),
            ScheduleCommand::List { selector } => {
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
        Ok(self.format.print(&result, |ScheduleResult { schedule, profile_changes, .. }| match schedule {
            Some(schedule) => schedules_table(std::slice::from_ref(schedule)),
            None => super::output::dry_run_passed(profile_changes),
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
            Some(it.state.to_string() + if it.stale { " (stale)" } else { "" }),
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
        ("Cluster", schedule.cluster.clone().filter(|it| it != HOME)),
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
