//! Why a manifest cannot be read.

use sparkgate_text::clip;

pub const MAX_BYTES: usize = 512 * 1024;
const MAX_DETAIL_BYTES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
}

pub fn invalid(detail: impl AsRef<str>) -> Error {
    Error::Invalid(clip(detail.as_ref(), MAX_DETAIL_BYTES))
}

pub fn too_large() -> Error {
    Error::TooLarge("the manifest exceeds the limit of 512 KiB".into())
}
