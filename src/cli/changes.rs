//! How the commands that change files show that.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use serde_json::{Value, json};

use super::console::Console;
use crate::base::common_folder;
use crate::pipeline::{File, Outcome, Source};
use crate::runtime;
use crate::workspace::patch;

/// The folder that names are relative to: the working directory, if that holds these files.
pub fn root<'a>(files: impl Iterator<Item = &'a PathBuf>, working_folder: &Path) -> PathBuf {
    let common = common_folder(files.filter_map(|path| path.parent()));
    if common.starts_with(working_folder) { working_folder.into() } else { common }
}

pub fn show_patch(outcome: &Outcome, sources: &[Source], console: &mut Console) {
    let files = sources.iter().map(|source| &source.path).chain(outcome.changes().map(|file| &file.path));
    let root = &root(files, &console.folder);
    let patch = patch::unified(outcome.changes(), root);
    if std::io::stdout().is_terminal() {
        // Nobody applies a patch from a terminal, and the runtime would scroll all else away.
        let (runtimes, others): (Vec<&File>, _) =
            outcome.changes().partition(|file| file.path.ends_with(runtime::FILE_NAME));
        String::from_utf8_lossy(&patch::unified(others.into_iter(), root))
            .lines()
            .for_each(|line| console.print(&coloured(line)));
        names(runtimes.into_iter(), console)
            .inspect(|name| console.note(&format!("the patch also holds {name}, which is not shown on a terminal")));
    } else {
        console.print_bytes(&patch);
    }
    console.field("patch", String::from_utf8(patch).ok());
    if let Some(names) = edited_names(outcome, console) {
        console.note(&format!("the patch discards your edits to {names}"));
    }
    if *root != console.folder {
        console.note(&format!("the patch applies in {}", root.display()));
    }
}

fn coloured(line: &str) -> String {
    let style = match line.as_bytes() {
        [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => Style::new().bold(),
        [b'-', ..] => AnsiColor::Red.on_default(),
        [b'+', ..] => AnsiColor::Green.on_default(),
        [b'@', ..] => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    };
    format!("{style}{line}{style:#}")
}

/// `None` if there are no files.
pub fn names<'a>(files: impl Iterator<Item = &'a File>, console: &Console) -> Option<String> {
    files.map(|file| console.name(&file.path)).reduce(|names, name| format!("{names}, {name}"))
}

pub fn edited_names(outcome: &Outcome, console: &Console) -> Option<String> {
    names(outcome.files.iter().filter(|file| file.loses_edits()), console)
}

pub fn report(outcome: &Outcome, console: &mut Console) {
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
