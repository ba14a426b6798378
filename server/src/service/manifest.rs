//! Takes a request's body through intake, with the schema that the cluster has, and through a dry run.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};
use sparkgate_core::{
    adapter::Kind,
    intake::{self, Document, Manifest},
    name::{Name, is_dns_subdomain},
    profile::{self, Applied, Change, Profile},
    run::{ClusterWish, KeptManifest, Placement, Request, Run},
    schedule,
};
use sparkgate_crds::Unpacked;
use sparkgate_proto::{ErrorReason, Problem};
use sparkgate_text::{clip, quoted};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{
    Service,
    choice::{self, Choice, Leaning, Question},
    problems::{CALL_DEADLINE, invalid_manifest, refused, unavailable},
    sent::Sent,
};
use crate::{
    access::{Caller, Right},
    concurrency::Permit,
    kubernetes::encode,
};

/// A manifest is stored as a JSON string, in an object that etcd limits to 1.5 MiB.
const MAX_STORED_BYTES: usize = 900 * 1024;
const MAX_USER_BYTES: usize = 256;

/// A manifest that its operator's adapter has readied.
pub(super) struct Ready {
    /// The object as JSON. As a tree it could take fifty times as much.
    pub text: String,
    pub labels: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    pub driver_name: String,
    pub ttl_seconds: Option<i64>,
    pub proxy_user: Option<String>,
}

impl Ready {
    fn new(kind: Kind, name: &Name, manifest: &mut Manifest) -> Result<Self, Problem> {
        let ttl_seconds = kind.prepare(name, &mut manifest.object, &mut manifest.warnings).map_err(refused)?;
        let driver_name = kind.adapter().driver_name(name, &manifest.object);
        if !is_dns_subdomain(&driver_name) {
            return Err(invalid_manifest(format!(
                "the driver's pod name {} is not a valid name",
                quoted(&driver_name)
            )));
        }
        let proxy_user = manifest.object["spec"]["proxyUser"].as_str().map(|user| clip(user, MAX_USER_BYTES));
        let (labels, warnings) = (manifest.labels.clone(), manifest.warnings.clone());
        Ok(Self { text: stored_form(manifest)?, labels, warnings, driver_name, ttl_seconds, proxy_user })
    }

    fn object(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

/// A call's manifest, as it was sent and as its profiles have left it.
pub(super) struct Prepared {
    pub kind: Kind,
    pub api_version: String,
    /// Keys are compared with this alone, so that no edit of a profile breaks a replay.
    pub sent: Ready,
    pub hash: String,
    pub spelt_hash: Option<String>,
    /// `None` without profiles.
    merged: Option<Ready>,
    pub profiles: Vec<Profile>,
    pub applied: Applied,
    /// Why no new run can be made of it. A known key replays all the same.
    pub bar: Option<Problem>,
    pub choice: Choice,
    /// `None` while there are no targets.
    pub placement: Option<Placement>,
    /// For what aliases and profiles have added to the body's size.
    _permits: Vec<Permit>,
}

impl Prepared {
    /// What a new run gets.
    pub fn to_run(&self) -> &Ready {
        self.merged.as_ref().unwrap_or(&self.sent)
    }

    pub fn object(&self) -> Value {
        self.to_run().object()
    }

    /// The body that it was made of, itself, and the profiles' changes, compressed.
    pub async fn kept_form(&self, body: &[u8], changes: &[Change]) -> Result<KeptManifest, Problem> {
        let _room = room_to_parse(body).await?;
        let prepared = RawValue::from_string(self.to_run().text.clone()).map_err(unavailable)?;
        let changes = changes.iter().cloned().map(Into::into).collect();
        Unpacked { sent: intake::decode(body).map_err(refused)?, prepared, changes }.pack().map_err(unavailable)
    }

    /// Whether an earlier run was sent this manifest, and has another hash only because it was read by another CRD.
    pub fn was_sent_for(&self, earlier: &Run) -> bool {
        let is_same_text =
            earlier.placement.as_ref().zip(self.placement.as_ref()).is_some_and(|(a, b)| a.body_hash == b.body_hash);
        is_same_text || earlier.request.as_ref().is_some_and(|request| self.was_sent_with(request))
    }

    fn was_sent_with(&self, earlier: &Request) -> bool {
        let spelt = self.spelt_hash.as_ref().unwrap_or(&self.hash);
        let is_it = |essence| intake::digest(&essence, self.sent.ttl_seconds) == earlier.manifest_hash;
        match &earlier.spelt_hash {
            Some(earlier) => earlier == spelt,
            // The first release stored only the one hash.
            None => self.spelt_hash.is_some() && self.choice.schema.past_essences(&self.sent.object()).any(is_it),
        }
    }
}

/// Lets one large body be a tree at a time, so that they take neither all memory nor all threads. One that has to wait
/// for long is turned away, since its call would run out of time after the work is done.
pub(super) async fn room_to_parse(body: &[u8]) -> Result<Option<SemaphorePermit<'static>>, Problem> {
    static LARGE: Semaphore = Semaphore::const_new(1);
    if body.len() <= 32 * 1024 {
        return Ok(None);
    }
    let busy = |_| ErrorReason::Overloaded.because("too many large manifests wait to be read; repeat the same request");
    timeout(CALL_DEADLINE / 4, LARGE.acquire()).await.map(Result::ok).map_err(busy)
}

impl Service {
    pub(super) async fn prepare(
        &self,
        caller: &Caller,
        name: &Name,
        body: &[u8],
        strict: bool,
        profile: Option<&str>,
        (given, leaning): (&ClusterWish, &Leaning),
    ) -> Result<Prepared, Problem> {
        let profiles = self.profiles_for(&name.namespace, profile).await;
        let _room = room_to_parse(body).await?;
        let document = Document::read(body).map_err(refused)?;
        if schedule::RESOURCE.is(&document.api_version, &document.kind) {
            return Err(invalid_manifest(
                "a ScheduledSparkApplication goes to ApplySchedule: PUT /v1/namespaces/{namespace}/schedules/{name}",
            ));
        }
        let kind = Kind::of(&document.api_version, &document.kind).ok_or_else(|| {
            let known = Kind::all().map(Kind::resource).map(|known| format!("{} of {}", known.kind, known.group));
            let (kind, api_version) = (quoted(&document.kind), quoted(&document.api_version));
            invalid_manifest(format!(
                "the kind is {kind} of {api_version}; expected {}",
                known.collect::<Vec<_>>().join(", or ")
            ))
        })?;
        caller.require(&[Right::new("create", kind.resource(), name)]).await?;
        let with_wish = profiles.and_then(|all| Ok((choice::with_profiles(given, &all)?, all)));
        let unusable = with_wish.as_ref().err().cloned();
        let (wish, profiles) = with_wish.unwrap_or_default();
        let question = Question {
            name,
            resource: kind.resource(),
            document: &document,
            profiles: &profiles,
            wish: &wish,
            leaning,
        };
        let choice = self.choose(&question).await?;
        let placement = self.has_choice(&wish).then(|| Placement {
            wish,
            checked_in: choice.cluster.clone(),
            body_hash: intake::digest_of_text(body),
            site: choice.site.clone().ok(),
        });
        let schema = choice.schema.clone();
        let intake = Sent { document: &document, schema: &schema, name, strict };
        let mut manifest = intake.conform(!profiles.is_empty() || unusable.is_some())?;
        let with_profiles = || {
            if profiles.is_empty() {
                return intake.check_complete(&manifest, &[]).map(|()| (None, Applied::default()));
            }
            let mut merged = manifest.clone();
            let applied = profile::apply(&profiles, kind, &schema, &mut merged).map_err(refused)?;
            intake.check_complete(&merged, &applied.changes)?;
            // A fault of the manifest's own is found below, and comes first.
            let ready = Ready::new(kind, name, &mut merged).map_err(|fault| {
                let names = Vec::from_iter(profiles.iter().map(|profile| profile.name.to_string())).join(" and ");
                ErrorReason::Rejected.because(format!("with the profile {names}: {}", fault.detail))
            })?;
            Ok((Some(ready), applied))
        };
        let made = unusable.map_or_else(with_profiles, Err);
        let bar = choice.bar.clone().or(made.as_ref().err().cloned());
        let (merged, applied) = made.unwrap_or_default();
        let sent = Ready::new(kind, name, &mut manifest)?;
        let hash = intake::hash(&manifest.object, &schema, sent.ttl_seconds);
        let spelt_hash =
            Some(intake::digest(&schema.spelt_out(&manifest.object), sent.ttl_seconds)).filter(|it| *it != hash);
        let bytes = merged.as_ref().unwrap_or(&sent).text.len();
        let _permits = self.cover_manifest(name, bytes.saturating_sub(body.len()))?;
        let api_version = document.api_version;
        Ok(Prepared {
            kind,
            api_version,
            sent,
            hash,
            spelt_hash,
            merged,
            profiles,
            applied,
            bar,
            choice,
            placement,
            _permits,
        })
    }

    /// Finds room for bytes of a manifest that did not come in the call's body.
    pub(super) fn cover_manifest(&self, name: &Name, bytes: usize) -> Result<Vec<Permit>, Problem> {
        let mut permits = Vec::new();
        self.manifests.cover(&[("namespace", &name.namespace)], bytes, &mut permits).map(|()| permits)
    }

    /// Asks the cluster whether it would accept the manifest.
    pub(super) async fn dry_run(&self, name: &Name, prepared: &Prepared) -> Result<(), Problem> {
        let Prepared { kind, api_version, choice, .. } = prepared;
        choice.site.as_ref().map_err(|why| choice::none_at_hand(why))?;
        let object = encode(&kind.stamp(prepared.object(), "dry-run").map_err(refused)?).map_err(unavailable)?;
        self.dry_runs.try_out(&choice.target, kind.resource(), api_version, name, object).await
    }

    /// Refuses a new run while too many bytes of manifests wait for their drivers. One namespace gets half at most.
    pub(super) fn check_room(&self, name: &Name) -> Result<(), Problem> {
        let (own, all) = self.store.manifest_bytes(&name.namespace);
        let detail = "runs that have yet to start, or may be retried, have used this namespace's share of --max-manifest-mib; repeat the same request";
        (own + all < self.max_waiting_bytes).then_some(()).ok_or_else(|| ErrorReason::Overloaded.because(detail))
    }
}

pub(super) fn stored_form(manifest: &Manifest) -> Result<String, Problem> {
    let text = manifest.object.to_string();
    if text.len() + text.matches(['"', '\\']).count() > MAX_STORED_BYTES {
        return Err(ErrorReason::TooLarge.because("as escaped JSON, the manifest exceeds the limit of 900 KiB"));
    }
    Ok(text)
}
