//! The calls on schedules. Apply and Delete are each one compare-and-swap on the schedule's slot.

use serde_json::Value;
use sparkgate_core::{
    intake::{self, Document},
    name::{Key, Name},
    run::ClusterWish,
    schedule::{self, Change, Family, RESOURCE, Rollout, ScheduleSlot, ScheduleState},
    site::Site,
};
use sparkgate_proto::{
    self as api, ApplyScheduleParams, ErrorReason, Problem, Schedule, ScheduleOptions, ScheduleResult,
};
use sparkgate_text::quoted;

use super::{
    Answer, ManifestCall, Service,
    choice::{self, Choice, Leaning, Question},
    manifest, present,
    problems::{check_object_name, in_time, invalid_manifest, refused, unavailable},
    profiles,
    sent::Sent,
    transaction::Draft,
};
use crate::{
    access::{Caller, Right},
    store::WriteQueue,
    telemetry::Effect,
    time::{clock, zones::is_zone},
};

fn not_found(name: &Name) -> Problem {
    ErrorReason::NotFound.because(format!("there is no schedule {name}"))
}

fn right(verb: &'static str) -> impl Fn(&Name) -> Vec<Right> {
    move |name| vec![Right::new(verb, RESOURCE, name)]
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

/// Checks an apply, and notes what its caller may not do. The leader holds the change to that, since a schedule or a
/// child can appear after the call.
async fn within_rights(
    caller: &Caller,
    name: &Name,
    family: &Family,
    slot: &ScheduleSlot,
    mut change: Change,
) -> Result<Change, Problem> {
    if change.manifest.is_some() {
        check_apply(caller, name, family, slot.change.is_some(), change.rollout).await?;
        change.may_not_update = !caller.may(&to_update(name)).await?;
        change.may_not_drain =
            family.parent.is_none() && !caller.may(&[on_children("delete", &name.namespace)]).await?;
    }
    Ok(change)
}

fn to_update(name: &Name) -> [Right; 2] {
    ["update", "patch"].map(|verb| Right::new(verb, RESOURCE, name))
}

fn on_children(verb: &'static str, namespace: &str) -> Right {
    Right::new(verb, schedule::child_kind().resource(), &Name::new(namespace, ""))
}

pub(super) async fn sees_children(caller: &Caller, namespace: &str) -> Result<bool, Problem> {
    caller.may(&[on_children("list", namespace)]).await
}

impl Service {
    pub async fn apply_schedule(
        &self,
        call: ManifestCall<'_>,
        params: ApplyScheduleParams,
        options: ScheduleOptions,
    ) -> Result<Answer<ScheduleResult>, Problem> {
        in_time(async {
            let caller = call.caller;
            caller.record.note().key = Some(call.key.into());
            let name = self.enter(caller, call.namespace, call.name, right("create")).await?;
            schedule::check_name(&name).map_err(refused)?;
            let key = (!params.dry_run).then(|| Key::parse(call.key)).transpose().map_err(refused)?;
            let rollout = match params.rollout {
                api::Rollout::Auto => Rollout::Auto,
                api::Rollout::Now => Rollout::Now,
                api::Rollout::Next => Rollout::Next,
            };
            let given = choice::wish_of(options.cluster, options.cluster_selector)?;
            check_object_name("profile", options.profile.as_deref())?;
            let profiles = self.profiles_for(&name.namespace, options.profile.as_deref()).await;
            let wish = profiles.clone().and_then(|all| choice::with_profiles(&given, &all));
            let profiles = wish.clone().and(profiles);
            let (Choice { target, schema, site, bar: no_cluster, .. }, current) =
                self.schedule_cluster(&name, call.manifest, &wish.unwrap_or(given)).await?;
            let room = manifest::room_to_parse(call.manifest).await?;
            let document = Document::read(call.manifest).map_err(refused)?;
            let intake = Sent { document: &document, schema: &schema, name: &name, strict: params.strict };
            let mut sent = intake.conform(!profiles.as_ref().is_ok_and(Vec::is_empty))?;
            // As for a run, what is wrong only with the profiles' result bars no replay.
            let made = self.complete_schedule(&target, profiles, &intake, sent.clone()).await;
            let prepared = schedule::prepare(&name, &mut sent.object, &mut sent.warnings, is_zone);
            let bar = made.as_ref().err().cloned();
            prepared.map_err(|refusal| bar.clone().unwrap_or_else(|| refused(refusal)))?;
            let (as_sent, hash) = (sent.object.to_string(), intake::hash(&sent.object, &schema, None));
            let (mut manifest, changes) = made.unwrap_or((sent, Vec::new()));
            let (unstamped, tree) =
                (manifest.object.to_string(), |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default());
            schedule::stamp(&mut manifest.object, &schema, current.as_deref());
            let text = manifest::stored_form(&manifest)?;
            let api_version = document.api_version.clone();
            drop((document, manifest.object.take(), room));
            let tried = match no_cluster.or(bar).or(site.as_ref().err().map(|why| choice::none_at_hand(why))) {
                Some(bar) => Err(bar),
                None => self.dry_runs.try_out(&target, RESOURCE, &api_version, &name, text.clone().into()).await,
            };
            let mut answer = match key {
                None => {
                    if let Some(site) = site.as_ref().ok().filter(|_| caller.user().is_some()) {
                        let family = self.family(&name, site).await?;
                        check_apply(caller, &name, &family, false, rollout).await?;
                    }
                    tried?;
                    caller.record.note().effect = Some(Effect::DryRun);
                    Answer {
                        result: ScheduleResult { manifest: Some(tree(&unstamped)), ..Default::default() },
                        accepted: false,
                    }
                }
                Some(key) => {
                    let change = Change { manifest: Some(text), rollout, ..Change::default() };
                    // The CRD may have gained defaults since the key was first used.
                    let request = |slot: &ScheduleSlot| {
                        let object = tree(&as_sent);
                        let forms = schema.past_essences(&object).map(|essence| intake::digest(&essence, None));
                        slot.as_first_sent(&key, forms).unwrap_or(hash.clone())
                    };
                    self.change_schedule(
                        caller,
                        &name,
                        Some(&key),
                        request,
                        change,
                        Some(tried.map(|()| site.unwrap_or_default())),
                    )
                    .await?
                }
            };
            answer.result.warnings = manifest.warnings;
            if !answer.result.replayed {
                answer.result.profile_changes = profiles::shown(changes);
            }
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
        caller.record.note().key = Some(key.into());
        let name = self.enter(caller, namespace, name, right("delete")).await?;
        let key = (!key.is_empty()).then(|| Key::parse(key)).transpose().map_err(refused)?;
        in_time(self.change_schedule(caller, &name, key.as_ref(), |_| "delete".into(), Change::default(), None)).await
    }

    /// `destination` is for an apply: its cluster, or what bars it unless it is a replay.
    async fn change_schedule(
        &self,
        caller: &Caller,
        name: &Name,
        key: Option<&Key>,
        request: impl Fn(&ScheduleSlot) -> String,
        change: Change,
        destination: Option<Result<Site, Problem>>,
    ) -> Result<Answer<ScheduleResult>, Problem> {
        let change = Change { id: uuid::Uuid::new_v4().to_string(), ..change };
        let draft = async |_| {
            let before = self.store.read_slot::<ScheduleSlot>(name).await.map_err(unavailable)?;
            let mut slot = before.as_ref().map(|slot| slot.value.clone()).unwrap_or_default();
            let mut family = self.family(name, &slot.site).await?;
            let sees_children = sees_children(caller, &name.namespace).await?;
            let request = request(&slot);
            let replayed = slot.is_replay(key, &request).map_err(refused)?;
            if !replayed {
                if let Some(Ok(site)) = &destination
                    && !site.is(&slot.site)
                {
                    if !is_vacant(&slot, &family) {
                        return Err(unavailable("the schedule has just been applied in another cluster"));
                    }
                    (family, slot.site) = (self.family(name, site).await?, site.clone());
                }
                let change = within_rights(caller, name, &family, &slot, change.clone()).await?;
                destination.clone().transpose()?;
                // A slot that names a cluster needs the change, to let go of it.
                if change.manifest.is_none()
                    && slot.site.is_home()
                    && family.describe(name, Some(&slot), clock::now()).state == ScheduleState::Deleted
                {
                    return Err(not_found(name));
                }
                slot.accept(key, &request, change, self.retention, clock::now());
            }
            let schedule =
                Some(present::schedule(family.describe(name, Some(&slot), clock::now()), &slot.site, sees_children));
            let answer = ScheduleResult { schedule, replayed, ..Default::default() };
            Ok(Draft { before, after: (!replayed).then_some(slot), answer })
        };
        let result = self.transact(WriteQueue::Schedule, name, draft).await?;
        caller.record.note().effect = Some(if result.replayed { Effect::Replayed } else { Effect::Accepted });
        Ok(Answer { accepted: !result.replayed, result })
    }

    pub async fn get_schedule(&self, caller: &Caller, namespace: &str, name: &str) -> Result<Schedule, Problem> {
        let name = self.enter(caller, namespace, name, right("get")).await?;
        in_time(async {
            // The slot first: once it shows no change, the objects that are read next have it.
            let slot = self.store.read_slot::<ScheduleSlot>(&name).await.map_err(unavailable)?;
            let site = slot.as_ref().map(|slot| slot.value.site.clone()).unwrap_or_default();
            let family = self.family(&name, &site).await?;
            let status = family.describe(&name, slot.as_ref().map(|slot| &slot.value), clock::now());
            let sees_children = sees_children(caller, namespace).await?;
            let exists = status.state != ScheduleState::Deleted;
            exists.then(|| present::schedule(status, &site, sees_children)).ok_or_else(|| not_found(&name))
        })
        .await
    }

    /// Where a schedule is to be applied, and the template that it has there now. One that exists stays where it is.
    ///
    /// The room to parse is not held while a cluster is read, or a slow one would hold up other callers' manifests.
    async fn schedule_cluster(
        &self,
        name: &Name,
        body: &[u8],
        wish: &ClusterWish,
    ) -> Result<(Choice, Option<String>), Problem> {
        let settled = self.settled_site(name, wish).await;
        let room = manifest::room_to_parse(body).await?;
        let (document, leaning) = (read_schedule(body)?, &Leaning { seed: name.to_string(), ..Leaning::default() });
        let question = Question { name, resource: RESOURCE, document: &document, profiles: &[], wish, leaning };
        let choice = match settled? {
            None => self.choose(&question).await?,
            Some(site) => {
                let cluster = self.clusters.name_of(&site);
                let detail = format!("the schedule is in the cluster {cluster}; to move it, delete it first");
                let is_elsewhere = wish.name.as_ref().is_some_and(|wanted| *wanted != cluster);
                let bar = is_elsewhere.then(|| ErrorReason::Rejected.because(detail));
                Choice { bar, ..self.no_choice(site, &question).await? }
            }
        };
        drop((document, room));
        let current =
            if choice.site.is_ok() { choice.target.read_schedule(name).await.map_err(unavailable)? } else { None };
        Ok((choice, current.and_then(|parent| schedule::template_of(&parent).map(String::from))))
    }

    /// The schedule's cluster, unless that is still to be chosen.
    async fn settled_site(&self, name: &Name, wish: &ClusterWish) -> Result<Option<Site>, Problem> {
        if !self.has_choice(wish) {
            let site = self.store.last_seen_schedule_slot(name).map(|slot| slot.value.site.clone());
            return Ok(Some(site.unwrap_or_default()));
        }
        let slot = self.store.read_slot::<ScheduleSlot>(name).await.map_err(unavailable)?;
        let slot = slot.map(|slot| slot.value.clone()).unwrap_or_default();
        Ok((!is_vacant(&slot, &self.family(name, &slot.site).await?)).then_some(slot.site))
    }

    async fn family(&self, name: &Name, site: &Site) -> Result<Family, Problem> {
        let place = if site.is_home() { String::new() } else { format!("in the cluster {}: ", site.name()) };
        self.clusters.target(site).read_family(name).await.map_err(|error| unavailable(format!("{place}{error}")))
    }
}

fn read_schedule(body: &[u8]) -> Result<Document, Problem> {
    let document = Document::read(body).map_err(refused)?;
    if !RESOURCE.is(&document.api_version, &document.kind) {
        let (kind, api_version) = (quoted(&document.kind), quoted(&document.api_version));
        return Err(invalid_manifest(format!(
            "the kind is {kind} of {api_version}; expected {} of {}",
            RESOURCE.kind, RESOURCE.group
        )));
    }
    Ok(document)
}

/// Whether nothing of the schedule is in its slot's cluster, or on its way there.
fn is_vacant(slot: &ScheduleSlot, family: &Family) -> bool {
    slot.change.is_none() && family.parent.is_none() && family.children.is_empty() && family.pods.is_empty()
}
