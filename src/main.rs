fn main() -> std::process::ExitCode {
    kernlift::cli::main()
}
