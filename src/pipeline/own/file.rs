//! Makes one text of a kernel file and what it includes, since the program carries it and builds it elsewhere.

use std::path::{Path, PathBuf};

use crate::base::Edit;
use crate::emit::quoted;
use crate::front::{Unit, opencl};
use crate::pipeline::project::Project;
use crate::pipeline::{Source, Step, Texts, first_error};
use crate::source::Written;
use crate::source::kernel_file::has_word;
use crate::source::own_clauses::OwnText;

/// Of a kernel file with all that it includes.
const MOST_BYTES: usize = 16 << 20;

pub struct KernelFile {
    pub text: String,
    pub paths: Vec<PathBuf>,
    /// The same after the preprocessor.
    pub unit: Unit,
}

struct Joiner<'a> {
    project: &'a Project<'a>,
    folders: Vec<PathBuf>,
    /// The files that are being read, and those with `#pragma once`.
    closed: Vec<PathBuf>,
    read: Vec<PathBuf>,
    bytes: usize,
}

pub fn load(project: &Project, unit: usize, clauses: &OwnText) -> Result<KernelFile, String> {
    let (source, name) = (&project.sources[unit], &clauses.file);
    let wanted = clauses.folder.join(name);
    let path = project.workspace.resolve(&wanted).ok_or_else(|| format!("there is no file {}", wanted.display()))?;
    let folders = source.values_of(&["-I"]).map(|folder| source.directory.join(folder)).collect();
    let mut joiner = Joiner { project, folders, closed: Vec::new(), read: Vec::new(), bytes: 0 };
    let joined = joiner.join(&path, name)?;
    let definitions = source.values_of(&["-D"]).map(|flag| flag.split_once('=').unwrap_or((flag, "1")));
    let used = definitions.filter(|(name, _)| has_word(&joined, |word| Some(word) == name.split('(').next()));
    let text = used.map(|(name, value)| format!("#define {name} {value}\n")).collect::<String>() + &joined;

    let flags = ["-std=c11", "-fsigned-char", "-x", "c"].map(String::from).into();
    let as_c = Source { path: path.clone(), name: path.clone(), flags, ..source.clone() };
    let texts = Texts::from([(path, (opencl::prelude() + &text).into())]);
    let run = project
        .workspace
        .run_compiler(Step::Preprocess, &[&as_c], &texts)
        .map_err(|stop| stop.text().to_string())?
        .pop();
    match run {
        Some(run) if run.succeeded => Ok(KernelFile { text, paths: joiner.read, unit: Unit::new(0, run.output) }),
        run => {
            let messages = run.map(|run| run.messages).unwrap_or_default();
            Err(format!("{name} cannot be preprocessed: {}", first_error(&messages)))
        }
    }
}

impl Joiner<'_> {
    fn join(&mut self, path: &Path, name: &str) -> Result<String, String> {
        let bytes = self.project.workspace.read(path).map_err(|stop| stop.text().to_string())?.unwrap_or_default();
        self.bytes += bytes.len() + 1024;
        if self.bytes > MOST_BYTES {
            return Err(format!("{name} makes the kernel file longer than {} MB", MOST_BYTES >> 20));
        }
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let written = Written::new(text.into());
        let (mut edits, mut is_once) = (Vec::new(), false);
        self.closed.push(path.into());
        self.read.push(path.into());
        for directive in written.directives() {
            let replacement = match &written.words(directive)[..] {
                [pragma, once] if pragma == "pragma" && once == "once" => {
                    is_once = true;
                    String::new()
                }
                [include, file @ ..] if include == "include" => {
                    let line = written.line_of(directive.end) + 1;
                    format!("{}\n#line {line} {}", self.include(path, &file.concat())?, quoted(name))
                }
                _ => continue,
            };
            edits.push(Edit { range: directive.range(), text: replacement.into() });
        }
        self.closed.retain(|each| is_once || each != path);
        Ok(format!("#line 1 {}\n{}\n", quoted(name), String::from_utf8_lossy(&Edit::apply(&edits, &written.text))))
    }

    /// A file that is not found is an error only in a group that is compiled.
    fn include(&mut self, includer: &Path, operand: &str) -> Result<String, String> {
        let name = operand.trim_matches(['"', '<', '>']);
        let beside = includer.parent().filter(|_| operand.starts_with('"'));
        let mut folders = beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        match folders.find_map(|folder| self.project.workspace.resolve(&folder.join(name))) {
            Some(path) if self.closed.contains(&path) => Ok(String::new()),
            Some(path) => self.join(&path, name),
            None => Ok(format!("#error {} is not found", quoted(name))),
        }
    }
}
