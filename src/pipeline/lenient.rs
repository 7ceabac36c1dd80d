//! For the commands that are useful even where the compiler lacks its flags.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{CompilerRun, Source, Step, Stop, Texts, Workspace};
use crate::base::lock;

/// Takes a source that cannot be preprocessed for an empty one.
pub struct Lenient<'a> {
    workspace: &'a dyn Workspace,
    failures: Mutex<Vec<(PathBuf, String)>>,
}

impl<'a> Lenient<'a> {
    pub fn new(workspace: &'a dyn Workspace) -> Self {
        Lenient { workspace, failures: Mutex::default() }
    }

    /// Those sources so far, with the compiler's messages.
    pub fn failures(&self) -> Vec<(PathBuf, String)> {
        let mut failures = lock(&self.failures).clone();
        failures.sort();
        failures.dedup_by(|a, b| a.0 == b.0);
        failures
    }
}

impl Workspace for Lenient<'_> {
    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, Stop> {
        self.workspace.read(path)
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.workspace.resolve(path)
    }

    fn locate(&self, path: &Path) -> Option<PathBuf> {
        self.workspace.locate(path)
    }

    fn find(&self, folder: &Path, suffix: &str) -> Vec<PathBuf> {
        self.workspace.find(folder, suffix)
    }

    fn run_compiler(&self, step: Step, sources: &[&Source], texts: &Texts) -> Result<Vec<CompilerRun>, Stop> {
        let mut runs = self.workspace.run_compiler(step, sources, texts)?;
        for (run, source) in runs.iter_mut().zip(sources).filter(|(run, _)| !run.succeeded) {
            let failure = (source.path.clone(), std::mem::take(&mut run.messages));
            lock(&self.failures).push(failure);
            (run.succeeded, run.output) = (true, Vec::new());
        }
        Ok(runs)
    }
}
