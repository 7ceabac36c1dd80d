//! `verify`: sets up the trial, and shows its verdict.

mod junit;
mod page;
mod words;

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};

use super::args::{Analysis, not_negative};
use super::console::Console;
use super::running::Running;
use super::show_diagnostics;
use crate::base::{Code, Severity, Target};
use crate::pipeline::{self, Outcome, Request, Stop};
use crate::verify::{Driver, Extras, KernelResult, Races, Trial, Verdict};
use crate::workspace::sources::Sources;
use crate::workspace::{Disk, failed};
use junit::Case;

#[derive(Args)]
#[command(mut_arg("run", |run| run.requires("build")), after_help = "Examples:
  kernlift verify sim.c solver.c --args '512 0.01' -- -DDIM=3
  kernlift verify --build make --run './sim 512' --report verify.html
  kernlift verify solver.c --races                   a file without `main` gets generated inputs")]
pub struct Verify {
    #[command(flatten)]
    analysis: Analysis,
    #[command(flatten)]
    running: Running,
    /// The relative error allowed where results need not be bit-identical [default: 1e-4 for float, 1e-9 for double]
    #[arg(long, value_name = "ERROR", value_parser = not_negative)]
    tolerance: Option<f64>,
    /// Call the marked code on generated inputs, as is done when the files have no `main`
    #[arg(long, conflicts_with_all = ["run", "args"])]
    generate: bool,
    /// Choose other generated inputs
    #[arg(long, value_name = "NUMBER", default_value = "1")]
    seed: u32,
    /// Also run the kernels in Oclgrind, to find data races and accesses out of bounds
    #[arg(long)]
    races: bool,
    /// Also time the rewritten program without the comparisons
    #[arg(long)]
    time: bool,
    /// Write a web page with the results, the times, the annotated source and the kernels
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the results as JUnit XML, as --format junit prints them
    #[arg(long, value_name = "FILE.xml")]
    junit: Option<PathBuf>,
}

pub fn verify(args: &Verify, console: &mut Console) -> Result<bool, Stop> {
    let mut cases = Vec::new();
    let result = run(args, &mut cases, console);
    cases.extend(result.as_ref().err().map(|stop| Case::stopped("program".into(), stop.text())));
    let document = junit::document(&cases);
    if let Some(path) = &args.junit {
        std::fs::write(path, &document).map_err(failed(path))?;
    }
    console.junit(&document);
    result
}

fn run(args: &Verify, cases: &mut Vec<Case>, console: &mut Console) -> Result<bool, Stop> {
    args.races.then(Races::library).transpose()?;
    let settings = args.analysis.settings()?;
    let settings = if args.running.build.is_some() { settings.or_working_folder() } else { settings };
    let Sources { sources, link_flags } = settings.sources()?;
    let request = Request { for_verification: true, ..settings.request(sources) };
    if args.races && request.target != Target::OpenCl {
        return Err(Stop::Usage("--races needs --target opencl, which is what Oclgrind runs".into()));
    }
    let mut outcome = pipeline::rewrite(&Disk::default(), &request)?;
    // An object may bring the `main`.
    let is_program = args.running.run.is_some()
        || args.running.args.is_some()
        || outcome.has_main
        || link_flags.iter().any(|flag| [".o", ".c"].iter().any(|end| flag.ends_with(end)));
    let generates = args.generate || !is_program;
    outcome.messages.retain(|message| !(generates && message.code == Code::CallKept));
    show_diagnostics(&request, &outcome, console);
    let refusals = outcome.messages.iter().filter(|message| message.severity == Severity::Error);
    cases.extend(
        refusals.map(|each| Case::stopped(console.place(&each.place), &format!("{}: {}", each.code, each.text))),
    );

    let is_refused = outcome.is_refused() && !settings.keep_going;
    let verdict = match is_refused {
        true => Err(Stop::Refused("nothing was run, since a mark is refused".into())),
        false => judge(args, generates, link_flags, &request, &outcome, console),
    };
    if let Some(path) = &args.report {
        std::fs::write(path, page::page(&outcome, verdict.as_ref().map_err(Stop::text), console))
            .map_err(failed(path))?;
        console.note(&format!("the report is in {}", path.display()));
    }
    if is_refused {
        return Ok(false);
    }
    let verdict = verdict?;
    cases.extend(junit::cases(&verdict, console));
    show(&verdict, console);
    Ok(verdict.passes() && !outcome.is_refused())
}

fn judge<'a>(
    args: &Verify,
    generates: bool,
    link_flags: Vec<String>,
    request: &Request,
    outcome: &'a Outcome,
    console: &Console,
) -> Result<Verdict<'a>, Stop> {
    if outcome.kernels.is_empty() {
        return Err(Stop::Refused("no code is offloaded, so there is nothing to verify".into()));
    }
    let subjects = generates.then(|| pipeline::subjects(&Disk::default(), request)).transpose()?;
    let driver = subjects.map(|subjects| Driver::new(&subjects, args.seed));
    let extras = Extras { driver, races: args.races, timing: args.time || args.report.is_some() };
    Trial { tolerance: args.tolerance, ..args.running.trial(link_flags, &console.folder)? }
        .verify(request, outcome, &extras)
}

fn show(verdict: &Verdict, console: &mut Console) {
    for name in verdict.stale_kernel_files.iter().map(|path| console.name(path)) {
        console.note(&format!("{name} comes from other source or options, so a fresh rewrite is verified instead"));
    }
    console.print(&words::text(verdict, console));
    console.field("device", verdict.device());
    console.field("kernels", Value::from_iter(verdict.kernels.iter().map(|kernel| kernel_json(kernel, console))));
    console.field("status", json!({"original": verdict.original_status, "rewritten": verdict.rewritten_status}));
    console.field("differences", json!(verdict.differences));
    console.field("runtime_messages", json!(verdict.runtime_messages));
    console.field(
        "edited_kernel_files",
        Value::from_iter(verdict.edited_kernel_files.iter().map(|path| console.name(path))),
    );
    let inputs = verdict.inputs.as_ref().map(|inputs| {
        let used = inputs.iter().filter(|input| input.is_valid).count();
        json!({"used": used, "left_out": inputs.len() - used})
    });
    console.field("generated_inputs", inputs);
    console.field("races", json!(verdict.races));
    console.field("timing", json!(verdict.timing));
}

fn kernel_json(result: &KernelResult, console: &Console) -> Value {
    let mut value = json!(result.calls);
    value["name"] = json!(result.kernel.name);
    value["place"] = console.place_json(&result.kernel.place);
    value["rounding"] = json!(result.rounding);
    value["ok"] = json!(result.calls.passes());
    value
}
