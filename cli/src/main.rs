//! The `mollifier` command.

fn main() -> std::process::ExitCode {
    mollifier_cli::main(std::env::args_os()).into()
}
