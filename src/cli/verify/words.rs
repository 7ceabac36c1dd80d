//! A verdict in words, for the text, the page and JUnit.

use super::super::console::{Console, count};
use super::super::table::table;
use crate::verify::{Difference, Generated, KernelResult, Races, Rounding, Timing, Verdict};

const SHOWN_DIFFERENCES: usize = 10;
/// The columns of [`rows`] that hold numbers.
pub const NUMBERS: std::ops::Range<usize> = 2..8;

pub fn text(verdict: &Verdict, console: &Console) -> String {
    let mut lines = setting(verdict, console);
    lines.push(String::new());
    lines.extend(table(&rows(&verdict.kernels, console), NUMBERS));
    lines.push(String::new());
    lines.extend(verdict.runtime_messages.iter().cloned());
    lines.extend(verdict.kernels.iter().flat_map(|kernel| remarks(kernel, verdict)));
    lines.extend(ending(verdict));
    lines.extend(verdict.races.iter().flat_map(races));
    lines.extend(verdict.timing.iter().map(timing));
    lines.push(result(verdict).into());
    lines.join("\n")
}

pub fn result(verdict: &Verdict) -> &'static str {
    if verdict.passes() { "PASSED" } else { "FAILED" }
}

/// What was run, and where.
pub fn setting(verdict: &Verdict, console: &Console) -> Vec<String> {
    let mut lines = vec![format!("device: {}", verdict.device().unwrap_or("none was used"))];
    let edited = verdict.edited_kernel_files.iter().map(|path| console.name(path));
    lines.extend(
        edited.map(|name| format!("kernels: {name} as it is on disk, which is not what `kernlift rewrite` writes now")),
    );
    lines.extend(verdict.inputs.iter().map(|inputs| {
        let valid = inputs.iter().filter(|input| input.is_valid).count();
        match inputs.len() - valid {
            0 => format!("inputs: {valid} generated"),
            others => {
                format!("inputs: {valid} generated, and {others} left out on which the original fails or runs on")
            }
        }
    }));
    lines
}

/// With the heading.
pub fn rows(kernels: &[KernelResult], console: &Console) -> Vec<Vec<String>> {
    let heading =
        ["kernel", "place", "device calls", "host calls", "worst error", "allowed", "host ms", "device ms", "result"];
    let row = |KernelResult { kernel, calls, .. }: &KernelResult| {
        let error = |error: f64| if error == 0.0 { "0".into() } else { format!("{error:.1e}") };
        vec![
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
    std::iter::once(heading.map(String::from).to_vec()).chain(kernels.iter().map(row)).collect()
}

pub fn remarks(KernelResult { kernel, calls, rounding }: &KernelResult, verdict: &Verdict) -> Vec<String> {
    let reason = calls.host_reason.as_deref().unwrap_or("no reason is known");
    let mut remarks = match (calls.device_calls, calls.host_calls, &verdict.inputs) {
        (0, 0, None) => vec!["never ran on a device: no call reached it; try other --args, or --at definition".into()],
        (0, 0, _) => vec!["never ran on a device: no valid generated input reached it; call it from a `main`".into()],
        (0, ..) => vec![format!("never ran on a device: {reason}")],
        (_, 0, _) | (.., Some(_)) => Vec::new(),
        (_, on_host, _) => vec![format!("{} ran on the host: {reason}", count(on_host as usize, "call"))],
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
    remarks.extend(calls.failing_input.iter().map(|input| {
        let has_claims = kernel.nests.iter().any(|(_, nest)| !nest.trusted.is_empty());
        let caveat = if has_claims { "; if that breaks what the mark states, verify a program instead" } else { "" };
        format!("the input was {input}{caveat}")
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

/// How the exit status and the output compare.
pub fn ending(verdict: &Verdict) -> Vec<String> {
    let (original, rewritten) = (&verdict.original_status, &verdict.rewritten_status);
    if let Some(inputs) = &verdict.inputs {
        let call = |Generated { function, input, .. }: &Generated| format!(" in {function}, with {input}");
        let last = inputs.iter().rfind(|input| input.is_valid).map(call).unwrap_or_default();
        return Vec::from_iter((original != rewritten).then(|| format!("the calls ended with {rewritten}{last}")));
    }
    let status = match original == rewritten {
        true => format!("both programs ended with {original}"),
        false => format!("the original ended with {original}, the rewritten program with {rewritten}"),
    };
    let (harmless, real): (Vec<&Difference>, _) =
        verdict.differences.iter().partition(|difference| difference.is_harmless);
    let output = match (real.len(), harmless.len()) {
        (0, 0) => "the output is the same".into(),
        (0, varying) => format!("the output is the same, but for {}", count(varying, "varying line")),
        (differing, _) => format!("the output differs in {}", count(differing, "line")),
    };
    let mut lines = vec![status, output];
    for difference in if real.is_empty() { &harmless } else { &real }.iter().take(SHOWN_DIFFERENCES) {
        for (sign, text) in [('-', &difference.original), ('+', &difference.rewritten)] {
            lines.extend(text.iter().map(|text| format!("  {}:{} {sign} {text}", difference.stream, difference.line)));
        }
    }
    lines
}

pub fn races(races: &Races) -> Vec<String> {
    let summary = match races.findings.len() {
        0 => "Oclgrind finds no data race and no access out of bounds".into(),
        found => format!("Oclgrind makes {}; the first:", count(found, "report")),
    };
    let summary = Some(summary).filter(|_| races.unchecked.is_empty() || !races.findings.is_empty());
    races.unchecked.iter().cloned().chain(summary).chain(races.findings.first().cloned()).collect()
}

pub fn timing(timing: &Timing) -> String {
    let [host, transfers, kernels] = timing.totals();
    let marked = format!(
        "the marked code takes {host:.1} ms on the host; on the device, {transfers:.1} of transfers and {kernels:.1} of \
         kernels, after {:.0} to start",
        timing.startup_ms
    );
    match timing.original_ms.zip(timing.rewritten_ms) {
        Some((original, rewritten)) => {
            let gain = original / rewritten;
            format!(
                "{marked}\nthe whole run takes {original:.0} ms, and {rewritten:.0} ms offloaded: {gain:.2} times the speed"
            )
        }
        None => marked,
    }
}
