//! Calls on the name `etl/job`, for these tests and for the unit tests.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use sparkgate_core::{
    name::{Key, Name},
    run::{Request, Verb},
    slot::{Cancel, IfChanged, IfUnchanged, Launch, RunRef},
};

pub fn ask(verb: Verb, key: &str, manifest: &str) -> Launch {
    let (name, key) = (Name::new("etl", "job"), Key::parse(key).unwrap());
    Launch {
        run_id: name.new_run_id(&key, fastrand::u32(..)),
        request: Request {
            verb,
            manifest_hash: manifest.into(),
            spelt_hash: None,
            start_timeout_seconds: 900,
            driver_name: "job-driver".into(),
            ttl_seconds: None,
            may_not_delete: Vec::new(),
        },
        api_version: "sparkoperator.k8s.io/v1beta2".into(),
        kind: "SparkApplication".into(),
        labels: BTreeMap::new(),
        manifest: "{}".into(),
        kept_manifest: Default::default(),
        options: Default::default(),
        job: None,
        rerun_of: None,
        profile: None,
        proxy_user: None,
        queue: None,
        placement: None,
        is_clear_at_home: true,
        fence: None,
        if_changed: IfChanged::Reject,
        expected_run_id: None,
        if_unchanged: IfUnchanged::Rerun,
        submitted_by: None,
        traceparent: None,
        name,
        key,
    }
}

pub fn cancel_key(key: &str) -> Cancel {
    let Launch { name, key, run_id, .. } = ask(Verb::Submit, key, "");
    Cancel {
        name,
        which: RunRef::Key(key),
        run_id,
        fence: None,
        delay: SignedDuration::ZERO,
        message: None,
        force: false,
        abandon: None,
    }
}
