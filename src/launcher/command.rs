//! A compiler's command line, as a build gives it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::pipeline::Source;
use crate::workspace;
use crate::workspace::flags::{self, Role};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Assembly,
    Object,
    Link,
}

pub struct Invocation {
    pub stage: Stage,
    /// The program, and the compiler that it launches if it is a cache.
    compiler: Vec<String>,
    /// Each flag with its value.
    arguments: Vec<(Role, Vec<String>)>,
    output: Option<PathBuf>,
    directory: PathBuf,
}

/// These ask for no code.
const QUERIES: [&str; 8] = ["-E", "-M", "-MM", "-fsyntax-only", "-###", "--version", "--help", "-r"];

impl Invocation {
    /// `None` if the command writes no code to a file, or does not take its `.c` files for C.
    pub fn read(words: &[OsString], directory: PathBuf) -> Option<Invocation> {
        let mut compiler: Vec<String> =
            words.iter().map(|word| word.to_str().map(String::from)).collect::<Option<_>>()?;
        let programs = compiler.iter().take_while(|word| flags::is_launcher(word)).count() + 1;
        let rest = compiler.split_off(programs.min(compiler.len()));
        let mut arguments = flags::arguments(&rest, &directory);
        let value_of = |flag: &str| {
            let mut joined =
                arguments.iter().filter(|(_, words)| words[0].starts_with(flag)).map(|(_, words)| words.concat());
            joined.next_back().map(|word| word[flag.len()..].to_string())
        };
        let has = |flag: &str| arguments.iter().any(|(_, words)| words[0] == flag);
        let (output, language) = (value_of("-o"), value_of("-x"));
        let is_c = language.is_none_or(|name| name == "c" || name == "none")
            && !Path::new(compiler.last()?).file_name()?.to_string_lossy().contains("++");
        if !is_c
            || QUERIES.into_iter().any(has)
            || has("-")
            || output.as_ref().is_some_and(|name| name == "-" || name.starts_with("/dev/std"))
        {
            return None;
        }
        let stage = if has("-S") {
            Stage::Assembly
        } else if has("-c") {
            Stage::Object
        } else {
            Stage::Link
        };
        // The rewritten text is already preprocessed.
        arguments.retain(|(_, words)| !words[0].starts_with("-x"));
        Some(Invocation { stage, compiler, arguments, output: output.map(PathBuf::from), directory })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        self.arguments.iter().filter(|(role, _)| *role == Role::Input).map(|(_, words)| &words[0])
    }

    pub fn source(&self, name: &str) -> Option<Source> {
        let flags = self.arguments.iter().filter(|(role, _)| *role == Role::Compile);
        Some(Source {
            path: Path::new(name).canonicalize().ok()?,
            name: name.into(),
            directory: self.directory.clone(),
            compiler: flags::with_absolute_program(self.compiler.clone(), &self.directory),
            flags: flags.flat_map(|(_, words)| words.clone()).collect(),
        })
    }

    /// The file that an input ends up in.
    pub fn output_of(&self, input: &str) -> PathBuf {
        let beside = |extension| Path::new(Path::new(input).file_name().unwrap_or_default()).with_extension(extension);
        self.output.clone().unwrap_or_else(|| match self.stage {
            Stage::Assembly => beside("s"),
            Stage::Object => beside("o"),
            Stage::Link => "a.out".into(),
        })
    }

    /// The command with other files in place of some inputs, and without messages and dependency files.
    pub fn again(&self, stand_ins: &[(String, PathBuf)]) -> Command {
        let mut command = workspace::command(&self.compiler);
        command.arg("-w");
        for (role, words) in &self.arguments {
            match (role, stand_ins.iter().find(|(word, _)| *word == words[0])) {
                (Role::Input, Some((_, path))) => command.arg(path),
                (Role::Input, None) if self.stage != Stage::Link => continue,
                (Role::Output, _) if !["-c", "-S"].contains(&words[0].as_str()) && !words[0].starts_with("-o") => {
                    continue;
                }
                _ => command.args(words),
            };
        }
        command
    }
}
