//! What a name on the command line stands for.

use std::{convert::Infallible, str::FromStr};

pub const DEFAULT_NAMESPACE: &str = "default";

/// `NAME`, or `NAMESPACE/NAME` as the program prints it.
#[derive(Clone)]
pub struct Target {
    pub namespace: Option<String>,
    pub name: String,
}

impl FromStr for Target {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.split_once('/') {
            Some((namespace, name)) if !namespace.is_empty() => {
                Self { namespace: Some(namespace.into()), name: name.into() }
            }
            _ => Self { namespace: None, name: text.into() },
        })
    }
}
