//! `verify`: sets up the trial, and shows its verdict.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};

use super::analyse;
use super::args::{Analysis, not_negative, positive};
use super::console::{Console, count};
use crate::pipeline::{Request, Stop};
use crate::verify::{Build, Difference, Input, KernelResult, Rounding, Trial, Verdict};
use crate::workspace::sources::{Sources, words};

const SHOWN_DIFFERENCES: usize = 10;

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    analysis: Analysis,
    /// The program's arguments, quoted as in a shell
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "run")]
    args: Option<String>,
    /// The program's standard input [default: what is piped to kernlift]
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// The time limit for each build and each run
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = positive)]
    timeout: f64,
    /// The relative error allowed where results need not be bit-identical [default: 1e-4 for float, 1e-9 for double]
    #[arg(long, value_name = "ERROR", value_parser = not_negative)]
    tolerance: Option<f64>,
    /// Build with this shell command, in a scratch copy of the working directory
    #[arg(long, value_name = "COMMAND", requires = "run")]
    build: Option<String>,
    /// Run the program with this shell command, after --build
    #[arg(long, value_name = "COMMAND", requires = "build")]
    run: Option<String>,
}

pub fn verify(args: Verify, console: &mut Console) -> Result<bool, Stop> {
    let mut settings = args.analysis.settings()?;
    if args.build.is_some() && settings.files.is_empty() && settings.database.is_none() {
        settings.files.push(".".into());
    }
    let Sources { sources, link_flags } = settings.sources()?;
    let request = Request { for_verification: true, ..settings.request(sources) };
    let outcome = analyse(&request, console)?;
    if outcome.is_refused() && !settings.keep_going {
        return Ok(false);
    }
    if outcome.kernels.is_empty() {
        return Err(Stop::Refused("no code is offloaded, so there is nothing to verify".into()));
    }
    let build = match (args.build, args.run) {
        (Some(build), Some(run)) => Build::Commands { build, run, folder: console.folder.clone() },
        _ => {
            let text = args.args.filter(|text| !text.trim().is_empty());
            Build::Compiler {
                link_flags,
                args: text.map(|text| words(&text, "--args")).transpose()?.unwrap_or_default(),
            }
        }
    };
    let input = Input::open(args.stdin.as_deref())?;
    let trial = Trial { build, input, limit: Duration::from_secs_f64(args.timeout), tolerance: args.tolerance };
    let verdict = trial.verify(&request, &outcome)?;

    for name in verdict.stale_kernel_files.iter().map(|path| console.name(path)) {
        console.note(&format!("{name} comes from other source or options, so a fresh rewrite is verified instead"));
    }
    console.print(&text(&verdict, console));
    console.field("device", verdict.device());
    console.field("kernels", Value::from_iter(verdict.kernels.iter().map(|kernel| kernel_json(kernel, console))));
    console.field("status", json!({"original": verdict.original_status, "rewritten": verdict.rewritten_status}));
    console.field("differences", json!(verdict.differences));
    console.field("runtime_messages", json!(verdict.runtime_messages));
    console.field(
        "edited_kernel_files",
        Value::from_iter(verdict.edited_kernel_files.iter().map(|path| console.name(path))),
    );
    Ok(verdict.passes() && !outcome.is_refused())
}

fn text(verdict: &Verdict, console: &Console) -> String {
    let mut lines = vec![format!("device: {}", verdict.device().unwrap_or("none was used"))];
    let edited = verdict.edited_kernel_files.iter().map(|path| console.name(path));
    lines.extend(
        edited.map(|name| format!("kernels: {name} as it is on disk, which is not what `kernlift rewrite` writes now")),
    );
    lines.push(String::new());
    lines.extend(table(&verdict.kernels, console));
    lines.push(String::new());
    lines.extend(verdict.runtime_messages.iter().cloned());
    lines.extend(verdict.kernels.iter().flat_map(remarks));
    lines.push(match (&verdict.original_status, &verdict.rewritten_status) {
        (original, rewritten) if original == rewritten => format!("both programs ended with {original}"),
        (original, rewritten) => format!("the original ended with {original}, the rewritten program with {rewritten}"),
    });
    let (harmless, real): (Vec<&Difference>, _) =
        verdict.differences.iter().partition(|difference| difference.is_harmless);
    lines.push(match (real.len(), harmless.len()) {
        (0, 0) => "the output is the same".into(),
        (0, varying) => format!("the output is the same, but for {}", count(varying, "varying line")),
        (differing, _) => format!("the output differs in {}", count(differing, "line")),
    });
    for difference in if real.is_empty() { &harmless } else { &real }.iter().take(SHOWN_DIFFERENCES) {
        for (sign, text) in [('-', &difference.original), ('+', &difference.rewritten)] {
            lines.extend(text.iter().map(|text| format!("  {}:{} {sign} {text}", difference.stream, difference.line)));
        }
    }
    lines.push(if verdict.passes() { "PASSED" } else { "FAILED" }.into());
    lines.join("\n")
}

fn table(kernels: &[KernelResult], console: &Console) -> Vec<String> {
    let heading =
        ["kernel", "place", "device calls", "host calls", "worst error", "allowed", "host ms", "device ms", "result"];
    let row = |KernelResult { kernel, calls, .. }: &KernelResult| {
        let error = |error: f64| if error == 0.0 { "0".into() } else { format!("{error:.1e}") };
        [
            kernel.name.clone(),
            console.place(&kernel.place),
            calls.device_calls.to_string(),
            calls.host_calls.to_string(),
            error(calls.worst_error),
            error(calls.tolerance),
            format!("{:.2}", calls.host_ms),
            format!("{:.2}", calls.device_ms),
            if calls.passes() { "ok" } else { "FAILED" }.into(),
        ]
    };
    let rows: Vec<[String; 9]> = std::iter::once(heading.map(String::from)).chain(kernels.iter().map(row)).collect();
    let line = |row: &[String; 9]| {
        let cell = |(column, text): (usize, &String)| {
            let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
            if (2..8).contains(&column) { format!("{text:>width$}") } else { format!("{text:width$}") }
        };
        row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_string()
    };
    rows.iter().map(line).collect()
}

fn remarks(KernelResult { kernel, calls, rounding }: &KernelResult) -> Vec<String> {
    let reason = calls.host_reason.as_deref().unwrap_or("no reason is known");
    let mut remarks = match (calls.device_calls, calls.host_calls) {
        (0, 0) => vec!["never ran on a device: no call reached it; try other --args, or --at definition".into()],
        (0, _) => vec![format!("never ran on a device: {reason}")],
        (_, 0) => Vec::new(),
        (_, on_host) => vec![format!("{} ran on the host: {reason}", count(on_host as usize, "call"))],
    };
    remarks.extend(calls.first_mismatch.iter().map(|first| {
        let (element, [host, device]) = (first.element(), first.values());
        let others = count(calls.mismatches as usize, "wrong value");
        // A refuted claim has no values.
        match host.is_empty() {
            true => format!("the mark says that {element}, but two of them touch one element"),
            false => format!("{element} is {host} on the host and {device} on the device ({others} in all)"),
        }
    }));
    remarks.extend(rounding.map(|rounding| {
        match rounding {
            Rounding::Sensitive => "matches under --fp strict, so the code is sensitive to rounding; use that, or a larger --tolerance",
            Rounding::NotTheCause => "differs under --fp strict too, so the order of operations is not the cause: the kernel is wrong, or the code magnifies the last digits of a libm call",
            Rounding::Unknown => "does not run on a device under --fp strict; if rounding explains this, pass a larger --tolerance",
        }
        .into()
    }));
    remarks.into_iter().map(|remark| format!("{}: {remark}", kernel.name)).collect()
}

fn kernel_json(result: &KernelResult, console: &Console) -> Value {
    let mut value = json!(result.calls);
    value["name"] = json!(result.kernel.name);
    value["place"] = console.place_json(&result.kernel.place);
    value["rounding"] = json!(result.rounding);
    value["ok"] = json!(result.calls.passes());
    value
}
