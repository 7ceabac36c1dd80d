//! Statements. Each item of the printed lists is one line, or several if it is wrapped or nested.

use super::Printer;
use super::convert::unconverted;
use super::expr::Code;
use super::wrap::{self, GAP, fill, indent};
use crate::ir::{
    Case, Counted, Expr, Jump, Label, Loop, Stmt, StmtKind, Storage, Type, Var, always_jumps, escaping_jumps,
    rewrite_escaping_jumps,
};

/// The statements that a header controls.
struct Body {
    lines: Vec<String>,
    needs_braces: bool,
}

impl Printer {
    pub(super) fn statements(&mut self, stmts: &[Stmt], depth: usize, out: &mut Vec<String>) {
        for (position, stmt) in stmts.iter().enumerate() {
            let starts_paragraph = matches!(stmt.kind, StmtKind::Comment(_));
            if starts_paragraph && out.last().is_some_and(|line| !line.is_empty() && !line.ends_with("*/")) {
                out.push(String::new());
            }
            let waiting = stmts[..position].last().and_then(|earlier| match &earlier.kind {
                StmtKind::Declare(var, None) if is_initialising_call(stmt, var) => Some(var),
                _ => None,
            });
            self.statement(stmt, waiting, &stmts[position + 1..], depth, out);
        }
    }

    /// `waiting` is a variable whose declaration is left to this statement.
    fn statement(&mut self, stmt: &Stmt, waiting: Option<&Var>, later: &[Stmt], depth: usize, out: &mut Vec<String>) {
        let simple = match &stmt.kind {
            StmtKind::Declare(var, _) if var.storage == Storage::Group => return,
            StmtKind::Declare(var, None) if later.first().is_some_and(|next| is_initialising_call(next, var)) => return,
            StmtKind::Declare(var, value) => self.declaration(var, value.as_ref()),
            StmtKind::DeclareArray(var, length) => {
                let length = self.widened(length).text;
                let name = self.name_local(var);
                self.usage.subscripted.insert(var.clone());
                self.declarator(var.ty.element().unwrap_or(&var.ty), &format!("{name}[{length}]"), false)
            }
            StmtKind::Assign(place, value) => self.assignment(place, value),
            StmtKind::Call { result, callee, args } => {
                let target =
                    waiting.map(|var| self.declaration(var, None)).or_else(|| Some(self.variable(result.as_ref()?)));
                let call = self.call(callee, args).text;
                target.map_or(call.clone(), |target| wrap::assignment(&target, "=", &call))
            }
            StmtKind::Leave(label) => format!("goto {}", self.name_label(label)),
            StmtKind::Break => "break".into(),
            StmtKind::Continue => "continue".into(),
            StmtKind::Return(None) => "return".into(),
            StmtKind::Return(Some(value)) => format!("return {}", self.assigned(value).text),
            StmtKind::Assert(test) => {
                self.expand(self.dialect.assertion, &[test.clone().cast(&Type::BOOL)], &Type::Void).text
            }
            // Not C, so that it cannot be skipped in silence.
            StmtKind::Unsupported(..) => "...".into(),
            StmtKind::Run(action) => self.expr(action).text,
            StmtKind::Comment(text) => return out.push(wrap::comment(text, depth)),
            StmtKind::If(..) => return self.choice(stmt, depth, out),
            StmtKind::Loop(looped) => return self.repetition(None, looped, depth, out),
            StmtKind::Counted(counted) => return self.scoped(|printer| printer.counted(counted, depth, out)),
            StmtKind::Switch(value, cases) => return self.switch(value, cases, depth, out),
            StmtKind::Block(label, body) => return self.block(label.as_ref(), body, later, depth, out),
        };
        out.push(fill(&(simple + ";"), depth));
        if let Some(var) = stmt.declared().or(waiting) {
            self.mark_if_unused(var, depth, out);
        }
    }

    pub(super) fn declaration(&mut self, var: &Var, value: Option<&Expr>) -> String {
        let name = self.name_local(var);
        let is_const = var.is_const && value.is_some() && !self.usage.changed.contains(var);
        let declarator = self.declarator(&var.ty, &name, is_const);
        value.map_or(declarator.clone(), |value| wrap::assignment(&declarator, "=", &self.initialiser(value)))
    }

    pub(super) fn mark_if_unused(&mut self, var: &Var, depth: usize, out: &mut Vec<String>) {
        if self.dialect.silences_warnings && !self.usage.read.contains(var) {
            out.push(format!("{}(void){};", indent(depth), self.variable(var)));
        }
    }

    fn body(&mut self, stmts: &[Stmt], depth: usize) -> Body {
        let mut lines = Vec::new();
        self.scoped(|printer| printer.statements(stmts, depth + 1, &mut lines));
        let is_one_statement = matches!(&lines[..], [line] if !line.contains('\n') && line.ends_with(';'));
        let declares = stmts.iter().any(|stmt| stmt.any(&|stmt| stmt.declared().is_some()));
        Body { needs_braces: !is_one_statement || declares, lines }
    }

    fn controlled(&mut self, header: &str, stmts: &[Stmt], depth: usize, out: &mut Vec<String>) {
        let body = self.body(stmts, depth);
        chain(vec![(header.into(), body)], depth, out);
    }

    fn choice(&mut self, mut stmt: &Stmt, depth: usize, out: &mut Vec<String>) {
        let mut arms = Vec::new();
        while let StmtKind::If(condition, yes, no) = &stmt.kind {
            let keyword = if arms.is_empty() { "if" } else { "else if" };
            let (condition, yes, no) = match yes.is_empty() && !no.is_empty() {
                true => (self.negation(condition), no, yes),
                false => (self.truth(condition), yes, no),
            };
            arms.push((format!("{keyword} ({})", condition.text), self.body(yes, depth)));
            match &no[..] {
                [only] if matches!(only.kind, StmtKind::If(..)) => stmt = only,
                [] => break,
                _ => {
                    arms.push(("else".into(), self.body(no, depth)));
                    break;
                }
            }
        }
        chain(arms, depth, out);
    }

    fn counted(&mut self, counted: &Counted, depth: usize, out: &mut Vec<String>) {
        let Counted { counter, step, .. } = counted;
        if let Storage::Unrolled(times) = counter.storage {
            out.push(format!("{}#pragma unroll {times}", indent(depth)));
        }
        let start = self.declaration(counter, Some(&counted.start));
        let test = self.truth(&counted.test).text;
        let bare = unconverted(step).filter(|bare| counter.ty.common(&bare.ty) == step.ty);
        let name = Code::atom(self.variable(counter));
        let step = self.update(&name, counted.direction(), bare.as_ref().unwrap_or(step));
        self.controlled(&for_header(&start, &test, &step), &counted.body, depth, out);
    }

    fn repetition(&mut self, first: Option<&Stmt>, looped: &Loop, depth: usize, out: &mut Vec<String>) {
        let first = match first.map(|stmt| &stmt.kind) {
            Some(StmtKind::Declare(var, value)) => self.declaration(var, value.as_ref()),
            Some(StmtKind::Assign(place, value)) => self.assignment(place, value),
            _ => String::new(),
        };
        let test = looped.test.as_ref().map(|test| self.truth(test).text);
        if is_plain_for(looped) {
            let steps = looped.step.iter().filter_map(|step| match &step.kind {
                StmtKind::Assign(place, value) => Some(self.assignment(place, value)),
                _ => None,
            });
            let steps = wrap::list(&steps.collect::<Vec<_>>());
            return self.controlled(&for_header(&first, &test.unwrap_or_default(), &steps), &looped.body, depth, out);
        }
        let body = body_then_step(looped);
        match test {
            None => self.controlled("for (;;)", &body, depth, out),
            Some(test) if looped.body_first => {
                out.push(indent(depth) + "do {");
                out.extend(self.body(&body, depth).lines);
                out.push(fill(&format!("}} while ({test});"), depth));
            }
            Some(test) => self.controlled(&format!("while ({test})"), &body, depth, out),
        }
    }

    fn switch(&mut self, value: &Expr, cases: &[Case], depth: usize, out: &mut Vec<String>) {
        let selector = self.expr(value).text;
        out.push(fill(&format!("switch ({selector}) {{"), depth));
        for (position, case) in cases.iter().enumerate() {
            let numbers = case.values.iter().map(|number| Expr::number(*number, value.ty.clone()));
            let mut labels: Vec<_> = numbers.map(|number| format!("case {}:", self.widened(&number).text)).collect();
            labels.extend(case.is_default.then(|| "default:".into()));
            // A label needs a statement after it, and a declaration is none.
            let is_last = position + 1 == cases.len();
            let mut lines = self.body(&case.body, depth).lines;
            if is_last && !always_jumps(&case.body) {
                lines.push(indent(depth + 1) + "break;");
            }
            let has_braces = leaks_declarations(&case.body);
            if has_braces {
                let opening = labels.pop().map_or("{".into(), |label| label + " {");
                labels.push(opening);
                lines.push(indent(depth) + "}");
            }
            if !is_last && !lines.is_empty() && !always_jumps(&case.body) {
                lines.push(wrap::comment("fall through", depth + 1));
            }
            out.extend(labels.into_iter().map(|label| indent(depth) + &label).chain(lines));
        }
        out.push(indent(depth) + "}");
    }

    fn block(&mut self, label: Option<&Label>, body: &[Stmt], later: &[Stmt], depth: usize, out: &mut Vec<String>) {
        let opens_loop = |first: &Stmt| match &first.kind {
            StmtKind::Declare(var, value) => value.is_some() && self.usage.read.contains(var),
            other => matches!(other, StmtKind::Assign(..)),
        };
        let hides_initialisers = self.dialect.is_cplusplus && label.is_some() && leaks_declarations(body);
        match body {
            [first, Stmt { kind: StmtKind::Loop(looped), .. }] if opens_loop(first) && is_plain_for(looped) => {
                self.scoped(|printer| printer.repetition(Some(first), looped, depth, out));
            }
            _ if hides_initialisers || body.iter().any(|stmt| needs_own_scope(stmt, later)) => {
                out.push(indent(depth) + "{");
                out.extend(self.body(body, depth).lines);
                out.push(indent(depth) + "}");
            }
            _ => self.statements(body, depth, out),
        }
        if let Some(name) = label.and_then(|label| self.locals.finish_label(label)) {
            out.push(format!("{}{name}:;", indent(depth.saturating_sub(1))));
        }
    }
}

/// `header body`, `header body else body` and so on. If one body has braces, all have.
fn chain(arms: Vec<(String, Body)>, depth: usize, out: &mut Vec<String>) {
    let has_braces = arms.iter().any(|(header, body)| body.needs_braces || fill(header, depth).contains('\n'));
    for (position, (header, body)) in arms.into_iter().enumerate() {
        let (close, open) = if has_braces { (if position > 0 { "} " } else { "" }, " {") } else { ("", "") };
        out.push(fill(&format!("{close}{header}{open}"), depth));
        out.extend(body.lines);
    }
    out.extend(has_braces.then(|| indent(depth) + "}"));
}

fn for_header(first: &str, test: &str, step: &str) -> String {
    wrap::tight(&format!("for ({})", wrap::group(&format!("{first};{GAP}{test};{GAP}{step}"))))
}

fn is_plain_for(looped: &Loop) -> bool {
    let assigns = |step: &Stmt| matches!(step.kind, StmtKind::Assign(..));
    !looped.body_first && !looped.step.is_empty() && looped.step.iter().all(assigns)
}

/// A body that ends in the step, for a step that no loop header can hold.
fn body_then_step(looped: &Loop) -> Vec<Stmt> {
    let mut body = looped.body.clone();
    if !looped.step.is_empty() && escaping_jumps(&body).contains(&Jump::Continue) {
        let label = Label::new("next");
        rewrite_escaping_jumps(&mut body, &mut |jump, stmt| {
            vec![if *jump == Jump::Continue { StmtKind::Leave(label.clone()).into() } else { stmt }]
        });
        body = vec![StmtKind::Block(Some(label), body).into()];
    }
    body.extend(looped.step.iter().cloned());
    body
}

fn leaks_declarations(stmts: &[Stmt]) -> bool {
    stmts.iter().any(|stmt| match &stmt.kind {
        StmtKind::Block(_, body) => leaks_declarations(body),
        other => matches!(other, StmtKind::Declare(..) | StmtKind::DeclareArray(..)),
    })
}

/// Whether this statement of a block would, without the block's braces, take a later name or block a jump.
fn needs_own_scope(stmt: &Stmt, later: &[Stmt]) -> bool {
    match &stmt.kind {
        StmtKind::Declare(var, _) => {
            later.iter().any(|stmt| stmt.any(&|stmt| stmt.declared().is_some_and(|other| other.name == var.name)))
        }
        other => matches!(other, StmtKind::DeclareArray(..)),
    }
}

fn is_initialising_call(stmt: &Stmt, var: &Var) -> bool {
    matches!(&stmt.kind, StmtKind::Call { result: Some(result), .. } if result == var) && !stmt.mentions(var)
}
