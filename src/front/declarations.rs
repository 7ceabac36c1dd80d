//! Cuts a unit into top-level declarations by tokens and brackets, without parsing them.

use std::collections::HashSet;

use super::keywords::{Keyword, keyword};
use super::unit::Unit;
use crate::base::Span;

#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub span: Span,
    pub names: Vec<Name>,
    /// The `{` of a function definition's body.
    pub body: Option<u32>,
    /// A definition that declares its parameters between the `)` and the body.
    pub is_old_style: bool,
    pub is_static: bool,
    pub is_extern: bool,
    pub is_inline: bool,
    /// The token before which an old-style declaration leaves out `int`.
    pub implicit_int: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub kind: NameKind,
    pub token: u32,
    pub has_initializer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Typedef,
    Function,
    Object,
    Enumerator,
    /// The tag of a struct, union or enum that the declaration defines.
    Tag,
}

impl Declaration {
    /// The name of the function that this defines.
    pub fn function(&self) -> Option<&Name> {
        self.body?;
        self.names.iter().find(|name| name.kind == NameKind::Function)
    }

    pub fn is_prototype(&self) -> bool {
        self.body.is_none() && self.names.iter().all(|name| name.kind == NameKind::Function)
    }

    pub fn function_name(&self) -> Option<&str> {
        self.function().map(|name| name.text.as_str())
    }
}

pub(super) fn cut(unit: &Unit) -> Vec<Declaration> {
    let mut cutter = Cutter { unit, at: 0, typedefs: HashSet::new() };
    let mut declarations = Vec::new();
    while (cutter.at as usize) < unit.tokens.len() {
        if unit.text(cutter.at) == b";" {
            cutter.at += 1;
        } else {
            declarations.push(cutter.declaration());
        }
    }
    declarations
}

/// The first token from `at` on that is not part of an attribute.
pub(super) fn skip_attributes(unit: &Unit, mut at: u32) -> u32 {
    loop {
        at = match unit.text(at) {
            b"[" if unit.text(at + 1) == b"[" => unit.after(at),
            word if keyword(word) == Some(Keyword::Attribute) => unit.after(at + 1),
            _ => return at,
        }
    }
}

/// The tag and the `{` that follow `struct`, `union` or `enum`.
pub(super) fn tag_and_body(unit: &Unit, keyword: u32) -> (Option<u32>, Option<u32>) {
    let mut at = skip_attributes(unit, keyword + 1);
    let tag = unit.is_word(at).then_some(at);
    at += u32::from(tag.is_some());
    if unit.text(keyword) == b"enum" && unit.text(at) == b":" {
        at += 1;
        while unit.is_word(at) {
            at += 1;
        }
    }
    (tag, (unit.text(at) == b"{").then_some(at))
}

struct Cutter<'a> {
    unit: &'a Unit,
    at: u32,
    typedefs: HashSet<&'a [u8]>,
}

impl Cutter<'_> {
    fn declaration(&mut self) -> Declaration {
        let (unit, start) = (self.unit, self.at);
        let mut found = Declaration::default();
        let is_typedef = self.specifiers(&mut found);
        loop {
            let name = self.declarator();
            let kind = name.map(|name| if is_typedef { NameKind::Typedef } else { self.kind_of(name) });
            if let (Some(name), Some(kind)) = (name, kind) {
                found.names.push(Name { has_initializer: unit.text(self.at) == b"=", ..self.name(name, kind) });
                if is_typedef {
                    self.typedefs.insert(unit.text(name));
                }
            }
            if kind == Some(NameKind::Function) && (unit.is_word(self.at) || unit.text(self.at) == b"{") {
                self.definition(&mut found);
                break;
            }
            while !matches!(unit.text(self.at), b"," | b";" | b"") {
                self.at = unit.after(self.at);
            }
            self.at += 1;
            if unit.text(self.at - 1) != b"," {
                break;
            }
        }
        found.span = unit.span(start..self.at.min(unit.tokens.len() as u32));
        found
    }

    fn definition(&mut self, found: &mut Declaration) {
        let unit = self.unit;
        found.is_old_style = unit.text(self.at) != b"{";
        let starts_body = |at: u32| unit.text(at) == b"{" && (!found.is_old_style || unit.text(at - 1) == b";");
        while !starts_body(self.at) && !unit.text(self.at).is_empty() {
            self.at = unit.after(self.at);
        }
        found.body = starts_body(self.at).then_some(self.at);
        self.at = unit.after(self.at);
    }

    /// Reads the specifiers, and says whether `typedef` is among them.
    fn specifiers(&mut self, found: &mut Declaration) -> bool {
        let unit = self.unit;
        let (mut is_typedef, mut has_type) = (false, false);
        loop {
            self.at = skip_attributes(unit, self.at);
            let (word, mut next) = (unit.text(self.at), self.at + 1);
            match keyword(word) {
                Some(Keyword::Tag) => {
                    let (tag, body) = tag_and_body(unit, self.at);
                    next = unit.after(body.or(tag).unwrap_or(self.at));
                    self.tags_and_enumerators(next, &mut found.names);
                    has_type = true;
                }
                Some(kind @ (Keyword::TypeOperator | Keyword::Operator)) if unit.text(next) == b"(" => {
                    next = unit.after(next);
                    has_type |= kind == Keyword::TypeOperator;
                }
                Some(Keyword::Type) => has_type = true,
                Some(kind) => {
                    is_typedef |= word == b"typedef";
                    found.is_static |= word == b"static";
                    found.is_extern |= word == b"extern";
                    found.is_inline |= kind == Keyword::Inline;
                }
                None if !has_type && self.names_type() => has_type = true,
                None => {
                    found.implicit_int = (!has_type).then_some(self.at);
                    return is_typedef;
                }
            }
            self.at = next;
        }
    }

    /// A word that no typedef declares may still be one of the compiler's own types.
    fn names_type(&self) -> bool {
        let (unit, at) = (self.unit, self.at);
        let starts_declarator = |at| unit.is_word(at) || unit.text(at) == b"*";
        unit.is_word(at)
            && (self.typedefs.contains(unit.text(at))
                || starts_declarator(at + 1)
                || matches!(unit.text(at), b"bool" | b"__builtin_va_list" | b"__int128_t" | b"__uint128_t")
                || unit.text(at).starts_with(b"_Float"))
    }

    fn tags_and_enumerators(&self, end: u32, names: &mut Vec<Name>) {
        let unit = self.unit;
        for at in (self.at..end).filter(|&at| keyword(unit.text(at)) == Some(Keyword::Tag)) {
            let (tag, Some(body)) = tag_and_body(unit, at) else { continue };
            names.extend(tag.map(|tag| self.name(tag, NameKind::Tag)));
            let mut inner = body + 1;
            while unit.text(at) == b"enum" && inner < unit.partner(body) {
                if inner == body + 1 || unit.text(inner - 1) == b"," {
                    names.push(self.name(inner, NameKind::Enumerator));
                }
                inner = unit.after(inner);
            }
        }
    }

    /// Reads a declarator, and gives the token of its name.
    fn declarator(&mut self) -> Option<u32> {
        let unit = self.unit;
        let mut name = None;
        loop {
            self.at = skip_attributes(unit, self.at);
            self.at = match unit.text(self.at) {
                b"(" | b"*" | b"^" if name.is_none() => self.at + 1,
                b"(" | b"[" | b")" => unit.after(self.at),
                b"asm" | b"__asm" | b"__asm__" if unit.text(self.at + 1) == b"(" => unit.after(self.at + 1),
                word if name.is_none() && unit.is_word(self.at) => {
                    name = keyword(word).is_none().then_some(self.at);
                    self.at + 1
                }
                _ => return name,
            }
        }
    }

    fn kind_of(&self, name: u32) -> NameKind {
        let unit = self.unit;
        let (mut first, mut next) = (name, skip_attributes(unit, name + 1));
        while unit.text(next) == b")" && unit.partner(next) + 1 == first {
            (first, next) = (first - 1, next + 1);
        }
        if unit.text(next) == b"(" { NameKind::Function } else { NameKind::Object }
    }

    fn name(&self, token: u32, kind: NameKind) -> Name {
        Name { text: self.unit.string(token).into(), kind, token, has_initializer: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_are_cut_and_named() {
        let source = "typedef struct __attribute__((packed)) s { enum { A = (1, 2), B } e; } t, *u;;
            static t (*table[2])(int) = { 0, 0 }, (g)(void) __asm__(\"h\");
            _Static_assert(1, \"\"); __typeof__(table) copy;
            old(a, b) int a; struct s *b; { return a; }
            struct s (*pick(int x))(void) { return 0; }";
        let unit = Unit::new(0, source.into());
        let describe = |declaration: &Declaration| {
            let names: Vec<_> = declaration.names.iter().map(|name| format!("{:?} {}", name.kind, name.text)).collect();
            names.join(", ")
        };
        let expected = [
            "Tag s, Enumerator A, Enumerator B, Typedef t, Typedef u",
            "Object table, Function g",
            "",
            "Object copy",
            "Function old",
            "Function pick",
        ];
        assert_eq!(unit.declarations.iter().map(describe).collect::<Vec<_>>(), expected);
        assert!(unit.declarations[4].is_old_style && unit.declarations[1].is_static);
        assert_eq!((unit.definition("pick"), unit.definition("g")), (Some(5), None));
    }
}
