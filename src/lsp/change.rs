//! What each action does to the project's files.

use std::ops::Range;

use gen_lsp_types::Uri;
use serde::{Deserialize, Serialize};

use super::buffers::{Document, Overlay};
use super::diagnostics::short;
use super::progress::Progress;
use super::server::{Job, guarded, with_own_threads};
use super::{Answer, describe, outdated, refusal};
use crate::base::{Edit, Severity};
use crate::pipeline::{self, File, Outcome, Stop};

/// So many are rewritten before a progress bar could be read.
const FEW_FILES: usize = 8;

/// What the editor keeps of an action until the user chooses it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub uri: Uri,
    /// The version that `edit` is for.
    pub version: i32,
    /// Replaces some bytes of the document first.
    pub edit: Option<(Range<usize>, String)>,
    pub then: Then,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Then {
    Nothing,
    Rewrite,
    Revert,
}

impl Change {
    pub fn new(document: &Document, edit: Option<Edit>, then: Then) -> Change {
        let edit = edit.map(|edit| (edit.range, String::from_utf8_lossy(&edit.text).into()));
        Change { uri: document.uri.clone(), version: document.version, edit, then }
    }

    /// The files that change, from what the editor holds now.
    pub fn files(&self, job: &Job) -> Answer<Vec<File>> {
        let is_current = |it: &&std::sync::Arc<Document>| self.edit.is_none() || it.version == self.version;
        let document = job.document(&self.uri).filter(is_current).ok_or_else(outdated)?;
        let (before, after) = (document.bytes(), self.edited(document)?);
        let mut files = Vec::new();
        if self.then != Then::Nothing {
            let outcome = with_own_threads(|| guarded(|| self.run_pipeline(job, document, &after)));
            if job.is_outdated() {
                return Err(outdated());
            }
            files = outcome.map_err(|stop| refusal(describe(&stop)))?.files;
        }
        match files.iter_mut().find(|file| file.path == document.path) {
            Some(file) => file.before = Some(before),
            None => files.push(File {
                path: document.path.clone(),
                before: Some(before),
                after: Some(after),
                units: Vec::new(),
            }),
        }
        files.retain(File::is_changed);
        Ok(files)
    }

    fn edited(&self, document: &Document) -> Answer<Vec<u8>> {
        let Some((range, new)) = &self.edit else { return Ok(document.bytes()) };
        let old = &document.text.string;
        let (head, tail) = old.get(..range.start).zip(old.get(range.end..)).ok_or_else(outdated)?;
        Ok(document.bytes_of(&[head, new, tail].concat()))
    }

    fn run_pipeline(&self, job: &Job, document: &Document, text: &[u8]) -> Result<Outcome, Stop> {
        let (projects, buffers) = (&job.server.projects, &job.buffers);
        projects.forget();
        let project = projects.of(document, buffers)?;
        let request = project.whole_request(document, buffers);
        let mut texts = buffers.texts();
        texts.insert(document.path.clone(), text.into());
        let is_abandoned = || job.is_cancelled() || job.is_outdated();
        let overlay = Overlay::new(texts, &is_abandoned);
        if self.then == Then::Revert {
            let mut outcome = pipeline::revert(&overlay, &request.sources)?;
            outcome.files.retain(|file| !file.loses_edits());
            return Ok(outcome);
        }
        let client = &job.server.client;
        // An editor that can do neither has its edits made while it lists actions, which it does unasked.
        let is_long = request.sources.len() > FEW_FILES && (client.can.resolves_edits || client.can.applies_edits);
        let message = format!("rewriting {} files", request.sources.len());
        let progress = is_long.then(|| Progress::begin(job, None, "kernlift", &message));
        let outcome = guarded(|| pipeline::confirmed_rewrite(&overlay, &request));
        progress.into_iter().for_each(|progress| progress.end("done"));
        let outcome = outcome?;
        let is_own = |message: &&pipeline::Message| self.is_about_new_mark(message, document);
        let errors = || outcome.messages.iter().filter(|message| message.severity == Severity::Error);
        if let Some(error) = errors().find(is_own).or(errors().next().filter(|_| !project.settings.keep_going)) {
            let help = error.help.as_ref().map(|help| format!(". Help: {help}")).unwrap_or_default();
            let place = self.before_edit(&error.place, document);
            return Err(Stop::Refused(format!("{}: {} [{}]{help}", short(&place), error.text, error.code)));
        }
        if let Some(file) = outcome.files.iter().find(|file| file.loses_edits()) {
            return Err(Stop::Refused(format!(
                "your edits to {} would be lost; move the file away, or run `kernlift rewrite --write --force`",
                file.path.display()
            )));
        }
        Ok(outcome)
    }

    /// The line at which the edit starts, and how many lines it adds.
    fn lines(&self, document: &Document) -> Option<(u32, i32)> {
        let (range, new) = self.edit.as_ref()?;
        let breaks = |text: &str| text.matches('\n').count() as i32;
        Some((
            document.text.position(range.start).line + 1,
            breaks(new) - breaks(document.text.string.get(range.clone())?),
        ))
    }

    fn is_about_new_mark(&self, message: &pipeline::Message, document: &Document) -> bool {
        let Some((Range { start, .. }, _)) = self.edit.as_ref().filter(|(range, _)| range.is_empty()) else {
            return false;
        };
        let Some(item) = document.outline().items.iter().find(|item| item.range.start >= *start) else { return false };
        let lines = document.text.position(*start).line + 1..=document.text.position(item.header.end).line + 1;
        let mut places = message.origins.iter().chain([&message.place]);
        places.any(|place| place.path == document.path && lines.contains(&self.before_edit(place, document).line))
    }

    /// A refused edit is not made, so the user still sees the old line numbers.
    fn before_edit(&self, place: &pipeline::Place, document: &Document) -> pipeline::Place {
        let shift = self.lines(document).filter(|(first, _)| place.path == document.path && place.line > *first);
        pipeline::Place {
            line: place.line.saturating_add_signed(shift.map_or(0, |(_, added)| -added)),
            ..place.clone()
        }
    }
}
