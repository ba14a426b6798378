//! The objects of one resource as a watch last saw them, trimmed, and whether that can be relied on.

use std::{
    collections::HashMap,
    error::Error,
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
    time::Duration,
};

use parking_lot::RwLock;
use serde_json::Value;
use sparkgate_core::{
    name::Name,
    object::{meta, version_of},
    observed::{Observation, Unreadable},
};
use tokio::time::Instant;

use super::index::Index;
use crate::{concurrency::Changes, telemetry::panics};

/// How long, and how many of each application's, deleted objects are remembered.
const DEPARTED_FOR: Duration = Duration::from_secs(3600);
const DEPARTED_EACH: usize = 4;

static UID_HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// What a cache keeps of an object.
pub trait View: Send + Sync + Sized + 'static {
    /// The group that the object is filed under: usually its application's name.
    fn group(object: &Value) -> &str {
        meta(object, "name")
    }

    fn decode(object: Value) -> Result<Self, Box<dyn Error>>;

    /// Decodes the reply to a live read. An object that cannot be decoded is a read that has failed.
    fn read_live(object: Value) -> Result<Self, Unreadable> {
        let name = meta(&object, "name").to_owned();
        Self::decode(object).map_err(|cause| Unreadable::Undecodable { object: name, cause: cause.to_string() })
    }

    /// Carries over what a later state of the same object no longer shows.
    fn inherit(&mut self, _earlier: &Self) {}

    /// The bytes of manifests that it holds.
    fn weight(&self) -> usize {
        0
    }

    /// Whether its last state is still of use after it is deleted.
    fn outlives_deletion(&self) -> bool {
        false
    }
}

/// An object on its way into a cache.
pub struct Entry<T> {
    id: Name,
    group: String,
    state: State<T>,
}

struct State<T> {
    /// A hash of it, since it is only compared with that of the same name's next object.
    uid: u64,
    version: u64,
    value: Result<Arc<T>, Box<Unreadable>>,
}

impl<T: View> State<T> {
    fn weight(&self) -> usize {
        self.value.as_ref().map_or(0, |value| value.weight())
    }

    fn value(&self) -> Result<Arc<T>, Unreadable> {
        self.value.clone().map_err(|cause| *cause)
    }
}

impl<T: View> Entry<T> {
    pub fn new(object: Value) -> Self {
        let id = Name::new(meta(&object, "namespace"), meta(&object, "name"));
        let (group, uid, version) =
            (T::group(&object).into(), UID_HASHER.hash_one(meta(&object, "uid")), version_of(&object));
        let undecodable =
            |cause: Box<dyn Error>| Unreadable::Undecodable { object: id.to_string(), cause: cause.to_string() };
        let value = panics::contain(|| T::decode(object)).unwrap_or_else(|bug| Err(bug.into()));
        let value = value.map(Arc::new).map_err(|cause| undecodable(cause).into());
        Self { id, group, state: State { uid, version, value } }
    }
}

/// One watch: a namespace, or "" for all.
#[derive(Default)]
struct Scope {
    version: u64,
    fault: Option<Unreadable>,
    lists: u64,
    has_many: bool,
    last_deletion: Option<SeenWrite>,
}

/// A write that a cache has taken in.
#[derive(Clone)]
pub(super) struct SeenWrite {
    pub id: Name,
    pub version: u64,
    /// By this version the object had left the watch: it was deleted, or no longer matched the filter.
    pub is_deletion: bool,
}

struct Inner<T> {
    scopes: HashMap<String, Scope>,
    /// Of all scopes, also those that were forgotten.
    lists: u64,
    objects: Index<State<T>>,
    /// By namespace.
    weights: HashMap<String, usize>,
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
            lists: 0,
            objects: Index::new(),
            weights: HashMap::new(),
            departed: HashMap::new(),
        };
        Arc::new(Self { inner: RwLock::new(inner), changed: Box::new(changed), changes: changes.clone() })
    }

    /// Why the namespace's objects cannot be relied on, if they cannot.
    pub fn fault(&self, namespace: &str) -> Option<Unreadable> {
        self.inner
            .read()
            .scope(namespace)
            .map_or(Some("the first list is not in yet".into()), |scope| scope.fault.clone())
    }

    /// Whether the first try to list the namespace is over, however it went.
    pub fn has_tried(&self, namespace: &str) -> bool {
        self.inner.read().scope(namespace).is_some()
    }

    /// Rises whenever the namespace is listed, from 0. Objects can come and go unseen before each list.
    pub fn lists(&self, namespace: &str) -> u64 {
        self.inner.read().scope(namespace).map_or(0, |scope| scope.lists)
    }

    /// Whether the namespace has never been listed whole, and has turned out to have many objects.
    pub fn is_first_list_long(&self, namespace: &str) -> bool {
        self.inner.read().scope(namespace).is_some_and(|scope| scope.lists == 0 && scope.has_many)
    }

    /// A list of the scope is turning out to be long. This does not end the scope's first try.
    pub(super) fn note_many(&self, scope: &str) {
        self.inner.write().scopes.get_mut(scope).into_iter().for_each(|scope| scope.has_many = true);
        self.changes.health_changed();
    }

    pub fn get(&self, id: &Name) -> Observation<Arc<T>> {
        if let Some(fault) = self.fault(&id.namespace) {
            return Observation::Unreadable(fault);
        }
        self.inner.read().objects.get(id).map(State::value).transpose().into()
    }

    /// The object as it was last seen, however long ago.
    pub fn last_seen(&self, id: &Name) -> Option<Arc<T>> {
        self.inner.read().objects.get(id)?.value.clone().ok()
    }

    pub fn group(&self, group: &Name) -> Observation<Vec<Arc<T>>> {
        if let Some(fault) = self.fault(&group.namespace) {
            return Observation::Unreadable(fault);
        }
        self.inner.read().objects.members(group).map(State::value).collect::<Result<Vec<_>, _>>().map(Some).into()
    }

    /// The group's decodable objects as they were last seen, however long ago.
    pub fn last_seen_group(&self, group: &Name) -> Vec<Arc<T>> {
        self.inner.read().objects.members(group).flat_map(State::value).collect()
    }

    pub fn len(&self) -> usize {
        self.inner.read().objects.len()
    }

    /// The weight of one namespace's objects, and of all.
    pub fn weights(&self, namespace: &str) -> (usize, usize) {
        let weights = &self.inner.read().weights;
        (weights.get(namespace).copied().unwrap_or(0), weights.values().sum())
    }

    pub fn groups(&self) -> Vec<Name> {
        self.inner.read().objects.groups()
    }

    pub fn has_group(&self, group: &Name) -> bool {
        self.inner.read().objects.members(group).next().is_some()
    }

    pub fn departed(&self, group: &Name) -> Vec<Arc<T>> {
        self.inner.read().departed.get(group).into_iter().flatten().map(|(_, value)| value.clone()).collect()
    }

    /// The wanted objects as they were last seen, with their namespaces and names.
    pub fn find(&self, wanted: impl Fn(&T) -> bool) -> Vec<(Name, Arc<T>)> {
        self.find_by_namespace(|_, value| wanted(value))
    }

    /// The same, where `wanted` also gets the namespace.
    pub fn find_by_namespace(&self, wanted: impl Fn(&str, &T) -> bool) -> Vec<(Name, Arc<T>)> {
        let inner = self.inner.read();
        let found = inner.objects.following("", None).filter_map(|(namespace, name, state)| {
            let value = state.value.as_ref().ok().filter(|value| wanted(namespace, value))?;
            Some((Name::new(namespace, name), value.clone()))
        });
        found.collect()
    }

    /// What `pick` takes from the objects as they were last seen, by namespace.
    pub fn by_namespace<P>(&self, pick: impl Fn(&T) -> Option<P>) -> HashMap<String, Vec<P>> {
        let inner = self.inner.read();
        let picked = |namespace| {
            inner.objects.following(namespace, None).filter_map(|(.., state)| pick(state.value.as_ref().ok()?))
        };
        inner.objects.namespaces().map(|namespace| (namespace.into(), picked(namespace).collect())).collect()
    }

    /// Every decodable object as it was last seen.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.page("", None, usize::MAX, |_| true)
    }

    /// The first `size` wanted objects that come after this one, of one namespace or with "" of all.
    pub fn page(&self, scope: &str, after: Option<&Name>, size: usize, wanted: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        let inner = self.inner.read();
        let values = inner.objects.following(scope, after).filter_map(|(.., state)| state.value.as_ref().ok());
        values.filter(|value| wanted(value)).take(size).cloned().collect()
    }

    /// Takes in the reply to a request of our own, so that no later decision rests on something older.
    pub fn learn(&self, object: Value) -> Result<Arc<T>, Unreadable> {
        let entry = Entry::<T>::new(object);
        let value = entry.state.value();
        // If the watch is past this version, the object may have been deleted since.
        self.update(|inner| match inner.scope(&entry.id.namespace) {
            Some(scope) if scope.version < entry.state.version => inner.put(entry).into_iter().collect(),
            _ => Vec::new(),
        });
        value
    }

    pub(super) fn apply(&self, scope: &str, entry: Entry<T>, deleted: bool) {
        self.update(|inner| {
            let (id, version) = (entry.id.clone(), entry.state.version);
            inner.advance(scope, version);
            let mut touched = Vec::from_iter(inner.objects.group_of(&id));
            touched.extend(inner.put(entry));
            if deleted && inner.objects.get(&id).is_some_and(|state| state.version <= version) {
                inner.remove(&id);
                inner.scopes.entry(scope.into()).or_default().last_deletion =
                    Some(SeenWrite { id, version, is_deletion: true });
            }
            touched.dedup();
            touched
        });
    }

    /// The highest version that the cache has heard of for this scope.
    pub(super) fn newest(&self, scope: &str) -> u64 {
        let inner = self.inner.read();
        let versions = inner.objects.following(scope, None).map(|(.., state)| state.version);
        versions.chain(inner.scopes.get(scope).map(|scope| scope.version)).max().unwrap_or(0)
    }

    /// The last write of an object that the scope still has, and its last deletion. A restore of etcd loses the latest
    /// writes first, so it has left the cache right if it has kept these.
    pub(super) fn last_writes(&self, scope: &str) -> Vec<SeenWrite> {
        let inner = self.inner.read();
        let newest = inner.objects.following(scope, None).max_by_key(|(.., state)| state.version);
        let newest = newest.map(|(namespace, name, state)| SeenWrite {
            id: Name::new(namespace, name),
            version: state.version,
            is_deletion: false,
        });
        newest.into_iter().chain(inner.scopes.get(scope).and_then(|scope| scope.last_deletion.clone())).collect()
    }

    /// Replaces a scope's objects by a list, which reports no deletions of its own.
    ///
    /// `newest` is as of before the list began. The list overrules all that was known then, even with lower versions.
    pub(super) fn replace(&self, scope: &str, entries: Vec<Entry<T>>, version: u64, newest: u64) {
        let mut went_back = version < newest;
        self.update(|inner| {
            let listed: HashMap<&Name, &State<T>> = entries.iter().map(|entry| (&entry.id, &entry.state)).collect();
            let known = inner.objects.following(scope, None).map(|(space, name, it)| (Name::new(space, name), it));
            let gone = known.filter(|(id, known)| {
                let is_undone =
                    listed.get(id).is_some_and(|now| now.version < known.version && known.version <= newest);
                went_back |= is_undone;
                is_undone
                    || (known.version <= version.max(newest) && listed.get(id).is_none_or(|now| now.uid != known.uid))
            });
            let gone: Vec<Name> = gone.map(|(id, _)| id).collect();
            // A list does not say when an object went, only that it was gone by the list's version.
            let earlier = inner.scopes.get(scope).and_then(|scope| Some(&scope.last_deletion.as_ref()?.id));
            let deleted = gone.iter().chain(earlier).find(|id| !listed.contains_key(id));
            let last_deletion = deleted.map(|id| SeenWrite { id: id.clone(), version, is_deletion: true });
            let mut touched: Vec<Name> = gone.iter().filter_map(|id| inner.remove(id)).collect();
            touched.extend(entries.into_iter().filter_map(|entry| inner.put(entry)));
            inner.lists += 1;
            let scope = inner.scopes.entry(scope.into()).or_default();
            (scope.version, scope.lists, scope.last_deletion) = (version, inner.lists, last_deletion);
            touched
        });
        if went_back {
            self.changes.note_restore();
        }
    }

    /// The scope is known to have no objects.
    pub(super) fn clear(&self, scope: &str) {
        self.update(|inner| {
            let all =
                Vec::from_iter(inner.objects.following(scope, None).map(|(space, name, _)| Name::new(space, name)));
            inner.scopes.insert(scope.into(), Scope::default());
            all.iter().filter_map(|id| inner.remove(id)).collect()
        });
        self.changes.health_changed();
    }

    /// For watches that begin anew, on other namespaces. Those that are still served keep their objects meanwhile.
    pub fn forget_scopes(&self, is_served: impl Fn(&str) -> bool) {
        let mut inner = self.inner.write();
        let others = inner.objects.following("", None).filter(|(namespace, ..)| !is_served(namespace));
        for id in Vec::from_iter(others.map(|(namespace, name, _)| Name::new(namespace, name))) {
            inner.remove(&id);
        }
        inner.scopes.clear();
    }

    pub(super) fn bookmark(&self, scope: &str, version: u64) {
        let mut inner = self.inner.write();
        inner.advance(scope, version);
        inner.departed.retain(|_, departed| departed.last().is_some_and(|(at, _)| at.elapsed() < DEPARTED_FOR));
    }

    /// Returns whether this is news.
    pub fn set_fault(&self, scope: &str, fault: Option<Unreadable>) -> bool {
        let is_fault = fault.is_some();
        let earlier = std::mem::replace(&mut self.inner.write().scopes.entry(scope.into()).or_default().fault, fault);
        // The signal wakes every watcher, which a target that stays down must not do at each try.
        if !(is_fault && earlier.is_some() && self.changes.target().is_some()) {
            self.changes.health_changed();
        }
        earlier.is_some() != is_fault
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

    fn advance(&mut self, scope: &str, version: u64) {
        let scope = self.scopes.entry(scope.into()).or_default();
        scope.version = scope.version.max(version);
    }

    fn weigh(&mut self, id: &Name, before: usize, after: usize) {
        if before != after {
            let sum = self.weights.remove(&id.namespace).unwrap_or(0) + after - before;
            self.weights.extend((sum > 0).then(|| (id.namespace.clone(), sum)));
        }
    }

    /// Returns the entry's group, unless the cache is ahead of it.
    fn put(&mut self, Entry { id, group, mut state }: Entry<T>) -> Option<Name> {
        if let Some(earlier) = self.objects.get(&id) {
            if earlier.version >= state.version {
                return None;
            }
            if let (true, Ok(earlier), Ok(value)) = (earlier.uid == state.uid, &earlier.value, &mut state.value) {
                Arc::get_mut(value).into_iter().for_each(|value| value.inherit(earlier));
            }
        }
        self.weigh(&id, self.objects.get(&id).map_or(0, State::weight), state.weight());
        self.objects.insert(&id, &group, state);
        Some(Name { namespace: id.namespace, name: group })
    }

    /// Returns the object's group.
    fn remove(&mut self, id: &Name) -> Option<Name> {
        let (group, state) = self.objects.remove(id)?;
        self.weigh(id, state.weight(), 0);
        if let Some(value) = state.value.ok().filter(|value| value.outlives_deletion()) {
            let departed = self.departed.entry(group.clone()).or_default();
            departed.push((Instant::now(), value));
            departed.drain(..departed.len().saturating_sub(DEPARTED_EACH));
        }
        Some(group)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    struct Version(u64);

    impl View for Version {
        fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
            assert_ne!(object["broken"], "badly");
            if object["broken"] == true { Err("broken".into()) } else { Ok(Self(version_of(&object))) }
        }
    }

    fn object(name: &str, version: u64) -> Value {
        json!({"metadata": {"namespace": "n", "name": name, "uid": name, "resourceVersion": version.to_string()}})
    }

    fn listed(objects: &[Value], version: u64) -> Arc<Cache<Version>> {
        let cache = Cache::new(&Changes::new(), drop);
        cache.replace("", objects.iter().cloned().map(Entry::new).collect(), version, 0);
        cache
    }

    fn version(cache: &Cache<Version>, name: &str) -> Result<Option<u64>, Unreadable> {
        Ok(cache.get(&Name::new("n", name)).known()?.map(|found| found.0))
    }

    #[test]
    fn neither_an_older_event_nor_an_older_list_undoes_our_own_write() {
        let cache = listed(&[], 1);
        cache.learn(object("a", 9)).unwrap();
        cache.apply("", Entry::new(object("a", 5)), true);
        cache.replace("", Vec::new(), 7, 1);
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
        cache.replace("", vec![Entry::new(object("b", 3))], 8, 3);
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
    fn a_panic_in_decoding_makes_only_that_object_unreadable() {
        let mut broken = object("a", 2);
        broken["broken"] = "badly".into();
        let cache = listed(&[broken, object("b", 3)], 3);
        assert_eq!((version(&cache, "a").is_err(), version(&cache, "b")), (true, Ok(Some(3))));
    }

    #[test]
    fn the_last_deletion_outlasts_a_list_unless_the_object_is_back() {
        let cache = listed(&[object("a", 1), object("b", 2), object("c", 3)], 3);
        let list = |objects: &[Value], version| {
            cache.replace("", objects.iter().cloned().map(Entry::new).collect(), version, cache.newest(""));
        };
        let writes = || {
            let writes = cache.last_writes("").into_iter();
            Vec::from_iter(writes.map(|it| format!("{} {} {}", it.id.name, it.version, it.is_deletion)))
        };
        cache.apply("", Entry::new(object("c", 4)), true);
        assert_eq!(writes(), ["b 2 false", "c 4 true"]);
        list(&[object("a", 1), object("b", 2)], 5);
        assert_eq!(writes(), ["b 2 false", "c 5 true"]);
        list(&[object("a", 1)], 7);
        assert_eq!(writes(), ["a 1 false", "b 7 true"]);
        list(&[object("a", 1), object("b", 2)], 8);
        assert_eq!(writes(), ["b 2 false"]);
    }

    #[test]
    fn a_list_from_a_restored_store_overrules_higher_versions() {
        for now in [4, 30] {
            let cache = listed(&[object("reverted", 8), object("lost", 9)], 9);
            cache.replace("", vec![Entry::new(object("reverted", 3))], now, cache.newest(""));
            assert_eq!((version(&cache, "reverted"), version(&cache, "lost")), (Ok(Some(3)), Ok(None)));
            assert!(cache.changes.restores().borrow().is_some());
        }
    }

    #[test]
    fn nothing_is_absent_while_the_watch_fails() {
        let cache = listed(&[], 1);
        cache.set_fault("", Some("403".into()));
        assert_eq!(version(&cache, "a"), Err("403".into()));
    }
}
