//! A local cluster for trying and testing sparkgate.
//!
//! etcd, kube-apiserver and kube-controller-manager are the real ones, on loopback. The node and the
//! operator are stand-ins, and the jobs that they run are simulated.

pub mod control_plane;
pub mod crds;
pub mod process;
pub mod proxy;
pub mod real_operator;
pub mod stand_in;
pub mod tools;
