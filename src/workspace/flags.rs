//! Sorts the words of a compiler's command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The flags whose value is a folder or a file to include. The value may be attached.
pub const PATH_FLAGS: [&str; 6] = ["-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros"];

const KEPT_WITH_VALUE: [&str; 11] =
    ["-D", "-U", "-x", "-isysroot", "--sysroot", "-target", "-arch", "-Xclang", "-Xpreprocessor", "--param", "-mllvm"];
const OUTPUTS_WITH_VALUE: [&str; 6] = ["-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"];
const LINKER_WITH_VALUE: [&str; 4] = ["-l", "-L", "-Xlinker", "-framework"];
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

impl Flags {
    /// Relative response files are read from `directory`.
    pub fn sort(words: &[String], directory: &Path) -> Flags {
        let expand = |word: &String| {
            let text = std::fs::read_to_string(directory.join(word.strip_prefix('@')?)).ok()?;
            shlex::split(&text)
        };
        let mut words = words.iter().flat_map(|word| expand(word).unwrap_or_else(|| vec![word.clone()]));
        let mut flags = Flags::default();
        while let Some(word) = words.next() {
            let is = |names: &[&str]| names.contains(&word.as_str());
            let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| word.starts_with(prefix));
            let has_value =
                is(&PATH_FLAGS) || is(&KEPT_WITH_VALUE) || is(&OUTPUTS_WITH_VALUE) || is(&LINKER_WITH_VALUE);
            let value = if has_value { words.next() } else { None };
            let list = if is(&OUTPUTS) || starts(&OUTPUTS_WITH_VALUE) || starts(&OUTPUT_PREFIXES) {
                continue;
            } else if starts(&LINKER_WITH_VALUE) || starts(&["-Wl,"]) || !starts(&["-"]) {
                &mut flags.link
            } else {
                &mut flags.compile
            };
            list.extend(std::iter::once(word).chain(value));
        }
        flags
    }
}

/// The flags, with each value of a [`PATH_FLAGS`] flag replaced.
pub fn map_paths(flags: &[String], map: impl Fn(&Path) -> PathBuf) -> Vec<OsString> {
    let mut is_path = false;
    let mapped = |flag: &String| {
        let prefix = if is_path { Some("") } else { PATH_FLAGS.into_iter().find(|name| flag.starts_with(name)) };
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
