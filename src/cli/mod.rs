//! The `kernlift` command.

mod args;
mod console;
mod devices;
mod explain;
mod regions;
mod rewrite;
mod verify;

use std::process::ExitCode;

use clap::Parser;

use crate::pipeline::{self, Outcome, Request, STACK_SIZE, Stop};
use crate::workspace::Disk;
use args::{Cli, Command};
use console::Console;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut console = Console::new(cli.format);
    let result = match rayon::ThreadPoolBuilder::new().stack_size(STACK_SIZE).build() {
        Ok(threads) => threads.install(|| run(cli.command, &mut console)),
        Err(error) => Err(Stop::Usage(format!("cannot start threads: {error}"))),
    };
    console.finish(result)
}

/// Returns whether the command did all that was asked.
fn run(command: Command, console: &mut Console) -> Result<bool, Stop> {
    match command {
        Command::Rewrite(args) => rewrite::rewrite(&args, console),
        Command::Verify(args) => verify::verify(args, console),
        Command::Explain(args) => explain::explain(&args, console),
        Command::Check(args) => rewrite::check(&args, console),
        Command::Revert(args) => rewrite::revert(&args, console),
        Command::Devices { cc } => devices::devices(&cc, console),
    }
}

/// Runs the pipeline and shows its diagnostics.
fn analyse(request: &Request, console: &mut Console) -> Result<Outcome, Stop> {
    let outcome = pipeline::rewrite(&Disk::default(), request)?;
    console.diagnostics(&outcome.messages);
    if outcome.is_unmarked {
        let place = match &request.sources[..] {
            [only] => only.name.display().to_string(),
            all => format!("these {} files", all.len()),
        };
        console.note(&format!(
            "nothing is marked in {place}\n\
             put `#pragma kernlift kernel` before a function or a loop, or pass --kernel NAME or --from openmp"
        ));
    }
    Ok(outcome)
}
