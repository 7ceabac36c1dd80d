//! `explain`: the source, annotated with what becomes of it.

use annotate_snippets::renderer::{AnsiColor, Style};
use clap::Args;
use serde_json::{Value, json};

use super::args::Analysis;
use super::console::Console;
use super::listing::{self, Excerpt, Line};
use super::{analyse, regions};
use crate::base::Code;
use crate::ir::{ArrayReport, LoopReport, NestReport};
use crate::pipeline::{Kernel, Place, Stop};

const BOLD: Style = Style::new().bold();
const GUTTER: Style = AnsiColor::BrightBlue.on_default().bold();
const PARALLEL: Style = AnsiColor::Green.on_default().bold();
const SEQUENTIAL: Style = AnsiColor::Yellow.on_default().bold();
const FACT: Style = AnsiColor::Cyan.on_default();

#[derive(Args)]
#[command(after_help = "Examples:
  kernlift explain sim.c -- -DN=4096        the marked code, annotated
  kernlift explain sim.c --kernel step      what a mark on `step` would do
  kernlift explain K0303                    a diagnostic's cause and fix")]
pub struct Explain {
    #[command(flatten)]
    analysis: Analysis,
}

pub fn explain(args: &Explain, console: &mut Console) -> Result<bool, Stop> {
    if let [only] = &args.analysis.input.files[..]
        && let Some(name) = only.to_str().filter(|name| is_code_shaped(name) && !only.exists())
    {
        return explain_code(name, console);
    }
    let settings = args.analysis.settings()?;
    let outcome = analyse(&settings.request(settings.sources()?.sources), console)?;
    for kernel in &outcome.kernels {
        console.print(&text(kernel, console));
    }
    console.field("kernels", Value::from_iter(outcome.kernels.iter().map(|kernel| to_json(kernel, console))));
    for region in &outcome.regions {
        console.print(&regions::text(region, console));
    }
    console.field("regions", Value::from_iter(outcome.regions.iter().map(|region| regions::to_json(region, console))));
    Ok(!outcome.is_refused())
}

fn is_code_shaped(name: &str) -> bool {
    name.strip_prefix(['K', 'k']).is_some_and(|digits| digits.parse::<u32>().is_ok())
}

fn explain_code(name: &str, console: &mut Console) -> Result<bool, Stop> {
    let code = Code::ALL.iter().find(|code| code.to_string().eq_ignore_ascii_case(name));
    let code = code.ok_or_else(|| Stop::Usage(format!("there is no diagnostic code {name}")))?;
    console.print(&code.page());
    console.field("code", code.to_string());
    console.field("page", code.page());
    Ok(true)
}

fn text(kernel: &Kernel, console: &Console) -> String {
    let mut text = format!("{BOLD}kernel: {}{BOLD:#}\n", kernel.summary());
    for Excerpt { path, lines } in listing::excerpts(kernel) {
        let width = lines.keys().next_back().map_or(1, |last| last.to_string().len());
        let first = lines.keys().next().copied().unwrap_or(1);
        text += &format!("{GUTTER}{:width$}-->{GUTTER:#} {}:{first}\n", "", console.name(path));
        for (&number, line) in &lines {
            if number > first && !lines.contains_key(&(number - 1)) {
                text += &format!("{GUTTER}...{GUTTER:#}\n");
            }
            let rows = std::iter::once((number.to_string(), printable(line.text)));
            for (number, row) in rows.chain(notes(line).into_iter().map(|note| (String::new(), note))) {
                text += format!("{GUTTER}{number:>width$} |{GUTTER:#} {row}").trim_end();
                text += "\n";
            }
        }
    }
    text
}

fn printable(text: &str) -> String {
    text.replace('\t', "    ").replace(char::is_control, "\u{FFFD}")
}

/// What stands under a line.
fn notes(line: &Line) -> Vec<String> {
    let indent = |place: &Place| {
        let before: String = line.text.chars().take(place.column.saturating_sub(1)).collect();
        " ".repeat(printable(&before).chars().count())
    };
    let mut notes = Vec::new();
    for (place, report) in &line.loops {
        let style = if report.is_parallel { PARALLEL } else { SEQUENTIAL };
        notes.push(format!("{}{style}^ {}{style:#}", indent(place), report.summary()));
    }
    for (place, nest) in &line.nests {
        let width = nest.arrays.iter().map(|array| array.name.chars().count()).max().unwrap_or(0);
        let array = |array: &ArrayReport| format!("{:width$}  {:15}  {}", array.name, array.direction(), array.extent);
        for (heading, lines) in listing::sections(nest, array) {
            for (position, text) in lines.iter().enumerate() {
                let heading = if position == 0 { heading } else { "" };
                notes.push(format!("{}  {FACT}{heading:10} {text}{FACT:#}", indent(place)));
            }
        }
    }
    notes
}

fn to_json(kernel: &Kernel, console: &Console) -> Value {
    let loop_json = |(place, report): &(Place, LoopReport)| {
        json!({
            "place": console.place_json(place),
            "parallel": report.is_parallel,
            "verdict": report.verdict,
            "mapping": report.mapping,
        })
    };
    let array_json = |ArrayReport { name, extent, to_device, from_device }: &ArrayReport| json!({"name": name, "extent": extent, "to_device": to_device, "from_device": from_device});
    let nest_json = |(place, nest): &(Place, NestReport)| {
        json!({
            "place": console.place_json(place),
            "kernels": nest.kernels,
            "arrays": Value::from_iter(nest.arrays.iter().map(array_json)),
            "checks": nest.checks,
            "trusted": nest.trusted,
            "reordered": nest.reordered,
        })
    };
    json!({
        "name": kernel.name,
        "place": console.place_json(&kernel.place),
        "exact": kernel.is_exact,
        "loops": Value::from_iter(kernel.loops.iter().map(loop_json)),
        "nests": Value::from_iter(kernel.nests.iter().map(nest_json)),
    })
}
