//! Objects by namespace and name, and by group. It holds every Spark pod and retained run, so no text is kept twice.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound::{Excluded, Unbounded},
    sync::Arc,
};

use sparkgate_core::name::Name;

pub struct Index<T>(BTreeMap<String, Namespace<T>>);

struct Namespace<T> {
    /// Each object's group and value.
    objects: BTreeMap<Arc<str>, (Arc<str>, T)>,
    /// Each object's group and name.
    members: BTreeSet<(Arc<str>, Arc<str>)>,
}

impl<T> Namespace<T> {
    fn members(&self, group: &str) -> impl Iterator<Item = &(Arc<str>, Arc<str>)> {
        self.members.range((group.into(), Arc::default())..).take_while(move |(other, _)| **other == *group)
    }
}

impl<T> Index<T> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn len(&self) -> usize {
        self.0.values().map(|namespace| namespace.objects.len()).sum()
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn get(&self, id: &Name) -> Option<&T> {
        Some(&self.0.get(&id.namespace)?.objects.get(&*id.name)?.1)
    }

    pub fn group_of(&self, id: &Name) -> Option<Name> {
        Some(Name::new(&id.namespace, &self.0.get(&id.namespace)?.objects.get(&*id.name)?.0))
    }

    pub fn members(&self, group: &Name) -> impl Iterator<Item = &T> {
        let namespace = self.0.get(&group.namespace).into_iter();
        namespace.flat_map(|namespace| namespace.members(&group.name).map(|(_, name)| &namespace.objects[name].1))
    }

    pub fn groups(&self) -> Vec<Name> {
        let all = self.0.iter().flat_map(|(namespace, it)| it.members.iter().map(move |(group, _)| (namespace, group)));
        let mut all: Vec<_> = all.collect();
        all.dedup();
        all.into_iter().map(|(namespace, group)| Name::new(namespace, group)).collect()
    }

    /// Each object's namespace, name and value, in order, of one namespace or with "" of all.
    pub fn following<'a>(
        &'a self,
        scope: &'a str,
        after: Option<&'a Name>,
    ) -> impl Iterator<Item = (&'a str, &'a str, &'a T)> {
        let namespaces = self.0.iter().filter(move |(namespace, _)| {
            (scope.is_empty() || *namespace == scope) && after.is_none_or(|after| **namespace >= after.namespace)
        });
        namespaces.flat_map(move |(namespace, it)| {
            let start = after.filter(|after| after.namespace == *namespace).map_or(Unbounded, |it| Excluded(&*it.name));
            it.objects.range::<str, _>((start, Unbounded)).map(|(name, (_, value))| (&**namespace, &**name, value))
        })
    }

    pub fn insert(&mut self, id: &Name, group: &str, value: T) {
        self.remove(id);
        let empty = || Namespace { objects: BTreeMap::new(), members: BTreeSet::new() };
        let namespace = self.0.entry(id.namespace.clone()).or_insert_with(empty);
        let name: Arc<str> = id.name.as_str().into();
        let group = match namespace.members(group).next() {
            Some((shared, _)) => shared.clone(),
            None if group == id.name => name.clone(),
            None => group.into(),
        };
        namespace.members.insert((group.clone(), name.clone()));
        namespace.objects.insert(name, (group, value));
    }

    /// Returns the object's group and value.
    pub fn remove(&mut self, id: &Name) -> Option<(Name, T)> {
        let namespace = self.0.get_mut(&id.namespace)?;
        let (name, (group, value)) = namespace.objects.remove_entry(&*id.name)?;
        namespace.members.remove(&(group.clone(), name));
        if namespace.objects.is_empty() {
            self.0.remove(&id.namespace);
        }
        Some((Name::new(&id.namespace, &group), value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_plain_map_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = || ["a", "ab", "b", ""][random.usize(..4)];
        let (mut index, mut plain) = (Index::new(), BTreeMap::<Name, (&str, usize)>::new());
        for step in 0..2000 {
            let (id, group, scope, after) = (Name::new(word(), word()), word(), word(), Name::new(word(), word()));
            if step % 2 == 0 {
                index.insert(&id, group, step);
                plain.insert(id.clone(), (group, step));
            } else {
                let expected = plain.remove(&id).map(|(group, value)| (Name::new(&id.namespace, group), value));
                assert_eq!(index.remove(&id), expected);
            }
            let groups: Vec<_> = plain.iter().map(|(id, it)| (Name::new(&id.namespace, it.0), &it.1)).collect();
            assert!(index.groups().iter().eq(groups.iter().map(|it| &it.0).collect::<BTreeSet<_>>()));
            assert!(index.members(&after).eq(groups.iter().filter(|it| it.0 == after).map(|it| it.1)));
            let later = plain.iter().filter(|(id, _)| **id > after && (scope.is_empty() || id.namespace == scope));
            assert!(index.following(scope, Some(&after)).eq(later.map(|(id, it)| (&*id.namespace, &*id.name, &it.1))));
            assert_eq!((index.len(), index.get(&after)), (plain.len(), plain.get(&after).map(|it| &it.1)));
        }
    }
}
