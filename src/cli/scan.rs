//! `scan`: the loops and functions that are worth a mark, best first.

use clap::Args;
use serde_json::{Value, json};

use super::args::Analysis;
use super::console::{Console, count};
use super::running::Running;
use super::table::{grouped, table};
use crate::base::Severity;
use crate::forecast::{Burden, Growth};
use crate::pipeline::{self, File, Message, Outcome, Request, Stop, Survey};
use crate::scan::{Profile, Ranked, State, add_marks, rank, to_mark};
use crate::verify::Trial;
use crate::workspace::sources::Sources;
use crate::workspace::{Disk, patch, write};

const LEGEND: &str = "\
A GPU that has started pays from n, taken for each of the code's sizes.
\"resident\" means only while the arrays stay on the device between calls.";
const SHOWN: usize = 20;
/// Below this, shares are rough.
const ENOUGH_SAMPLES: usize = 50;

#[derive(Args)]
#[command(after_help = "Examples:
  kernlift scan src -- -Iinclude                          rank by estimate
  kernlift scan --build make --run './sim 512'            rank by measured time
  kernlift scan sim.c --args 512 --mark --write           measure, and mark what is worth it")]
pub struct Scan {
    #[command(flatten)]
    analysis: Analysis,
    #[command(flatten)]
    running: Running,
    /// List everything, not only the best of each kind
    #[arg(long)]
    all: bool,
    /// Print the patch that marks what is ready and can gain
    #[arg(long)]
    mark: bool,
    /// With --mark, edit the files in place
    #[arg(long, requires = "mark")]
    write: bool,
    /// With --mark, mark at most this many, from the top
    #[arg(long, value_name = "NUMBER", requires = "mark")]
    top: Option<usize>,
}

pub fn scan(args: &Scan, console: &mut Console) -> Result<bool, Stop> {
    let settings = args.analysis.settings()?.or_working_folder();
    let Sources { sources, link_flags } = settings.sources()?;
    let request = settings.request(sources);
    let Survey { candidates, mut files, skipped } = pipeline::survey(&Disk::default(), &request)?;
    for (path, messages) in &skipped {
        let cause = pipeline::first_error(messages);
        console.note(&format!("skipped {}; give its flags after `--`, or with -p\n{cause}", console.name(path)));
    }
    let skipped_json = skipped.iter().map(|(path, messages)| json!({"file": console.name(path), "messages": messages}));
    console.field("skipped", Value::from_iter(skipped_json));

    let is_measured = args.running.run.is_some() || args.running.args.is_some();
    let trial = is_measured.then(|| args.running.trial(link_flags, &console.folder)).transpose()?;
    let profile = trial.map(|trial| measure(trial, &request, &files, console)).transpose()?;
    let obstacles = candidates.iter().filter_map(|each| each.finding.as_ref().err().cloned());
    console.findings(obstacles.map(|obstacle| Message { severity: Severity::Note, ..*obstacle }));
    let ranked = rank(candidates, profile.as_ref());
    console.field("samples", profile.map(|profile| profile.samples));
    console.field("candidates", Value::from_iter(ranked.iter().map(|each| to_json(each, console))));
    if !args.mark {
        console.print(&text(&ranked, args.all, console));
        return Ok(true);
    }

    let chosen = to_mark(&ranked, args.top.unwrap_or(usize::MAX));
    add_marks(&mut files, &chosen);
    console.field("marked", Value::from_iter(chosen.iter().map(|each| console.place_json(&each.candidate.place))));
    let names: Vec<String> =
        chosen.iter().map(|each| format!("{} ({})", what(each), console.place(&each.candidate.place))).collect();
    let outcome = Outcome { files, ..Outcome::default() };
    if chosen.is_empty() {
        console.note("nothing more is ready and worth a mark");
    } else if args.write {
        write::in_place(&outcome)?;
        console.note(&format!("marked {}", names.join(", ")));
    } else {
        let patch = patch::unified(outcome.changes(), &console.folder);
        console.print_bytes(&patch);
        console.field("patch", String::from_utf8(patch).ok());
    }
    Ok(true)
}

fn measure(trial: Trial, request: &Request, files: &[File], console: &Console) -> Result<Profile, Stop> {
    let profile = Profile::measure(&Trial { flags: vec!["-g".into()], ..trial }, request, files, &console.folder)?;
    if let Some(failure) = &profile.failure {
        console.note(&format!("the measured run ended with {failure}"));
    }
    if !profile.has_lines_of(files) {
        console.note(
            "the run has no line numbers of these files, so a loop gets the share of all its function's own code, \
             and an inlined function none\nbuild with -g, or pass --build COMMAND",
        );
    }
    if profile.samples < ENOUGH_SAMPLES {
        console.note(&format!("the shares rest on only {}; give a longer run", count(profile.samples, "sample")));
    }
    Ok(profile)
}

fn what(each: &Ranked) -> String {
    format!("{}{}", if each.candidate.is_function { "" } else { "loop in " }, each.candidate.function)
}

fn text(ranked: &[Ranked], shows_all: bool, console: &Console) -> String {
    let is_measured = ranked.iter().any(|each| each.share.is_some());
    let states = [State::Ready, State::NeedsClause, State::Blocked];
    let mut seen = [0; 3];
    let is_shown = |each: &&Ranked| {
        seen[each.state() as usize] += 1;
        shows_all || seen[each.state() as usize] <= SHOWN && each.share.is_none_or(|share| share >= 0.001)
    };
    let shown: Vec<&Ranked> = ranked.iter().filter(is_shown).collect();
    let row = |each: &&Ranked| {
        let share = format!("{:.1}%", 100.0 * each.share.unwrap_or(0.0));
        let per_byte = each.fit().map_or("-".into(), |fit| figure(fit.growth.work_per_byte()));
        let pays = each.fit().map_or("-".into(), |fit| pays(&fit.growth));
        vec![console.place(&each.candidate.place), what(each), share, per_byte, pays, verdict(each)]
    };
    let heading = ["place", "code", "time", "work/byte", "a GPU pays", "verdict"].map(String::from).to_vec();
    let mut rows: Vec<Vec<String>> = std::iter::once(heading).chain(shown.iter().map(row)).collect();
    rows.iter_mut().filter(|_| !is_measured).for_each(|row| drop(row.remove(2)));
    let mut lines = if shown.is_empty() { Vec::new() } else { table(&rows, 2..3 + usize::from(is_measured)) };

    let [ready, with_clause, blocked] = states.map(|state| seen[state as usize]);
    let hidden = ranked.len() - shown.len();
    let more = if hidden > 0 { format!("; --all lists {hidden} more") } else { String::new() };
    lines.push(format!("\n{ready} ready, {with_clause} ready with a clause, {blocked} blocked{more}"));
    if shown.iter().any(|each| each.fit().is_some()) {
        lines.push(LEGEND.into());
    }
    let worthy = to_mark(ranked, usize::MAX).len();
    lines.extend((worthy > 0).then(|| format!("--mark --write adds {}.", count(worthy, "mark"))));
    lines.join("\n").trim_start().into()
}

/// With two significant digits at least.
fn figure(number: f64) -> String {
    match number {
        ..1.0 => format!("{number:.2}"),
        ..10.0 => format!("{number:.1}"),
        ..1e7 => grouped(number.round() as u64),
        _ => format!("{number:.1e}"),
    }
}

fn pays(growth: &Growth) -> String {
    let from = |size| if growth.is_fixed() { "at its size".into() } else { format!("from n = {}", grouped(size)) };
    match (growth.break_even(Burden::Transfers), growth.break_even(Burden::Resident)) {
        (Some(size), _) => from(size),
        (None, Some(size)) => format!("{}, resident", from(size)),
        (None, None) if growth.is_fixed() => "not at its size".into(),
        (None, None) => "never".into(),
    }
}

fn verdict(each: &Ranked) -> String {
    let state = match &each.candidate.finding {
        Ok(fit) => {
            fit.clause.as_ref().map_or("ready".into(), |clause| format!("ready with `{clause}`, if that is true"))
        }
        Err(problem) => format!("blocked, {} at line {}: {}", problem.code, problem.place.line, problem.text),
    };
    if each.candidate.is_marked { format!("marked; {state}") } else { state }
}

fn to_json(each: &Ranked, console: &Console) -> Value {
    let (candidate, growth) = (&each.candidate, each.fit().map(|fit| &fit.growth));
    let break_even = |growth: &Growth| {
        json!({
            "fixed": growth.is_fixed(),
            "resident": growth.break_even(Burden::Resident),
            "with_transfers": growth.break_even(Burden::Transfers),
            "with_start": growth.break_even(Burden::TransfersAndStart),
        })
    };
    json!({
        "function": candidate.function,
        "kind": if candidate.is_function { "function" } else { "loop" },
        "place": console.place_json(&candidate.place),
        "last_line": candidate.lines.end(),
        "state": match each.state() {
            State::Ready => "ready",
            State::NeedsClause => "clause",
            State::Blocked => "blocked",
        },
        "marked": candidate.is_marked,
        "clause": each.fit().and_then(|fit| fit.clause.as_ref()),
        "obstacle": candidate.finding.as_ref().err().map(|problem| console.message_json(problem)),
        "work_per_byte": growth.map(Growth::work_per_byte),
        "break_even": growth.map(break_even),
        "share": each.share,
    })
}
