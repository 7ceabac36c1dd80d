//! Blocks with labels, `goto` and `switch`.

use lang_c::ast::{self, BlockItem, Identifier, LabeledStatement, Statement, SwitchStatement};
use lang_c::span::Node;

use super::Checked;
use super::context::Context;
use super::ctype::CType;
use super::unsupported;
use crate::base::{Code, Diagnostic};
use crate::ir::{Case, Expr, IntType, Label, Stmt, StmtKind, Type, Var};

/// The most values that `case low ... high` may stand for.
const MAX_CASE_RANGE: i128 = 1024;

/// A statement's labels, and the statement under them.
fn peel(mut node: &Node<Statement>) -> (Vec<&Node<ast::Label>>, &Node<Statement>) {
    let mut labels = Vec::new();
    while let Statement::Labeled(labeled) = &node.node {
        labels.push(&labeled.node.label);
        node = &labeled.node.statement;
    }
    (labels, node)
}

impl Context<'_> {
    fn item(&mut self, item: &Node<BlockItem>) -> Checked<()> {
        match &item.node {
            BlockItem::Declaration(declaration) => {
                self.as_statement(item, |cx| cx.local_declaration(&declaration.node))
            }
            BlockItem::Statement(statement) => self.statement(statement),
            BlockItem::StaticAssert(_) => Ok(()),
        }
    }

    fn label_names(&self, item: &Node<BlockItem>) -> Vec<String> {
        let BlockItem::Statement(statement) = &item.node else { return Vec::new() };
        let name = |label: &Node<ast::Label>| {
            if let ast::Label::Identifier(name) = &label.node { Some(self.name(name)) } else { None }
        };
        peel(statement).0.into_iter().filter_map(name).collect()
    }

    /// Translates a block's items into the present list, which is empty. What a `goto` skips becomes a labelled block.
    pub fn items(&mut self, items: &[Node<BlockItem>]) -> Checked<()> {
        for name in items.iter().flat_map(|item| self.label_names(item)).collect::<Vec<_>>() {
            self.frame.labels_ahead.insert(name.clone(), Label::new(name));
        }
        let mut targets = Vec::new();
        for item in items {
            for name in self.label_names(item) {
                targets.extend(self.frame.labels_ahead.remove(&name).map(|label| (label, self.frame.out.len())));
            }
            self.item(item)?;
        }
        let out = &mut self.frame.out;
        let full = out.len();
        for (label, position) in targets {
            let end = out.len() - (full - position);
            let leaves = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Leave(target) if *target == label);
            let Some(start) = out[..end].iter().position(|stmt| stmt.any(&leaves)) else { continue };
            let (rest, mut skipped) = (out.split_off(end), out.split_off(start));
            let span = skipped[0].span.to(skipped[skipped.len() - 1].span);
            out.extend(hoist(&mut skipped, &[&rest]));
            out.push(Stmt { kind: StmtKind::Block(Some(label), skipped), span });
            out.extend(rest);
        }
        Ok(())
    }

    pub fn goto(&mut self, label: &Node<Identifier>) {
        let name = self.name(label);
        match self.frame.labels_ahead.get(&name) {
            Some(label) => self.emit(StmtKind::Leave(label.clone())),
            None => {
                self.frame.has_goto = true;
                self.host_statement(unsupported::goto(&name), Vec::new());
            }
        }
    }

    /// A labelled statement that is not directly in a `switch`.
    pub fn inner_label(&mut self, node: &LabeledStatement) -> Checked<()> {
        if !matches!(node.label.node, ast::Label::Identifier(_)) {
            self.frame.has_goto = true;
            self.host_statement(
                unsupported::construct("a `case` inside another statement of its `switch`"),
                Vec::new(),
            );
        }
        self.statement(&node.statement)
    }

    pub fn switch(&mut self, node: &SwitchStatement) -> Checked<()> {
        let value = self.settled(&node.expression)?;
        let int = value.ty.as_int().map_or(IntType::Long, IntType::promoted);
        let value = self.convert(value, &CType::from(int)).expr;
        let single;
        let items = if let Statement::Compound(items) = &node.statement.node {
            &items[..]
        } else {
            single = [Node::new(BlockItem::Statement(*node.statement.clone()), node.statement.span)];
            &single
        };
        let mut cases = self.scoped(self.frame.span, |cx| cx.cases(items, int))?;
        for position in 0..cases.len() {
            let (earlier, later) = cases.split_at_mut(position + 1);
            let later: Vec<_> = later.iter().map(|case| &case.body[..]).collect();
            self.frame.out.extend(hoist(&mut earlier[position].body, &later));
        }
        // Only a `goto` reaches what stands before the first case.
        let unlabelled = cases.remove(0);
        if unlabelled.body.iter().any(|stmt| stmt.declared().is_none()) {
            self.emit(Stmt::when(
                0.into(),
                vec![Stmt {
                    kind: StmtKind::Switch(0.into(), vec![Case { is_default: true, ..unlabelled }]),
                    span: self.frame.span,
                }],
            ));
        }
        self.emit(StmtKind::Switch(value, cases));
        Ok(())
    }

    /// The cases of a `switch`, after one without labels for the items before them.
    fn cases(&mut self, items: &[Node<BlockItem>], int: IntType) -> Checked<Vec<Case>> {
        let empty = || Case { values: Vec::new(), is_default: false, body: Vec::new() };
        let (mut cases, mut case) = (Vec::new(), empty());
        for item in items {
            let (labels, statement) = match &item.node {
                BlockItem::Statement(statement) => Some(peel(statement)),
                _ => None,
            }
            .unzip();
            for label in labels.into_iter().flatten().filter(|label| !matches!(label.node, ast::Label::Identifier(_))) {
                if cases.is_empty() || !case.body.is_empty() {
                    cases.push(std::mem::replace(&mut case, empty()));
                }
                case.is_default |= label.node == ast::Label::Default;
                case.values.extend(self.case_values(label)?.map(|value| int.wrap(value)));
            }
            let (stmts, ()) = self.capture(|cx| match statement {
                Some(statement) => cx.statement(statement),
                None => cx.item(item),
            })?;
            case.body.extend(stmts);
        }
        cases.push(case);
        Ok(cases)
    }

    fn case_values(&mut self, label: &Node<ast::Label>) -> Checked<std::ops::Range<i128>> {
        let (low, high) = match &label.node {
            ast::Label::Case(value) => (value, value),
            ast::Label::CaseRange(range) => (&range.node.low, &range.node.high),
            _ => return Ok(0..0),
        };
        let values = self.constant_int(low)?..self.constant_int(high)? + 1;
        if values.end - values.start > MAX_CASE_RANGE {
            let message = format!("this range of cases has more than {MAX_CASE_RANGE} values");
            return Err(Diagnostic::error(Code::TooLarge, self.span(label), message).help("test the range with `if`"));
        }
        Ok(values)
    }
}

/// Takes out the declarations that later lists need, leaving their initialisers as assignments.
fn hoist(stmts: &mut Vec<Stmt>, later: &[&[Stmt]]) -> Vec<Stmt> {
    let is_needed = |var: &Var| {
        let receives = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Call { result: Some(result), .. } if result == var);
        later.iter().copied().flatten().any(|stmt| stmt.mentions(var) || stmt.any(&receives))
    };
    let mut hoisted = Vec::new();
    for stmt in std::mem::take(stmts) {
        match stmt.kind {
            StmtKind::Declare(var, value) if is_needed(&var) => {
                stmts.extend(value.map(|value| late_initialization(&var, value).at(stmt.span)));
                hoisted.push(Stmt { kind: StmtKind::Declare(var, None), span: stmt.span });
            }
            _ => stmts.push(stmt),
        }
    }
    hoisted
}

/// Gives a variable its first value apart from its declaration.
pub fn late_initialization(var: &Var, value: Expr) -> Stmt {
    if !var.is_const && !matches!(var.ty, Type::Array(..)) {
        return Stmt::assign(var, value);
    }
    let why =
        unsupported::construct(&format!("the initialiser of `{}`, which a jump skips or which uses it,", var.name));
    StmtKind::Unsupported(why, vec![var.get().address(), value]).into()
}
