//! Who a caller is, and what Kubernetes would let that caller do. A check that fails denies.

mod caller;
mod checks;
mod identity;
mod oidc;
mod reviews;
mod right;

pub use self::{caller::Caller, checks::Access, right::Right};
