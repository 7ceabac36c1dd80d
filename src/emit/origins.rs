//! Prints what a header's kernels and regions were made from, as the runtime's `kernlift_origin`s.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::quoted;
use crate::base::{ASSERTION_PRELUDE, static_assertion};
use crate::front::lexer::{Lexer, literal_bytes};
use crate::source::fingerprint::{Interests, Piece};

/// The line of a header after which the origins stand. They are known only once all edits are.
pub const HEADING: &str =
    "/* Fingerprints of the code that all this was made from. If that has changed, the host runs instead. */\n";

const LINE_WIDTH: usize = 100;

#[derive(Default)]
pub struct Origin {
    pub interests: Interests,
    pub sources: Vec<WatchedFile>,
}

pub struct WatchedFile {
    /// From the header's folder.
    pub path: PathBuf,
    pub tally: u64,
    pub pieces: Vec<Piece>,
}

pub struct Origins<'a> {
    /// Names, each with a constant expression that the build is to confirm.
    pub facts: BTreeSet<&'a (String, String)>,
    /// The name of the file that includes the header.
    pub source: &'a Path,
    /// The header's path from the top of the project.
    pub header_in_project: &'a Path,
    /// By the names of their marks.
    pub marks: Vec<(&'a str, Origin)>,
    pub regions: Option<Origin>,
}

pub fn object(mark: &str) -> String {
    format!("{mark}_kernlift_origin")
}

/// The paths that a printed header has for the sources of its regions.
pub fn files_of_regions(header: &[u8]) -> Vec<PathBuf> {
    let list = header.split_once_str("_kernlift_regions_sources[]").unwrap_or_default().1;
    let tokens = Lexer::new(list).map(|lexeme| &list[lexeme.range()]).take_while(|&token| token != b";");
    tokens.filter(|token| token.starts_with(b"\"")).map(|path| OsString::from_vec(literal_bytes(path)).into()).collect()
}

impl Origins<'_> {
    pub fn print(&self) -> String {
        let stem = format!("{}_kernlift", self.marks.first().map_or("", |(name, _)| name));
        let (source, header) = (quoted_path(self.source), quoted_path(self.header_in_project));
        let (home, regions) = (format!("{stem}_home"), format!("{stem}_regions"));
        let assertion = |(name, fact): &&(String, String)| {
            static_assertion(fact, &quoted(format!("{name} has changed: rerun kernlift"))) + ";\n"
        };
        let prelude = (!self.facts.is_empty()).then(|| format!("{ASSERTION_PRELUDE}\n"));
        let mut text: String = prelude.into_iter().chain(self.facts.iter().map(assertion)).collect();
        text += &format!("static const kernlift_home {home} = {{__FILE__, {header}, {source}}};\n");
        text.extend(self.regions.iter().map(|origin| origin.print(&regions, &home, "0")));
        let regions = if self.regions.is_some() { format!("&{regions}") } else { "0".into() };
        text.extend(self.marks.iter().map(|(name, origin)| origin.print(&object(name), &home, &regions)));
        text
    }
}

impl Origin {
    fn print(&self, name: &str, home: &str, regions: &str) -> String {
        let Interests { macros, assigned, named, function, reads_strings } = &self.interests;
        let file = |WatchedFile { path, tally, pieces }: &WatchedFile| {
            let pieces = pieces.iter().map(|Piece { length, hash }| format!("{{{length}, {hash:#x}}},"));
            let head = format!("{{{}, {tally:#x}, (const kernlift_piece[]){{", quoted_path(path));
            let lines = fill(std::iter::once(head).chain(pieces).chain(["{0, 0}}},".into()]));
            format!("    {}\n", lines.join("\n     ").replacen("[]){ ", "[]){", 1))
        };
        let files: String = self.sources.iter().map(file).collect();
        let lists = [macros, assigned, named].map(words).join(",\n    ");
        format!(
            "static const kernlift_source {name}_sources[] = {{\n{files}    {{0, 0, 0}}\n}};\n\
             static kernlift_origin {name} = {{\n    {lists},\n    \
             {function:#x}, {}, {name}_sources, &{home}, {regions}, 0\n}};\n",
            i32::from(*reads_strings)
        )
    }
}

fn quoted_path(path: &Path) -> String {
    quoted(path.as_os_str().as_encoded_bytes())
}

/// One string, in which a space follows each word.
fn words(words: &BTreeSet<String>) -> String {
    let lines = fill(words.iter().cloned()).into_iter().map(|line| quoted(&(line + " ")));
    lines.reduce(|text, line| format!("{text}\n    {line}")).unwrap_or_else(|| quoted(""))
}

fn fill(words: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < LINE_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    lines
}
