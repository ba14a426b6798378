//! The objects of one resource as a watch last saw them, trimmed, and whether that can be relied on.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Bound,
    sync::Arc,
    time::Duration,
};

use parking_lot::RwLock;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    api::{ApiError, meta, version_of},
    changes::Changes,
};
use crate::{name::Name, observed::Observation};

/// How long, and how many of each application's, deleted objects are remembered.
const DEPARTED_FOR: Duration = Duration::from_secs(3600);
const DEPARTED_EACH: usize = 4;

/// What a cache keeps of an object.
pub trait View: Send + Sync + Sized + 'static {
    /// The group that the object is filed under: usually its application's name.
    fn group(object: &Value) -> &str {
        meta(object, "name")
    }

    fn decode(object: Value) -> Result<Self, String>;

    /// Decodes the reply to a live read. An object that cannot be decoded is a read that has failed.
    fn read_live(object: Value) -> Result<Self, ApiError> {
        let name = meta(&object, "name").to_owned();
        Self::decode(object).map_err(|cause| ApiError::NoAnswer(format!("cannot decode {name}: {cause}")))
    }

    /// Carries over what a later state of the same object no longer shows.
    fn inherit(&mut self, _earlier: &Self) {}

    /// Whether its last state is still of use after it is deleted.
    fn outlives_deletion(&self) -> bool {
        false
    }
}

pub struct Entry<T> {
    id: Name,
    group: String,
    uid: String,
    version: u64,
    value: Result<Arc<T>, String>,
}

impl<T: View> Entry<T> {
    pub fn new(object: Value) -> Self {
        let id = Name::new(meta(&object, "namespace"), meta(&object, "name"));
        let (group, uid, version) = (T::group(&object).into(), meta(&object, "uid").into(), version_of(&object));
        let value = T::decode(object).map(Arc::new).map_err(|cause| format!("cannot decode {id}: {cause}"));
        Self { id, group, uid, version, value }
    }

    fn group(&self) -> Name {
        Name::new(&self.id.namespace, &self.group)
    }
}

/// One watch: a namespace, or "" for all.
#[derive(Default)]
struct Scope {
    version: u64,
    fault: Option<String>,
    lists: u64,
}

struct Inner<T> {
    scopes: HashMap<String, Scope>,
    objects: BTreeMap<Name, Entry<T>>,
    groups: HashMap<Name, BTreeSet<String>>,
    departed: HashMap<Name, Vec<(Instant, Arc<T>)>>,
}

pub struct Cache<T> {
    inner: RwLock<Inner<T>>,
    changed: Box<dyn Fn(Name) + Send + Sync>,
    changes: Arc<Changes>,
}

impl<T: View> Cache<T> {
    /// `changed` gets the group of each object that changes.
    pub fn new(changes: &Arc<Changes>, changed: impl Fn(Name) + Send + Sync + 'static) -> Arc<Self> {
        let inner = Inner {
            scopes: HashMap::new(),
            objects: BTreeMap::new(),
            groups: HashMap::new(),
            departed: HashMap::new(),
        };
        Arc::new(Self { inner: RwLock::new(inner), changed: Box::new(changed), changes: changes.clone() })
    }

    /// Why the namespace's objects cannot be relied on, if they cannot.
    pub fn fault(&self, namespace: &str) -> Option<String> {
        self.inner
            .read()
            .scope(namespace)
            .map_or(Some("the first list is not in yet".into()), |scope| scope.fault.clone())
    }

    /// How often the namespace has been listed. Objects can come and go unseen before each list.
    pub fn lists(&self, namespace: &str) -> u64 {
        self.inner.read().scope(namespace).map_or(0, |scope| scope.lists)
    }

    pub fn get(&self, id: &Name) -> Observation<Arc<T>> {
        if let Some(fault) = self.fault(&id.namespace) {
            return Observation::Unreadable(fault);
        }
        self.inner.read().objects.get(id).map(|entry| entry.value.clone()).transpose().into()
    }

    /// The object as it was last seen, however long ago.
    pub fn last_seen(&self, id: &Name) -> Option<Arc<T>> {
        self.inner.read().objects.get(id)?.value.clone().ok()
    }

    pub fn group(&self, group: &Name) -> Observation<Vec<Arc<T>>> {
        if let Some(fault) = self.fault(&group.namespace) {
            return Observation::Unreadable(fault);
        }
        self.inner.read().members(group).collect::<Result<Vec<_>, _>>().map(Some).into()
    }

    /// The group's decodable objects as they were last seen, however long ago.
    pub fn last_seen_group(&self, group: &Name) -> Vec<Arc<T>> {
        self.inner.read().members(group).flatten().collect()
    }

    pub fn len(&self) -> usize {
        self.inner.read().objects.len()
    }

    pub fn groups(&self) -> Vec<Name> {
        self.inner.read().groups.keys().cloned().collect()
    }

    pub fn has_group(&self, group: &Name) -> bool {
        self.inner.read().groups.contains_key(group)
    }

    pub fn departed(&self, group: &Name) -> Vec<Arc<T>> {
        self.inner.read().departed.get(group).into_iter().flatten().map(|(_, value)| value.clone()).collect()
    }

    /// Every decodable object as it was last seen, with its namespace and name.
    pub fn all(&self) -> Vec<(Name, Arc<T>)> {
        self.inner
            .read()
            .objects
            .values()
            .filter_map(|entry| Some((entry.id.clone(), entry.value.clone().ok()?)))
            .collect()
    }

    /// The first `size` wanted objects that come after this one, of one namespace or of all.
    pub fn page(
        &self,
        namespace: Option<&str>,
        after: Option<&Name>,
        size: usize,
        wanted: impl Fn(&T) -> bool,
    ) -> Vec<Arc<T>> {
        let first = Name::new(namespace.unwrap_or_default(), "");
        let inner = self.inner.read();
        let following =
            inner.objects.range((Bound::Excluded(after.map_or(&first, |after| after.max(&first))), Bound::Unbounded));
        let within = following.take_while(|(id, _)| namespace.is_none_or(|namespace| id.namespace == namespace));
        within
            .filter_map(|(_, entry)| entry.value.as_ref().ok())
            .filter(|value| wanted(value))
            .take(size)
            .cloned()
            .collect()
    }

    /// Takes in the reply to a request of our own, so that no later decision rests on something older.
    pub fn learn(&self, object: Value) -> Result<Arc<T>, String> {
        let entry = Entry::<T>::new(object);
        let value = entry.value.clone();
        // If the watch is past this version, the object may have been deleted since.
        self.update(|inner| match inner.scope(&entry.id.namespace) {
            Some(scope) if scope.version < entry.version => inner.put(entry).into_iter().collect(),
            _ => Vec::new(),
        });
        value
    }

    pub(super) fn apply(&self, scope: &str, entry: Entry<T>, deleted: bool) {
        self.update(|inner| {
            inner.advance(scope, entry.version);
            let (id, version) = (entry.id.clone(), entry.version);
            let mut touched = Vec::from_iter(inner.objects.get(&id).map(Entry::group));
            touched.extend(inner.put(entry));
            if deleted && inner.objects.get(&id).is_some_and(|entry| entry.version <= version) {
                inner.remove(&id);
            }
            touched.dedup();
            touched
        });
    }

    /// Replaces a scope's objects by a list, which reports no deletions of its own.
    pub(super) fn replace(&self, scope: &str, entries: Vec<Entry<T>>, version: u64) {
        self.update(|inner| {
            let listed: HashMap<&Name, &str> = entries.iter().map(|entry| (&entry.id, &*entry.uid)).collect();
            let in_scope = inner.objects.values().filter(|entry| scope.is_empty() || entry.id.namespace == scope);
            let gone = in_scope.filter(|entry| entry.version <= version && listed.get(&entry.id) != Some(&&*entry.uid));
            let gone: Vec<(Name, Name)> = gone.map(|entry| (entry.id.clone(), entry.group())).collect();
            gone.iter().for_each(|(id, _)| inner.remove(id));
            let mut touched: Vec<Name> = gone.into_iter().map(|(_, group)| group).collect();
            touched.extend(entries.into_iter().filter_map(|entry| inner.put(entry)));
            let scope = inner.scopes.entry(scope.into()).or_default();
            (scope.version, scope.lists) = (version, scope.lists + 1);
            touched
        });
    }

    pub(super) fn bookmark(&self, scope: &str, version: u64) {
        let mut inner = self.inner.write();
        inner.advance(scope, version);
        inner.departed.retain(|_, departed| departed.last().is_some_and(|(at, _)| at.elapsed() < DEPARTED_FOR));
    }

    /// Returns whether this is news.
    pub(super) fn set_fault(&self, scope: &str, fault: Option<String>) -> bool {
        let is_fault = fault.is_some();
        let was_fault =
            std::mem::replace(&mut self.inner.write().scopes.entry(scope.into()).or_default().fault, fault).is_some();
        self.changes.health_changed();
        was_fault != is_fault
    }

    fn update(&self, change: impl FnOnce(&mut Inner<T>) -> Vec<Name>) {
        let touched = change(&mut self.inner.write());
        touched.into_iter().for_each(&self.changed);
    }
}

impl<T: View> Inner<T> {
    fn scope(&self, namespace: &str) -> Option<&Scope> {
        self.scopes.get(namespace).or_else(|| self.scopes.get(""))
    }

    fn members(&self, group: &Name) -> impl Iterator<Item = Result<Arc<T>, String>> {
        let ids = self.groups.get(group).into_iter().flatten().map(|name| Name::new(&group.namespace, name));
        ids.filter_map(|id| Some(self.objects.get(&id)?.value.clone()))
    }

    fn advance(&mut self, scope: &str, version: u64) {
        let scope = self.scopes.entry(scope.into()).or_default();
        scope.version = scope.version.max(version);
    }

    /// Returns the entry's group, unless the cache is ahead of it.
    fn put(&mut self, mut entry: Entry<T>) -> Option<Name> {
        if let Some(earlier) = self.objects.get(&entry.id) {
            if earlier.version >= entry.version {
                return None;
            }
            if let (true, Ok(earlier), Ok(value)) = (earlier.uid == entry.uid, &earlier.value, &mut entry.value) {
                Arc::get_mut(value).into_iter().for_each(|value| value.inherit(earlier));
            }
            self.unfile(&entry.id);
        }
        let group = entry.group();
        self.groups.entry(group.clone()).or_default().insert(entry.id.name.clone());
        self.objects.insert(entry.id.clone(), entry);
        Some(group)
    }

    fn unfile(&mut self, id: &Name) -> Option<Entry<T>> {
        let entry = self.objects.remove(id)?;
        let members = self.groups.get_mut(&entry.group())?;
        members.remove(&id.name);
        if members.is_empty() {
            self.groups.remove(&entry.group());
        }
        Some(entry)
    }

    fn remove(&mut self, id: &Name) {
        if let Some(entry) = self.unfile(id)
            && let Ok(value) = &entry.value
            && value.outlives_deletion()
        {
            let departed = self.departed.entry(entry.group()).or_default();
            departed.push((Instant::now(), value.clone()));
            departed.drain(..departed.len().saturating_sub(DEPARTED_EACH));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    struct Version(u64);

    impl View for Version {
        fn decode(object: Value) -> Result<Self, String> {
            if object["broken"] == true { Err("broken".into()) } else { Ok(Self(version_of(&object))) }
        }
    }

    fn object(name: &str, version: u64) -> Value {
        json!({"metadata": {"namespace": "n", "name": name, "uid": name, "resourceVersion": version.to_string()}})
    }

    fn listed(objects: &[Value], version: u64) -> Arc<Cache<Version>> {
        let cache = Cache::new(&Changes::new(), drop);
        cache.replace("", objects.iter().cloned().map(Entry::new).collect(), version);
        cache
    }

    fn version(cache: &Cache<Version>, name: &str) -> Result<Option<u64>, String> {
        Ok(cache.get(&Name::new("n", name)).known()?.map(|found| found.0))
    }

    #[test]
    fn neither_an_older_event_nor_an_older_list_undoes_our_own_write() {
        let cache = listed(&[], 1);
        cache.learn(object("a", 9)).unwrap();
        cache.apply("", Entry::new(object("a", 5)), true);
        cache.replace("", Vec::new(), 7);
        assert_eq!(version(&cache, "a"), Ok(Some(9)));
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let cache = listed(&[object("a", 2)], 2);
        cache.apply("", Entry::new(object("a", 5)), true);
        cache.learn(object("a", 4)).unwrap();
        assert_eq!(version(&cache, "a"), Ok(None));
    }

    #[test]
    fn a_new_list_removes_what_vanished_unseen() {
        let cache = listed(&[object("a", 2), object("b", 3)], 3);
        cache.replace("", vec![Entry::new(object("b", 3))], 8);
        assert_eq!((version(&cache, "a"), version(&cache, "b")), (Ok(None), Ok(Some(3))));
    }

    #[test]
    fn an_undecodable_object_is_unreadable_and_affects_no_other() {
        let mut broken = object("a", 2);
        broken["broken"] = true.into();
        let cache = listed(&[broken, object("b", 3)], 3);
        assert!(version(&cache, "a").is_err());
        assert_eq!(version(&cache, "b"), Ok(Some(3)));
    }

    #[test]
    fn nothing_is_absent_while_the_watch_fails() {
        let cache = listed(&[], 1);
        cache.set_fault("", Some("403".into()));
        assert_eq!(version(&cache, "a"), Err("403".into()));
    }
}
