use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use sparkgate_core::{adapter::Kind, name::Name};
use tokio::time::{Instant, sleep};

use super::*;
use crate::{
    kubernetes::fake::{Fake, Link},
    store::Store,
};

const DURATION: Duration = Duration::from_secs(16);
const MOMENT: Duration = Duration::from_millis(20);

/// Whether a replica's watches are broken.
#[derive(Default)]
struct Blind(AtomicBool);

impl Replica for Blind {
    fn blind_spots(&self) -> BlindSpots {
        let broken = Kind::all().filter(|_| self.0.load(SeqCst)).map(|kind| ("etl".into(), kind.resource()));
        let mut spots = BlindSpots::default();
        spots.add("", broken.collect(), Vec::new());
        spots
    }

    fn delays(&self) -> Delays {
        Delays::default()
    }
}

struct Candidate {
    lease: Arc<Lease>,
    fake: Fake,
    blind: Arc<Blind>,
}

/// The leader, and a follower.
async fn two_candidates() -> [Candidate; 2] {
    let server = Fake::default();
    let start = async || {
        let (fake, blind) = (server.other_client(), Arc::<Blind>::default());
        let lease = Lease::new(&Store::new(fake.connect(), None), blind.clone(), DURATION);
        tokio::spawn(lease.clone().run());
        sleep(MOMENT).await;
        Candidate { lease, fake, blind }
    };
    [start().await, start().await]
}

/// Who leads during this time, and from when. `None` is nobody. Two at once fail the test.
async fn leaders(candidates: &[Candidate; 2], time: Duration) -> (Vec<Option<usize>>, Vec<Duration>) {
    let (began, mut seen) = (Instant::now(), Vec::new());
    while began.elapsed() < time {
        assert!(!candidates.iter().all(|it| it.lease.is_unexpired()), "two leaders");
        seen.push((candidates.iter().position(|it| it.lease.is_leader()), began.elapsed()));
        sleep(MOMENT).await;
    }
    seen.dedup_by_key(|(leader, _)| *leader);
    seen.into_iter().unzip()
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_can_renew_leads_without_a_break() {
    let candidates = two_candidates().await;
    assert_eq!(leaders(&candidates, DURATION * 5).await.0, [Some(0)]);
    assert!(candidates[1].lease.has_leader());
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_well_before_another_begins() {
    for link in [Link::Silent, Link::Refused(500)] {
        let candidates = two_candidates().await;
        *candidates[0].fake.link.lock() = link;
        let (who, since) = leaders(&candidates, DURATION * 2).await;
        assert_eq!(who, [Some(0), None, Some(1)]);
        assert!(since[1] <= DURATION * 3 / 4 && since[2] - since[1] >= DURATION / 4, "{since:?}");
        assert!(candidates[1].lease.taken_over_at().is_some() && !candidates[0].lease.has_leader());
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_is_given_up_is_taken_at_once_and_not_before() {
    let candidates = two_candidates().await;
    candidates[0].lease.resign();
    assert_eq!(leaders(&candidates, DURATION * 2).await.0, [None], "it is still renewed, for the requests in flight");
    candidates[0].lease.release().await.unwrap();
    sleep(Duration::from_secs(1)).await;
    assert!(candidates[1].lease.is_leader() && candidates[1].lease.taken_over_at().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_blind_leader_says_so_and_gives_way_to_one_that_sees() {
    let candidates = two_candidates().await;
    candidates[0].blind.0.store(true, SeqCst);
    sleep(DURATION / 3).await;
    let is_blind_in =
        |namespace| candidates[1].lease.leader_is_blind(&Name::new(namespace, "job"), None, &Default::default());
    assert!(is_blind_in("etl") && !is_blind_in("other"));
    assert_eq!(leaders(&candidates, DURATION * 5).await.0, [Some(0), None, Some(1)]);
}

#[tokio::test(start_paused = true)]
async fn a_blind_leader_stays_if_the_other_is_blind_too() {
    let candidates = two_candidates().await;
    candidates.iter().for_each(|it| it.blind.0.store(true, SeqCst));
    assert_eq!(leaders(&candidates, DURATION * 5).await.0, [Some(0)]);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_someone_deletes_is_not_taken_while_its_holder_may_act() {
    let candidates = two_candidates().await;
    *candidates[0].fake.link.lock() = Link::Silent;
    candidates[0].fake.objects.lock().current.clear();
    assert_eq!(leaders(&candidates, DURATION * 2).await.0, [Some(0), None, Some(1)]);
}
