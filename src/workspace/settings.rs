//! A project's settings: `kernlift.toml`, over which a command line may be laid.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::failed;
use super::flags::with_absolute_paths;
use super::sources::{Inputs, Sources};
use crate::base::{DispatchAt, Family, FloatMode, Target};
use crate::pipeline::{Request, Source, Stop};

pub const FILE_NAME: &str = "kernlift.toml";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    version: Option<u32>,
    /// The file that these come from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// C files and folders.
    pub files: Vec<PathBuf>,
    /// The file that standard input stands for.
    #[serde(skip)]
    pub stdin_name: Option<PathBuf>,
    /// `compile_commands.json`, or its folder.
    pub database: Option<PathBuf>,
    pub cc: Option<String>,
    pub flags: Vec<String>,
    pub kernels: Vec<String>,
    pub from: Vec<Family>,
    pub fp: Option<FloatMode>,
    pub at: Option<DispatchAt>,
    pub regions: Option<bool>,
    pub target: Option<Target>,
    pub keep_going: bool,
    /// The command names some files only, which need not define all of the project's `kernels`.
    #[serde(skip)]
    pub is_partial: bool,
}

impl Settings {
    /// Those of the nearest `kernlift.toml` in or above an absolute folder, with absolute paths; else the defaults.
    pub fn find(folder: &Path) -> Result<Settings, Stop> {
        let Some(folder) = folder.ancestors().find(|folder| folder.join(FILE_NAME).is_file()) else {
            return Ok(Settings::default());
        };
        let path = folder.join(FILE_NAME);
        let text = std::fs::read(&path).map_err(failed(&path))?;
        let invalid = |why: String| Stop::Usage(format!("{}: {why}", path.display()));
        let read: Settings = toml::from_str(&String::from_utf8_lossy(&text)).map_err(|why| invalid(why.to_string()))?;
        if let Some(version) = read.version.filter(|&version| version != FORMAT_VERSION) {
            return Err(invalid(format!("its version is {version}, and this kernlift reads version {FORMAT_VERSION}")));
        }
        Ok(Settings {
            files: read.files.iter().map(|file| folder.join(file)).collect(),
            database: read.database.as_ref().map(|database| folder.join(database)),
            flags: with_absolute_paths(&read.flags, folder),
            file: Some(path),
            ..read
        })
    }

    /// Whether they name files or a database.
    pub fn lists_files(&self) -> bool {
        !self.files.is_empty() || self.database.is_some()
    }

    /// Without any files named, the working directory is the project.
    pub fn or_working_folder(mut self) -> Settings {
        self.files.extend((!self.lists_files()).then(|| ".".into()));
        self
    }

    pub fn sources(&self) -> Result<Sources, Stop> {
        let from_environment = std::env::var("CC").ok().filter(|_| self.database.is_none());
        let compiler = self.cc.as_deref().or(from_environment.as_deref());
        Inputs {
            paths: &self.files,
            stdin_name: self.stdin_name.as_deref(),
            database: self.database.as_deref(),
            compiler,
            flags: &self.flags,
        }
        .read()
    }

    /// For generated code that stays among the sources.
    pub fn request_in_tree(&self, sources: Vec<Source>) -> Request {
        Request { watches_sources: true, ..self.request(sources) }
    }

    pub fn request(&self, sources: Vec<Source>) -> Request {
        Request {
            sources,
            kernels: self.kernels.clone(),
            from: self.from.clone(),
            float_mode: self.fp,
            dispatch_at: self.at.unwrap_or_default(),
            target: self.target.unwrap_or_default(),
            has_regions: self.regions.unwrap_or(true),
            is_partial: self.is_partial,
            ..Request::default()
        }
    }
}
