//! The clauses of a mark that names a kernel of the user's.

use std::path::PathBuf;

use super::marks::{extent, split};
use crate::front::lexer::literal_bytes;
use crate::ir::Direction;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnText {
    /// Empty without a `source` clause.
    pub file: String,
    /// Of the file that holds the mark.
    pub folder: PathBuf,
    pub kernel: Option<String>,
    pub range: Vec<String>,
    pub args: Option<Vec<String>>,
    /// A parameter of the kernel, and its number of elements.
    pub locals: Vec<(String, String)>,
    /// Pointer, first element and length.
    pub directed: Vec<(Direction, [String; 3])>,
}

impl OwnText {
    pub fn expressions(&mut self) -> impl Iterator<Item = &mut String> {
        let lengths = self.locals.iter_mut().map(|(_, length)| length);
        let extents = self.directed.iter_mut().flat_map(|(_, parts)| parts);
        self.range.iter_mut().chain(self.args.iter_mut().flatten()).chain(lengths).chain(extents)
    }

    /// Says whether the clause is one of these.
    pub fn read(&mut self, name: &str, inside: Option<&[String]>) -> Result<bool, String> {
        let direction = Direction::ALL.into_iter().find(|direction| direction.clause() == name);
        if direction.is_none() && !["source", "range", "args", "local"].contains(&name) {
            return Ok(false);
        }
        let items = split(inside.unwrap_or_default(), ",");
        if items.iter().any(|item| item.is_empty()) {
            return Err(format!("`{name}` needs arguments in parentheses"));
        }
        let texts = items.iter().map(|item| item.join(" "));
        match (name, direction) {
            (_, Some(direction)) => {
                for item in items {
                    self.directed
                        .push((direction, extent(item).ok_or("an extent has the form `pointer[first:length]`")?));
                }
            }
            ("source", _) => self.source(&items).ok_or("the clause has the form `source(\"file.cl\", kernel)`")?,
            ("range", _) if items.len() > 3 => return Err("`range` takes one to three lengths".into()),
            ("range", _) => self.range = texts.collect(),
            ("args", _) => self.args = Some(texts.collect()),
            _ => {
                for item in items {
                    match item {
                        [name, open, length @ .., close] if open == "[" && close == "]" && !length.is_empty() => {
                            self.locals.push((name.clone(), length.join(" ")))
                        }
                        _ => return Err("a local buffer has the form `parameter[length]`".into()),
                    }
                }
            }
        }
        Ok(true)
    }

    fn source(&mut self, items: &[&[String]]) -> Option<()> {
        let (file, kernel) = match items {
            [[file]] => (file, None),
            [[file], [kernel]] => (file, Some(kernel.trim_matches('"').into())),
            _ => return None,
        };
        self.file = String::from_utf8(literal_bytes(file.as_bytes())).ok().filter(|_| file.starts_with('"'))?;
        self.kernel = kernel;
        (!self.file.is_empty()).then_some(())
    }

    /// Whether the clauses make sense together.
    pub fn check(&self) -> Result<(), String> {
        let is_bare =
            self.range.is_empty() && self.args.is_none() && self.locals.is_empty() && self.directed.is_empty();
        match &self.kernel {
            Some(_) if self.range.is_empty() => Err("`source` needs `range(...)`, the number of work-items".into()),
            None if !is_bare => {
                Err("`range`, `args`, `local`, `in`, `out` and `inout` need `source(\"file.cl\", kernel)`".into())
            }
            _ => Ok(()),
        }
    }
}
