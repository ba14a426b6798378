//! The calls on schedules. Apply and Delete are each one compare-and-swap on the schedule's slot.

use std::collections::BTreeMap;

use serde_json::Value;
use sparkgate_crds::{Change, ScheduleSlot, SparkScheduleSlot};
use sparkgate_proto::{
    ApplyScheduleParams, ErrorReason, ListSchedulesParams, Problem, Rollout, Schedule, SchedulePage, ScheduleResult,
    ScheduleState,
};

use super::{
    Answer, Service, Submission, effect, from_cluster, in_time, manifest, paging::Page, selector::Selector, unavailable,
};
use crate::{
    access::{Caller, Need},
    clock,
    cluster::{View, api::meta, budget::Work},
    intake::{self, Document},
    name::{Key, Name},
    schedule::{self, Family, PARENT_LABEL, RESOURCE},
    text::quoted,
};

fn not_found(name: &Name) -> Problem {
    ErrorReason::NotFound.because(format!("there is no schedule {name}"))
}

fn need(verb: &'static str) -> impl Fn(&Name) -> Vec<Need> {
    move |name| vec![Need::new(verb, RESOURCE, name)]
}

/// What an apply needs beyond `create`: to change a schedule that exists or is about to, and to drain its children.
async fn check_apply(
    caller: &Caller,
    name: &Name,
    family: &Family,
    is_pending: bool,
    rollout: Rollout,
) -> Result<(), Problem> {
    let exists = family.parent.is_some() || is_pending;
    if exists {
        caller.require(&to_update(name)).await?;
    }
    let has_orphans = family.parent.is_none() && !(family.children.is_empty() && family.pods.is_empty());
    if has_orphans || (exists && rollout != Rollout::Next) {
        caller.require(&[on_children("delete", &name.namespace)]).await?;
    }
    Ok(())
}

fn to_update(name: &Name) -> [Need; 2] {
    ["update", "patch"].map(|verb| Need::new(verb, RESOURCE, name))
}

fn on_children(verb: &'static str, namespace: &str) -> Need {
    Need::new(verb, schedule::child_kind().resource(), &Name::new(namespace, ""))
}

async fn sees_children(caller: &Caller, namespace: &str) -> Result<bool, Problem> {
    caller.may(&[on_children("list", namespace)]).await
}

fn show(schedule: Schedule, with_children: bool) -> Schedule {
    if with_children { schedule } else { Schedule { children: Vec::new(), blocked_by: None, ..schedule } }
}

impl Service {
    pub async fn apply_schedule(
        &self,
        submission: Submission<'_>,
        params: ApplyScheduleParams,
    ) -> Result<Answer<ScheduleResult>, Problem> {
        in_time(async {
            let caller = submission.caller;
            caller.report.note().key = Some(submission.key.into());
            let name = self.enter(caller, submission.namespace, submission.name, need("create")).await?;
            schedule::check_name(&name)?;
            let key = (!params.dry_run).then(|| Key::parse(submission.key)).transpose()?;
            let current = match self.cluster.schedules_in(&name.namespace).map_err(unavailable)? {
                Some(schedules) => schedules.get(&name.name).await.map_err(unavailable)?,
                None => None,
            };
            let current = current.and_then(|parent| schedule::template_of(&parent).map(String::from));
            let room = manifest::room_to_parse(submission.manifest).await?;
            let document = Document::read(submission.manifest)?;
            if !RESOURCE.is(&document.api_version, &document.kind) {
                let (kind, api_version) = (quoted(&document.kind), quoted(&document.api_version));
                return Err(intake::invalid(format!(
                    "the kind is {kind} of {api_version}; expected {} of {}",
                    RESOURCE.kind, RESOURCE.group
                )));
            }
            let schema = manifest::schema(&self.cluster.schedules, &document).await?;
            let mut manifest = intake::conform(&document, &schema, &name, params.strict)?;
            schedule::prepare(&name, &mut manifest.object, &mut manifest.warnings).map_err(intake::invalid)?;
            let unstamped = manifest.object.to_string();
            let unstamped = || serde_json::from_str::<Value>(&unstamped).unwrap_or_default();
            let hash = intake::hash(&manifest.object, &schema, None);
            schedule::stamp(&mut manifest.object, &schema, current.as_deref());
            let text = manifest::stored_form(&manifest)?;
            let schedules = self.cluster.connection.collection(&document.api_version, RESOURCE.plural, &name.namespace);
            drop((document, manifest.object.take(), room));
            let tried = self.trials.try_out(schedules, &name, text.clone().into()).await;
            let mut answer = match key {
                None => {
                    if caller.user().is_some() {
                        let family = self.cluster.read_family(&name).await.map_err(unavailable)?;
                        check_apply(caller, &name, &family, false, params.rollout).await?;
                    }
                    tried?;
                    caller.report.note().effect = Some("DRY_RUN");
                    Answer {
                        result: ScheduleResult { manifest: Some(unstamped()), ..Default::default() },
                        accepted: false,
                    }
                }
                Some(key) => {
                    let change = Change { manifest: Some(text), rollout: params.rollout, ..Change::default() };
                    // The CRD may have gained defaults since the key was first used.
                    let request = |slot: &ScheduleSlot| {
                        let object = unstamped();
                        let forms = schema.past_essences(&object).map(|essence| intake::digest(&essence, None));
                        schedule::as_first_sent(slot, &key, forms).unwrap_or(hash.clone())
                    };
                    self.change_schedule(caller, &name, Some(&key), request, change, tried.err()).await?
                }
            };
            answer.result.warnings = manifest.warnings;
            Ok(answer)
        })
        .await
    }

    /// An empty key is none.
    pub async fn delete_schedule(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        key: &str,
    ) -> Result<Answer<ScheduleResult>, Problem> {
        caller.report.note().key = Some(key.into());
        let name = self.enter(caller, namespace, name, need("delete")).await?;
        let key = (!key.is_empty()).then(|| Key::parse(key)).transpose()?;
        in_time(self.change_schedule(caller, &name, key.as_ref(), |_| "delete".into(), Change::default(), None)).await
    }

    /// `obstacle` bars a new change, but not a replay.
    async fn change_schedule(
        &self,
        caller: &Caller,
        name: &Name,
        key: Option<&Key>,
        request: impl Fn(&ScheduleSlot) -> String,
        change: Change,
        obstacle: Option<Problem>,
    ) -> Result<Answer<ScheduleResult>, Problem> {
        let change = Change { id: uuid::Uuid::new_v4().to_string(), ..change };
        let lock_name = Name::new(&name.namespace, &format!("schedule/{}", name.name));
        let _lock = self.lock(lock_name).await;
        loop {
            let stored = self.cluster.read_schedule_slot(name).await.map_err(unavailable)?;
            let family = self.cluster.read_family(name).await.map_err(unavailable)?;
            let mut slot = stored.as_ref().map(|slot| slot.spec.clone()).unwrap_or_default();
            let sees_children = sees_children(caller, &name.namespace).await?;
            let request = request(&slot);
            let replayed = schedule::is_replay(&slot, key, &request)?;
            if !replayed {
                let mut change = change.clone();
                if change.manifest.is_some() {
                    check_apply(caller, name, &family, slot.change.is_some(), change.rollout).await?;
                    // The leader holds the change to these, since a schedule can appear after the call.
                    change.spares_schedule = !caller.may(&to_update(name)).await?;
                    change.spares_children =
                        family.parent.is_none() && !caller.may(&[on_children("delete", &name.namespace)]).await?;
                }
                obstacle.clone().map_or(Ok(()), Err)?;
                if change.manifest.is_none()
                    && family.describe(name, Some(&slot), clock::now()).state == ScheduleState::Deleted
                {
                    return Err(not_found(name));
                }
                schedule::accept(&mut slot, key, &request, change, self.retention, clock::now());
                let (cluster, id, after) = (self.cluster.clone(), name.clone(), slot.clone());
                let commit = async move { cluster.commit_schedule(&id, stored.as_deref(), after).await };
                match Work::finish_once_sent(commit).await {
                    Err(error) if error.is_lost_race(&name.name) => continue,
                    committed => committed.map_err(|error| from_cluster(name, error))?,
                }
            }
            caller.report.note().effect = effect(true, replayed, "");
            let schedule = Some(show(family.describe(name, Some(&slot), clock::now()), sees_children));
            return Ok(Answer {
                result: ScheduleResult { schedule, replayed, ..Default::default() },
                accepted: !replayed,
            });
        }
    }

    pub async fn get_schedule(&self, caller: &Caller, namespace: &str, name: &str) -> Result<Schedule, Problem> {
        let name = self.enter(caller, namespace, name, need("get")).await?;
        in_time(async {
            // The slot first: once it shows no change, the objects that are read next have it.
            let slot = self.cluster.read_schedule_slot(&name).await.map_err(unavailable)?;
            let family = self.cluster.read_family(&name).await.map_err(unavailable)?;
            let schedule = family.describe(&name, slot.as_ref().map(|slot| &slot.spec), clock::now());
            let schedule = show(schedule, sees_children(caller, namespace).await?);
            Some(schedule).filter(|schedule| schedule.state != ScheduleState::Deleted).ok_or_else(|| not_found(&name))
        })
        .await
    }

    pub async fn list_schedules(&self, caller: &Caller, params: ListSchedulesParams) -> Result<SchedulePage, Problem> {
        let page = Page::by_name(params.page_size, params.page_token)?;
        let selector = Selector::parse(params.label_selector.as_deref().unwrap_or_default())?;
        let mut all = Vec::new();
        in_time(async {
            for (scope, _) in self.grants(caller, "list", &[RESOURCE], params.namespace.as_deref()).await? {
                let sees_children = sees_children(caller, &scope).await?;
                all.extend(
                    self.schedules_of(&scope)
                        .await
                        .map_err(unavailable)?
                        .into_iter()
                        .map(|schedule| show(schedule, sees_children)),
                );
            }
            Ok(())
        })
        .await?;
        let name = |schedule: &Schedule| Name::new(&schedule.namespace, &schedule.name);
        all.retain(|schedule| {
            schedule.state != ScheduleState::Deleted
                && selector.matches(&schedule.labels)
                && Some(name(schedule)) > page.after
        });
        all.sort_by_key(name);
        let (schedules, next_page_token) = page.cut(all, |schedule| name(schedule).to_string());
        Ok(SchedulePage { schedules, next_page_token })
    }

    async fn schedules_of(&self, scope: &str) -> Result<Vec<Schedule>, crate::cluster::api::ApiError> {
        let Some(schedules) = self.cluster.schedules_in(scope)? else { return Ok(Vec::new()) };
        let id = |object: &Value| Name::new(meta(object, "namespace"), meta(object, "name"));
        let keep = |slot: Value| Some((id(&slot), SparkScheduleSlot::decode(slot).ok()?));
        let slots = self.cluster.schedule_slots_in(scope).select("", keep).await?;
        let slots: BTreeMap<Name, SparkScheduleSlot> = slots.into_iter().flatten().collect();
        // As text they take least memory, until each has its turn.
        let parents = schedules.select("", |parent| (id(&parent), parent.to_string())).await?;
        let parents = BTreeMap::from_iter(parents);
        let mut families: BTreeMap<Name, Family> = self.cluster.read_offspring(scope, PARENT_LABEL).await?;
        for name in slots.keys().chain(parents.keys()) {
            families.entry(name.clone()).or_default();
        }
        let describe = |(name, family): (Name, Family)| {
            let parent = parents.get(&name).and_then(|text| serde_json::from_str(text).ok());
            Family { parent, ..family }.describe(&name, slots.get(&name).map(|slot| &slot.spec), clock::now())
        };
        Ok(families.into_iter().map(describe).collect())
    }
}
