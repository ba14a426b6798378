//! Requests about schedules and their children. Schedules change seldom, so these are all live.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use serde_json::Value;
use sparkgate_core::{
    name::{Name, is_dns_subdomain},
    object::{label, meta, version_of},
    observed::{Application, Pod},
    schedule::{self, Child, Family, PARENT_LABEL},
};

use super::Target;
use crate::kubernetes::{ApiError, View, encode};

impl Target {
    /// The ScheduledSparkApplication.
    pub async fn read_schedule(&self, name: &Name) -> Result<Option<Value>, ApiError> {
        let Some(schedules) = self.schedules.collection(&name.namespace)? else { return Ok(None) };
        schedules.get(&name.name).await
    }

    /// Fails unless the cluster is known to have the CRD of schedules.
    pub fn check_has_schedules(&self, namespace: &str) -> Result<(), ApiError> {
        Ok(self.schedules.installed(namespace).map(drop)?)
    }

    /// Reads the parent, then its children, then their pods, so that what is missing from one was so before the next.
    pub async fn read_family(&self, name: &Name) -> Result<Family, ApiError> {
        let Some(schedules) = self.schedules.collection(&name.namespace)? else { return Ok(Family::default()) };
        let (parent, ()) = tokio::try_join!(schedules.get(&name.name), self.check_identity())?;
        let found = self.read_children(&name.namespace, &format!("{PARENT_LABEL}={}", name.name)).await?.remove(name);
        let mut family = Family { parent, ..found.unwrap_or_default() };
        if let Some(cause) = family.unreadable {
            return Err(cause.into());
        }
        let pods = self.pods_in(&name.namespace);
        let drivers = family.children.iter().map(|child| &child.application.report.driver_name);
        let elsewhere =
            drivers.filter(|driver| is_dns_subdomain(driver) && family.pods.iter().all(|pod| pod.name != **driver));
        let holders = try_join_all(elsewhere.map(|driver| pods.get(driver))).await?;
        for stranger in holders.into_iter().flatten().filter(|pod| label(pod, PARENT_LABEL) != Some(&name.name)) {
            // Only its name matters, so it need not be decodable.
            family.strangers.push(Arc::new(Pod { name: meta(&stranger, "name").into(), ..Pod::default() }));
        }
        Ok(family)
    }

    /// The families of one namespace, or with "" of all, and an empty one for each of `also` that has no object.
    pub async fn read_families(
        &self,
        scope: &str,
        also: Vec<Name>,
    ) -> Result<impl Iterator<Item = (Name, Family)> + use<>, ApiError> {
        let (mut parents, mut families) = (BTreeMap::new(), BTreeMap::new());
        if let Some(schedules) = self.schedules.collection(scope)? {
            // As text they take least memory, until the caller comes to each.
            let keep = |it: Value| (Name::new(meta(&it, "namespace"), meta(&it, "name")), it.to_string());
            parents.extend(schedules.select("", keep).await?);
            families = self.read_children(scope, PARENT_LABEL).await?;
            for name in also.into_iter().chain(parents.keys().cloned()) {
                families.entry(name).or_default();
            }
        }
        Ok(families.into_iter().map(move |(name, family)| {
            let parent = parents.get(&name).and_then(|text| serde_json::from_str(text).ok());
            (name, Family { parent, ..family })
        }))
    }

    /// The children and pods that match the selector, by their schedule's name.
    async fn read_children(&self, scope: &str, selector: &str) -> Result<BTreeMap<Name, Family>, ApiError> {
        let parent = |it: &Value| Name::new(meta(it, "namespace"), label(it, PARENT_LABEL).unwrap_or_default());
        let mut families: BTreeMap<Name, Family> = BTreeMap::new();
        let keep = |object: Value| {
            let order = Reverse((meta(&object, "creationTimestamp").to_owned(), meta(&object, "name").to_owned()));
            let child = Application::read_live(object.clone()).map(|application| Child::new(application, &object));
            (order, parent(&object), child)
        };
        let mut children = self.applications(schedule::child_kind()).installed(scope)?.select(selector, keep).await?;
        children.sort_by(|a, b| a.0.cmp(&b.0));
        for (_, parent, child) in children {
            let family = families.entry(parent).or_default();
            match child {
                Ok(child) => family.children.push(child),
                Err(cause) => family.unreadable = Some(cause),
            }
        }
        let keep = |pod: Value| (!Pod::application_of(&pod).is_empty()).then(|| (parent(&pod), Pod::read_live(pod)));
        for (parent, pod) in self.select_pods(scope, selector, keep).await?.into_iter().flatten() {
            let family = families.entry(parent).or_default();
            match pod {
                Ok(pod) => family.pods.push(Arc::new(pod)),
                Err(cause) => family.unreadable = Some(cause),
            }
        }
        Ok(families)
    }

    pub async fn create_schedule(&self, name: &Name, object: &Value) -> Result<(), ApiError> {
        self.schedules.installed(&name.namespace)?.create_job(encode(object)?).await.map(drop)
    }

    /// A compare-and-swap on the object's version.
    pub async fn replace_schedule(&self, name: &Name, object: &Value) -> Result<(), ApiError> {
        self.schedules.installed(&name.namespace)?.replace(&name.name, object).await.map(drop)
    }

    pub async fn patch_schedule_status(&self, name: &Name, patch: &Value) -> Result<(), ApiError> {
        self.schedules.installed(&name.namespace)?.patch(&format!("{}/status", name.name), patch).await.map(drop)
    }

    /// Deletes the schedule if it is still as it was read.
    pub async fn delete_schedule(&self, name: &Name, object: &Value) -> Result<(), ApiError> {
        let schedules = self.schedules.installed(&name.namespace)?;
        schedules.delete(&name.name, meta(object, "uid"), Some(version_of(object)), false).await
    }
}
