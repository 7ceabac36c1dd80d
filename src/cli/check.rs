//! `check`.

use clap::Args;

use super::analyse;
use super::args::Analysis;
use super::changes::{names, report, root, show_patch};
use super::console::Console;
use super::running::or_working_folder;
use crate::base::Code;
use crate::pipeline::Stop;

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
    let settings = or_working_folder(args.analysis.settings()?);
    let request = settings.request_in_tree(settings.sources()?.sources);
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
    let files = request.sources.iter().map(|source| &source.path).chain(outcome.changes().map(|file| &file.path));
    show_patch(&outcome, &root(files, &console.folder), console);
    console.coded_error(Code::Stale, &format!("stale: {names}"), "run `kernlift rewrite --write`");
    console.findings(stale().map(|file| file.staleness()));
    Ok(false)
}
