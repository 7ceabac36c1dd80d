//! Places the calls that keep host code right while a region is open.

mod blocks;
mod lifetimes;
mod needed;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use self::needed::needed;
use super::facts::{Analysis, Facts, within};
use super::touches::{Touch, Walk};
use super::{Action, Extent, Insertion, Obstacle, Source};
use crate::base::Span;
use crate::ir::{Expr, Function, Loop, Stmt, StmtKind, Type, each_stmt, rewrite_stmts};
use crate::source::outline::{Kind, Node, Outline};

type Covered = Result<Cover, Obstacle>;

/// What some statements need, with the functions that they call.
#[derive(Clone, Default)]
pub struct Cover {
    pub insertions: Vec<Insertion>,
    pub copies: Vec<(Span, String)>,
    /// The statements that the region is closed around.
    pub gaps: Vec<Span>,
    /// What drops every copy each time the statements run.
    pub loses_all: Option<Obstacle>,
    /// They bring back more than a known range each time.
    pub loses_array: bool,
}

impl Cover {
    pub fn merge(&mut self, other: &Cover, is_rare: bool) {
        for insertion in &other.insertions {
            if !self.insertions.contains(insertion) {
                self.insertions.push(insertion.clone());
            }
        }
        self.copies.extend(other.copies.iter().filter(|copy| !self.copies.contains(copy)).cloned().collect::<Vec<_>>());
        self.gaps.extend(&other.gaps);
        self.loses_all = self.loses_all.take().or_else(|| other.loses_all.clone().filter(|_| !is_rare));
        self.loses_array |= other.loses_array && !is_rare;
    }
}

/// Knows, for each function that was asked about, what it needs in order to be called inside a region.
pub struct Coverer<'a> {
    pub analysis: &'a Analysis<'a>,
    pub source: &'a dyn Source,
    pub opened: RefCell<HashMap<Span, Rc<Covered>>>,
}

/// Statements of one function.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub coverer: &'a Coverer<'a>,
    pub function: &'a Function,
    pub outline: &'a Outline,
    /// The statements of the region, unless it is a caller's.
    pub region: Option<Span>,
}

impl<'a> Coverer<'a> {
    fn open(&'a self, function: &Function) -> Rc<Covered> {
        if let Some(known) = self.opened.borrow().get(&function.span) {
            return known.clone();
        }
        let definition = self.analysis.definition(function.span);
        let covered = match definition.map(|each| (&each.function, &each.outline)) {
            Some((Some(function), Ok(outline))) => {
                Scope { coverer: self, function, outline, region: None }.whole_function()
            }
            _ => Err(Obstacle::new(function.span, format!("`{}` cannot be edited", function.name))),
        };
        self.opened.borrow_mut().entry(function.span).or_insert(Rc::new(covered)).clone()
    }
}

impl<'a> Scope<'a> {
    pub fn stmts(&self, span: Span) -> Vec<Stmt> {
        within(&self.function.body, span)
    }

    pub fn facts(&self, node: &Node) -> Facts {
        self.coverer.analysis.facts(&self.stmts(node.span))
    }

    pub fn walk(&self, at: Span, opens_callees: bool) -> Walk<'a> {
        Walk::new(self.coverer.analysis, self.coverer.source, at, opens_callees).after_start_of(self.function)
    }

    /// The statement without those inside it.
    pub fn header(&self, node: &Node) -> Vec<Stmt> {
        let mut stmts = self.stmts(node.span);
        let is_inner = |stmt: &Stmt| node.children.iter().any(|child| child.span.contains(stmt.span));
        rewrite_stmts(&mut stmts, &mut |stmt| if is_inner(&stmt) { Vec::new() } else { vec![stmt] });
        stmts
    }

    fn whole_function(&self) -> Covered {
        let (analysis, body) = (self.coverer.analysis, &self.outline.body);
        let sizes = self.function.body.iter().filter(|stmt| stmt.span.end <= body.span.start).cloned();
        if analysis.matters(&analysis.facts(&sizes.collect::<Vec<_>>())) {
            return Err(Obstacle::new(self.function.span, "a parameter's size reads memory that a kernel may write"));
        }
        let mut cover = self.statement(body)?;
        let facts = self.facts(body);
        for param in &self.function.params {
            self.release(&StmtKind::Declare(param.clone(), None).into(), body, &facts, &mut cover)?;
        }
        Ok(cover)
    }

    /// Statements that follow each other.
    pub fn list(&self, nodes: &[Node]) -> Covered {
        let (mut cover, mut is_rare) = (Cover::default(), false);
        for node in nodes {
            cover.merge(&self.statement(node)?, is_rare);
            let skips_rest = |jump: &Node| match jump.kind {
                Kind::Return => self.region.is_none(),
                kind => matches!(kind, Kind::Continue(_)) && jump.leaves(node.span),
            };
            is_rare |= node.jumps().any(skips_rest);
        }
        Ok(cover)
    }

    fn leaves_region(&self, node: &Node) -> bool {
        self.region.is_some_and(|region| node.leaves(region))
    }

    fn statement(&self, node: &Node) -> Covered {
        if self.leaves_region(node) {
            return Ok(Cover::default());
        }
        self.inside(node).or_else(|obstacle| self.gap(node, obstacle))
    }

    /// Closes the region around a statement. That works only in the region's own function.
    fn gap(&self, node: &Node, obstacle: Obstacle) -> Covered {
        let Some(region) = self.region.filter(|&region| region != node.span) else { return Err(obstacle) };
        if node.jumps().any(|jump| jump.leaves(node.span) && !jump.leaves(region)) || self.outline.is_entered(node.span)
        {
            return Err(obstacle);
        }
        let mut cover = Cover { gaps: vec![node.span], loses_array: true, ..Cover::default() };
        self.insert(node, false, Action::Leave, &mut cover).map_err(|_| obstacle.clone())?;
        self.insert(node, true, Action::Enter(region), &mut cover)?;
        cover.copies.push((obstacle.span, format!("everything comes back: {}", obstacle.reason)));
        Ok(Cover { loses_all: Some(obstacle), ..cover })
    }

    fn inside(&self, node: &Node) -> Covered {
        let facts = self.facts(node);
        let is_leaf = node.children.is_empty() || node.is_threaded;
        if let Some(barrier) = facts.barrier.clone().filter(|_| is_leaf) {
            return Err(barrier);
        }
        if facts.launches == 0 && facts.barrier.is_none() {
            return self.host_statement(node, &facts);
        }
        if node.is_threaded {
            return Err(Obstacle::new(node.span, "several threads call kernels here"));
        }
        if node.is_body || node.kind != Kind::Simple {
            let mut mirrored = false;
            each_stmt(&self.header(node), &mut |stmt| {
                mirrored |=
                    node.kind != Kind::Wrapped && facts.device.holds(&self.coverer.analysis.pointers.declared_by(stmt));
            });
            if mirrored && node.kind != Kind::Block {
                return Err(Obstacle::new(node.span, "a kernel may use memory that lasts only for this statement"));
            }
        }
        match node.kind {
            Kind::Wrapped => {
                let wrapped = self.coverer.analysis.program.wrapped.iter().filter(|each| each.statements == node.span);
                let args =
                    wrapped.flat_map(|each| &each.args).map(|arg| Stmt::from(StmtKind::Run(arg.clone())).at(node.span));
                self.mixed(&args.collect::<Vec<_>>(), node, false, false)
            }
            _ if is_leaf => self.mixed(&self.stmts(node.span), node, false, node.kind == Kind::Simple),
            _ => self.descend(node, &facts),
        }
    }

    /// Calls go into branches, which may not run, and in front of loops, which run often.
    fn host_statement(&self, node: &Node, facts: &Facts) -> Covered {
        if !self.coverer.analysis.matters(facts) {
            return Ok(Cover::default());
        }
        let is_entered = self.outline.is_entered(node.span);
        if !node.children.is_empty() && !node.is_threaded && (node.kind != Kind::Loop || is_entered) {
            match self.descend(node, facts) {
                Err(_) if !is_entered && node.span != self.outline.body.span => {}
                covered => return covered,
            }
        }
        let stmts = self.stmts(node.span);
        let walked = |opens_callees| {
            let mut walk = self.walk(node.span, opens_callees);
            walk.body(&stmts, self.function.has_goto && !node.children.is_empty());
            walk
        };
        let walk = walked(false);
        // A function is better edited itself if it seldom needs much, or if only it can name what it needs.
        let is_seldom = |touch: &Touch| touch.is_rare && !matches!(touch.extent(), Some(Extent::Place(_)));
        let is_vague = |touch: &Touch| matches!(touch.extent(), Some(Extent::Object(_) | Extent::All));
        let (seldom, vague) = (walk.touches.iter().any(is_seldom), walk.touches.iter().any(is_vague));
        if let Some(cover) = walk.has_block_call.then(|| self.block_call(node)).flatten() {
            return Ok(cover);
        }
        // A copy in such a function may leave on the device what a call in front has brought back.
        let is_spoiled = |touch: &Touch| !facts.device.written.is_disjoint(&touch.objects);
        if node.children.is_empty()
            && (seldom || vague || walk.has_block_call)
            && let opened = walked(true)
            && !opened.touches.iter().any(is_spoiled)
            && let Ok(cover) = self.finish(opened, node, false)
            && (seldom || !cover.loses_array)
        {
            return Ok(cover);
        }
        self.finish(walk, node, false)
    }

    fn descend(&self, node: &Node, facts: &Facts) -> Covered {
        if node.kind == Kind::Block {
            let mut cover = self.list(&node.children)?;
            for child in node.children.iter().filter(|child| child.kind == Kind::Simple) {
                let mut declarations = Vec::new();
                each_stmt(&self.stmts(child.span), &mut |stmt| {
                    declarations.extend(stmt.declared().map(|_| stmt.clone()))
                });
                declarations.iter().try_for_each(|stmt| self.release(stmt, node, facts, &mut cover))?;
            }
            return Ok(cover);
        }
        let mut header = self.header(node);
        let again = take_loop(&mut header, node.span);
        let mut cover = self.mixed(&header, node, false, false)?;
        for child in &node.children {
            cover.merge(&self.statement(child)?, node.kind == Kind::Choice);
        }
        let body = &node.children[0];
        if !again.is_empty() {
            let next = body.jumps().filter(|jump| jump.kind == Kind::Continue(node.span));
            for jump in next {
                cover.merge(&self.mixed(&again, jump, false, false)?, true);
            }
            let last = if body.kind == Kind::Block { body.children.last().unwrap_or(body) } else { body };
            if !last.is_jump() {
                cover.merge(&self.mixed(&again, last, true, false)?, false);
            }
        }
        Ok(cover)
    }

    /// Covers code that runs just before or after `node`, and in which launches and the host's accesses may alternate.
    /// No call can stand between those, so one in front must do, or one behind for an assignment at the end.
    fn mixed(&self, stmts: &[Stmt], node: &Node, is_after: bool, may_follow: bool) -> Covered {
        let facts = self.coverer.analysis.facts(stmts);
        if let Some(barrier) = facts.barrier {
            return Err(barrier);
        }
        let end = Span { start: node.span.end - 1, ..node.span };
        let mut walk = self.walk(if is_after { end } else { node.span }, false);
        walk.body(stmts, false);
        let launches = walk.launches;
        let is_late = |touch: &Touch| launches > 1 || launches == 1 && !touch.is_argument;
        let is_spoiled = |touch: &Touch| {
            let writes = matches!(touch.action, Action::Write(_));
            let meets =
                facts.device.changes(&touch.objects, touch.is_pointer) || writes && facts.device.holds(&touch.objects);
            is_late(touch) && (meets || touch.objects.is_empty())
        };
        let last = walk
            .touches
            .pop_if(|touch| may_follow && is_spoiled(touch) && self.ends_in_store(stmts, touch, end).is_some());
        if let Some(touch) = walk.touches.iter().find(|touch| is_spoiled(touch)) {
            return Err(Obstacle::new(touch.span, format!("{} in a statement that also runs a kernel", touch.reason)));
        }
        let mut cover = self.finish(walk, node, is_after)?;
        if let Some(place) = last.and_then(|touch| self.ends_in_store(stmts, &touch, end)) {
            self.insert(node, true, Action::Wrote(Extent::Place(place)), &mut cover)?;
        }
        Ok(cover)
    }

    /// The place, as it can be named afterwards, if the last thing that the statements do is this assignment.
    fn ends_in_store(&self, stmts: &[Stmt], touch: &Touch, at: Span) -> Option<Expr> {
        let place = match &stmts.last()?.kind {
            StmtKind::Assign(place, _) => place.clone(),
            StmtKind::Call { result, .. } => result.as_ref()?.get(),
            _ => return None,
        };
        let mut walk = self.walk(at, false);
        walk.allow_for(&[StmtKind::Assign(place.clone(), Expr::number(0, place.ty.clone())).into()]);
        walk.stored(touch.assigned.as_ref().filter(|assigned| **assigned == place)?)
    }

    fn finish(&self, walk: Walk, node: &Node, is_after: bool) -> Covered {
        let mut cover = Cover::default();
        for touch in needed(&walk.touches) {
            self.touch(node, is_after, &touch, &mut cover)?;
        }
        for function in &walk.opened {
            cover.merge(self.coverer.open(function).as_ref().as_ref().map_err(Obstacle::clone)?, false);
        }
        Ok(cover)
    }

    fn touch(&self, node: &Node, is_after: bool, touch: &Touch, cover: &mut Cover) -> Result<(), Obstacle> {
        self.insert(node, is_after, touch.action.clone(), cover).map_err(|obstacle| Obstacle {
            reason: format!("{}, and {}", touch.reason, obstacle.reason),
            ..obstacle
        })?;
        let effect = match touch.extent() {
            Some(Extent::Place(place)) if !matches!(place.ty, Type::Array(..)) => "one element comes back",
            Some(Extent::Range(..)) => "a range comes back",
            Some(Extent::All) => "everything comes back",
            Some(Extent::Object(_)) => "the array and its neighbours come back",
            Some(_) => "the variable comes back",
            None => "the host waits",
        };
        cover.copies.push((touch.span, format!("{effect}: {}", touch.reason)));
        cover.loses_array |= matches!(touch.extent(), Some(Extent::Object(_) | Extent::All));
        if touch.action == Action::Write(Extent::All) {
            cover.loses_all.get_or_insert_with(|| Obstacle::new(touch.span, &touch.reason));
        }
        Ok(())
    }

    pub fn insert(&self, node: &Node, is_after: bool, action: Action, cover: &mut Cover) -> Result<(), Obstacle> {
        if !self.coverer.source.can_edit(node.span) {
            return Err(Obstacle::new(node.span, "no line can be added here"));
        }
        let insertion = Insertion { statement: node.span, is_after, needs_braces: node.is_body, action };
        cover.insertions.push(insertion);
        Ok(())
    }
}

/// Replaces the loop in a header with what runs before the first iteration, and returns what runs before each other.
fn take_loop(header: &mut Vec<Stmt>, span: Span) -> Vec<Stmt> {
    let mut again = Vec::new();
    rewrite_stmts(header, &mut |stmt| match stmt.kind {
        StmtKind::Loop(Loop { test, body, step, body_first }) if stmt.span == span => {
            let test = test.map(|test| Stmt::when(test, Vec::new()).at(span));
            let first: Vec<Stmt> = test.into_iter().chain(body).collect();
            again = [step, first.clone()].concat();
            if body_first { Vec::new() } else { first }
        }
        kind => vec![Stmt { kind, ..stmt }],
    });
    again
}
