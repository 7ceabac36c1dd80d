//! `rewrite`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::args::Analysis;
use super::changes::{edited_names, names, report, root, show_patch};
use super::console::{Console, count};
use super::show_diagnostics;
use crate::pipeline::{self, File, Outcome, Request, Source, Stop};
use crate::workspace::{Disk, piped, write};

#[derive(Args)]
#[command(after_help = "Examples:
  kernlift rewrite sim.c -- -DN=4096 | git apply
  kernlift rewrite -p build --write            edit a whole project in place
  kernlift rewrite src --from openmp -o out    take OpenMP loops as marks, and write a copy
  kernlift rewrite - --filter --stdin-name sim.c < sim.c")]
pub struct Rewrite {
    #[command(flatten)]
    analysis: Analysis,
    /// Edit the files in place
    #[arg(long, group = "destination")]
    write: bool,
    /// Write the rewritten files and the project's headers under this folder
    #[arg(short, long, value_name = "DIR", group = "destination")]
    output: Option<PathBuf>,
    /// Print the source from standard input as it is rewritten, and write the other files in place
    #[arg(long, group = "destination")]
    filter: bool,
    /// Also replace or remove generated files that you have edited
    #[arg(long, requires = "destination")]
    force: bool,
}

pub fn rewrite(args: &Rewrite, console: &mut Console) -> Result<bool, Stop> {
    let settings = args.analysis.settings()?;
    let request = settings.request_in_tree(settings.sources()?.sources);
    let mut filtered = match (piped::source(), args.filter) {
        (Some(_), _) if args.write => {
            return Err(Stop::Usage("standard input cannot be edited in place; use --filter".into()));
        }
        (None, true) => return Err(Stop::Usage("--filter needs `-` among the files".into())),
        (source, is_filter) => source.filter(|_| is_filter).map(|(_, text)| text.to_vec()),
    };
    let result = apply(args, &request, settings.keep_going, &mut filtered, console);
    // An editor puts this in place of its text, whatever has happened.
    if let Some(text) = filtered {
        console.print_bytes(&text);
        console.field("source", String::from_utf8(text).ok());
    }
    result
}

fn apply(
    args: &Rewrite,
    request: &Request,
    keep_going: bool,
    filtered: &mut Option<Vec<u8>>,
    console: &mut Console,
) -> Result<bool, Stop> {
    let outcome = pipeline::confirmed_rewrite(&Disk::default(), request)?;
    show_diagnostics(request, &outcome, console);
    let marks = count(outcome.kernels.len(), "mark");
    if outcome.is_refused() && !keep_going {
        if !outcome.kernels.is_empty() {
            console.note(&format!("nothing is written; --keep-going offloads the other {marks}"));
        }
        return Ok(false);
    }
    let is_in_place = args.write || args.filter;
    if let Some(names) = edited_names(&outcome, console).filter(|_| is_in_place && !args.force) {
        let help = "move the file away to keep them, or pass --force to discard them";
        return Err(Stop::Refused(format!("nothing is written: your edits to {names} would be lost\n{help}")));
    }
    report(&outcome, console);
    match (&args.output, names(outcome.changes(), console)) {
        (Some(folder), _) => copy(&outcome, &request.sources, folder, args.force, console)?,
        (None, None) => console.note("nothing changes"),
        (None, Some(names)) if is_in_place => {
            let (piped, others): (Vec<File>, Vec<File>) =
                outcome.changes().cloned().partition(|file| piped::text_of(&file.path).is_some());
            write::files(&others)?;
            *filtered = piped.into_iter().find_map(|file| file.after).or(filtered.take());
            console.note(&format!("offloaded {marks}; changed {names}"));
        }
        (None, Some(_)) => {
            show_patch(&outcome, &request.sources, console);
        }
    }
    Ok(!outcome.is_refused())
}

fn copy(outcome: &Outcome, sources: &[Source], folder: &Path, is_forced: bool, console: &Console) -> Result<(), Stop> {
    let opened_as = |path| outcome.links.iter().find(|(_, target)| target == path).map_or(path, |(link, _)| link);
    let files = sources.iter().map(|source| &source.path).chain(outcome.changes().map(|file| &file.path));
    let root = root(files.map(opened_as), &console.folder);
    write::under(outcome, &root, folder, is_forced)?;
    console.note(&format!("offloaded {}; the files are in {}", count(outcome.kernels.len(), "mark"), folder.display()));
    if let Some(outside) = outcome.files.iter().find(|file| !opened_as(&file.path).starts_with(&root)) {
        let (root, name) = (root.display(), console.name(&outside.path));
        console.note(&format!("headers outside {root}, such as {name}, are not copied; -I must find them"));
    }
    Ok(())
}
