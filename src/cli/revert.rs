//! `revert`.

use clap::Args;

use super::args::Input;
use super::changes::{edited_names, names, report};
use super::console::Console;
use crate::pipeline::{self, Stop};
use crate::workspace::{Disk, piped, write};

#[derive(Args)]
#[command(after_help = "Examples:
  kernlift revert                              the files of kernlift.toml, or else this folder
  kernlift revert src/sim.c -- -Iinclude       one file and its headers")]
pub struct Revert {
    #[command(flatten)]
    input: Input,
    /// Also remove generated files that you have edited
    #[arg(long)]
    force: bool,
}

pub fn revert(args: &Revert, console: &mut Console) -> Result<bool, Stop> {
    let settings = args.input.settings()?.or_working_folder();
    let folders: Vec<_> =
        settings.files.iter().filter_map(|path| path.canonicalize().ok().filter(|path| path.is_dir())).collect();
    let sources = settings.sources()?.sources;
    if piped::source().is_some() {
        return Err(Stop::Usage("revert edits files in place, so it cannot take standard input".into()));
    }
    let (mut outcome, unread) = pipeline::revert_folders(&Disk::default(), &sources, &folders)?;
    if let Some(names) = edited_names(&outcome, console).filter(|_| !args.force) {
        console.note(&format!("kept {names}, which you have edited; --force removes such files"));
        outcome.files.retain(|file| !file.loses_edits());
    }
    write::in_place(&outcome)?;
    report(&outcome, console);
    let changed = names(outcome.changes(), console);
    console.note(&changed.map_or("nothing to revert".into(), |names| format!("restored or removed {names}")));
    if let Some(path) =
        unread.iter().find(|path| !path.starts_with(&console.folder) || !folders.contains(&console.folder))
    {
        let help = "to restore any that were rewritten, name their folder, or give the flags after `--`";
        console.note(&format!("the compiler does not find all headers of {}\n{help}", console.name(path)));
    }
    Ok(true)
}
