#![no_main]

use std::sync::LazyLock;

use sparkgate_server::fuzz::{Schemas, intake};

static SCHEMAS: LazyLock<Schemas> = LazyLock::new(|| {
    Schemas::new(&[include_str!("../../sandbox/crds/kubeflow.yaml"), include_str!("../../sandbox/crds/apache.yaml")])
});

libfuzzer_sys::fuzz_target!(|body: &[u8]| intake(body, &SCHEMAS));
