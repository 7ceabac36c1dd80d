//! Compile-time checks that the macros a kernel was made from still have their values.
//!
//! A kernel depends on the macros that its source text uses, transitively, and on those tested by the `#if` groups in
//! or around that text and those macros' definitions. Flags can change only the ones that come from the command line,
//! are tested, or are defined conditionally.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::Written;
use super::marks::{clauses, tokens};
use crate::base::{ASSERTION_PRELUDE, is_name_part, static_assertion};
use crate::front::Unit;
use crate::front::lexer::{Lexeme, TokenKind};
use crate::front::unit::{Directive, DirectiveKind};

/// Both sides are expanded by the compiler that builds, so it need not be the one that analysed.
fn comparison_macros() -> [String; 4] {
    let is_same = "__builtin_strcmp(KERNLIFT_TEXT(name), KERNLIFT_TEXT(__VA_ARGS__)) == 0";
    let assertion = static_assertion(is_same, "#name \" has changed: rerun kernlift\"");
    [
        ASSERTION_PRELUDE.into(),
        "#define KERNLIFT_QUOTE(...) #__VA_ARGS__".into(),
        "#define KERNLIFT_TEXT(...) KERNLIFT_QUOTE(__VA_ARGS__)".into(),
        format!("#define KERNLIFT_FROZEN(name, ...) {assertion}"),
    ]
}

/// What describes the compiler or the platform, and not the program.
const AMBIENT_PREFIXES: &str = "KERNLIFT_ NDEBUG _OPENMP _OPENACC _WIN _MSC_ _REENTRANT __APPLE __ARM __AVX __CUDA \
    __CYGWIN __FAST_MATH __FMA __GCC __GNUC __INTEL __MACH __MINGW __NVCC __OPTIMIZE __SANITIZE __SSE __STDC \
    __STRICT_ANSI __aarch64 __arm __clang __cplusplus __has_ __i386 __linux __unix __x86";

/// What starts a macro that only advises the compiler.
const DECORATIONS: &str = "_Pragma __pragma __attribute__ __declspec restrict __restrict __restrict__ inline __inline \
    __inline__ __forceinline";

/// Stands for a definition of which a check can only see that it exists.
const OPAQUE: &str = "(...)";

/// The definition that each macro must have: what follows its name, or `None` if it must be undefined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checks(pub BTreeMap<String, Option<String>>);

impl Checks {
    /// Lines of C, each one directive or declaration.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, definition) in &self.0 {
            if let Some(arguments) = definition.as_deref().and_then(|definition| comparison(name, definition)) {
                lines.push(format!("KERNLIFT_FROZEN({arguments});"));
            } else {
                let (test, was) = if definition.is_some() { ("ifndef", "defined") } else { ("ifdef", "undefined") };
                let error = format!("#error \"{name} was {was} when the kernels were made: rerun kernlift\"");
                lines.extend([format!("#{test} {name}"), error, "#endif".into()]);
            }
        }
        if lines.iter().any(|line| !line.starts_with('#')) {
            lines.splice(0..0, comparison_macros());
        }
        lines
    }
}

/// A use of the macro and its expected expansion, unless the body means something else outside a definition.
fn comparison(name: &str, definition: &str) -> Option<String> {
    let (parameters, body) =
        definition.split_at(if definition.starts_with('(') { definition.find(')')? + 1 } else { 0 });
    let words = tokens(format!("body({body})").as_bytes());
    let is_special = |word: &String| word == name || ["#", "##", "_Pragma", "__COUNTER__"].contains(&word.as_str());
    let is_balanced = clauses(&words).is_ok_and(|found| found.len() == 1);
    (is_balanced && !parameters.contains("...") && !words[1..].iter().any(is_special) && !body.contains('\u{fffd}'))
        .then(|| format!("{name}{parameters}, {}", body.trim()))
}

/// The number of items in the parentheses that these words start with.
fn list_length(words: &[String]) -> Option<usize> {
    let (mut depth, mut commas) = (0, 0);
    for word in words.first().filter(|first| *first == "(").map(|_| words)? {
        depth += i32::from(word == "(") - i32::from(word == ")");
        commas += usize::from(word == "," && depth == 1);
        if depth == 0 {
            return Some(commas + 1);
        }
    }
    None
}

/// The macros of one unit.
pub struct Macros<'a> {
    unit: &'a Unit,
    /// The unit's files outside the system's folders, with their names.
    files: Vec<(&'a str, &'a Written)>,
    /// Each `#define` and `#undef` in those files, active or not, by macro.
    written: HashMap<String, Vec<(usize, Lexeme)>>,
    /// The positions of those that were active, in any file.
    active: HashMap<&'a [u8], Vec<usize>>,
}

#[derive(Default)]
struct Search {
    pending: Vec<String>,
    seen: BTreeSet<String>,
    changeable: BTreeSet<String>,
    visited_files: BTreeSet<usize>,
}

impl<'a> Macros<'a> {
    pub fn new(unit: &'a Unit, files: Vec<(&'a str, &'a Written)>) -> Self {
        let (mut written, mut active) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (file, (_, text)) in files.iter().enumerate() {
            for directive in text.directives() {
                if let [kind, name, ..] = &text.words(directive)[..]
                    && (kind == "define" || kind == "undef")
                {
                    written.entry(name.clone()).or_default().push((file, directive));
                }
            }
        }
        for (position, directive) in unit.directives.iter().enumerate() {
            if directive.kind != DirectiveKind::Pragma {
                active.entry(&unit.bytes[directive.name.clone()]).or_default().push(position);
            }
        }
        Macros { unit, files, written, active }
    }

    /// The macros by which flags could change these ranges of the files.
    pub fn changeable(&self, ranges: &[(usize, Range<usize>)]) -> BTreeSet<String> {
        self.search(ranges).changeable
    }

    /// The names in these ranges and in the macros behind them: a definition of any of them could change the ranges.
    pub fn words(&self, ranges: &[(usize, Range<usize>)]) -> BTreeSet<String> {
        let is_name = |word: &String| {
            !word.starts_with(|first: char| first.is_ascii_digit())
                && word.chars().all(|letter| letter.is_alphanumeric() || "_$".contains(letter))
        };
        self.search(ranges).seen.into_iter().filter(is_name).collect()
    }

    fn search(&self, ranges: &[(usize, Range<usize>)]) -> Search {
        let mut search = Search::default();
        for (file, range) in ranges {
            let text = self.files[*file].1;
            for &lexeme in text.within(range.clone()) {
                let mark = super::marks::words_of_mark(text, lexeme);
                search.pending.extend(mark.into_iter().flatten());
                search.pending.extend((lexeme.kind == TokenKind::Word).then(|| text.string(lexeme)));
            }
            self.follow_conditions(*file, range.clone(), &mut search);
        }
        let (mut seen, mut pastes) = (BTreeSet::new(), false);
        while let Some(name) = search.pending.pop() {
            pastes |= name == "##";
            if seen.insert(name.clone()) && !self.is_ambient(&name) && !self.is_decoration(&name) {
                self.follow_definitions(&name, &mut search);
            }
            if search.pending.is_empty() && pastes {
                // Pasting can make a macro's name out of the words that were seen.
                let may_be_pasted = |name: &String| {
                    let is_split = |&at: &usize| name.is_char_boundary(at);
                    (1..name.len()).filter(is_split).any(|at| seen.contains(&name[..at]) || seen.contains(&name[at..]))
                };
                let flags = self.unit.directives.iter().filter(|directive| self.is_flag(directive));
                let names = flags.map(|flag| self.text(&flag.name)).chain(self.written.keys().cloned());
                search.pending.extend(names.filter(|name| !seen.contains(name) && may_be_pasted(name)));
            }
        }
        search.changeable.retain(|name| !self.is_ambient(name) && !self.is_decoration(name));
        Search { seen, ..search }
    }

    fn follow_definitions(&self, name: &str, search: &mut Search) {
        for &(file, directive) in self.written.get(name).into_iter().flatten() {
            search.pending.extend(self.files[file].1.words(directive).into_iter().skip(2));
            if self.follow_conditions(file, directive.range(), search) {
                search.changeable.insert(name.into());
            }
        }
        for (_, flag) in self.history(name).filter(|(_, directive)| self.is_flag(directive)) {
            search.pending.extend(tokens(&self.unit.bytes[flag.rest.clone()]));
            search.changeable.insert(name.into());
        }
    }

    /// Adds what the groups in and around a range test, and those around each `#include` of its file.
    /// Returns whether the range has such a group.
    fn follow_conditions(&self, file: usize, range: Range<usize>, search: &mut Search) -> bool {
        let (name, text) = self.files[file];
        let mut is_conditional = false;
        for group in text.groups.iter().filter(|group| !group.is_include_guard && !group.holds_only_pragmas) {
            if group.range.start < range.end && range.start < group.range.end {
                search.pending.extend(group.tested.iter().cloned());
                search.changeable.extend(group.tested.iter().cloned());
                is_conditional = true;
            }
        }
        if search.visited_files.insert(file) {
            for (includer, (_, text)) in self.files.iter().enumerate() {
                for include in text.includes() {
                    let operand = text.words(include)[1..].concat();
                    if !operand.starts_with(['"', '<']) {
                        search.pending.extend(text.words(include).into_iter().skip(1));
                    }
                }
                for include in text.includes_of(name) {
                    self.follow_conditions(includer, include.range(), search);
                }
            }
        }
        is_conditional
    }

    /// What follows the macro's name after the first `count` directives of the unit, as far as a check can compare it.
    pub fn definition(&self, name: &str, count: usize) -> Option<String> {
        let text = self.written_definition(name, count)?;
        // Only a macro with parameters gets made-up arguments from its check.
        let is_comparable = !text.starts_with('(') || self.always_expands(&text, count, &mut BTreeSet::new());
        Some(if is_comparable { text } else { OPAQUE.into() })
    }

    /// False if a macro behind this definition needs particular arguments: ones with commas, or ones that it can paste.
    fn always_expands(&self, definition: &str, count: usize, seen: &mut BTreeSet<String>) -> bool {
        let words = tokens(definition.as_bytes());
        words.iter().enumerate().all(|(at, word)| {
            let Some(inner) = self.written_definition(word, count) else { return true };
            let own = tokens(inner.as_bytes());
            let is_sign = |word: &String| word != "," && !word.starts_with(is_name_part);
            let pastes_sign = own.windows(3).any(|three| three[1] == "##" && three.iter().step_by(2).any(is_sign));
            let fits = match (list_length(&words[at + 1..]), list_length(&own).filter(|_| inner.starts_with('('))) {
                (Some(given), Some(wanted)) if own.iter().any(|word| word == "...") => given + 1 >= wanted,
                (Some(given), Some(wanted)) => given == wanted,
                _ => true,
            };
            fits && !pastes_sign && (!seen.insert(word.clone()) || self.always_expands(&inner, count, seen))
        })
    }

    fn written_definition(&self, name: &str, count: usize) -> Option<String> {
        let (_, last) = self.history(name).rfind(|&(position, _)| position < count)?;
        (last.kind == DirectiveKind::Define).then(|| self.text(&last.rest).trim_end().into())
    }

    /// That definition, if it is a number and the only one that the project's files hold.
    pub fn own_number(&self, name: &str, count: usize) -> Option<String> {
        let is_number = |body: &String| {
            body.starts_with(' ')
                && matches!(&tokens(body.as_bytes())[..], [word] if word.starts_with(|first: char| first.is_ascii_digit()))
        };
        let is_own = self.written.get(name).is_some_and(|all| all.len() == 1) && !self.is_ambient(name);
        self.definition(name, count).filter(|body| is_own && is_number(body))
    }

    /// The macro's definition before the unit's first line.
    pub fn initial_definition(&self, name: &str) -> Option<String> {
        let (last, _) = self.history(name).rfind(|(_, directive)| self.is_flag(directive))?;
        self.definition(name, last + 1)
    }

    /// Whether an `#undef` among the first `count` directives hides what the flags made of the macro.
    pub fn is_reset(&self, name: &str, count: usize) -> bool {
        let resets = |directive: &Directive| directive.kind == DirectiveKind::Undef && !self.is_flag(directive);
        self.history(name).any(|(position, directive)| position < count && resets(directive))
    }

    fn history(&self, name: &str) -> impl DoubleEndedIterator<Item = (usize, &Directive)> {
        let positions = self.active.get(name.as_bytes()).map_or(&[][..], Vec::as_slice);
        positions.iter().map(|&position| (position, &self.unit.directives[position]))
    }

    fn text(&self, range: &Range<usize>) -> String {
        String::from_utf8_lossy(&self.unit.bytes[range.clone()]).into()
    }

    fn is_flag(&self, directive: &Directive) -> bool {
        let path = self.unit.files[directive.file as usize].path.as_os_str();
        directive.kind != DirectiveKind::Pragma && (path == "<command-line>" || path == "<command line>")
    }

    fn is_ambient(&self, name: &str) -> bool {
        let by_system = |(_, directive): (usize, &Directive)| {
            let file = &self.unit.files[directive.file as usize];
            directive.kind == DirectiveKind::Define
                && !self.is_flag(directive)
                && (file.is_system || file.path.as_os_str() == "<built-in>")
        };
        AMBIENT_PREFIXES.split_whitespace().any(|prefix| name.starts_with(prefix))
            || name.starts_with('_') && name.ends_with("_SOURCE")
            || self.history(name).next_back().is_some_and(by_system)
    }

    /// Whether each written definition is empty or only advises the compiler, and one does advise.
    fn is_decoration(&self, name: &str) -> bool {
        let first_words = self.written.get(name).into_iter().flatten().filter_map(|&(file, directive)| {
            let text = self.files[file].1;
            let parts: Vec<Lexeme> = text.parts(directive).collect();
            let has_parameters = text.text.get(parts[1].end) == Some(&b'(');
            let words = parts[2..].iter().map(|&part| text.string(part));
            let skipped = if has_parameters { words.clone().position(|word| word == ")")? + 1 } else { 0 };
            words.skip(skipped).find(|word| word != "static")
        });
        let mut first_words = first_words.peekable();
        first_words.peek().is_some()
            && first_words.all(|word| DECORATIONS.split_whitespace().any(|known| known == word))
    }
}
