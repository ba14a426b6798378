fn main() -> std::process::ExitCode {
    sparkgate::cli::main()
}
