//! Sorts the words of a compiler's command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The flags whose value is a folder or a file to include. The value may be attached.
pub const PATH_FLAGS: [&str; 6] = ["-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros"];

const KEPT_WITH_VALUE: [&str; 18] = [
    "-D",
    "-U",
    "-x",
    "-B",
    "-isysroot",
    "--sysroot",
    "-target",
    "-arch",
    "-Xclang",
    "-Xpreprocessor",
    "-Xassembler",
    "--param",
    "-mllvm",
    "-iprefix",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-iframework",
    "-include-pch",
];
const OUTPUTS_WITH_VALUE: [&str; 6] = ["-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"];
const LINKER_WITH_VALUE: [&str; 4] = ["-l", "-L", "-Xlinker", "-framework"];
const LINKER_WITH_OWN_VALUE: [&str; 4] = ["-u", "-z", "-T", "-e"];
/// These change what the compiler writes, or make it write more files.
const OUTPUTS: [&str; 12] = ["-c", "-S", "-E", "-P", "-C", "-CC", "-dM", "-dD", "-H", "-v", "-fsyntax-only", "--"];
const OUTPUT_PREFIXES: [&str; 7] =
    ["-M", "-Wp,-M", "-save-temps", "-Werror", "-pedantic-errors", "-fdiagnostics-", "-fcolor-diagnostics"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Flags {
    pub compile: Vec<String>,
    /// Libraries, objects and other inputs that are not the given source.
    pub link: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Compile,
    Link,
    /// It chooses what the compiler writes or says.
    Output,
    /// A file to compile or link.
    Input,
}

/// Each flag with its value. Relative response files are read from `directory`.
pub fn arguments(words: &[String], directory: &Path) -> Vec<(Role, Vec<String>)> {
    let expand = |word: &String| {
        let text = std::fs::read_to_string(directory.join(word.strip_prefix('@')?)).ok()?;
        shlex::split(&text)
    };
    let mut words = words.iter().flat_map(|word| expand(word).unwrap_or_else(|| vec![word.clone()]));
    let mut found = Vec::new();
    while let Some(word) = words.next() {
        let is = |names: &[&str]| names.contains(&word.as_str());
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| word.starts_with(prefix));
        let takes_value =
            [&PATH_FLAGS[..], &KEPT_WITH_VALUE, &OUTPUTS_WITH_VALUE, &LINKER_WITH_VALUE, &LINKER_WITH_OWN_VALUE];
        let value = if takes_value.into_iter().any(is) { words.next() } else { None };
        let role = if is(&OUTPUTS) || starts(&OUTPUTS_WITH_VALUE) || starts(&OUTPUT_PREFIXES) {
            Role::Output
        } else if starts(&LINKER_WITH_VALUE) || is(&LINKER_WITH_OWN_VALUE) || starts(&["-Wl,"]) {
            Role::Link
        } else if starts(&["-"]) {
            Role::Compile
        } else {
            Role::Input
        };
        found.push((role, std::iter::once(word).chain(value).collect()));
    }
    found
}

impl Flags {
    pub fn sort(words: &[String], directory: &Path) -> Flags {
        let mut flags = Flags::default();
        for (role, words) in arguments(words, directory) {
            match role {
                Role::Compile => flags.compile.extend(words),
                Role::Link | Role::Input => flags.link.extend(words),
                Role::Output => {}
            }
        }
        flags
    }
}

/// Whether the flag has the compiler write a file of its own naming, even if it only checks the syntax.
pub fn writes_report(flag: &str) -> bool {
    ["--coverage", "-ftest-coverage", "-fstack-usage", "-fcallgraph-info", "-fdump-", "-ftime-trace"]
        .iter()
        .any(|start| flag.starts_with(start))
}

/// Whether the program only caches or distributes the work of the compiler that follows it.
pub fn is_launcher(program: &str) -> bool {
    ["ccache", "sccache", "distcc"].iter().any(|name| Path::new(program).ends_with(name))
}

pub fn with_absolute_program(mut command: Vec<String>, directory: &Path) -> Vec<String> {
    if command[0].contains('/') {
        command[0] = directory.join(&command[0]).to_string_lossy().into();
    }
    command
}

/// The flags, with each value of a [`PATH_FLAGS`] flag replaced.
pub fn map_paths(flags: &[String], map: impl Fn(&Path) -> PathBuf) -> Vec<OsString> {
    let mut is_path = false;
    let mapped = |flag: &String| {
        let prefix = if is_path {
            Some("")
        } else {
            PATH_FLAGS.into_iter().find(|name| flag.starts_with(name) && flag != "-include-pch")
        };
        is_path = PATH_FLAGS.contains(&flag.as_str());
        let mut mapped = OsString::from(prefix.unwrap_or(flag));
        mapped.extend(prefix.filter(|_| !is_path).map(|prefix| map(Path::new(&flag[prefix.len()..])).into_os_string()));
        mapped
    };
    flags.iter().map(mapped).collect()
}

pub fn with_absolute_paths(flags: &[String], folder: &Path) -> Vec<String> {
    map_paths(flags, |path| folder.join(path)).iter().map(|flag| flag.to_string_lossy().into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_go_and_linker_flags_are_kept_apart() {
        let words = shlex::split("-c -o a.o -MMD -MF a.d -Wp,-MD,b.d -D 'A=1 2' -I inc -O2 -Werror -l m x.a").unwrap();
        let flags = Flags::sort(&words, Path::new("."));
        assert_eq!(flags.compile, ["-D", "A=1 2", "-I", "inc", "-O2"]);
        assert_eq!(flags.link, ["-l", "m", "x.a"]);
    }
}
