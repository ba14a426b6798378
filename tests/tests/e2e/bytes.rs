//! Large manifests take bounded memory.

use sparkgate::{ErrorReason, Problem};
use sparkgate_tests::{Job, Operator, World};

#[tokio::test]
async fn past_the_budget_a_new_run_is_refused_and_a_replay_or_a_cancel_is_not() {
    let world = World::setup().operator(Operator::None).flags("--max-manifest-mib 24").start().await;
    let submit = async |name: &str| {
        let request = world.request("POST", &format!("{name}/submit")).header("idempotency-key", "k");
        request.body(Job::large().text()).send().await.unwrap()
    };
    let mut accepted = 0;
    let refused = loop {
        match submit(&format!("job-{accepted}")).await {
            answer if answer.status() == 202 => accepted += 1,
            answer => break answer.json::<Problem>().await.unwrap(),
        }
        assert!(accepted < 30, "nothing bounds them");
    };
    assert!(refused.reason == ErrorReason::Overloaded && refused.detail.contains("--max-manifest-mib"), "{refused}");
    assert_eq!((accepted, submit("job-0").await.status().as_u16()), (21, 200));
    assert_eq!(world.request("POST", "job-0/cancel?idempotencyKey=k").send().await.unwrap().status(), 202);
    assert_eq!(submit("one-more").await.status(), 202);
}
