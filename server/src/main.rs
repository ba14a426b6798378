fn main() -> std::process::ExitCode {
    sparkgate_server::main()
}
