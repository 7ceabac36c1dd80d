//! A function's statements as the user wrote them. The IR has dissolved these, but edits go between them.

use std::collections::HashMap;

use super::marks::clauses;
use super::statements::{self, Pragma};
use crate::base::Span;
use crate::front::Unit;

pub struct Outline {
    pub body: Node,
    /// It has OpenMP directives for the threads of a caller.
    pub works_in_team: bool,
    /// Each way to a label: from a `goto` or a `switch`, to the labelled statement.
    entries: Vec<(Span, Span)>,
}

pub struct Node {
    /// Without its labels.
    pub span: Span,
    pub kind: Kind,
    pub children: Vec<Node>,
    /// It is the body of another statement, so a second statement beside it needs braces.
    pub is_body: bool,
    /// A pragma gives it to other threads.
    pub is_threaded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An expression or a declaration.
    Simple,
    Block,
    /// `if` or `switch`.
    Choice,
    Loop,
    /// Each jump has its target: a loop, a `switch`, a label, or for `return` nothing.
    Break(Span),
    Continue(Span),
    Goto(Span),
    Return,
    /// Statements that a launcher stands in for.
    Wrapped,
}

impl Node {
    pub fn is_jump(&self) -> bool {
        matches!(self.kind, Kind::Break(_) | Kind::Continue(_) | Kind::Goto(_) | Kind::Return)
    }

    /// Whether this is a jump to a place outside `span`.
    pub fn leaves(&self, span: Span) -> bool {
        match self.kind {
            Kind::Break(target) | Kind::Continue(target) | Kind::Goto(target) => !span.contains(target),
            kind => kind == Kind::Return,
        }
    }

    /// This statement and all inside it.
    pub fn all(&self) -> Vec<&Node> {
        let mut all = vec![self];
        for done in 0.. {
            let Some(&node) = all.get(done) else { break };
            all.extend(&node.children);
        }
        all
    }

    pub fn jumps(&self) -> impl Iterator<Item = &Node> {
        self.all().into_iter().filter(|node| node.is_jump())
    }
}

impl Outline {
    /// The error says what hides the flow of control.
    pub fn of(unit: &Unit, body: u32, pragmas: &[Pragma], wrapped: &[Span]) -> Result<Outline, &'static str> {
        let tokens = body..unit.after(body);
        if tokens
            .clone()
            .any(|token| matches!(unit.text(token), b"cleanup" | b"__cleanup__") && is_attribute(unit, token))
        {
            return Err("has a `cleanup` attribute");
        }
        let mut reader = Reader {
            unit,
            wrapped,
            teams: Vec::new(),
            shared: Vec::new(),
            labels: HashMap::new(),
            entries: Vec::new(),
        };
        for pragma in pragmas.iter().filter(|pragma| tokens.contains(&pragma.next_token)) {
            reader.pragma(pragma);
        }
        let mut body = reader.statement(body, Around::default(), false)?;
        reader.aim_gotos(&mut body)?;
        Ok(Outline { body, works_in_team: !reader.shared.is_empty(), entries: reader.entries })
    }

    /// Whether a jump from outside can land in these statements, past their start.
    pub fn is_entered(&self, span: Span) -> bool {
        self.entries.iter().any(|&(from, to)| !span.contains(from) && span.contains(to))
    }
}

fn is_attribute(unit: &Unit, token: u32) -> bool {
    unit.text(token + 1) == b"(" && (1..12).any(|back| unit.text(token.wrapping_sub(back)).starts_with(b"__attribute"))
}

#[derive(Clone, Copy, Default)]
struct Around {
    breakable: Span,
    repeated: Span,
    switch: Span,
}

struct Reader<'a> {
    unit: &'a Unit,
    wrapped: &'a [Span],
    /// The statements that start threads.
    teams: Vec<Span>,
    /// The first tokens of those that work with the threads of a caller.
    shared: Vec<u32>,
    labels: HashMap<&'a [u8], Span>,
    entries: Vec<(Span, Span)>,
}

impl Reader<'_> {
    fn pragma(&mut self, pragma: &Pragma) {
        let said = clauses(&pragma.words).unwrap_or_default();
        let has = |wanted: &[&str]| said.iter().any(|(name, _)| wanted.contains(name));
        let is_inside = |team: &Span| (team.start..=team.end).contains(&pragma.next_token);
        if !["omp", "acc"].contains(&pragma.words[0].as_str()) || has(&["data", "declare"]) {
            return;
        }
        let only_moves = said.get(1).is_some_and(|(name, _)| *name == "update") || has(&["target"]) && has(&["update"]);
        if has(&["parallel", "teams", "kernels", "target", "simd"]) && !only_moves && !self.is_orphan_simd(pragma) {
            let start = pragma.next_token;
            self.teams.push(self.unit.span(start..statements::end(self.unit, start)));
        } else if !only_moves && pragma.words[0] == "omp" && !self.teams.iter().any(is_inside) {
            self.shared.push(pragma.next_token);
        }
    }

    /// `omp for simd` and its like share work among threads that exist already.
    fn is_orphan_simd(&self, pragma: &Pragma) -> bool {
        pragma.words.get(1).is_some_and(|word| ["for", "taskloop", "distribute"].contains(&word.as_str()))
    }

    fn statement(&mut self, mut start: u32, around: Around, is_body: bool) -> Result<Node, &'static str> {
        let unit = self.unit;
        while unit.text(start) == b"case" || unit.is_word(start) && unit.text(start + 1) == b":" {
            let label = unit.span(start..start + 1);
            if matches!(unit.text(start), b"case" | b"default") {
                self.entries.push((around.switch, label));
            } else if self.labels.insert(unit.text(start), label).is_some() {
                return Err("has two labels of one name");
            }
            start = after_label(unit, start);
        }
        let span = unit.span(start..statements::end(unit, start).max(start + u32::from(unit.text(start) != b"}")));
        let is_threaded = self.teams.iter().any(|team| team.start == start) || self.shared.contains(&start);
        let mut node = Node { span, kind: Kind::Simple, children: Vec::new(), is_body, is_threaded };
        if let Some(&span) = self.wrapped.iter().find(|wrapped| (wrapped.unit, wrapped.start) == (span.unit, start)) {
            return Ok(Node { span, kind: Kind::Wrapped, is_threaded: false, ..node });
        }
        let in_loop = Around { breakable: span, repeated: span, ..around };
        let after_header = unit.after(start + 1);
        let mut body = |start, around| -> Result<u32, &'static str> {
            node.children.push(self.statement(start, around, true)?);
            Ok(node.children[node.children.len() - 1].span.end)
        };
        node.kind = match unit.text(start) {
            b"if" => {
                let end = body(after_header, around)?;
                if end < span.end {
                    body(end + 1, around)?;
                }
                Kind::Choice
            }
            b"switch" => {
                body(after_header, Around { breakable: span, switch: span, ..around }).map(|_| Kind::Choice)?
            }
            b"for" | b"while" => body(after_header, in_loop).map(|_| Kind::Loop)?,
            b"do" => body(start + 1, in_loop).map(|_| Kind::Loop)?,
            b"break" => Kind::Break(around.breakable),
            b"continue" => Kind::Continue(around.repeated),
            b"goto" => Kind::Goto(Span::NONE),
            b"return" => Kind::Return,
            b"{" => {
                let mut at = start + 1;
                while at < span.end - 1 {
                    node.children.push(self.statement(at, around, false)?);
                    at = node.children[node.children.len() - 1].span.end.max(at + 1);
                }
                return Ok(Node { kind: Kind::Block, ..node });
            }
            _ => Kind::Simple,
        };
        let is_own =
            |&token: &u32| !node.children.iter().any(|child| (child.span.start..child.span.end).contains(&token));
        let is_jump = |token| matches!(unit.text(token), b"return" | b"goto" | b"break" | b"continue");
        if (start + 1..span.end).filter(is_own).any(is_jump) {
            return Err("jumps from inside an expression");
        }
        Ok(node)
    }

    fn aim_gotos(&mut self, node: &mut Node) -> Result<(), &'static str> {
        if let Kind::Goto(target) = &mut node.kind {
            *target =
                *self.labels.get(self.unit.text(node.span.start + 1)).ok_or("has a `goto` that cannot be followed")?;
            self.entries.push((node.span, *target));
        }
        node.children.iter_mut().try_for_each(|child| self.aim_gotos(child))
    }
}

fn after_label(unit: &Unit, mut at: u32) -> u32 {
    let mut questions = 0;
    loop {
        match unit.text(at) {
            b"?" => questions += 1,
            b":" if questions > 0 => questions -= 1,
            b":" | b"" => return at + 1,
            _ => {}
        }
        at = unit.after(at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(body: &str) -> Result<Outline, &'static str> {
        let unit = Unit::new(0, body.into());
        Outline::of(&unit, 0, &statements::pragmas(&unit), &[])
    }

    #[test]
    fn jumps_know_what_they_leave() {
        let outline =
            outline("{ for (;;) { switch (a) { case 1: break; default: continue; } if (b) goto out; } out: ; }");
        let Outline { body, .. } = outline.unwrap();
        let (repeat, switch) = (&body.children[0], &body.children[0].children[0].children[0]);
        let leaving = |span| repeat.jumps().filter(|jump| jump.leaves(span)).count();
        assert_eq!((leaving(switch.span), leaving(repeat.span), leaving(body.span)), (2, 1, 0));
    }

    #[test]
    fn a_label_lets_control_in() {
        let outline = outline("{ goto in; first: while (a) { in: b; } while (c) { again: goto again; } }").unwrap();
        let entered: Vec<bool> = outline.body.children.iter().map(|node| outline.is_entered(node.span)).collect();
        assert_eq!(entered, [false, true, false]);
    }

    #[test]
    fn hidden_control_is_refused() {
        assert!(outline("{ x = ({ if (a) return; 1; }); }").is_err());
        assert!(outline("{ a;\n#pragma omp barrier\nb; }").unwrap().works_in_team);
        assert!(
            outline("{\n#pragma omp parallel\n{ a;\n#pragma omp barrier\n} }").unwrap().body.children[0].is_threaded
        );
    }
}
