//! Finds the profiles that apply to a call, and checks what they make of its manifest.

use std::sync::Arc;

use serde_json::json;
use sparkgate_core::{
    intake::{Document, Manifest},
    name::Name,
    profile::{self, Change, Profile},
    schedule,
};
use sparkgate_proto::{ErrorReason, Problem, ProfileChange};
use sparkgate_text::quoted;

use super::{
    Service, choice,
    problems::{refused, unavailable},
    sent::Sent,
};
use crate::{store::SeenProfile, target::Target, time::zones::is_zone};

const DEFAULT: &str = "default";

pub(super) fn shown(changes: impl IntoIterator<Item = impl Into<Change>>) -> Vec<ProfileChange> {
    let one = |Change { profile, field, value, overrides }| ProfileChange { profile, field, value, overrides };
    changes.into_iter().map(Into::into).map(one).collect()
}

impl Service {
    /// The most general first.
    pub(super) async fn profiles_for(&self, namespace: &str, named: Option<&str>) -> Result<Vec<Profile>, Problem> {
        let unreadable = |error| unavailable(format!("cannot read the profiles: {error}"));
        let mut all: Vec<Arc<SeenProfile>> = Vec::new();
        for namespace in [self.store.lease_namespace(), namespace] {
            all.extend(self.store.profiles.get(&Name::new(namespace, DEFAULT)).await.map_err(unreadable)?);
        }
        if let Some(name) = named {
            let found = self.store.profiles.find(namespace, name).await.map_err(unreadable)?;
            all.push(found.ok_or_else(|| self.no_such("profile", namespace, name))?.1);
        }
        let mut profiles: Vec<Profile> = Vec::new();
        for seen in all {
            seen.fault.as_ref().map_or(Ok(()), |fault| Err(refused(seen.profile.invalid(fault))))?;
            if profiles.iter().all(|earlier| earlier.name != seen.profile.name) {
                profiles.push(seen.profile.clone());
            }
        }
        Ok(profiles)
    }

    /// `what` is "profile" or "queue".
    pub(super) fn no_such(&self, what: &str, namespace: &str, name: &str) -> Problem {
        let shared = Some(self.store.lease_namespace()).filter(|own| *own != namespace);
        let shared = shared.map(|own| format!(", nor in the gateway's, {own}")).unwrap_or_default();
        let detail = format!("there is no {what} {} in the namespace {namespace}{shared}", quoted(name));
        Problem { field: Some(what.into()), ..ErrorReason::Rejected.because(detail) }
    }

    /// The schedule that is to be applied, and what profiles have done to it.
    pub(super) async fn complete_schedule(
        &self,
        target: &Target,
        profiles: Result<Vec<Profile>, Problem>,
        sent: &Sent<'_>,
        mut manifest: Manifest,
    ) -> Result<(Manifest, Vec<Change>), Problem> {
        let changes = match profiles? {
            none if none.is_empty() => Vec::new(),
            profiles => self.apply_to_template(target, &profiles, sent.document, &mut manifest).await?,
        };
        sent.check_complete(&manifest, &changes)?;
        schedule::prepare(sent.name, &mut manifest.object, &mut manifest.warnings, is_zone).map_err(refused)?;
        Ok((manifest, changes))
    }

    /// The labels that profiles give go on the schedule, whose children inherit them.
    async fn apply_to_template(
        &self,
        target: &Target,
        profiles: &[Profile],
        document: &Document,
        manifest: &mut Manifest,
    ) -> Result<Vec<Change>, Problem> {
        let kind = schedule::child_kind();
        let schema = choice::schema(target, kind.resource(), document).await?;
        let object = json!({"metadata": manifest.object["metadata"], "spec": manifest.object["spec"]["template"]});
        let mut child = Manifest { object, labels: Default::default(), warnings: Vec::new() };
        let applied = profile::apply(profiles, kind, &schema, &mut child).map_err(|mut refusal| {
            // A breach names fields of the manifest. Any other fault names the profile's.
            if refusal.field.is_some() {
                refusal.detail =
                    refusal.detail.replace("(spec.", "(spec.template.").replace(" spec.", " spec.template.");
            }
            refused(refusal)
        });
        let mut changes = applied?.changes;
        let in_template =
            |text: &str| text.strip_prefix("spec").map_or(text.into(), |rest| format!("spec.template{rest}"));
        changes.iter_mut().for_each(|change| change.field = in_template(&change.field));
        manifest.warnings.extend(child.warnings.iter().map(|warning| in_template(warning)));
        manifest.object["metadata"] = child.object["metadata"].take();
        if !child.object["spec"].is_null() {
            manifest.object["spec"]["template"] = child.object["spec"].take();
        }
        Ok(changes)
    }
}
