//! The gateway's faces. A request passes the `edge`, and `rest`, `grpc`, `livy` or `console` converts it for the service.

pub mod console;
pub mod edge;
pub mod grpc;
pub mod livy;
mod protocol;
pub mod rest;
mod routes;
mod rpc;
