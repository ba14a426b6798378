//! What every request passes through before it is REST or gRPC: its connection, its caller's identity, and the limits.

mod admission;
mod connections;
mod gate;
mod subject;
mod tls;

pub use self::{admission::Admission, connections::serve, gate::router, tls::Tls};
