//! What becomes of marked code: a hint after each loop's header, and the plan on hover.

use std::ops::Range;

use gen_lsp_types::{Hover, HoverParams, InlayHint, InlayHintParams, MarkupContent, MarkupKind};

use super::Answer;
use super::analysis::Analysis;
use super::diagnostics::{self, short};
use super::server::Job;
use crate::base::Severity;
use crate::pipeline::{Kernel, Outcome, Place};

pub fn hints(job: &Job, params: InlayHintParams) -> Answer<Option<Vec<InlayHint>>> {
    let Some(document) = job.document(&params.text_document.uri) else { return Ok(None) };
    let (analysis, wanted) = (job.analysis(document)?, document.text.bytes(params.range));
    let mut verdicts = Vec::new();
    for (place, report) in analysis.outcome.iter().flat_map(|it| &it.kernels).flat_map(|kernel| &kernel.loops) {
        let header = (place.path == document.path).then(|| header(&analysis, place));
        verdicts.extend(header.map(|header| (header.end, report.word(), report.summary())));
    }
    for (message, range) in diagnostics::messages(&analysis).filter(|(it, _)| it.severity == Severity::Error) {
        let mut loops = document.outline().around(range.start).filter(|item| item.function.is_none());
        let first = loops.find(|item| document.outline().mark_at(item.range.start).is_some());
        verdicts.extend(first.map(|item| (item.header.end, "refused", message.text.clone())));
    }
    verdicts.retain(|(at, ..)| (wanted.start..=wanted.end).contains(at));
    // A loop that is split in two, or a helper's that is called twice, has several verdicts.
    verdicts.sort();
    verdicts.dedup();
    let hint = |verdicts: &[(usize, &str, String)]| {
        let mut words = Vec::from_iter(verdicts.iter().map(|(_, word, _)| *word));
        words.dedup();
        InlayHint {
            position: document.text.position(verdicts[0].0),
            label: words.join(", ").into(),
            tooltip: Some(Vec::from_iter(verdicts.iter().map(|(.., why)| why.as_str())).join("\n").into()),
            padding_left: Some(true),
            padding_right: None,
            kind: None,
            text_edits: None,
            data: None,
        }
    };
    Ok(Some(verdicts.chunk_by(|a, b| a.0 == b.0).map(hint).collect()))
}

/// The header of the loop or function at a place in the document; the place itself if a macro hides that.
fn header(analysis: &Analysis, place: &Place) -> Range<usize> {
    let (range, items) = (analysis.document.text.find(place), &analysis.document.outline().items);
    items.iter().rfind(|item| item.header.contains(&range.start)).map_or(range, |item| item.header.clone())
}

pub fn hover(job: &Job, params: HoverParams) -> Answer<Option<Hover>> {
    let place = params.text_document_position_params;
    let Some(document) = job.document(&place.text_document.uri) else { return Ok(None) };
    let (analysis, at) = (job.analysis(document)?, document.text.offset(place.position));
    let Ok(outcome) = &analysis.outcome else { return Ok(None) };
    let mark = document.outline().marks.iter().find(|mark| mark.range.contains(&at));
    let hit = |place: &Place| {
        let header = (place.path == document.path).then(|| header(&analysis, place))?;
        let on_mark = mark.filter(|mark| mark.covers.contains(&header.start)).map(|mark| mark.range.clone());
        on_mark.or(header.contains(&at).then_some(header))
    };
    let found = outcome.kernels.iter().find_map(|kernel| {
        let mut places = std::iter::once(&kernel.place).chain(kernel.loops.iter().map(|(place, _)| place));
        Some((kernel, places.find_map(hit)?))
    });
    Ok(found.map(|(kernel, range)| {
        let lines = plan(kernel, outcome, &analysis);
        let contents = match job.server.client.can.markdown_hover {
            true => MarkupContent::new(MarkupKind::Markdown, lines.iter().map(|line| escaped(line) + "\n").collect()),
            false => MarkupContent::new(MarkupKind::PlainText, lines.join("\n")),
        };
        Hover { contents: contents.into(), range: Some(document.text.range(range)) }
    }))
}

/// Lines that read well as plain text and as Markdown.
fn plan(kernel: &Kernel, outcome: &Outcome, analysis: &Analysis) -> Vec<String> {
    let name = |place: &Place| {
        if place.path == analysis.document.path { format!("line {}", place.line) } else { short(place) }
    };
    let mut lines = vec![format!("kernel {}", kernel.summary()), String::new()];
    lines.extend(kernel.loops.iter().map(|(place, report)| format!("- {}: {}", name(place), report.summary())));
    for (place, nest) in &kernel.nests {
        lines.extend([
            String::new(),
            format!("The nest at {} runs as `{}`", name(place), nest.kernels.join("`, `")),
            String::new(),
        ]);
        lines.extend(nest.arrays.iter().map(|it| format!("- `{}`, {}: {}", it.name, it.direction(), it.extent)));
        for (verb, facts) in [("checks", &nest.checks), ("relies on", &nest.trusted), ("reorders", &nest.reordered)] {
            lines.extend(facts.iter().map(|fact| format!("- {verb}: {fact}")));
        }
    }
    let kept = Vec::from_iter(outcome.regions.iter().filter(|it| it.is_kept).map(|region| name(&region.place)));
    if !kept.is_empty() {
        lines.extend([String::new(), format!("The program keeps arrays on the device across {}.", kept.join(", "))]);
    }
    lines
}

/// Keeps C's `*`, `[` and `<` from being read as Markdown, outside the code spans that protect them already.
fn escaped(line: &str) -> String {
    let is_paired = line.matches('`').count().is_multiple_of(2);
    let (mut text, mut is_code) = (String::new(), false);
    for letter in line.chars() {
        if letter == '`' && is_paired {
            is_code = !is_code;
        } else if !is_code && "\\`*_[]<>&~!".contains(letter) {
            text.push('\\');
        }
        text.push(letter);
    }
    text
}
