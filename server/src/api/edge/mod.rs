//! What every request passes through before it is REST or gRPC: its connection, its caller's identity, and the limits.

mod beats;
mod connections;
mod gate;
mod limiter;
mod other_sites;
mod prefix;
mod subject;
mod tls;

pub use self::{
    connections::serve, gate::router, limiter::Limiter, other_sites::OtherSites, prefix::under_prefix, tls::Tls,
};
