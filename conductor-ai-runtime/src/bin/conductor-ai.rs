//! Shows and steers runs, in a terminal and in a browser.

fn main() -> std::process::ExitCode {
    conductor_ai_runtime::inspector::main()
}
