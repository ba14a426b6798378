//! Tests on the real node. `docs/development/testing.md` says how to run them, and what each part needs.

mod apache;
mod both;
mod causes;
mod disk;
mod jobs;
mod kubeflow;
mod kubelet;
mod kueue;
mod mishaps;
mod rows;
mod sandbox;
mod spark;
