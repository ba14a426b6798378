//! The gateway's faces. A request passes the `edge`, and `rest` or `grpc` converts it for the service.

pub mod edge;
pub mod grpc;
mod protocol;
pub mod rest;
mod routes;
mod rpc;
