//! The editor's open documents, laid over the files on disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gen_lsp_types::Uri;

use super::outline::Outline;
use super::text::{Encoding, Text, encode_like};
use super::uri;
use crate::pipeline::{
    CompilerRun, Source, Step, Stop, Texts, Workspace, generated_name, has_generated_name, is_generated,
};
use crate::workspace::Disk;

/// One version of an open file.
pub struct Document {
    /// Without symbolic links.
    pub path: PathBuf,
    pub uri: Uri,
    pub version: i32,
    pub text: Text,
    outline: OnceLock<Outline>,
}

impl Document {
    pub fn new(uri: Uri, version: i32, text: Text) -> Option<Document> {
        Some(Document { path: uri::real(&uri::to_path(&uri)?), uri, version, text, outline: OnceLock::new() })
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::new(self.text.string.as_bytes()))
    }

    /// Whether this is C that the user writes.
    pub fn is_source(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "c" || extension == "h")
            && !is_generated(self.text.string.as_bytes())
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// What saving would write.
    pub fn bytes(&self) -> Vec<u8> {
        self.bytes_of(&self.text.string)
    }

    pub fn bytes_of(&self, text: &str) -> Vec<u8> {
        encode_like(text, &std::fs::read(&self.path).unwrap_or_default())
    }

    /// An editor evens out line breaks and guesses at encodings without calling that a change, so neither counts.
    pub fn is_saved(&self) -> bool {
        fn essence(text: &[u8]) -> impl Iterator<Item = &u8> {
            text.trim_ascii_end().iter().filter(|&&byte| byte.is_ascii() && byte != b'\r')
        }
        std::fs::read(&self.path).is_ok_and(|saved| essence(&saved).eq(essence(self.text.string.as_bytes())))
    }

    /// Whether this names a file that a rewrite generates for the document.
    pub fn generates(&self, path: &Path) -> bool {
        path.with_extension("") == self.folder().join(generated_name(&self.path, ".kernlift"))
    }

    pub fn kernel_file(&self) -> Option<PathBuf> {
        let mut entries = std::fs::read_dir(self.folder()).ok()?.flatten().map(|entry| entry.path());
        entries.find(|path| self.generates(path) && path.extension().is_some_and(|extension| extension != "h"))
    }
}

/// All open documents at one moment.
#[derive(Clone)]
pub struct Buffers {
    pub documents: BTreeMap<PathBuf, Arc<Document>>,
    /// The workspace's folders, as the editor spells them.
    pub folders: Vec<PathBuf>,
    pub encoding: Encoding,
    /// Counts the changes to any file's text.
    pub revision: u64,
}

impl Buffers {
    pub fn get(&self, uri: &Uri) -> Option<&Arc<Document>> {
        let by_path = || self.documents.get(&uri::real(&uri::to_path(uri)?));
        self.documents.values().find(|document| document.uri == *uri).or_else(by_path)
    }

    /// An editor takes another spelling of a path for another file, so this follows its links.
    pub fn uri(&self, path: &Path) -> Uri {
        let opened = self.documents.values().filter_map(|open| Some(uri::to_path(&open.uri)?.parent()?.to_path_buf()));
        let spelled = |folder: PathBuf| Some(folder.join(path.strip_prefix(uri::real(&folder)).ok()?));
        let unopened =
            || uri::from_path(&opened.chain(self.folders.iter().cloned()).find_map(spelled).unwrap_or(path.into()));
        self.documents.get(path).map_or_else(unopened, |document| document.uri.clone())
    }

    /// Gives `read` the file's text as the editor has or would load it.
    pub fn with_text<T>(&self, path: &Path, read: impl FnOnce(&Text) -> T) -> T {
        match self.documents.get(path) {
            Some(document) => read(&document.text),
            None => read(&Text::decode(&std::fs::read(path).unwrap_or_default(), self.encoding)),
        }
    }

    pub fn texts(&self) -> Texts {
        self.documents.iter().map(|(path, document)| (path.clone(), document.bytes())).collect()
    }
}

pub struct Overlay<'a> {
    disk: Disk,
    texts: Texts,
    is_abandoned: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Overlay<'a> {
    pub fn new(texts: Texts, is_abandoned: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Overlay { disk: Disk::default(), texts, is_abandoned }
    }
}

impl Workspace for Overlay<'_> {
    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, Stop> {
        let text = self.texts.get(path).map_or_else(|| self.disk.read(path), |text| Ok(Some(text.clone())))?;
        // An editor creates a file empty, and it stays so until it is saved, or for good after an undo.
        let is_placeholder = |text: &Vec<u8>| text.trim_ascii().is_empty() && has_generated_name(path);
        Ok(text.filter(|text| !is_placeholder(text)))
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.disk.resolve(path).or_else(|| self.locate(path).filter(|path| self.texts.contains_key(path)))
    }

    fn locate(&self, path: &Path) -> Option<PathBuf> {
        self.disk.locate(path)
    }

    fn find(&self, folder: &Path, suffix: &str) -> Vec<PathBuf> {
        self.disk.find(folder, suffix)
    }

    fn run_compiler(&self, step: Step, sources: &[&Source], texts: &Texts) -> Result<Vec<CompilerRun>, Stop> {
        let texts = self.texts.iter().chain(texts).map(|(path, text)| (path.clone(), text.clone())).collect();
        let mut runs = Vec::new();
        for some in sources.chunks(4 * rayon::current_num_threads()) {
            if (self.is_abandoned)() {
                return Err(Stop::Refused("abandoned".into()));
            }
            runs.extend(self.disk.run_compiler(step, some, &texts)?);
        }
        Ok(runs)
    }
}
