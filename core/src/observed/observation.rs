//! The result of a read, which can fail.

/// A failed read says nothing about whether the object exists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Observation<T> {
    Present(T),
    #[default]
    Absent,
    Unreadable(Unreadable),
}

impl<T> Observation<T> {
    /// The object if it exists, or why that is unknown.
    pub fn known(self) -> Result<Option<T>, Unreadable> {
        match self {
            Self::Present(value) => Ok(Some(value)),
            Self::Absent => Ok(None),
            Self::Unreadable(cause) => Err(cause),
        }
    }
}

impl<T, E: Into<Unreadable>> From<Result<Option<T>, E>> for Observation<T> {
    fn from(read: Result<Option<T>, E>) -> Self {
        match read {
            Ok(Some(value)) => Self::Present(value),
            Ok(None) => Self::Absent,
            Err(error) => Self::Unreadable(error.into()),
        }
    }
}

/// Why it is unknown whether an object exists, or what is in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Unreadable {
    /// A request or a watch has failed, or has yet to succeed.
    #[error("{0}")]
    Failed(String),
    /// The gateway lacks the right to look.
    #[error("{0}")]
    Forbidden(String),
    #[error("cannot decode {object}: {cause}")]
    Undecodable { object: String, cause: String },
}

impl Unreadable {
    /// Without a decoder's complaint, which can quote a manifest.
    pub fn for_log(&self) -> String {
        match self {
            Self::Undecodable { object, .. } => format!("cannot decode {object}"),
            other => other.to_string(),
        }
    }
}

impl From<&str> for Unreadable {
    fn from(cause: &str) -> Self {
        Self::Failed(cause.into())
    }
}
