//! The `heliac` command.

fn main() -> std::process::ExitCode {
    heliac::cli::main(std::env::args_os().collect())
}
