//! `explain`: the source, annotated with what becomes of it.

use annotate_snippets::{Group, Level};
use clap::Args;
use serde_json::{Value, json};

use super::args::Analysis;
use super::console::{Console, Label, render};
use super::{analyse, regions};
use crate::base::Code;
use crate::ir::{ArrayReport, LoopReport, NestReport};
use crate::pipeline::{Kernel, Place, Stop};

#[derive(Args)]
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
    let title = Level::INFO.with_name("kernel").primary_title(kernel.summary());
    let mut labels: Vec<Label> =
        kernel.loops.iter().map(|(place, report)| (place, report.summary(), report.is_parallel)).collect();
    labels.extend(labels.is_empty().then(|| (&kernel.place, String::new(), true)));
    let mut text = render(console.annotate(Group::with_title(title), &labels)) + "\n";
    for (place, nest) in &kernel.nests {
        text += &format!("\n  The nest at {} runs as {}\n", console.place(place), nest.kernels.join(", "));
        let width = nest.arrays.iter().map(|array| array.name.chars().count()).max().unwrap_or(0);
        let array = |array: &ArrayReport| format!("{:width$}  {:15}  {}", array.name, array.direction(), array.extent);
        let sections = [
            ("arrays", &nest.arrays.iter().map(array).collect()),
            ("checks", &nest.checks),
            ("relies on", &nest.trusted),
            ("reorders", &nest.reordered),
        ];
        for (heading, lines) in sections {
            for (position, line) in lines.iter().enumerate() {
                text += &format!("    {:10} {line}\n", if position == 0 { heading } else { "" });
            }
        }
    }
    text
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
