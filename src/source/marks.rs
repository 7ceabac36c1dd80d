//! Reads `#pragma kernlift ...` and its comment form.

use std::ops::Range;

use super::Written;
use super::own_clauses::OwnText;
use super::written::is_code;
use crate::front::lexer::{Lexeme, Lexer, TokenKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Kernel(ClauseText),
    /// With the functions that touch no array of a kernel.
    Data(Vec<String>),
}

/// Clauses whose expressions are still text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClauseText {
    pub is_independent: bool,
    /// Pointer, first element and length.
    pub extents: Vec<[String; 3]>,
    pub group: Vec<String>,
    pub tile: Vec<String>,
    pub own: Box<OwnText>,
}

impl ClauseText {
    pub fn expressions(&mut self) -> impl Iterator<Item = &mut String> {
        self.extents.iter_mut().flatten().chain(&mut self.group).chain(&mut self.tile).chain(self.own.expressions())
    }
}

pub struct WrittenMark {
    pub range: Range<usize>,
    pub is_pragma: bool,
    /// The error says what is malformed.
    pub request: Result<Request, String>,
}

pub fn find(written: &Written) -> Vec<WrittenMark> {
    let mark = |&lexeme: &Lexeme| {
        let request = parse(&words_of_mark(written, lexeme)?);
        Some(WrittenMark { range: lexeme.range(), is_pragma: lexeme.kind == TokenKind::Directive, request })
    };
    written.lexemes.iter().filter_map(mark).collect()
}

/// The tokens after "kernlift", if this comment or directive is a mark.
pub fn words_of_mark(written: &Written, lexeme: Lexeme) -> Option<Vec<String>> {
    let words = match lexeme.kind {
        TokenKind::Directive if written.directive_name(lexeme) == "pragma" => written.words(lexeme).split_off(1),
        TokenKind::Comment => {
            let text = written.string(lexeme);
            let inside = text.strip_prefix("/*").map_or(&*text, |rest| rest.trim_end_matches("*/"));
            let inside = inside.trim_start_matches(['/', '*']).trim_start();
            // Other comments may start with the tool's name, so these need one of its verbs as well.
            let is_verb = |words: &Vec<String>| words.get(1).is_some_and(|verb| verb == "kernel" || verb == "data");
            inside.starts_with("kernlift").then(|| tokens(inside.as_bytes())).filter(is_verb)?
        }
        _ => return None,
    };
    words.split_first().filter(|(first, _)| *first == "kernlift").map(|(_, rest)| rest.to_vec())
}

pub fn tokens(text: &[u8]) -> Vec<String> {
    let lexemes = Lexer::fragment(text, 0..text.len()).filter(is_code);
    lexemes.map(|lexeme| String::from_utf8_lossy(&lexeme.text(text)).into()).collect()
}

pub fn parse(words: &[String]) -> Result<Request, String> {
    match words.first().map(String::as_str) {
        Some("kernel") => {}
        Some("data") => return data(&words[1..]),
        _ => return Err("`kernlift` must be followed by `kernel` or `data`".into()),
    }
    let mut text = ClauseText::default();
    for (name, inside) in clauses(&words[1..])? {
        match (name, inside) {
            ("independent", None) => text.is_independent = true,
            ("independent", Some(_)) => return Err("`independent` takes no arguments".into()),
            ("extent", Some(inside)) => {
                for item in split(inside, ",") {
                    text.extents.push(extent(item).ok_or("an extent has the form `pointer[first:length]`")?);
                }
            }
            ("group" | "tile", Some(inside)) => {
                let sizes = split(inside, ",");
                if sizes.len() > 3 || sizes.iter().any(|size| size.is_empty()) {
                    return Err(format!("`{name}` takes one to three sizes"));
                }
                *(if name == "group" { &mut text.group } else { &mut text.tile }) =
                    sizes.iter().map(|size| size.join(" ")).collect();
            }
            ("extent" | "group" | "tile", None) => return Err(format!("`{name}` needs arguments in parentheses")),
            _ if text.own.read(name, inside)? => {}
            _ => return Err(format!("`{name}` is not a clause")),
        }
    }
    text.own.check()?;
    Ok(Request::Kernel(text))
}

fn data(words: &[String]) -> Result<Request, String> {
    let mut harmless = Vec::new();
    for clause in clauses(words)? {
        let ("untouched_by", Some(inside)) = clause else {
            return Err("the only clause of `kernlift data` is `untouched_by(function, ...)`".into());
        };
        for item in split(inside, ",") {
            let [name] = item else { return Err("`untouched_by` takes the names of functions".into()) };
            harmless.push(name.clone());
        }
    }
    Ok(Request::Data(harmless))
}

/// A word, and what stands in the parentheses after it.
pub type Clause<'a> = (&'a str, Option<&'a [String]>);

pub fn clauses(mut words: &[String]) -> Result<Vec<Clause<'_>>, String> {
    let mut found = Vec::new();
    while let Some((name, rest)) = words.split_first() {
        words = rest;
        if name == "," {
            continue;
        }
        let mut inside = None;
        if rest.first().is_some_and(|word| word == "(") {
            let close = closing(rest).ok_or(format!("the brackets of `{name}` do not match"))?;
            (inside, words) = (Some(&rest[1..close]), &rest[close + 1..]);
        }
        found.push((name.as_str(), inside));
    }
    Ok(found)
}

/// The position of the bracket that closes the first word.
pub(super) fn closing(words: &[String]) -> Option<usize> {
    let mut wanted = Vec::new();
    for (at, word) in words.iter().enumerate() {
        match word.as_str() {
            "(" => wanted.push(")"),
            "[" => wanted.push("]"),
            "{" => wanted.push("}"),
            close @ (")" | "]" | "}") if wanted.pop() != Some(close) => return None,
            quoted if quoted.starts_with(['"', '\'']) && !quoted[1..].ends_with(&quoted[..1]) => return None,
            _ => {}
        }
        if wanted.is_empty() {
            return Some(at);
        }
    }
    None
}

/// Splits at a separator outside brackets and `?:`.
pub(super) fn split<'a>(words: &'a [String], separator: &str) -> Vec<&'a [String]> {
    let (mut depth, mut questions) = (0, 0);
    let separates = |word: &String| {
        match word.as_str() {
            "(" | "[" => depth += 1,
            ")" | "]" => depth -= 1,
            "?" if depth == 0 => questions += 1,
            ":" if depth == 0 && questions > 0 => questions -= 1,
            other => return depth == 0 && other == separator,
        }
        false
    };
    words.split(separates).collect()
}

pub(super) fn extent(item: &[String]) -> Option<[String; 3]> {
    let open = (1..item.len()).find(|&at| item[at] == "[" && closing(&item[at..]) == Some(item.len() - 1 - at))?;
    let [first, length @ [_, ..]] = split(&item[open + 1..item.len() - 1], ":")[..] else { return None };
    Some([item[..open].join(" "), if first.is_empty() { "0".into() } else { first.join(" ") }, length.join(" ")])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requests(text: &str) -> Vec<Result<Request, String>> {
        find(&Written::new(text.into())).into_iter().map(|mark| mark.request).collect()
    }

    #[test]
    fn every_form_of_a_mark_is_found() {
        let text = "# pragma  kernlift \\\n kernel /* why */\n//kernlift kernel\n/* kernlift kernel */\n\
                    // kernlift is a tool\nchar *s = \"// kernlift kernel\";\n/* kernlift */";
        assert_eq!(requests(text), vec![Ok(Request::Kernel(ClauseText::default())); 3]);
    }

    #[test]
    fn clauses_keep_their_expressions() {
        let found = requests("// kernlift kernel extent(s->p[a ? 1 : 2:f(n, m)], q[:k[0]]), independent group(8, G)");
        let Ok(Request::Kernel(text)) = &found[0] else { panic!("{found:?}") };
        assert_eq!(text.extents, [["s -> p", "a ? 1 : 2", "f ( n , m )"], ["q", "0", "k [ 0 ]"]]);
        assert_eq!((text.is_independent, &text.group[..]), (true, &["8".to_string(), "G".into()][..]));
    }

    #[test]
    fn malformed_marks_are_errors() {
        for rest in ["", "kernle", "kernel fast", "kernel extent(p)", "kernel extent(p[0:n)", "kernel group(1,2,3,4)"] {
            assert!(requests(&format!("#pragma kernlift {rest}"))[0].is_err(), "{rest}");
        }
    }
}
