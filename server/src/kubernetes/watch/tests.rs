use std::{error::Error, sync::Arc, time::Duration};

use serde_json::{Value, json};
use sparkgate_core::{name::Name, observed::Unreadable};
use tokio::time::sleep;

use crate::kubernetes::{
    Cache, View,
    fake::{Fake, Link, WATCH_PERIOD},
};

const MOMENT: Duration = Duration::from_millis(50);
/// The longest pause after a fault, and then the short watch that must end cleanly.
const RECOVERY: Duration = Duration::from_millis(3100);

struct Colour(Value);

impl View for Colour {
    fn decode(mut object: Value) -> Result<Self, Box<dyn Error>> {
        Ok(Self(object["colour"].take()))
    }
}

struct Watched {
    fake: Fake,
    cache: Arc<Cache<Colour>>,
}

impl Watched {
    /// Its one object is red.
    async fn start() -> Self {
        let fake = Fake::default();
        let connection = fake.connect();
        let this = Self { fake, cache: Cache::new(&connection.changes, drop) };
        this.paint("red");
        tokio::spawn(connection.watch(&this.cache, connection.collection("v1", "things", ""), "", &[]));
        sleep(MOMENT).await;
        this
    }

    fn paint(&self, colour: &str) {
        self.fake.objects.lock().put(json!({"metadata": {"name": "thing"}, "colour": colour}));
    }

    async fn with_link(&self, link: Link, time: Duration) -> Result<Value, Unreadable> {
        *self.fake.link.lock() = link;
        sleep(time).await;
        Ok(self.cache.get(&Name::new("", "thing")).known()?.unwrap().0.clone())
    }

    fn lists(&self) -> usize {
        self.fake.objects.lock().lists
    }
}

#[tokio::test(start_paused = true)]
async fn a_sound_watch_is_renewed_with_no_list_and_no_moment_of_doubt() {
    let watched = Watched::start().await;
    for _ in 0..WATCH_PERIOD.as_millis() * 3 / MOMENT.as_millis() {
        assert_eq!(watched.with_link(Link::Up, MOMENT).await, Ok("red".into()));
    }
    watched.paint("blue");
    assert_eq!((watched.with_link(Link::Up, MOMENT).await, watched.lists()), (Ok("blue".into()), 1));
}

#[tokio::test(start_paused = true)]
async fn silence_is_a_fault_within_one_and_a_half_periods() {
    let watched = Watched::start().await;
    let fault = watched.with_link(Link::Silent, WATCH_PERIOD * 3 / 2).await.unwrap_err();
    assert!(fault.to_string().contains("silent"), "{fault}");
}

#[tokio::test(start_paused = true)]
async fn a_cut_is_a_fault_at_once_and_until_the_cache_has_caught_up() {
    let watched = Watched::start().await;
    assert!(watched.with_link(Link::Refused(500), MOMENT).await.is_err());
    watched.paint("blue");
    let mut seen = Vec::new();
    for _ in 0..RECOVERY.as_millis() / MOMENT.as_millis() {
        seen.push(watched.with_link(Link::Up, MOMENT).await.ok());
    }
    seen.dedup();
    assert_eq!((seen, watched.lists()), (vec![None, Some("blue".into())], 1));
}

#[tokio::test(start_paused = true)]
async fn a_missing_right_is_told_from_other_faults() {
    let watched = Watched::start().await;
    assert!(matches!(watched.with_link(Link::Refused(403), RECOVERY).await, Err(Unreadable::Forbidden(_))));
    assert!(matches!(watched.with_link(Link::Refused(500), RECOVERY).await, Err(Unreadable::Failed(_))));
}

#[tokio::test(start_paused = true)]
async fn a_version_that_is_too_old_leads_to_a_new_list() {
    let watched = Watched::start().await;
    assert!(watched.with_link(Link::Refused(410), RECOVERY).await.is_err());
    assert_eq!((watched.with_link(Link::Up, RECOVERY).await, watched.lists()), (Ok("red".into()), 2));
}
