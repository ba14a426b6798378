//! Who a caller is, and what Kubernetes would let that caller do. A check that fails denies.

mod caller;
mod checks;
pub mod code_flow;
mod identity;
mod oidc;
mod proxy;
mod reviews;
mod right;
pub mod session;

pub use self::{caller::Caller, checks::Access, right::Right};
