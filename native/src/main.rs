fn main() -> std::process::ExitCode {
    driftwise::main()
}
