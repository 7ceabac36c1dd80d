//! The code actions and lenses on offer. Listing them runs no compiler.

use std::ops::Range;
use std::sync::Arc;

use gen_lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, CodeActionResponse, CodeLens, CodeLensParams, Command, Diagnostic,
};
use serde_json::json;

use super::buffers::Document;
use super::change::{Change, Then};
use super::commands::{APPLY, OPEN_KERNEL, PREVIEW, VERIFY, WRITE};
use super::outline::{Item, Mark, Outline};
use super::server::Job;
use super::{Answer, diagnostics, edits, parse};
use crate::base::{Edit, Severity};
use crate::source::edits::{TAG, clauses, mark};

const QUICK_FIX: &str = "quickfix";
const OFFLOAD: &str = "refactor.rewrite.kernlift.offload";
const DIFF: &str = "refactor.rewrite.kernlift.preview";
const MARK: &str = "refactor.rewrite.kernlift.mark";
const REGENERATE: &str = "refactor.rewrite.kernlift.regenerate";
const REVERT: &str = "refactor.rewrite.kernlift.revert";
pub const KINDS: [&str; 6] = [QUICK_FIX, OFFLOAD, DIFF, MARK, REGENERATE, REVERT];

struct Offer {
    title: String,
    kind: &'static str,
    change: Change,
    fixes: Option<Diagnostic>,
}

pub fn list(job: &Job, params: CodeActionParams) -> Answer<Option<Vec<CodeActionResponse>>> {
    let Some(document) = job.document(&params.text_document.uri) else { return Ok(None) };
    let selection = document.text.bytes(params.range);
    let mut offers = fixes(job, document, &selection, &params.context.diagnostics)?;
    offers.extend(refactorings(document, selection.start));
    if let Some(only) = &params.context.only {
        let covers = |wanted: &CodeActionKind, kind: &str| {
            let wanted = wanted.to_string();
            wanted.is_empty() || kind.strip_prefix(&wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        offers.retain(|offer| only.iter().any(|wanted| covers(wanted, offer.kind)));
    }
    Ok(Some(offers.into_iter().filter_map(|offer| deliver(job, offer)).collect()))
}

fn refactorings(document: &Document, at: usize) -> Vec<Offer> {
    let outline = document.outline();
    let offer =
        |title: String, kind, edit, then| Offer { title, kind, change: Change::new(document, edit, then), fixes: None };
    let mut offers = Vec::new();
    if outline.mark_at(at).is_none() {
        let targets = targets(outline, at);
        for (words, kind, then) in [
            ("Offload to GPU", OFFLOAD, Then::Rewrite),
            ("Preview as a diff", DIFF, Then::Rewrite),
            ("Mark only, to see the verdict", MARK, Then::Nothing),
        ] {
            offers.extend(targets.iter().map(|item| {
                let edit = mark(&outline.written, item.range.start, &[]);
                offer(format!("{words}: {}", item.name(&outline.written)), kind, Some(edit), then)
            }));
        }
    }
    let is_rewritten = document.text.string.contains(TAG);
    let own = outline.mark_at(at);
    // Elsewhere in a file, these would keep the editor's light bulb on for good.
    let line = &document.text.string[outline.written.line_around(at)];
    if own.is_some() || is_rewritten && (outline.marks.is_empty() || line.contains("kernlift")) {
        let (title, kind) =
            if is_rewritten { ("Regenerate the GPU code", REGENERATE) } else { ("Offload to GPU: all marks", OFFLOAD) };
        offers.push(offer(title.into(), kind, None, Then::Rewrite));
        offers.push(offer("Preview as a diff: all marks".into(), DIFF, None, Then::Rewrite));
        if is_rewritten {
            offers.push(offer("Revert all generated code, and keep the marks".into(), REVERT, None, Then::Revert));
            let unmark = |own| {
                offer(
                    "Remove this mark and its generated code".into(),
                    REVERT,
                    Some(removal(outline, own)),
                    Then::Rewrite,
                )
            };
            offers.extend(own.map(unmark));
        }
    }
    offers
}

/// The function and the outermost loop around an offset, and a loop whose header it is in. That one comes first.
fn targets(outline: &Outline, at: usize) -> Vec<&Item> {
    let around = Vec::from_iter(outline.around(at));
    let on_line = |item: &&&Item| outline.written.line_of(at) <= outline.written.line_of(item.header.end);
    let pointed = around.iter().rfind(|item| item.header.contains(&at)).or(around.iter().find(on_line));
    let mut targets = Vec::from_iter(pointed.copied());
    targets.extend(around.iter().take(2).rev().filter(|item| Some(*item) != pointed));
    // A function without a loop may still reach one through a call, but that is rarely meant from inside it.
    targets.retain(|item| {
        Some(item) == pointed
            || outline.items.iter().any(|inner| inner.function.is_none() && item.range.contains(&inner.range.start))
    });
    targets
}

fn removal(outline: &Outline, mark: &Mark) -> Edit {
    let (written, range) = (&outline.written, &mark.range);
    let line_end = written.line_around(range.end).end;
    Edit::delete(match written.bare_line_start(range.start) {
        Some(start) if written.text[range.end..line_end].trim_ascii().is_empty() => start..line_end,
        _ => range.start..range.end + usize::from(written.text.get(range.end) == Some(&b' ')),
    })
}

fn fixes(job: &Job, document: &Arc<Document>, selection: &Range<usize>, shown: &[Diagnostic]) -> Answer<Vec<Offer>> {
    let (outline, client) = (document.outline(), &job.server.client);
    let is_shown = shown.iter().any(|it| it.source.as_deref() == Some(diagnostics::SOURCE));
    let ready = || job.server.schedule.state().analyses.get(&document.path).cloned();
    let analysis = if is_shown { Some(job.analysis(document)?) } else { ready() };
    let Some(analysis) = analysis.filter(|analysis| Arc::ptr_eq(&analysis.document, document)) else {
        return Ok(Vec::new());
    };
    let lines = |range: &Range<usize>| outline.written.line_of(range.start)..=outline.written.line_of(range.end);
    let is_near = |range: &Range<usize>| {
        lines(range).start() <= lines(selection).end() && lines(selection).start() <= lines(range).end()
    };
    let mut offers = Vec::new();
    for (message, range) in diagnostics::messages(&analysis) {
        let Some(clause) = message.clause() else { continue };
        let origins = message.origins.iter().filter(|origin| origin.path == document.path);
        let origins = origins.map(|origin| document.text.find(origin).start);
        let Some(own) = std::iter::once(range.start).chain(origins).find_map(|at| outline.mark_at(at)) else {
            continue;
        };
        if is_near(&range) || is_near(&own.range) {
            let diagnostic = diagnostics::convert((message, range), document, &job.buffers, client);
            offers.extend(spellings(clause, outline, own).into_iter().map(|clause| Offer {
                title: format!("Add `{clause}` to the mark"),
                kind: QUICK_FIX,
                change: Change::new(
                    document,
                    Some(clauses(&outline.written, own.range.clone(), &clause)),
                    Then::Nothing,
                ),
                fixes: Some(diagnostic.clone()),
            }));
        }
    }
    if let Some(stale) = diagnostics::staleness(&analysis).filter(|it| is_near(&document.text.bytes(it.range))) {
        let change = Change::new(document, None, Then::Rewrite);
        offers.push(Offer {
            title: "Regenerate the stale GPU code".into(),
            kind: QUICK_FIX,
            change,
            fixes: Some(stale),
        });
    }
    Ok(offers)
}

/// Only the user knows a length. It is often a parameter, and else the word stays to be typed over.
fn spellings(clause: &str, outline: &Outline, own: &Mark) -> Vec<String> {
    let function = outline.around(own.covers.end - 1).find_map(|item| item.function.as_ref());
    let names = function.filter(|_| clause.contains("LENGTH")).into_iter().flat_map(|it| &it.integer_parameters);
    names.map(|name| clause.replace("LENGTH", name)).chain([clause.into()]).collect()
}

/// Puts an offer in the cheapest form that the editor can carry out.
fn deliver(job: &Job, Offer { title, kind, change, fixes }: Offer) -> Option<CodeActionResponse> {
    let can = &job.server.client.can;
    let by_command = command(&title, if kind == DIFF { PREVIEW } else { APPLY }, &change);
    if !can.action_literals && (can.applies_edits || kind == DIFF) {
        return Some(by_command.into());
    }
    let (kind_name, diagnostics) = (Some(CodeActionKind::new(kind)), fixes.map(|fixed| vec![fixed]));
    let mut action = CodeAction { title, kind: kind_name, diagnostics, ..CodeAction::default() };
    let is_slow = change.then != Then::Nothing;
    if kind != DIFF && is_slow && can.resolves_edits && can.deletes_files {
        action.data = Some(json!(change));
    } else if kind == DIFF || is_slow && can.applies_edits {
        action.command = Some(by_command);
    } else {
        let (edit, rest) = edits::split(change.files(job).ok()?, &job.buffers, can);
        action.edit = Some(edit);
        action.command = (!rest.is_empty()).then(|| command(&action.title, WRITE, &job.server.scratch.keep(rest)));
    }
    Some(action.into())
}

fn command(title: &str, name: &str, argument: &impl serde::Serialize) -> Command {
    Command { title: title.into(), command: name.into(), arguments: Some(vec![json!(argument)]), tooltip: None }
}

pub fn resolve(job: &Job, mut action: CodeAction) -> Answer<CodeAction> {
    if let Some(data) = action.data.clone() {
        let files = parse::<Change>(data)?.files(job)?;
        action.edit = Some(edits::split(files, &job.buffers, &job.server.client.can).0);
    }
    Ok(action)
}

pub fn lenses(job: &Job, params: CodeLensParams) -> Answer<Option<Vec<CodeLens>>> {
    let Some(document) = job.document(&params.text_document.uri) else { return Ok(None) };
    let analysis = job.analysis(document)?;
    let mut lenses = Vec::new();
    let is_refused = diagnostics::messages(&analysis).any(|(message, _)| message.severity == Severity::Error);
    let can_rewrite = job.server.client.can.applies_edits && !is_refused;
    let rewrite = Change::new(document, None, Then::Rewrite);
    let has_kernels = document.kernel_file().is_some();
    let kernels = analysis.outcome.iter().flat_map(|outcome| &outcome.kernels);
    for kernel in kernels.filter(|kernel| kernel.place.path == document.path) {
        let head = document.text.find(&kernel.place);
        let range = document.outline().mark_at(head.start).map_or(head, |mark| mark.range.clone());
        let launched = kernel.nests.iter().flat_map(|(_, nest)| &nest.kernels);
        // Probes and other preparations add to the main kernel's name.
        let target = json!({"uri": document.uri, "kernel": launched.min_by_key(|name| name.len())});
        let commands = [
            (can_rewrite && !has_kernels).then(|| command("Offload to GPU", APPLY, &rewrite)),
            (can_rewrite && analysis.is_stale()).then(|| command("Regenerate", APPLY, &rewrite)),
            has_kernels.then(|| command("Open kernel", OPEN_KERNEL, &target)),
            Some(command("Verify", VERIFY, &target)),
        ];
        // A lens spans one line.
        let range = document.text.range(range.start..range.start);
        lenses.extend(commands.into_iter().flatten().map(|it| CodeLens { range, command: Some(it), data: None }));
    }
    Ok(Some(lenses))
}
