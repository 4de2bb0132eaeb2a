fn main() -> std::process::ExitCode {
    devcrew_local::cli::main()
}
