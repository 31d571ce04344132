//! The `mollifier` command.

fn main() -> std::process::ExitCode {
    mollifier_cli::run(std::env::args_os()).into()
}
