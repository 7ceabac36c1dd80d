//! `check`.

use bstr::ByteSlice;
use clap::Args;

use super::analyse;
use super::args::Analysis;
use super::changes::{names, report, show_patch};
use super::console::Console;
use crate::base::Code;
use crate::pipeline::{Source, Step, Stop, Texts, Workspace};
use crate::workspace::Disk;

#[derive(Args)]
#[command(after_help = "Examples:
  kernlift check                               the files of kernlift.toml, or else this folder
  kernlift check -p build                      with the options that `rewrite` had
  kernlift check src --format sarif > k.sarif  for a CI system")]
pub struct Check {
    #[command(flatten)]
    analysis: Analysis,
}

pub fn check(args: &Check, console: &mut Console) -> Result<bool, Stop> {
    let settings = args.analysis.settings()?;
    let is_unlisted = !settings.lists_files();
    let settings = settings.or_working_folder();
    let sources = settings.sources()?.sources;
    let request = settings.request_in_tree(if is_unlisted { without_foreign(sources)? } else { sources });
    let outcome = analyse(&request, console)?;
    report(&outcome, console);
    if outcome.is_refused() && !settings.keep_going {
        return Ok(false);
    }
    let stale = || outcome.files.iter().filter(|file| file.is_stale());
    let Some(names) = names(stale(), console) else {
        let has_moved = outcome.changes().next().is_some();
        let remark = if has_moved { "; only its line numbers and layout would change" } else { "" };
        console.note(&format!("the generated code is current{remark}"));
        return Ok(true);
    };
    show_patch(&outcome, &request.sources, console);
    console.coded_error(Code::Stale, &format!("stale: {names}"), "run `kernlift rewrite --write`");
    console.findings(stale().map(|file| file.staleness()));
    Ok(false)
}

/// A folder may hold files for other platforms. They have no trace of kernlift, and their headers are not found.
fn without_foreign(sources: Vec<Source>) -> Result<Vec<Source>, Stop> {
    let runs = Disk::default().run_compiler(Step::Preprocess, &Vec::from_iter(&sources), &Texts::new())?;
    let has_trace = |source: &Source| std::fs::read(&source.path).is_ok_and(|text| text.contains_str("kernlift"));
    let own: Vec<Source> = sources
        .iter()
        .zip(runs)
        .filter(|(source, run)| run.succeeded || has_trace(source))
        .map(|(source, _)| source.clone())
        .collect();
    Ok(if own.iter().any(has_trace) { own } else { sources })
}
