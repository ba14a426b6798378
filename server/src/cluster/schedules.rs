//! Reads and writes for schedules. They change seldom, so only their slots are cached.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use serde_json::Value;
use sparkgate_crds::{ScheduleSlot, SparkScheduleSlot};

use super::{
    Cluster, OUR_API, View,
    api::{ApiError, Collection, meta},
};
use crate::{
    name::{Name, is_dns_subdomain},
    observed::{Application, Pod},
    schedule::{self, Family, Offspring, PARENT_LABEL},
};

impl Cluster {
    pub fn schedule_slots_in(&self, namespace: &str) -> Collection {
        self.connection.collection(OUR_API, "sparkscheduleslots", namespace)
    }

    /// `None` if the CRD is not installed.
    pub fn schedules_in(&self, namespace: &str) -> Result<Option<Collection>, ApiError> {
        self.schedules.collection(namespace).map_err(ApiError::NoAnswer)
    }

    pub fn children_in(&self, namespace: &str) -> Result<Collection, ApiError> {
        let children = self.applications(schedule::child_kind()).collection(namespace);
        children
            .and_then(|found| found.ok_or("the SparkApplication CRD is not installed".into()))
            .map_err(ApiError::NoAnswer)
    }

    pub async fn read_schedule_slot(&self, name: &Name) -> Result<Option<Arc<SparkScheduleSlot>>, ApiError> {
        let slot = self.schedule_slots_in(&name.namespace).get(&name.name).await?;
        slot.map(|slot| self.schedule_slots.learn(slot).map_err(ApiError::NoAnswer)).transpose()
    }

    /// Stores the slot if it is still as `before`, or still does not exist.
    pub async fn commit_schedule(
        &self,
        name: &Name,
        before: Option<&SparkScheduleSlot>,
        after: ScheduleSlot,
    ) -> Result<(), ApiError> {
        let mut slot = SparkScheduleSlot::new(&name.name, after);
        slot.metadata = before.map_or(slot.metadata, |before| before.metadata.clone());
        let stored = self.schedule_slots_in(&name.namespace).put(&name.name, before.is_some(), &slot).await?;
        self.schedule_slots.learn(stored).map(drop).map_err(ApiError::NoAnswer)
    }

    /// Reads the parent, then its children, then their pods, so that what is missing from one was so before the next.
    pub async fn read_family(&self, name: &Name) -> Result<Family, ApiError> {
        let Some(schedules) = self.schedules_in(&name.namespace)? else { return Ok(Family::default()) };
        let parent = schedules.get(&name.name).await?;
        let found = self.read_offspring(&name.namespace, &format!("{PARENT_LABEL}={}", name.name)).await?.remove(name);
        let mut family = Family { parent, ..found.unwrap_or_default() };
        if let Some(cause) = family.unreadable {
            return Err(ApiError::NoAnswer(cause));
        }
        let pods = self.pods_in(&name.namespace);
        let drivers = family.children.iter().map(|child| &child.application.report.driver_name);
        let elsewhere =
            drivers.filter(|driver| is_dns_subdomain(driver) && family.pods.iter().all(|pod| pod.name != **driver));
        let holders = try_join_all(elsewhere.map(|driver| pods.get(driver))).await?;
        let strangers = holders.iter().flatten().filter(|pod| pod["metadata"]["labels"][PARENT_LABEL] != *name.name);
        family.strangers = strangers.map(|pod| meta(pod, "name").into()).collect();
        Ok(family)
    }

    /// The children and pods that match the selector, by their schedule's name.
    pub async fn read_offspring(&self, scope: &str, selector: &str) -> Result<BTreeMap<Name, Family>, ApiError> {
        let parent = |object: &Value| {
            Name::new(
                meta(object, "namespace"),
                object["metadata"]["labels"][PARENT_LABEL].as_str().unwrap_or_default(),
            )
        };
        let mut families: BTreeMap<Name, Family> = BTreeMap::new();
        let keep = |object: Value| {
            let order = Reverse((meta(&object, "creationTimestamp").to_owned(), meta(&object, "name").to_owned()));
            let child = Application::read_live(object.clone()).map(|application| Offspring::new(application, &object));
            (order, parent(&object), child)
        };
        let mut children = self.children_in(scope)?.select(selector, keep).await?;
        children.sort_by(|a, b| a.0.cmp(&b.0));
        for (_, parent, child) in children {
            let family = families.entry(parent).or_default();
            match child {
                Ok(child) => family.children.push(child),
                Err(error) => family.unreadable = Some(error.to_string()),
            }
        }
        let keep = |pod: Value| (!Pod::group(&pod).is_empty()).then(|| (parent(&pod), Pod::read_live(pod)));
        for (parent, pod) in self.select_pods(scope, selector, keep).await?.into_iter().flatten() {
            let family = families.entry(parent).or_default();
            match pod {
                Ok(pod) => family.pods.push(Arc::new(pod)),
                Err(error) => family.unreadable = Some(error.to_string()),
            }
        }
        Ok(families)
    }
}
