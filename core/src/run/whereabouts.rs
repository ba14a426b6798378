//! Which cluster a run is in.

use super::{ClusterWish, Run};
use crate::site::Site;

impl Run {
    /// Whether its present attempt has yet to be given a cluster.
    pub fn is_unplaced(&self) -> bool {
        self.placement.as_ref().is_some_and(|it| it.site.is_none())
    }

    /// Where its present or last attempt is. A run that was accepted while there were no targets is in home.
    pub fn site(&self) -> Option<&Site> {
        static AT_HOME: Site = Site { target: String::new(), context: String::new(), uid: String::new() };
        match &self.placement {
            Some(placement) => placement.site.as_ref(),
            None => self.request.as_ref().map(|_| &AT_HOME),
        }
    }

    pub fn cluster(&self) -> Option<&str> {
        self.site().map(Site::name)
    }

    /// Whether it is, or will be, where a caller with this wish wants it.
    pub fn meets(&self, wish: &ClusterWish) -> bool {
        *wish == ClusterWish::default()
            || self.placement.as_ref().is_some_and(|it| it.wish == *wish)
            || wish.name.as_deref().is_some_and(|name| self.cluster() == Some(name))
    }
}
