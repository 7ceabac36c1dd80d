//! A verdict as one web page, without scripts or other files.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::super::console::Console;
use super::super::listing::{self, Excerpt, Line};
use super::super::regions;
use super::words;
use crate::base::Severity;
use crate::ir::ArrayReport;
use crate::pipeline::{Kernel, Outcome};
use crate::verify::{Timing, Verdict};

const STYLE: &str = include_str!("page.css");

/// `verdict` is what stopped the verification, if it has none.
pub fn page(outcome: &Outcome, verdict: Result<&Verdict, &str>, console: &Console) -> String {
    let passes = verdict.is_ok_and(Verdict::passes) && !outcome.is_refused();
    let (result, class) = if passes { ("PASSED", "good") } else { ("FAILED", "bad") };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "kernlift verify: " (result) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "kernlift verify: " span class=(class) { (result) } }
                @if let Ok(verdict) = verdict {
                    @for line in words::setting(verdict, console) { p.faint { (line) } }
                    (table(&words::rows(&verdict.kernels, console)))
                }
                (findings(outcome, verdict, console))
                @if let Some(timing) = verdict.ok().and_then(|verdict| verdict.timing.as_ref()) { (chart(timing)) }
                @if !outcome.kernels.is_empty() {
                    h2 { "Source" }
                    @for kernel in &outcome.kernels { (source(kernel, console)) }
                    @for region in &outcome.regions { pre { (regions::text(region, console)) } }
                    h2 { "Kernels" }
                    (kernel_files(outcome, verdict.ok(), console))
                }
            }
        }
    };
    page.into_string() + "\n"
}

/// Text in which backticks enclose code.
fn prose(text: &str) -> Markup {
    html! { @for (position, part) in text.split('`').enumerate() { @if position % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn table(rows: &[Vec<String>]) -> Markup {
    let class = |column: usize, text: &str| match text {
        _ if words::NUMBERS.contains(&column) => Some("number"),
        "ok" if column >= words::NUMBERS.end => Some("good"),
        "FAILED" if column >= words::NUMBERS.end => Some("bad"),
        _ => None,
    };
    html! { .wide { table {
        thead { tr { @for (column, text) in rows[0].iter().enumerate() { th class=[class(column, text)] { (text) } } } }
        tbody { @for row in &rows[1..] {
            tr { @for (column, text) in row.iter().enumerate() { td class=[class(column, text)] { (text) } } }
        } }
    } } }
}

fn findings(outcome: &Outcome, verdict: Result<&Verdict, &str>, console: &Console) -> Markup {
    let mut found: Vec<(bool, Vec<String>)> = Vec::new();
    found.extend(outcome.messages.iter().map(|message| {
        let first = format!("{}: {}: {}", console.place(&message.place), message.code, message.text);
        (message.severity != Severity::Error, std::iter::once(first).chain(message.help.clone()).collect())
    }));
    match verdict {
        Err(stop) => found.push((false, stop.lines().map(String::from).collect())),
        Ok(verdict) => {
            found.push((true, verdict.runtime_messages.clone()));
            found.extend(verdict.kernels.iter().map(|each| (each.calls.passes(), words::remarks(each, verdict))));
            found.push((verdict.ends_alike(), words::ending(verdict)));
            found.extend(verdict.races.iter().map(|races| (races.passes(), words::races(races))));
        }
    }
    found.retain(|(_, lines)| !lines.is_empty());
    let (remarks, errors): (Vec<_>, Vec<_>) = found.into_iter().partition(|(is_harmless, _)| *is_harmless);
    html! {
        h2 { "Errors" }
        @for (_, lines) in &errors { pre.problem { (lines.join("\n")) } }
        @if errors.is_empty() { p.good { "None." } }
        @for line in remarks.iter().flat_map(|(_, lines)| lines) { p.faint { (prose(line)) } }
    }
}

fn milliseconds(time: f64) -> String {
    format!("{time:.*} ms", if time < 1.0 { 3 } else { usize::from(time < 100.0) })
}

/// Each pair of bars has a scale of its own.
fn chart(timing: &Timing) -> Markup {
    let pair = |title: &str, host: f64, parts: &[(&str, &str, f64)]| {
        let device: f64 = parts.iter().map(|(.., time)| time).sum();
        let width = |time: f64| format!("width: {:.2}%", 100.0 * time / host.max(device).max(1e-9));
        html! {
            h3 { (title) }
            span { "host" } .bar { span.host style=(width(host)) {} } span.number { (milliseconds(host)) }
            span { "device" }
            .bar { @for (class, name, time) in parts { span class=(class) title=(name) style=(width(*time)) {} } }
            span.number { (milliseconds(device)) }
            .parts.faint { @for (class, name, time) in parts {
                span { span class={ "key " (class) } {} (name) " " (milliseconds(*time)) }
            } }
        }
    };
    let calls = |transfers, kernels| [("transfer", "transfers", transfers), ("kernel", "kernels", kernels)];
    let [host, transfers, kernels] = timing.totals();
    let with_start = [&[("start", "start-up", timing.startup_ms)], &calls(transfers, kernels)[..]].concat();
    html! {
        h2 { "Time" }
        .chart {
            (pair("All marked code, with the start-up", host, &with_start))
            @for each in &timing.kernels { (pair(&each.name, each.host_ms, &calls(each.transfer_ms, each.kernel_ms))) }
        }
        @for line in words::timing(timing).lines().skip(1) { p { (line) } }
        p.faint { "One run, with every call on the device. Each pair of bars has its own scale." }
    }
}

fn source(kernel: &Kernel, console: &Console) -> Markup {
    html! {
        h3 { (prose(&kernel.summary())) }
        @for Excerpt { path, lines } in listing::excerpts(kernel) {
            p.faint { (console.name(path)) }
            .listing { @for (number, line) in &lines { span.line { (number) } span.code { (line.text) } (notes(line)) } }
        }
    }
}

fn notes(line: &Line) -> Markup {
    let array = |array: &ArrayReport| format!("`{}` {}: {}", array.name, array.direction(), array.extent);
    html! {
        @for (_, report) in &line.loops { .note.parallel[report.is_parallel] { (prose(&report.summary())) } }
        @for (_, nest) in &line.nests {
            dl.note.nest { @for (heading, lines) in listing::sections(nest, array) {
                dt { (heading) } @for line in lines { dd { (prose(&line)) } }
            } }
        }
    }
}

fn kernel_files(outcome: &Outcome, verdict: Option<&Verdict>, console: &Console) -> Markup {
    let files = outcome.files.iter().filter(|file| file.holds_kernels()).filter_map(|file| {
        let is_edited = verdict.is_some_and(|verdict| verdict.edited_kernel_files.contains(&file.path));
        Some((console.name(&file.path), if is_edited { &file.before } else { &file.after }.as_deref()?))
    });
    html! { @for (name, text) in files { details open { summary { (name) } pre { (String::from_utf8_lossy(text)) } } } }
}
