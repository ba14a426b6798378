//! A local cluster for trying and testing sparkgate.
//!
//! etcd, kube-apiserver and kube-controller-manager are the real ones. The node and the operators are
//! stand-ins that simulate jobs, or else a real node, with real Spark and the real operators that the user brings.

pub mod control_plane;
pub mod crds;
pub mod network;
pub mod postgres;
pub mod process;
pub mod proxy;
pub mod real_node;
pub mod real_operator;
pub mod stand_in;
pub mod tools;
