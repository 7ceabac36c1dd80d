//! What the pipeline says about one version of a document.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::buffers::{Buffers, Document, Overlay};
use super::project::Project;
use crate::pipeline::{self, Outcome, Stop};

pub struct Analysis {
    pub document: Arc<Document>,
    pub outcome: Result<Arc<Outcome>, Stop>,
    /// The other sources that marked code calls into.
    pub helpers: BTreeSet<PathBuf>,
    /// [`Buffers::revision`].
    pub revision: u64,
    /// The outcome is that of the whole project, with its edits.
    pub is_whole: bool,
}

impl Analysis {
    /// Whether there is generated code for the document that a rewrite would change.
    pub fn is_stale(&self) -> bool {
        let Some(outcome) = self.outcome.as_ref().ok().filter(|it| self.is_whole && !it.is_refused()) else {
            return false;
        };
        let is_own = |path: &PathBuf| *path == self.document.path || self.document.generates(path);
        outcome.files.iter().any(|file| file.before.is_some() && self.document.generates(&file.path))
            && outcome.changes().any(|file| is_own(&file.path))
    }
}

/// Judges the document's marks from as few files as that takes. `helpers` starts as the last guess at the others.
pub fn review(
    project: &Project,
    document: &Document,
    buffers: &Buffers,
    overlay: &Overlay,
    helpers: &mut BTreeSet<PathBuf>,
) -> Result<Outcome, Stop> {
    let mut is_guess = !helpers.is_empty();
    loop {
        let mut review = match pipeline::review(overlay, &project.narrow_request(document, buffers, helpers)) {
            // A file that is no longer needed must not stand in the way.
            Err(Stop::InvalidC(messages)) if is_guess && !messages.contains(&*file_name(document)) => {
                (*helpers, is_guess) = (BTreeSet::new(), false);
                continue;
            }
            other => other?,
        };
        let known = helpers.len();
        if !review.outcome.messages.is_empty() || review.outcome.kernels.len() < document.outline().marks.len() {
            review.undefined.extend(document.outline().marked_words());
            helpers.extend(project.definers(&review.undefined, document, buffers));
        }
        if helpers.len() == known {
            return Ok(review.outcome);
        }
    }
}

fn file_name(document: &Document) -> std::borrow::Cow<'_, str> {
    document.path.file_name().unwrap_or_default().to_string_lossy()
}
