//! The program `conductor-ai`. Cargo gives a test only the programs of its own package.

fn main() -> std::process::ExitCode {
    conductor_ai_runtime::inspector::main()
}
