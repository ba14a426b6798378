//! The clusters that stored names and runs are in. Only format 2 has these.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sparkgate_core::{run, site, slot};

/// A cluster. All fields are empty for home.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    /// Its SparkTarget's name.
    pub target: String,
    pub context: String,
    /// The UID of its namespace kube-system.
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// The cluster that the caller has named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The cluster that the manifest was checked against.
    pub checked_in: String,
    /// SHA-256 of the call's body.
    pub body_hash: String,
    /// Where the present attempt is. It has no object until this is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
}

/// A cluster that the name has left unseen. What its runs have there is still to be removed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Abandoned {
    pub site: Site,
    pub at: Timestamp,
}

impl Site {
    /// A slot that is in home stores none.
    pub(crate) fn unless_home(site: site::Site) -> Option<Self> {
        (!site.is_home()).then(|| site.into())
    }
}

impl From<Site> for site::Site {
    fn from(Site { target, context, uid }: Site) -> Self {
        Self { target, context, uid }
    }
}

impl From<site::Site> for Site {
    fn from(site::Site { target, context, uid }: site::Site) -> Self {
        Self { target, context, uid }
    }
}

impl From<Placement> for run::Placement {
    fn from(Placement { cluster, selector, checked_in, body_hash, site }: Placement) -> Self {
        Self { wish: run::ClusterWish { name: cluster, selector }, checked_in, body_hash, site: site.map(Into::into) }
    }
}

impl From<run::Placement> for Placement {
    fn from(run::Placement { wish, checked_in, body_hash, site }: run::Placement) -> Self {
        Self { cluster: wish.name, selector: wish.selector, checked_in, body_hash, site: site.map(Into::into) }
    }
}

impl From<Abandoned> for slot::Abandoned {
    fn from(Abandoned { site, at }: Abandoned) -> Self {
        Self { site: site.into(), at }
    }
}

impl From<slot::Abandoned> for Abandoned {
    fn from(slot::Abandoned { site, at }: slot::Abandoned) -> Self {
        Self { site: site.into(), at }
    }
}
