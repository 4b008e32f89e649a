//! The `ttd` command.

use clap::Parser;

/// Record a Python program, then step through it forwards and backwards.
#[derive(Parser)]
#[command(name = "ttd", version)]
struct Arguments {}

fn main() {
    Arguments::parse();
}
