//! Real Spark, submitted by the stand-in operators.

use sparkgate_tests::{Operator, Real, World};

use crate::jobs::{ENDLESS, SHORT, apache_pi, evict_while_it_runs, log, pi, replace_while_it_runs};

#[tokio::test]
async fn a_job_with_an_executor_is_replaced_while_it_runs() {
    let world = World::setup().real(Real::Spark).start().await;
    replace_while_it_runs(&world, &pi(ENDLESS), &pi(SHORT)).await;
}

#[tokio::test]
async fn a_job_that_raises_an_exception_fails() {
    let world = World::setup().real(Real::Spark).operator(Operator::Apache).start().await;
    let run = world.ends(&world.submit("job", &apache_pi("many")).await, "FAILED DRIVER_FAILED").await;
    assert!(log(&world, &run).await.contains("ValueError"));
}

#[tokio::test]
async fn a_job_whose_driver_is_evicted_finishes_on_its_second_attempt() {
    evict_while_it_runs(&World::setup().real(Real::Spark).start().await, &pi(SHORT)).await;
}
