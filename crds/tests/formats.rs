//! Every later release must read these samples whole. Add to them; never edit one.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sparkgate_crds::{SparkRun, SparkScheduleSlot, SparkSlot};

fn assert_nothing_is_lost<T: Serialize + DeserializeOwned>(sample: &str) {
    assert_eq!(json!(serde_json::from_str::<T>(sample).unwrap()), serde_json::from_str::<Value>(sample).unwrap());
}

#[test]
fn format_1_is_read_whole() {
    assert_nothing_is_lost::<SparkSlot>(include_str!("format-1/slot.json"));
    assert_nothing_is_lost::<SparkRun>(include_str!("format-1/run.json"));
    assert_nothing_is_lost::<SparkScheduleSlot>(include_str!("format-1/schedule-slot.json"));
}
