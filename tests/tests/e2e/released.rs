//! The released Rust client's interface still holds.

#[path = "../../released/program.rs"]
mod program;

use sparkgate_tests::{Job, World};

#[tokio::test]
async fn a_program_written_against_the_released_client_builds_and_runs() {
    let world = World::start().await;
    let (job, schedule) = (Job::quick().text(), Job::quick().every("1h", "Allow").text());
    program::run(&world.gateway.url, &world.namespace, &job, &schedule).await.unwrap();
}
