//! One cluster at one moment, and whether it can take a run.

use std::sync::Arc;

use sparkgate_core::{
    adapter::{Kind, ResourceType},
    intake::Schema,
    site::Site,
};

use super::census::Counts;
use crate::{store::SeenTarget, target::Target};

pub struct Cluster {
    pub definition: Arc<SeenTarget>,
    /// `None` if it is unknown which cluster this is, or if another SparkTarget has it.
    pub site: Option<Site>,
    pub target: Arc<Target>,
    /// Why it cannot be used at all.
    pub fault: Option<String>,
    /// The target that is the same cluster.
    pub duplicates: Option<String>,
    /// Only slots refer to it.
    pub is_removed: bool,
    pub counts: Counts,
}

/// What a run or a schedule needs of a cluster.
pub struct Needs<'a> {
    pub namespace: &'a str,
    pub resource: ResourceType,
    pub api_version: &'a str,
}

impl Cluster {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn weight(&self) -> u32 {
        self.definition.spec.weight.map_or(1, |weight| weight.clamp(0, 1000) as u32)
    }

    pub fn cordon(&self) -> Option<&str> {
        self.definition.spec.cordoned.as_deref().filter(|reason| !reason.is_empty())
    }

    /// Whether finished applications are removed from it.
    pub fn is_emptying(&self) -> bool {
        let is_draining = self.cordon().is_some() && self.definition.spec.draining == Some(true);
        !self.target.is_home() && (self.is_removed || is_draining)
    }

    /// Whether runs of at least one namespace could be followed there.
    pub fn is_reachable(&self) -> bool {
        let scopes = self.target.scopes();
        self.fault.is_none()
            && (scopes.is_empty() || scopes.iter().any(|scope| self.target.fault(scope, None).is_none()))
    }

    /// As it was last seen.
    pub fn schema(&self, needs: &Needs) -> Option<Arc<Schema>> {
        self.target.last_seen_definition(needs.resource)?.schemas.get(needs.api_version).cloned()
    }

    /// The site that a run would get, or why it cannot go there now. A waiting run stores these words, so they leave out
    /// the details of a fault, which change.
    pub fn offer(&self, needs: &Needs) -> Result<Site, String> {
        let Needs { namespace, resource, api_version } = needs;
        let (kind, namespaces) =
            (Kind::all().find(|kind| kind.resource() == *resource), &self.definition.spec.namespaces);
        let is_unseen = self.fault.is_some() || self.target.fault(namespace, kind).is_some();
        let why_not = match (&self.duplicates, self.cordon(), self.target.has_namespace(namespace), &self.site) {
            (Some(other), ..) => format!("is the same cluster as {other}"),
            (_, Some(reason), ..) => format!("is cordoned ({reason})"),
            _ if !namespaces.is_empty() && !namespaces.iter().any(|it| it == namespace) => {
                format!("does not take the namespace {namespace}")
            }
            (_, _, Ok(false), _) if !is_unseen => format!("has no namespace {namespace}"),
            (_, _, Ok(true), Some(site)) if !is_unseen => match self.schema(needs) {
                Some(_) => return Ok(site.clone()),
                None => format!("has no operator for {} of {api_version}", resource.kind),
            },
            _ => "cannot be reached".into(),
        };
        Err(format!("{} {why_not}", self.name()))
    }
}
