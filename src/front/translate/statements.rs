//! Statements and loops.

use lang_c::ast::*;
use lang_c::span::Node;

use super::Checked;
use super::context::Context;
use super::effects::negated;
use super::places::is_place;
use super::unsupported;
use crate::base::{Code, Diagnostic};
use crate::ir::{Expr, Jump, Loop, Stmt, StmtKind, escaping_jumps};

impl Context<'_> {
    /// Runs `work` as the translation of one source statement, which gives its span to what is emitted.
    pub fn as_statement<T>(&mut self, node: &Node<T>, work: impl FnOnce(&mut Self) -> Checked<()>) -> Checked<()> {
        let outer = (self.frame.span, self.frame.is_in_operand);
        (self.frame.span, self.frame.is_in_operand) = (self.span(node).or(outer.0), false);
        let outcome = work(self);
        (self.frame.span, self.frame.is_in_operand) = outer;
        outcome
    }

    pub fn statement(&mut self, node: &Node<Statement>) -> Checked<()> {
        self.as_statement(node, |cx| match &node.node {
            Statement::Expression(expression) => {
                expression.iter().try_for_each(|expression| cx.full_effect(expression))
            }
            Statement::Compound(_) => cx.block(node).map(|body| cx.emit(StmtKind::Block(None, body))),
            Statement::If(choice) => cx.if_statement(&choice.node),
            Statement::While(repeat) => cx.test_first_loop(Some(&repeat.node.expression), None, &repeat.node.statement),
            Statement::DoWhile(repeat) => cx.do_loop(&repeat.node),
            Statement::For(repeat) => cx.scoped(cx.frame.span, |cx| cx.for_loop(&repeat.node)),
            Statement::Switch(switch) => cx.switch(&switch.node),
            Statement::Labeled(labeled) => cx.inner_label(&labeled.node),
            Statement::Goto(label) => {
                cx.goto(label);
                Ok(())
            }
            Statement::Break | Statement::Continue => {
                cx.emit(if node.node == Statement::Break { StmtKind::Break } else { StmtKind::Continue });
                Ok(())
            }
            Statement::Return(value) => cx.return_statement(value.as_deref()),
            Statement::Asm(assembly) => cx.assembly(&assembly.node),
        })
    }

    /// The statements of a body, without a block around them.
    pub fn block(&mut self, node: &Node<Statement>) -> Checked<Vec<Stmt>> {
        let (stmts, ()) = self.scoped(self.span(node), |cx| {
            cx.capture(|cx| match &node.node {
                Statement::Compound(items) => cx.items(items),
                _ => cx.statement(node),
            })
        })?;
        Ok(stmts)
    }

    fn if_statement(&mut self, node: &IfStatement) -> Checked<()> {
        let condition = self.condition(&node.condition)?;
        let yes = self.block(&node.then_statement)?;
        let no = node.else_statement.as_ref().map(|other| self.block(other)).transpose()?;
        self.emit_if(condition, yes, no.unwrap_or_default());
        Ok(())
    }

    fn for_loop(&mut self, node: &ForStatement) -> Checked<()> {
        let (stmts, ()) = self.capture(|cx| {
            match &node.initializer.node {
                ForInitializer::Expression(expression) => cx.full_effect(expression)?,
                ForInitializer::Declaration(declaration) => cx.local_declaration(&declaration.node)?,
                ForInitializer::Empty | ForInitializer::StaticAssert(_) => {}
            }
            cx.test_first_loop(node.condition.as_deref(), node.step.as_deref(), &node.statement)
        })?;
        match node.initializer.node {
            ForInitializer::Empty => self.frame.out.extend(stmts),
            _ => self.emit(StmtKind::Block(None, stmts)),
        }
        Ok(())
    }

    /// The statements of a loop's test or step.
    fn loop_header<T>(&mut self, work: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<(Vec<Stmt>, T)> {
        let (stmts, outcome) = self.capture(work)?;
        if breaks_or_continues(&stmts) {
            let message = "`break` or `continue` stands in a loop's header, where compilers differ on its meaning";
            return Err(Diagnostic::error(Code::Unreadable, self.frame.span, message));
        }
        Ok((stmts, outcome))
    }

    /// A loop's test: an expression if it has no effects, or else statements that end in a conditional `break`.
    fn loop_test(&mut self, node: Option<&Node<Expression>>) -> Checked<(Vec<Stmt>, Option<Expr>)> {
        let (mut stmts, mut test) = self.loop_header(|cx| node.map(|node| cx.condition(node)).transpose())?;
        if let Some(test) = test.take_if(|_| !stmts.is_empty()) {
            let span = self.frame.span;
            stmts.push(Stmt::when(negated(test), vec![Stmt { kind: StmtKind::Break, span }]).at(span));
        }
        Ok((stmts, test))
    }

    fn test_first_loop(
        &mut self,
        test: Option<&Node<Expression>>,
        step: Option<&Node<Expression>>,
        node: &Node<Statement>,
    ) -> Checked<()> {
        let (mut body, test) = self.loop_test(test)?;
        let (step, ()) = self.loop_header(|cx| step.map_or(Ok(()), |step| cx.full_effect(step)))?;
        body.extend(self.block(node)?);
        self.emit(StmtKind::Loop(Loop { test, body, step, body_first: false }));
        Ok(())
    }

    fn do_loop(&mut self, node: &DoWhileStatement) -> Checked<()> {
        let body = self.block(&node.statement)?;
        let (step, test) = self.loop_test(Some(&node.expression))?;
        // `do { ... } while (0)` is how a macro writes a block.
        let is_block = test.as_ref().is_some_and(|test| test.as_int() == Some(0)) && !breaks_or_continues(&body);
        self.emit(if is_block {
            StmtKind::Block(None, body)
        } else {
            StmtKind::Loop(Loop { test, body, step, body_first: true })
        });
        Ok(())
    }

    fn return_statement(&mut self, node: Option<&Node<Expression>>) -> Checked<()> {
        let value = match (node, self.frame.result.clone()) {
            (Some(node), Some(ty)) if !ty.is_void() => {
                Some(self.settled(node).map(|value| self.convert(value, &ty).expr)?)
            }
            (Some(node), _) => self.full_effect(node).map(|()| None)?,
            (None, _) => None,
        };
        self.emit(StmtKind::Return(value));
        Ok(())
    }

    fn assembly(&mut self, node: &AsmStatement) -> Checked<()> {
        let (first, mut operands) = (self.frame.pending.len(), Vec::new());
        if let AsmStatement::GnuExtended(assembly) = node {
            for operand in assembly.outputs.iter().chain(&assembly.inputs) {
                let value = self.value(&operand.node.variable_name)?;
                operands.push(if is_place(&value.expr) { self.address(value) } else { value }.expr);
            }
        }
        self.host_statement(unsupported::construct("inline assembly"), operands);
        self.flush(first);
        Ok(())
    }
}

/// Whether a `break` or `continue` among these statements belongs to a statement around them.
fn breaks_or_continues(stmts: &[Stmt]) -> bool {
    escaping_jumps(stmts).iter().any(|jump| matches!(jump, Jump::Break | Jump::Continue))
}
