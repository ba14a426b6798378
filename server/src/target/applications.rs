//! Requests about the operators' objects. Each write can be repeated, and each delete names its object by UID.

use std::sync::Arc;

use bytes::Bytes;
use kube::core::Status;
use serde_json::{Value, json};
use sparkgate_core::{
    adapter::{Kind, ResourceType, kind_of},
    name::Name,
    object::{FINALIZER, version_of},
    observed::{Application, Leftover},
    refusal::Refusal,
    run::Run,
};

use super::Target;
use crate::kubernetes::{ApiError, Collection, View, budget::Work, encode};

impl Target {
    pub fn last_seen_application(&self, name: &Name, kind: Kind) -> Option<Arc<Application>> {
        self.applications(kind).objects.last_seen(name)
    }

    /// The names of the objects that were last seen with our finalizer.
    pub fn names_with_finalizer(&self) -> Vec<Name> {
        let found = Kind::all().flat_map(|kind| self.applications(kind).objects.find(Application::has_finalizer));
        found.map(|(name, _)| name).collect()
    }

    /// Whether it was last seen with an application or a pod of this name, whoever made that.
    pub fn has_any(&self, name: &Name) -> bool {
        self.pods.has_group(name) || Kind::all().any(|kind| self.applications(kind).objects.has_group(name))
    }

    pub async fn read_application(&self, name: &Name, kind: Kind) -> Result<Option<Application>, ApiError> {
        let found = self.applications(kind).installed(&name.namespace)?.get(&name.name).await?;
        Ok(found.map(Application::read_live).transpose()?)
    }

    /// Whether an application or a schedule of this name exists.
    pub async fn exists(&self, resource: ResourceType, api_version: &str, name: &Name) -> Result<bool, ApiError> {
        Ok(self.connection.collection(api_version, resource.plural, &name.namespace).get(&name.name).await?.is_some())
    }

    /// Has validation and admission look at an application or a schedule.
    pub async fn dry_run(
        &self,
        resource: ResourceType,
        api_version: &str,
        name: &Name,
        object: Bytes,
    ) -> Result<(), ApiError> {
        self.connection.collection(api_version, resource.plural, &name.namespace).dry_run(object).await
    }

    /// Creates the run's object, with its label and our finalizer.
    pub async fn create_application(&self, run: &Run) -> Result<(), ApiError> {
        let manifest = run.manifest.as_deref().and_then(|manifest| serde_json::from_str::<Value>(manifest).ok());
        let (Some(kind), Some(api_version), Some(manifest)) = (kind_of(run), &run.api_version, manifest) else {
            return Err(ApiError::Malformed("the slot holds no usable manifest".into()));
        };
        let collection = self.connection.collection(api_version, kind.resource().plural, &run.name.namespace);
        // An earlier release may have accepted what cannot be stamped.
        let invalid =
            |cause: Refusal| ApiError::Status(Status::failure(&cause.detail, "Invalid").with_code(422).boxed());
        let object = kind.object_for(run, manifest).map_err(invalid).and_then(|object| encode(&object))?;
        self.applications(kind).objects.learn(collection.create_job(object).await?)?;
        Ok(())
    }

    /// Deletes the object if it is still as it was judged, apart from its details.
    pub async fn delete_application(&self, namespace: &str, application: &Application) -> Result<(), ApiError> {
        let (resource, name) = (self.applications(application.kind), Name::new(namespace, &application.name));
        let collection = resource.installed(namespace)?;
        let Err(error) = delete(&collection, application, Some(application.version)).await else { return Ok(()) };
        let live = self.version_if_alike(&name, application, error).await?;
        // The operator may write faster than we can follow. A finalizer makes up for the precondition.
        let is_guarded = application.has_finalizer() || application.kind.adapter().guards_submissions();
        let (cache, judged) = (resource.objects.clone(), application.without_details());
        let work = Work::current()
            .wanted_while(move || cache.last_seen(&name).is_some_and(|it| it.without_details() == judged));
        work.run(delete(&collection, application, Some(live).filter(|_| !is_guarded))).await
    }

    /// Takes our finalizer off the object, on the same condition.
    pub async fn release_application(&self, namespace: &str, application: &Application) -> Result<(), ApiError> {
        let Application { name, uid, version, finalizers, .. } = application;
        let collection = self.applications(application.kind).installed(namespace)?;
        let Err(error) = collection.remove_finalizer(name, uid, *version, FINALIZER, finalizers).await else {
            return Ok(());
        };
        let live = self.version_if_alike(&Name::new(namespace, name), application, error).await?;
        collection.remove_finalizer(name, uid, live, FINALIZER, finalizers).await
    }

    /// The object's version now, if the write has failed only because its details have changed.
    async fn version_if_alike(&self, name: &Name, judged: &Application, error: ApiError) -> Result<u64, ApiError> {
        let live =
            if error.is_conflict() { self.read_application(name, judged.kind).await.ok().flatten() } else { None };
        live.filter(|live| live.without_details() == judged.without_details()).map(|live| live.version).ok_or(error)
    }

    pub async fn delete_leftover(&self, namespace: &str, leftover: &Leftover) -> Result<(), ApiError> {
        let collection = self.connection.collection(leftover.api_version, leftover.plural, namespace);
        collection.delete(&leftover.name, &leftover.uid, None, false).await
    }
}

async fn delete(collection: &Collection, application: &Application, mut version: Option<u64>) -> Result<(), ApiError> {
    if let Some(mut patch) = application.kind.adapter().before_delete() {
        patch["metadata"] = json!({"uid": application.uid});
        if let Some(version) = version {
            patch["metadata"]["resourceVersion"] = version.to_string().into();
        }
        let patched = version_of(&collection.patch(&application.name, &patch).await?);
        version = version.map(|_| patched);
    }
    collection.delete(&application.name, &application.uid, version, false).await
}
