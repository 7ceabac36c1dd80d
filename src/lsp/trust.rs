//! Opening a file must not run a program that its project chooses, yet a project names its compiler and flags.

use std::path::Path;

use crate::pipeline::Source;

const COMPILERS: [&str; 6] = ["cc", "gcc", "clang", "mpicc", "c99", "icx"];

const WITH_VALUE: [&str; 13] = [
    "-D",
    "-U",
    "-I",
    "-iquote",
    "-isystem",
    "-idirafter",
    "-include",
    "-imacros",
    "-isysroot",
    "--sysroot",
    "-x",
    "-target",
    "-arch",
];
const PLAIN: [&str; 9] = ["-std=", "--std=", "--target=", "-O", "-m", "-ansi", "-pthread", "-nostdinc", "-undef"];
/// The `-f` flags with these words load code or write files.
const ACTIVE: [&str; 12] =
    ["plugin", "dump", "module", "debug", "info", "record", "report", "trace", "usage", "deps", "crash", "/"];

/// Keeps what only shapes how C is read. Returns the compiler's command if `cc` has to stand in for it.
pub fn confine(source: &mut Source, root: &Path) -> Option<String> {
    let command = std::mem::take(&mut source.compiler);
    let (program, arguments) = command.split_first()?;
    let path = Path::new(program);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_compiler = name.split('-').any(|part| COMPILERS.contains(&part));
    let is_installed = name == **program || path.canonicalize().is_ok_and(|real| !real.starts_with(root));
    let is_trusted = is_compiler && is_installed;
    source.compiler = vec![if is_trusted { program } else { "cc" }.into()];
    source.flags = passive_flags(arguments.iter().chain(&source.flags));
    (!is_trusted).then(|| command.join(" "))
}

fn passive_flags<'a>(mut words: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| word.starts_with(prefix));
        if WITH_VALUE.contains(&word.as_str()) {
            // A compiler reads more flags from `@FILE`, wherever that stands.
            let value = words.next().filter(|value| !value.starts_with('@'));
            kept.extend(value.into_iter().flat_map(|value| [word.clone(), value.clone()]));
        } else if starts(&["-X", "-mllvm", "--param"]) {
            _ = word.contains('=') || words.next().is_some();
        } else if starts(&WITH_VALUE) && !word.get(2..).is_some_and(|value| value.starts_with('@'))
            || starts(&PLAIN)
            || starts(&["-f"]) && !ACTIVE.iter().any(|part| word.contains(part))
        {
            kept.push(word.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_that_shape_the_c_stay() {
        let kept = "-DA=1 -D B -I inc -isystem/x -std=c11 -O2 -march=native -fwrapv -fopenmp";
        let others = "-fplugin=p.so -B . -wrapper w -specs=s -Xclang -load -Xclang p.so -D @more -fdump-tree-all";
        assert_eq!(passive_flags(shlex::split(&format!("{others} {kept}")).unwrap().iter()).join(" "), kept);
    }
}
