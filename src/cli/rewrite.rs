//! `rewrite`, `check` and `revert`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::{Value, json};

use super::analyse;
use super::args::{Analysis, Input};
use super::console::{Console, count};
use crate::base::common_folder;
use crate::pipeline::{self, File, Outcome, Request, Source, Stop};
use crate::workspace::{Disk, patch, write};

#[derive(Args)]
pub struct Rewrite {
    #[command(flatten)]
    analysis: Analysis,
    /// Edit the files in place
    #[arg(long, conflicts_with = "output")]
    write: bool,
    /// With --write, also replace or remove kernel files that you have edited
    #[arg(long, requires = "write")]
    force: bool,
    /// Write the rewritten files and the project's headers under this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Revert {
    #[command(flatten)]
    input: Input,
    /// Also remove kernel files that you have edited
    #[arg(long)]
    force: bool,
}

pub fn rewrite(args: &Rewrite, console: &mut Console) -> Result<bool, Stop> {
    let settings = args.analysis.settings()?;
    let request = Request { watches_sources: false, ..settings.request(settings.sources()?.sources) };
    let outcome = analyse(&request, console)?;
    if outcome.is_refused() && !settings.keep_going {
        if !outcome.kernels.is_empty() {
            console.note(&format!(
                "nothing is written; --keep-going offloads the other {}",
                count(outcome.kernels.len(), "mark")
            ));
        }
        return Ok(false);
    }
    pipeline::confirm(&Disk::default(), &request, &outcome)?;
    if let Some(names) = edited_names(&outcome, console).filter(|_| args.write && !args.force) {
        let help = "move the file away to keep them, or pass --force to discard them";
        return Err(Stop::Refused(format!("nothing is written: your edits to {names} would be lost\n{help}")));
    }
    let root = root(&outcome, &request.sources, &console.folder);
    report(&outcome, console);
    let kernels = count(outcome.kernels.len(), "mark");
    if let Some(folder) = &args.output {
        write::under(&outcome, &root, folder, args.force)?;
        console.note(&format!("offloaded {kernels}; the files are in {}", folder.display()));
        if let Some(outside) = outcome.files.iter().find(|file| !file.path.starts_with(&root)) {
            let (root, name) = (root.display(), console.name(&outside.path));
            console.note(&format!("headers outside {root}, such as {name}, are not copied; -I must find them"));
        }
    } else if outcome.changes().next().is_none() {
        console.note("nothing changes");
    } else if args.write {
        write::in_place(&outcome)?;
        console.note(&format!("offloaded {kernels}; changed {}", changed_names(&outcome, console)));
    } else {
        show_patch(&outcome, &root, console);
    }
    Ok(!outcome.is_refused())
}

pub fn check(args: &Analysis, console: &mut Console) -> Result<bool, Stop> {
    let settings = args.settings()?;
    let request = Request { watches_sources: false, ..settings.request(settings.sources()?.sources) };
    let outcome = analyse(&request, console)?;
    report(&outcome, console);
    if outcome.is_refused() && !settings.keep_going {
        return Ok(false);
    }
    let is_current = !outcome.files.iter().any(File::is_stale);
    if is_current {
        let has_moved = outcome.changes().next().is_some();
        let remark = if has_moved { "; only its line numbers and layout would change" } else { "" };
        console.note(&format!("the generated code is current{remark}"));
    } else {
        show_patch(&outcome, &root(&outcome, &request.sources, &console.folder), console);
        console.error(&format!("stale: {}\nrun `kernlift rewrite --write`", changed_names(&outcome, console)));
    }
    Ok(is_current)
}

pub fn revert(args: &Revert, console: &mut Console) -> Result<bool, Stop> {
    let mut outcome = pipeline::revert(&Disk::default(), &args.input.settings()?.sources()?.sources)?;
    if let Some(names) = edited_names(&outcome, console).filter(|_| !args.force) {
        console.note(&format!("kept {names}, which you have edited; --force removes such files"));
        outcome.files.retain(|file| !file.loses_edits());
    }
    write::in_place(&outcome)?;
    report(&outcome, console);
    let names = changed_names(&outcome, console);
    console.note(&if names.is_empty() { "nothing to revert".into() } else { format!("restored or removed {names}") });
    Ok(true)
}

/// The folder that names are relative to: the working directory, if that holds the sources and the changes.
fn root(outcome: &Outcome, sources: &[Source], working_folder: &Path) -> PathBuf {
    let paths = sources.iter().map(|source| &source.path).chain(outcome.changes().map(|file| &file.path));
    let common = common_folder(paths.filter_map(|path| path.parent()));
    if common.starts_with(working_folder) { working_folder.into() } else { common }
}

fn show_patch(outcome: &Outcome, root: &Path, console: &mut Console) {
    let patch = patch::unified(outcome.changes(), root);
    console.print_bytes(&patch);
    console.field("patch", String::from_utf8(patch).ok());
    if let Some(names) = edited_names(outcome, console) {
        console.note(&format!("the patch discards your edits to {names}"));
    }
    if root != console.folder {
        console.note(&format!("the patch applies in {}", root.display()));
    }
}

fn changed_names(outcome: &Outcome, console: &Console) -> String {
    outcome.changes().map(|file| console.name(&file.path)).collect::<Vec<_>>().join(", ")
}

fn edited_names(outcome: &Outcome, console: &Console) -> Option<String> {
    let edited = outcome.files.iter().filter(|file| file.loses_edits());
    edited.map(|file| console.name(&file.path)).reduce(|names, name| format!("{names}, {name}"))
}

fn report(outcome: &Outcome, console: &mut Console) {
    let files = outcome.changes().map(|file| {
        let change = match (&file.before, &file.after) {
            (None, _) => "created",
            (_, None) => "removed",
            _ => "edited",
        };
        json!({"file": console.name(&file.path), "change": change})
    });
    console.field("files", Value::from_iter(files));
    let kernels =
        outcome.kernels.iter().map(|kernel| json!({"name": kernel.name, "place": console.place_json(&kernel.place)}));
    console.field("kernels", Value::from_iter(kernels));
}
