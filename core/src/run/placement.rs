//! Which cluster a run may go to, and which it has been given.

use crate::site::Site;

/// The clusters that a caller allows. The default is any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClusterWish {
    pub name: Option<String>,
    /// A Kubernetes label selector.
    pub selector: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    pub wish: ClusterWish,
    /// The cluster that the manifest was checked against. The first attempt goes there if it can.
    pub checked_in: String,
    /// SHA-256 of the call's body. The manifest's own hash depends on the cluster that has checked it.
    pub body_hash: String,
    /// Where the present attempt is. Until this is stored it has no object, anywhere.
    pub site: Option<Site>,
}
