//! Runs the `sparkgate` program against a test's gateway.

use std::process::Stdio;

use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

use crate::{PATIENCE, World, program};

/// The exit code, standard output and standard error.
pub async fn sparkgate(world: &World, args: &str, input: &str) -> (i32, String, String) {
    ended(start(world, args, input).await).await
}

/// In the test's namespace.
pub async fn start(world: &World, args: &str, input: &str) -> Child {
    start_anywhere(world, &format!("{args} -n {}", world.namespace), input).await
}

pub async fn start_anywhere(world: &World, args: &str, input: &str) -> Child {
    let mut child = spawn(world, args);
    // A program that refuses its arguments may be gone before it has been given its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    child
}

/// Its standard input stays open.
pub fn spawn(world: &World, args: &str) -> Child {
    let mut command = Command::new(program("cli-under-test"));
    command.kill_on_drop(true).env_clear().env("SPARKGATE_SERVER", &world.gateway.url).args(args.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub async fn ended(child: Child) -> (i32, String, String) {
    let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await.unwrap().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}
