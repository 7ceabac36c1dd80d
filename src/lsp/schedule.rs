//! When documents are analysed.
//!
//! An edit has its document reviewed at once. After a pause, the whole project is rewritten in memory, which adds what
//! only that can tell: calls that stay as they are, regions, and whether the generated code is current.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gen_lsp_types::{CodeLensRefreshRequest, InlayHintRefreshRequest, MessageType};

use super::analysis::{self, Analysis};
use super::buffers::{Buffers, Document, Overlay};
use super::server::{Server, guarded};
use super::{diagnostics, lock};
use crate::pipeline::{self, Outcome, Source, Stop};

const PAUSE: Duration = Duration::from_millis(400);
/// A project that takes longer is rewritten only when a file is opened or saved.
const SLOW: Duration = Duration::from_secs(1);

pub struct State {
    pub buffers: Buffers,
    pub analyses: HashMap<PathBuf, Arc<Analysis>>,
    edited: BTreeSet<PathBuf>,
    /// When all open documents are due.
    sweep_at: Option<Instant>,
    has_saved: bool,
    is_closed: bool,
}

impl State {
    pub fn holds(&self, document: &Arc<Document>) -> bool {
        self.buffers.documents.get(&document.path).is_some_and(|open| Arc::ptr_eq(open, document))
    }

    pub fn note_edit(&mut self, path: PathBuf) {
        self.edited.insert(path);
        self.sweep_at = Some(Instant::now() + PAUSE);
    }

    pub fn note_save(&mut self) {
        (self.sweep_at, self.has_saved) = (Some(Instant::now() + PAUSE), true);
    }
}

pub struct Schedule {
    state: Mutex<State>,
    changed: Condvar,
}

impl Schedule {
    pub fn new(buffers: Buffers) -> Schedule {
        let (analyses, edited) = Default::default();
        let state = State { buffers, analyses, edited, sweep_at: None, has_saved: false, is_closed: false };
        Schedule { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
    }

    pub fn close(&self) {
        self.update(|state| (state.is_closed, state.buffers.revision) = (true, state.buffers.revision + 1));
    }

    /// Waits until `poll` has a result, or the server closes.
    pub fn wait<T>(&self, mut poll: impl FnMut(&mut State) -> Option<T>) -> Option<T> {
        let mut state = self.state();
        while !state.is_closed {
            if let found @ Some(_) = poll(&mut state) {
                return found;
            }
            let left = state.sweep_at.and_then(|due| due.checked_duration_since(Instant::now()));
            // A sweep that fell due since the poll must not be slept through.
            let limit = left.or(state.sweep_at.map(|_| PAUSE / 8)).unwrap_or(Duration::from_secs(3600));
            state = self.changed.wait_timeout(state, limit).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }
}

impl Server {
    pub fn review_edits(&self) {
        let next = |state: &mut State| Some((state.edited.pop_first()?, state.buffers.clone()));
        while let Some((path, buffers)) = self.schedule.wait(next) {
            if let Some(document) = buffers.documents.get(&path).filter(|document| document.is_source()) {
                self.review(document, &buffers);
            }
        }
    }

    fn review(&self, document: &Arc<Document>, buffers: &Buffers) {
        let last = self.schedule.state().analyses.get(&document.path).cloned();
        let mut helpers = last.map(|last| last.helpers.clone()).unwrap_or_default();
        let is_abandoned = || !self.schedule.state().holds(document);
        let outcome = guarded(|| {
            let project = self.projects.of(document, buffers)?;
            if let Some(compiler) = project.replaced_compiler.as_ref().filter(|_| self.is_first_warning()) {
                let text =
                    format!("`cc` reads the code instead of the project's `{compiler}`; `trustProject` allows it");
                self.client.show(MessageType::Info, &text);
            }
            analysis::review(&project, document, buffers, &Overlay::new(buffers.texts(), &is_abandoned), &mut helpers)
        });
        let (document, outcome) = (document.clone(), outcome.map(Arc::new));
        self.store(Analysis { document, outcome, helpers, revision: buffers.revision, is_whole: false }, buffers);
    }

    pub fn sweep_after_pauses(&self) {
        let next = |state: &mut State| {
            state.sweep_at.take_if(|due| *due <= Instant::now())?;
            Some((std::mem::take(&mut state.has_saved), state.buffers.clone()))
        };
        let mut is_slow = false;
        while let Some((has_saved, buffers)) = self.schedule.wait(next) {
            let is_abandoned = || self.schedule.state().buffers.revision != buffers.revision;
            let mut shared = None;
            for document in buffers.documents.values().filter(|it| it.is_source()).take_while(|_| !is_abandoned()) {
                let last = || self.schedule.state().analyses.get(&document.path).cloned();
                let is_unmarked = |it: &Analysis| it.outcome.as_ref().is_ok_and(|outcome| outcome.is_unmarked);
                if last().is_none_or(|last| has_saved || last.revision != buffers.revision && !is_unmarked(&last)) {
                    self.review(document, &buffers);
                }
                let is_involved = |it: &Arc<Analysis>| !is_unmarked(it) || document.kernel_file().is_some();
                let Some(last) = last().filter(|it| it.outcome.is_ok() && (has_saved || !is_slow)).filter(is_involved)
                else {
                    continue;
                };
                let start = Instant::now();
                let outcome = guarded(|| self.rewrite(document, &buffers, &is_abandoned, &mut shared));
                is_slow = start.elapsed() > SLOW || is_slow && !has_saved;
                if outcome.is_ok() {
                    let (document, helpers) = (document.clone(), last.helpers.clone());
                    let revision = buffers.revision;
                    self.store(Analysis { document, outcome, helpers, revision, is_whole: true }, &buffers);
                }
            }
        }
    }

    /// Documents of one project share one outcome.
    fn rewrite(
        &self,
        document: &Document,
        buffers: &Buffers,
        is_abandoned: &(dyn Fn() -> bool + Sync),
        shared: &mut Option<(Vec<Source>, Arc<Outcome>)>,
    ) -> Result<Arc<Outcome>, Stop> {
        let request = self.projects.of(document, buffers)?.whole_request(document, buffers);
        if let Some((_, outcome)) = shared.as_ref().filter(|(sources, _)| *sources == request.sources) {
            return Ok(outcome.clone());
        }
        let outcome = Arc::new(pipeline::rewrite(&Overlay::new(buffers.texts(), is_abandoned), &request)?);
        *shared = Some((request.sources, outcome.clone()));
        Ok(outcome)
    }

    fn store(&self, analysis: Analysis, buffers: &Buffers) {
        let found = diagnostics::all(&analysis, buffers, &self.client);
        self.schedule.update(|state| {
            let last = state.analyses.get(&analysis.document.path);
            let is_older = |last: &Arc<Analysis>| last.revision > analysis.revision;
            if state.is_closed || !state.holds(&analysis.document) || last.is_some_and(is_older) {
                return;
            }
            diagnostics::publish(&analysis.document, found, &self.client);
            // After an edit the editor asks by itself.
            if last.is_some_and(|last| Arc::ptr_eq(&last.document, &analysis.document)) {
                self.client.can.refreshes_hints.then(|| self.client.tell::<InlayHintRefreshRequest>(()));
                self.client.can.refreshes_lenses.then(|| self.client.tell::<CodeLensRefreshRequest>(()));
            }
            state.analyses.insert(analysis.document.path.clone(), Arc::new(analysis));
        });
    }
}
