//! `eject`.

use clap::Args;

use super::args::Analysis;
use super::changes::{report, show_patch};
use super::console::Console;
use crate::pipeline::{self, Stop};
use crate::workspace::{Disk, write};

#[derive(Args)]
#[command(after_help = "Examples:\n  \
    kernlift eject sim.c --mark step --write     write step.cl, and name it in the mark\n  \
    kernlift verify sim.c                        hold your changes to it against the C")]
pub struct Eject {
    #[command(flatten)]
    analysis: Analysis,
    /// The mark, by the name that `explain` gives it
    #[arg(long, value_name = "NAME")]
    mark: String,
    /// The new kernel file, from the folder of the file that holds the mark [default: NAME.cl]
    #[arg(long, value_name = "FILE")]
    file: Option<String>,
    /// Edit the files in place, instead of printing a patch
    #[arg(long)]
    write: bool,
}

pub fn eject(args: &Eject, console: &mut Console) -> Result<bool, Stop> {
    let settings = args.analysis.settings()?;
    let request = settings.request(settings.sources()?.sources);
    let file = args.file.clone().unwrap_or_else(|| format!("{}.cl", args.mark));
    let outcome = pipeline::eject(&Disk::default(), &request, &args.mark, &file)?;
    if outcome.files.is_empty() {
        console.diagnostics(&outcome.messages);
        return Ok(false);
    }
    report(&outcome, console);
    if args.write {
        write::in_place(&outcome)?;
        console.note(&format!("{file} is yours to edit; `kernlift rewrite --write` puts it into the program"));
    } else {
        show_patch(&outcome, &[], console);
    }
    Ok(true)
}
