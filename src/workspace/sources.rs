//! The files to work on and their flags, from the command line or a compilation database.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::flags::{Flags, is_launcher, with_absolute_program};
use super::{failed, find_files, piped};
use crate::pipeline::{Source, Stop};

pub struct Inputs<'a> {
    /// Files, and folders that stand for the C files in them.
    pub paths: &'a [PathBuf],
    /// The file that `-` among them stands for.
    pub stdin_name: Option<&'a Path>,
    /// `compile_commands.json`, or its folder.
    pub database: Option<&'a Path>,
    /// A command, as in `CC`.
    pub compiler: Option<&'a str>,
    pub flags: &'a [String],
}

pub struct Sources {
    pub sources: Vec<Source>,
    pub link_flags: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

pub fn working_folder() -> Result<PathBuf, Stop> {
    Path::new(".").canonicalize().map_err(failed(Path::new("the working directory")))
}

impl Inputs<'_> {
    pub fn read(&self) -> Result<Sources, Stop> {
        let directory = working_folder()?;
        let Flags { compile, link } = Flags::sort(self.flags, &directory);
        let command = self.compiler.filter(|command| !command.trim().is_empty());
        let compiler = command.map(|command| words(command, "the compiler's name")).transpose()?;
        let mut sources = Vec::new();
        let stdin_name = self.stdin_name.unwrap_or(Path::new(piped::DEFAULT_NAME));
        let named = |name: &Path| match name == piped::OPERAND {
            true => piped::read_as(stdin_name).map(|path| (stdin_name.to_path_buf(), path)),
            false => name.canonicalize().map(|path| (name.into(), path)).map_err(failed(name)),
        };
        if let Some(database) = self.database {
            sources = read_database(database)?;
            let wanted =
                self.paths.iter().map(|name| named(name).map(|(_, path)| path)).collect::<Result<Vec<_>, _>>()?;
            if let Some(missing) =
                wanted.iter().find(|path| !sources.iter().any(|source| source.path.starts_with(path)))
            {
                return Err(Stop::Usage(format!("{} has no C entry for {}", database.display(), missing.display())));
            }
            sources.retain(|source| wanted.is_empty() || wanted.iter().any(|path| source.path.starts_with(path)));
        } else {
            for name in self
                .paths
                .iter()
                .flat_map(|path| if path.is_dir() { find_files(path, ".c") } else { vec![path.clone()] })
            {
                let (name, path) = named(&name)?;
                if !(path.is_file() || piped::text_of(&path).is_some())
                    || name.extension().is_none_or(|extension| extension != "c" && extension != "h")
                {
                    return Err(Stop::Usage(format!("{} is not a C file (.c or .h)", name.display())));
                }
                sources.push(Source {
                    path,
                    name,
                    directory: directory.clone(),
                    compiler: vec!["cc".into()],
                    flags: Vec::new(),
                });
            }
        }
        let mut seen = HashSet::new();
        sources.retain(|source| seen.insert(source.path.clone()));
        if sources.is_empty() {
            return Err(Stop::Usage(
                "no C files are given; name some, pass -p compile_commands.json, or list `files` in kernlift.toml"
                    .into(),
            ));
        }
        for source in &mut sources {
            source.flags.extend(compile.iter().cloned());
            if let Some(compiler) = &compiler {
                source.compiler = with_absolute_program(compiler.clone(), &directory);
            }
        }
        Ok(Sources { sources, link_flags: link })
    }
}

/// Splits text as a shell does.
pub fn words(text: &str, what: &str) -> Result<Vec<String>, Stop> {
    shlex::split(text)
        .filter(|words| !words.is_empty())
        .ok_or_else(|| Stop::Usage(format!("{what} is empty or has an unclosed quote: {text}")))
}

fn read_database(path: &Path) -> Result<Vec<Source>, Stop> {
    let path = if path.is_dir() { path.join("compile_commands.json") } else { path.into() };
    let text = std::fs::read(&path).map_err(failed(&path))?;
    let entries: Vec<Entry> = serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
        .map_err(|error| Stop::Usage(format!("{} is not a compilation database: {error}", path.display())))?;
    let source = |entry: Entry| {
        let directory = path.with_file_name("").join(&entry.directory).join(".");
        let directory = directory.canonicalize().map_err(failed(&entry.directory))?;
        let what = format!("the command for {}", entry.file.display());
        let mut command = match entry.arguments.filter(|arguments| !arguments.is_empty()) {
            Some(arguments) => arguments,
            None => words(&entry.command.unwrap_or_default(), &what)?,
        };
        if Path::new(&command[0]).ends_with("kernlift") && command.len() > 2 && command[1] == "cc" {
            command.drain(..2);
        }
        if command.len() > 1 && is_launcher(&command[0]) {
            command.remove(0);
        }
        let flags = Flags::sort(&command.split_off(1), &directory).compile;
        let path = directory.join(&entry.file).canonicalize().map_err(failed(&entry.file))?;
        Ok(Source { path, name: entry.file, compiler: with_absolute_program(command, &directory), directory, flags })
    };
    entries
        .into_iter()
        .filter(|entry| entry.file.extension().is_some_and(|extension| extension == "c"))
        .map(source)
        .collect()
}
