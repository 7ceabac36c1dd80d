//! The files and flags that go with a document.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::buffers::{Buffers, Document};
use super::links::{Index, Links};
use super::{lock, trust, uri};
use crate::base::common_folder;
use crate::pipeline::{Request, Source, Stop, Workspace, has_generated_name};
use crate::workspace::Disk;
use crate::workspace::settings::Settings;

const DATABASES: [&str; 2] = ["compile_commands.json", "build/compile_commands.json"];
/// A folder with more C files and no settings is hardly one project.
const MOST_UNLISTED_FILES: usize = 2000;

/// Finds projects, and keeps them until a file is saved.
#[derive(Default)]
pub struct Projects {
    by_folder: Mutex<HashMap<PathBuf, Arc<Project>>>,
    index: Arc<Index>,
    pub is_trusted: bool,
}

impl Projects {
    pub fn new(is_trusted: bool) -> Projects {
        Projects { is_trusted, ..Projects::default() }
    }

    pub fn forget(&self) {
        lock(&self.by_folder).clear();
    }

    pub fn of(&self, document: &Document, buffers: &Buffers) -> Result<Arc<Project>, Stop> {
        if let Some(known) = lock(&self.by_folder).get(document.folder()) {
            return Ok(known.clone());
        }
        let project = Arc::new(self.find(document.folder(), buffers)?);
        lock(&self.by_folder).insert(document.folder().into(), project.clone());
        Ok(project)
    }

    fn find(&self, folder: &Path, buffers: &Buffers) -> Result<Project, Stop> {
        let mut settings = Settings::find(folder)?;
        let mut root = settings.file.as_deref().and_then(Path::parent).map(PathBuf::from);
        if !settings.lists_files() {
            let beside = |folder: &Path| DATABASES.iter().map(|name| folder.join(name)).find(|path| path.is_file());
            let inside =
                folder.ancestors().take_while(|above| root.as_ref().is_none_or(|root| above.starts_with(root)));
            let found = inside.into_iter().find_map(|above| Some((above.to_path_buf(), beside(above)?)));
            root = root.or(found.as_ref().map(|(above, _)| above.clone()));
            settings.database = found.map(|(_, database)| database);
        }
        let opened = buffers.folders.iter().map(|each| uri::real(each)).filter(|each| folder.starts_with(each)).max();
        let root = root.or(opened.clone());
        let files = c_files(root.as_deref(), folder);
        let root = root.unwrap_or(folder.into());

        let is_listed = settings.lists_files();
        let (found, headers): (Vec<_>, _) = files.into_iter().partition(|path| is_c_file(path));
        let mut listing = settings.clone();
        if !is_listed {
            listing.files = if found.is_empty() { headers.clone() } else { found };
        }
        let mut sources = listing.sources()?.sources;
        let guarded = opened.filter(|opened| root.starts_with(opened)).unwrap_or(root.clone());
        let confined = sources.iter_mut().filter(|_| !self.is_trusted).map(|source| trust::confine(source, &guarded));
        let replaced_compiler = confined.flatten().collect::<Vec<_>>().pop();
        Ok(Project { root, settings, replaced_compiler, is_listed, sources, headers, index: self.index.clone() })
    }
}

fn is_c_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c")
}

/// The sources and headers below a project's root, or else beside the document.
fn c_files(root: Option<&Path>, folder: &Path) -> Vec<PathBuf> {
    let mut files = root.map(|root| Disk::default().find(root, "")).unwrap_or_default();
    let is_wanted = |path: &PathBuf| {
        (is_c_file(path) || path.extension().is_some_and(|extension| extension == "h")) && !has_generated_name(path)
    };
    files.retain(is_wanted);
    files.truncate(if files.len() > MOST_UNLISTED_FILES { 0 } else { files.len() });
    let beside = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let all = files.into_iter().chain(beside.filter(is_wanted)).filter_map(|path| Disk::default().resolve(&path));
    Vec::from_iter(all.filter(is_wanted).collect::<BTreeSet<_>>())
}

pub struct Project {
    pub root: PathBuf,
    pub settings: Settings,
    /// The project's compiler, if it is not run unasked.
    pub replaced_compiler: Option<String>,
    /// Settings or a database name the sources. Otherwise they are all that were found, of any number of programs.
    is_listed: bool,
    sources: Vec<Source>,
    headers: Vec<PathBuf>,
    index: Arc<Index>,
}

impl Project {
    fn links<'a>(&'a self, document: &'a Document, buffers: &Buffers) -> Links<'a> {
        let sources = self.sources.iter().map(|source| &source.path);
        self.index.links(sources.chain(&self.headers).chain([&document.path]).map(PathBuf::as_path), buffers)
    }

    /// The files whose compilation reads the document.
    fn readers<'a>(&self, document: &'a Document, links: &Links<'a>) -> BTreeSet<&'a Path> {
        let mut readers = links.includers(&document.path);
        readers.retain(|path| is_c_file(path));
        let is_compiled = self.is_listed && self.sources.iter().any(|source| source.path == document.path);
        if readers.is_empty() || is_compiled { BTreeSet::from([&*document.path]) } else { readers }
    }

    /// A file that the build does not know yet gets the flags of its nearest neighbour.
    fn source(&self, path: &Path) -> Option<Source> {
        let nearness = |source: &&Source| common_folder([&source.path, path]).components().count();
        let nearest = self.sources.iter().rev().max_by_key(nearness)?.clone();
        Some(if nearest.path == path { nearest } else { Source { path: path.into(), name: path.into(), ..nearest } })
    }

    /// For the document's own verdicts: one file that reads it, and those that define these helpers.
    pub fn narrow_request(&self, document: &Document, buffers: &Buffers, helpers: &BTreeSet<PathBuf>) -> Request {
        let mut own = document.path.clone();
        if !is_c_file(&own) || self.is_listed && self.sources.iter().all(|source| source.path != own) {
            let links = self.links(document, buffers);
            own = self.readers(document, &links).first().map_or(own, |path| path.to_path_buf());
        }
        let paths = std::iter::once(&own).chain(helpers.iter().filter(|&path| *path != own));
        Request { watches_sources: false, ..self.request(paths.map(PathBuf::as_path).collect(), true) }
    }

    /// The other sources that define these names.
    pub fn definers(&self, names: &BTreeSet<String>, document: &Document, buffers: &Buffers) -> BTreeSet<PathBuf> {
        let others = self.sources.iter().map(|source| &*source.path).filter(|&path| path != document.path);
        let links = self.index.links(others, buffers);
        names.iter().filter_map(|name| links.definer(name, &document.path)).map(PathBuf::from).collect()
    }

    /// What the command line would be given: the listed sources, or else the programs that hold the document.
    pub fn whole_request(&self, document: &Document, buffers: &Buffers) -> Request {
        let links = self.links(document, buffers);
        let readers = self.readers(document, &links);
        let paths = if self.is_listed {
            let listed = Vec::from_iter(self.sources.iter().map(|source| &*source.path));
            let unlisted = Vec::from_iter(readers.into_iter().filter(|path| !listed.contains(path)));
            [listed, unlisted].concat()
        } else {
            Vec::from_iter(links.programs(&readers).into_iter().flatten().collect::<BTreeSet<_>>())
        };
        self.request(paths, !self.is_listed && !self.settings.kernels.is_empty())
    }

    /// The sources of one program that holds the document.
    pub fn program(&self, document: &Document, buffers: &Buffers) -> Vec<PathBuf> {
        let links = self.links(document, buffers);
        links.programs(&self.readers(document, &links)).into_iter().take(1).flatten().map(PathBuf::from).collect()
    }

    fn request(&self, paths: Vec<&Path>, is_partial: bool) -> Request {
        let request = self.settings.request_in_tree(paths.iter().filter_map(|path| self.source(path)).collect());
        Request { is_partial, ..request }
    }
}
