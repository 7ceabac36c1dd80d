//! The `kernlift` command.

mod api;
mod args;
mod cc;
mod changes;
mod check;
mod console;
mod devices;
mod eject;
mod explain;
mod listing;
mod manual;
mod regions;
mod revert;
mod rewrite;
mod running;
mod sarif;
mod scan;
mod table;
mod tune;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::pipeline::{self, Outcome, Request, STACK_SIZE, Stop};
use crate::workspace::Disk;
use args::Format;
use console::Console;

const EXAMPLES: &str = "\
Examples:
  kernlift scan src                            find what is worth offloading
Put `#pragma kernlift kernel` or `// kernlift kernel` before a function or a loop, then:
  kernlift rewrite sim.c -- -DN=4096           show the patch
  kernlift verify sim.c --args '100 0.5'       run it on a device, against the original
  kernlift rewrite -p build --write            apply it to a whole project
  make CC='kernlift cc gcc'                    or offload during the build

Options that a project always needs go into kernlift.toml.
Exit status: 0 done; 1 a mark was refused, verification failed or the output is stale; 2 wrong usage or a missing tool.";

/// Moves ordinary C functions and loops onto a GPU, and verifies the result.
#[derive(Parser)]
#[command(name = "kernlift", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The form of the report on standard output
    #[arg(long, global = true, value_enum, default_value = "text")]
    format: Format,
}

// Each command's arguments are in its own file.
#[derive(Subcommand)]
enum Command {
    /// Rank the loops and functions that are worth offloading, and mark them
    Scan(scan::Scan),
    /// Print the patch that offloads the marked code, or apply it
    Rewrite(rewrite::Rewrite),
    /// Build the original and the rewritten program, run both, and compare every kernel call
    Verify(verify::Verify),
    /// Show what runs in parallel and why, what is copied, and what is checked at run time; or explain a code such as K0303
    Explain(explain::Explain),
    /// Fail, and show the patch, if the generated code no longer matches the source
    Check(check::Check),
    /// Take a rewrite out again, byte for byte
    Revert(revert::Revert),
    /// Offload during a build, and leave the sources alone
    Cc(cc::Cc),
    /// Search for the fastest sizes on a device, and save them for the program
    Tune(tune::Tune),
    /// Turn a mark's generated kernels into a file of your own, to tune by hand
    Eject(eject::Eject),
    /// Print the C header through which a program controls the runtime
    #[command(after_help = "Examples:\n  kernlift api > kernlift_api.h")]
    Api,
    /// List the devices, and the one that a rewritten program chooses
    Devices(devices::Devices),
    /// Serve an editor, as a language server
    #[command(
        after_help = "Examples:\n  kernlift lsp                                 as an editor's server command for C files\n\n\
                      docs/editors.md has the set-ups for VS Code, Neovim and Helix."
    )]
    Lsp {
        /// Talk on standard input and output, as it does anyway; some editors pass this
        #[arg(long)]
        stdio: bool,
    },
    /// Print the completion script for a shell
    Completions(manual::Completions),
    /// Print the manual page
    Man(manual::Manual),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut console = Console::new(cli.format);
    if cli.format == Format::Junit && !matches!(cli.command, Command::Verify(_)) {
        return Console::new(Format::Text).finish(Err(Stop::Usage("only verify has --format junit".into())));
    }
    let result = match &cli.command {
        // Most steps of a build have no marks, and should not pay for threads.
        Command::Cc(args) => cc::cc(args, &mut console),
        _ => with_threads(|| run(cli.command, &mut console)),
    };
    console.finish(result)
}

/// Runs work that uses the pipeline.
fn with_threads(work: impl FnOnce() -> Result<bool, Stop> + Send) -> Result<bool, Stop> {
    let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_SIZE).build();
    threads.map_err(|error| Stop::Usage(format!("cannot start threads: {error}")))?.install(work)
}

/// Returns whether the command did all that was asked.
fn run(command: Command, console: &mut Console) -> Result<bool, Stop> {
    match command {
        Command::Rewrite(args) => rewrite::rewrite(&args, console),
        Command::Scan(args) => scan::scan(&args, console),
        Command::Verify(args) => verify::verify(&args, console),
        Command::Tune(args) => tune::tune(&args, console),
        Command::Explain(args) => explain::explain(&args, console),
        Command::Check(args) => check::check(&args, console),
        Command::Revert(args) => revert::revert(&args, console),
        Command::Lsp { .. } => Ok(crate::lsp::serve()),
        Command::Eject(args) => eject::eject(&args, console),
        Command::Api => Ok(api::api(console)),
        Command::Devices(args) => devices::devices(&args, console),
        Command::Completions(args) => manual::completions(&args, Cli::command(), console),
        Command::Man(args) => manual::manual(&args, Cli::command(), console),
        Command::Cc(args) => cc::cc(&args, console),
    }
}

/// Runs the pipeline and shows its diagnostics.
fn analyse(request: &Request, console: &mut Console) -> Result<Outcome, Stop> {
    let outcome = pipeline::rewrite(&Disk::default(), request)?;
    show_diagnostics(request, &outcome, console);
    Ok(outcome)
}

fn show_diagnostics(request: &Request, outcome: &Outcome, console: &mut Console) {
    console.diagnostics(&outcome.messages);
    if outcome.is_unmarked {
        let place = match &request.sources[..] {
            [only] => only.name.display().to_string(),
            all => format!("these {} files", all.len()),
        };
        console.note(&format!(
            "nothing is marked in {place}\n\
             put `#pragma kernlift kernel` before a function or a loop, or pass --kernel NAME or --from openmp; \
             `kernlift scan` lists what is ready"
        ));
    }
}
