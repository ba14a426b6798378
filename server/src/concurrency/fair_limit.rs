//! A bounded number of permits, of which no user, no namespace and no name can take all.
//!
//! A permit is asked for under a path of owners, such as a namespace and then a name. It is given while those owners
//! together count fewer permits than are free. So a first owner takes half at most, a second a third, and so on.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use sparkgate_proto::{ErrorReason, Problem};
use sparkgate_text::quoted;

/// In a limit of bytes, what one permit stands for.
const BLOCK_BYTES: usize = 16 * 1024;

pub struct FairLimit {
    size: usize,
    /// What sets the size.
    flag: &'static str,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    all: usize,
    by_owner: HashMap<String, usize>,
}

/// What an owner is, such as "namespace", and which.
pub type Owner<'a> = (&'static str, &'a str);

/// Dropping it frees the permit.
pub struct Permit {
    limit: Arc<FairLimit>,
    owners: Vec<String>,
}

impl FairLimit {
    pub fn new(size: usize, flag: &'static str) -> Arc<Self> {
        Arc::new(Self { size, flag, taken: Mutex::default() })
    }

    pub fn of_bytes(bytes: usize, flag: &'static str) -> Arc<Self> {
        Self::new(bytes / BLOCK_BYTES, flag)
    }

    /// Adds permits until they cover this many bytes. The first block is free: the limit on calls bounds those.
    ///
    /// A refusal gives all of them back, since the rest of a refused body may take long to arrive.
    pub fn cover(self: &Arc<Self>, path: &[Owner], bytes: usize, permits: &mut Vec<Permit>) -> Result<(), Problem> {
        while permits.len() < bytes / BLOCK_BYTES {
            let permit = self.enter(path).inspect_err(|_| permits.clear())?;
            permits.push(permit);
        }
        Ok(())
    }

    pub fn enter(self: &Arc<Self>, path: &[Owner]) -> Result<Permit, Problem> {
        let full =
            |who: &str| ErrorReason::Overloaded.because(format!("{who} of {}; repeat the same request", self.flag));
        let mut taken = self.taken.lock();
        let (free, mut counted, mut owners) = (self.size - taken.all, 0, Vec::<String>::new());
        if free == 0 {
            return Err(full("the gateway has used all"));
        }
        for (what, which) in path {
            let owner = format!("{}{what}{}", owners.last().map_or("", String::as_str), quoted(which));
            counted += taken.by_owner.get(&owner).unwrap_or(&0);
            if counted >= free {
                return Err(full(&format!("this {what} has used its share")));
            }
            owners.push(owner);
        }
        taken.all += 1;
        owners.iter().for_each(|owner| *taken.by_owner.entry(owner.clone()).or_default() += 1);
        Ok(Permit { limit: self.clone(), owners })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut taken = self.limit.taken.lock();
        taken.all -= 1;
        for owner in &self.owners {
            match taken.by_owner.get_mut(owner) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(taken.by_owner.remove(owner)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_always_leaves_room_for_others_and_nothing_behind() {
        let limit = FairLimit::new(90, "--max-calls");
        let enter =
            |namespace: &str, name: usize| limit.enter(&[("namespace", namespace), ("name", &name.to_string())]);
        let flood =
            |namespace, names: usize| (0..1000).filter_map(|n| enter(namespace, n % names).ok()).collect::<Vec<_>>();
        assert_eq!(flood("a", 1).len(), 30);
        let floods = [flood("a", 1000), flood("b", 1000), flood("c", 1000)];
        assert_eq!(floods.each_ref().map(Vec::len), [45, 23, 11]);
        assert!(enter("d", 0).is_ok());
        drop(floods);
        let taken = limit.taken.lock();
        assert_eq!((taken.all, taken.by_owner.len()), (0, 0));
    }

    #[test]
    fn a_body_that_is_refused_halfway_leaves_its_room_to_the_next() {
        let (limit, path) = (FairLimit::of_bytes(8 * BLOCK_BYTES, "--max-manifest-mib"), [("namespace", "a")]);
        let mut refused = Vec::new();
        limit.cover(&path, 3 * BLOCK_BYTES, &mut refused).unwrap();
        assert!(limit.cover(&path, 5 * BLOCK_BYTES, &mut refused).is_err());
        assert!(limit.cover(&path, 4 * BLOCK_BYTES, &mut Vec::new()).is_ok());
    }
}
