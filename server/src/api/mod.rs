//! The gateway's faces. A request passes the `edge`, and `rest`, `grpc` or `console` converts it for the service.

pub mod console;
pub mod edge;
pub mod grpc;
mod protocol;
pub mod rest;
mod routes;
mod rpc;
