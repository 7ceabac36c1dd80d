//! The pipeline's messages, as the editor underlines them.

use std::ops::Range;

use gen_lsp_types::{self as lsp, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location};

use super::analysis::Analysis;
use super::buffers::{Buffers, Document};
use super::client::Client;
use super::describe;
use crate::base::Severity;
use crate::pipeline::{Message, Place, Stop};

pub const SOURCE: &str = "kernlift";

pub fn publish(document: &Document, diagnostics: Vec<Diagnostic>, client: &Client) {
    let (uri, version) = (document.uri.clone(), client.can.versioned_diagnostics.then_some(document.version));
    client.notify::<lsp::PublishDiagnosticsNotification>(lsp::PublishDiagnosticsParams { uri, version, diagnostics });
}

pub fn all(analysis: &Analysis, buffers: &Buffers, client: &Client) -> Vec<Diagnostic> {
    let document = &analysis.document;
    let mut found = Vec::from_iter(messages(analysis).map(|it| convert(it, document, buffers, client)));
    found.extend(staleness(analysis));
    if let Err(stop) = &analysis.outcome
        && let Some(mark) = document.outline().marks.first()
    {
        // Errors in the C are for the C language server to show.
        let severity =
            if matches!(stop, Stop::InvalidC(_)) { DiagnosticSeverity::Hint } else { DiagnosticSeverity::Error };
        found.push(plain(document, mark.range.clone(), severity, format!("not analysed: {}", describe(stop))));
    }
    found
}

/// The messages to show in the document, each with its bytes there. One about a helper elsewhere goes to the mark.
pub fn messages(analysis: &Analysis) -> impl Iterator<Item = (&Message, Range<usize>)> {
    let document = &analysis.document;
    analysis.outcome.iter().flat_map(|outcome| &outcome.messages).filter_map(|message| {
        let place = std::iter::once(&message.place).chain(&message.origins).find(|it| it.path == document.path)?;
        Some((message, document.text.find(place)))
    })
}

pub fn staleness(analysis: &Analysis) -> Option<Diagnostic> {
    let document = analysis.is_stale().then_some(&analysis.document)?;
    let range = document.outline().marks.first().map_or(0..0, |mark| mark.range.clone());
    Some(plain(document, range, DiagnosticSeverity::Warning, "the generated code is out of date; regenerate it".into()))
}

fn plain(document: &Document, range: Range<usize>, severity: DiagnosticSeverity, text: String) -> Diagnostic {
    let range = document.text.range(range);
    Diagnostic {
        range,
        severity: Some(severity),
        source: Some(SOURCE.into()),
        message: text.into(),
        ..Diagnostic::default()
    }
}

pub fn convert(
    (message, range): (&Message, Range<usize>),
    document: &Document,
    buffers: &Buffers,
    client: &Client,
) -> Diagnostic {
    let mut labels = Vec::from_iter(message.labels.iter().map(|(place, text)| (place, text.as_str())));
    if message.place.path != document.path && labels.iter().all(|(place, _)| **place != message.place) {
        labels.insert(0, (&message.place, "here"));
    }
    let mut lines = vec![message.text.clone()];
    if !client.can.related_places {
        lines.extend(labels.drain(..).map(|(place, text)| format!("{}: {text}", short(place))));
    }
    lines.extend(message.help.iter().map(|help| format!("help: {help}")));
    let related = |(place, text): (&Place, &str)| {
        let range = buffers.with_text(&place.path, |text| text.range(text.find(place)));
        DiagnosticRelatedInformation::new(Location::new(buffers.uri(&place.path), range), text.into())
    };
    let severity =
        if message.severity == Severity::Error { DiagnosticSeverity::Error } else { DiagnosticSeverity::Information };
    Diagnostic {
        code: Some(message.code.to_string().into()),
        related_information: (!labels.is_empty()).then(|| labels.into_iter().map(related).collect()),
        ..plain(document, range, severity, lines.join("\n"))
    }
}

/// "foo.c:12".
pub fn short(place: &Place) -> String {
    format!("{}:{}", place.path.file_name().unwrap_or_default().display(), place.line)
}
