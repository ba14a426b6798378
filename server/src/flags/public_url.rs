//! The address at which browsers reach the gateway.

use std::str::FromStr;

use anyhow::ensure;
use url::Url;

/// Its path ends in a slash.
#[derive(Clone, Debug)]
pub struct PublicUrl(Url);

impl FromStr for PublicUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let mut url = Url::parse(text)?;
        ensure!(matches!(url.scheme(), "http" | "https"), "it must be an http or https URL");
        ensure!(
            url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@'),
            "it can have only a host and a path"
        );
        let first = url.path().split('/').nth(1).unwrap_or_default();
        ensure!(
            !["ui", "v1"].contains(&first),
            "its path is the prefix of all routes, so it cannot begin with /{first}"
        );
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self(url))
    }
}

impl PublicUrl {
    /// The full address of a route, which is given without its first slash.
    pub fn of(&self, route: &str) -> String {
        format!("{}{route}", self.0)
    }

    /// What an ingress may leave before each route, such as `/spark`.
    pub fn prefix(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }
}
