//! ListSchedules: all of home's, and those that the gateway has applied in other clusters.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use sparkgate_core::{
    name::Name,
    schedule::{Family, RESOURCE, ScheduleSlot},
    site::Site,
};
use sparkgate_proto::{ListSchedulesParams, Problem, Schedule, SchedulePage, ScheduleState};
use tokio::time::timeout;

use super::{
    Service,
    paging::Page,
    present,
    problems::{in_time, unavailable},
    schedules::sees_children,
};
use crate::{
    access::Caller,
    kubernetes::{ApiError, Selector},
    time::clock,
};

/// The most that one cluster can delay the list.
const PATIENCE: Duration = Duration::from_secs(3);

impl Service {
    pub async fn list_schedules(&self, caller: &Caller, params: ListSchedulesParams) -> Result<SchedulePage, Problem> {
        let page = Page::by_name(params.page_size, params.page_token)?;
        let selector = Selector::parse(params.label_selector.as_deref().unwrap_or_default())?;
        let mut all = Vec::new();
        in_time(async {
            for (scope, _) in self.grants(caller, "list", &[RESOURCE], params.namespace.as_deref()).await? {
                let sees_children = sees_children(caller, &scope).await?;
                all.extend(self.schedules_of(&scope, sees_children).await.map_err(unavailable)?);
            }
            Ok(())
        })
        .await?;
        let name = |it: &Schedule| Name::new(&it.namespace, &it.name);
        // A stale one's labels are unknown, so it may match.
        all.retain(|it| {
            it.state != ScheduleState::Deleted
                && (it.stale || selector.matches(&it.labels))
                && Some(name(it)) > page.after
        });
        all.sort_by_cached_key(name);
        let (schedules, next_page_token) = page.cut(all, |it| name(it).to_string());
        Ok(SchedulePage { schedules, next_page_token })
    }

    async fn schedules_of(&self, scope: &str, sees_children: bool) -> Result<Vec<Schedule>, ApiError> {
        let (slots, home) = (&self.store.read_schedule_slots(scope).await?, Site::default());
        let site_of = |name: &Name| slots.get(name).map_or(&home, |slot: &ScheduleSlot| &slot.site);
        let show = |(name, family): (Name, Family)| {
            present::schedule(family.describe(&name, slots.get(&name), clock::now()), site_of(&name), sees_children)
        };
        // A target may let us read only some namespaces.
        let mut away = BTreeMap::<(&str, &str), Vec<Name>>::new();
        for (name, slot) in slots.iter().filter(|(_, slot)| !slot.site.is_home()) {
            away.entry((&slot.site.uid, &name.namespace)).or_default().push(name.clone());
        }
        let read_away = async |names: Vec<Name>| {
            let (site, namespace) = (site_of(&names[0]), &names[0].namespace);
            let target = self.clusters.target(site);
            let read = async {
                target.pods_fault(namespace).map_or(Ok(()), Err)?;
                target.read_families(namespace, names.clone()).await
            };
            let found = timeout(PATIENCE, read).await.ok().and_then(Result::ok).into_iter().flatten();
            let mut found = BTreeMap::from_iter(found);
            let one = |name: &Name| match found.remove(name) {
                Some(family) => show((name.clone(), family)),
                None => unseen(show((name.clone(), Family::default())), site),
            };
            Vec::from_iter(names.iter().map(one))
        };
        let at_home = self.clusters.home.read_families(scope, slots.keys().cloned().collect());
        let (at_home, away) = tokio::join!(at_home, join_all(away.into_values().map(read_away)));
        Ok(at_home?.filter(|(name, _)| site_of(name).is_home()).map(show).chain(away.into_iter().flatten()).collect())
    }
}

/// `stored` is what the slot alone says.
fn unseen(stored: Schedule, site: &Site) -> Schedule {
    let state = if stored.state == ScheduleState::Deleted { ScheduleState::Active } else { stored.state };
    let message = Some(format!("the cluster {} cannot be reached, so the schedule's state is unknown", site.name()));
    Schedule { state, message, stale: true, ..stored }
}
