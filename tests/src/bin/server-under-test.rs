//! `sparkgate-server`, built within this package so that Cargo never lets a test run an outdated one.

fn main() -> std::process::ExitCode {
    sparkgate_server::main()
}
