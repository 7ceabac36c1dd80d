//! Chooses the regions: from the callers down, the longest runs of statements that gain from one.

use std::collections::{BTreeSet, HashSet};

use super::access::Step;
use super::cover::{Cover, Coverer, Scope};
use super::facts::{Analysis, Facts};
use super::objects::Object;
use super::{Action, Definition, Obstacle, Plan, Region, Source, counted};
use crate::base::Span;
use crate::ir::{Expr, Loop, Stmt, StmtKind, each_stmt};
use crate::source::outline::{Kind, Node};

struct Chooser<'a> {
    analysis: &'a Analysis<'a>,
    plan: Plan,
    all: Cover,
    /// The functions that may run while no region is open.
    uncovered: BTreeSet<Span>,
}

pub fn choose(analysis: &Analysis, source: &dyn Source) -> Plan {
    let coverer = Coverer { analysis, source, opened: Default::default() };
    let (program, exposure) = (analysis.program, &analysis.exposure);
    let launching = || program.definitions.iter().filter(|each| exposure.is_launching(&each.name));
    let mentioned: HashSet<&str> = program.mentions.iter().map(|mention| mention.name.as_str()).collect();
    let is_called = |each: &Definition| mentioned.contains(each.name.as_str());
    let has_mark = |each: &Definition| program.requested.iter().any(|&mark| each.span.contains(mark));
    let roots = launching().filter(|each| exposure.is_entry(each) || !is_called(each) || has_mark(each));
    let uncovered = roots.map(|each| each.span).collect();
    let mut chooser = Chooser { analysis, plan: Plan::default(), all: Cover::default(), uncovered };

    let hazard = signal_hazard(analysis);
    let mut done = BTreeSet::new();
    while let Some(&span) = chooser.uncovered.difference(&done).next() {
        done.insert(span);
        match (analysis.definition(span), &hazard) {
            (Some(_), Some(hazard)) => chooser.plan.refusals.push((span, hazard.clone())),
            (Some(Definition { function: Some(function), outline: Ok(outline), .. }), _) => {
                chooser.search(Scope { coverer: &coverer, function, outline, region: None }, &outline.body.children);
            }
            (Some(Definition { function, outline, name, .. }), _) => {
                let why = outline.as_ref().err().unwrap_or(&"cannot be read");
                chooser.plan.refusals.push((span, Obstacle::new(span, format!("`{name}` {why}"))));
                chooser.uncovered.extend(
                    function.iter().flat_map(|function| chooser.launching_callees(&function.body)).collect::<Vec<_>>(),
                );
            }
            (None, _) => {}
        }
    }
    let mut plan = chooser.plan;
    plan.insertions = chooser.all.insertions;
    // A region opens before the calls that its first statement needs, and closes after those of its last.
    plan.insertions.sort_by_key(|each| match (&each.action, each.is_after) {
        (Action::Enter(_), _) => 0,
        (Action::Expect(..), _) => 2,
        (Action::Leave, _) => 3,
        (Action::Instead(..), _) => 4,
        _ => 1,
    });
    plan
}

/// A signal handler runs between any two statements, where no call can make way for it.
fn signal_hazard(analysis: &Analysis) -> Option<Obstacle> {
    let exposure = &analysis.exposure;
    let is_hazard = |each: &&Definition| {
        exposure.has_signal_handlers
            && exposure.is_addressed(&each.name)
            && each.function.as_ref().is_none_or(|function| {
                let facts = analysis.function(function);
                let is_handler = function.params.first().is_none_or(|first| first.ty.is_int());
                // Unknown code reaches only what has escaped.
                let always_matters = facts.always_matters && analysis.is_used(&[Object::Unknown].into());
                is_handler && (facts.launches > 0 || analysis.matters(&Facts { always_matters, ..(*facts).clone() }))
            })
    };
    let handler = analysis.program.definitions.iter().find(is_hazard)?;
    Some(Obstacle::new(handler.span, format!("`{}` may handle a signal, and may touch a kernel's array", handler.name)))
}

fn span_of(nodes: &[Node]) -> Span {
    nodes[0].span.to(nodes[nodes.len() - 1].span)
}

impl Chooser<'_> {
    /// The functions that these statements call themselves, and that reach a launcher.
    fn launching_callees(&self, stmts: &[Stmt]) -> Vec<Span> {
        let mut found = Vec::new();
        each_stmt(stmts, &mut |stmt| {
            for step in self.analysis.steps(stmt) {
                if let Step::Call { function, .. } = step {
                    found.extend(self.analysis.exposure.is_launching(&function.name).then_some(function.span));
                }
            }
        });
        found
    }

    fn search(&mut self, scope: Scope, nodes: &[Node]) {
        let facts: Vec<Facts> = nodes.iter().map(|node| scope.facts(node)).collect();
        let launching: Vec<usize> = (0..nodes.len()).filter(|&at| facts[at].launches > 0).collect();
        let mut rest = &launching[..];
        while let Some(&first) = rest.first() {
            let is_entered = |at: usize| scope.outline.is_entered(span_of(&nodes[first..=at]));
            let can_join = |&at: &usize| !is_entered(at) && self.can_join(scope, &nodes[at], &facts[at]);
            let end = (first..=launching[launching.len() - 1]).take_while(can_join).last().unwrap_or(first);
            let members = &rest[..rest.partition_point(|&at| at <= end)];
            rest = &rest[members.len()..];
            let shares =
                |&at: &usize| members.iter().any(|&other| other < at && facts[other].device.meets(&facts[at].device));
            let run = &nodes[first..=members[members.len() - 1]];
            if !members.iter().any(shares) || self.open(scope, run, false).is_err() {
                members.iter().for_each(|&at| self.search_statement(scope, &nodes[at], &facts[at]));
            }
        }
        for (node, _) in nodes.iter().zip(&facts).filter(|(_, facts)| facts.launches == 0 && facts.barrier.is_some()) {
            self.uncovered.extend(self.launching_callees(&scope.stmts(node.span)));
        }
    }

    /// Whether a region gains from holding this statement as well.
    fn can_join(&self, scope: Scope, node: &Node, facts: &Facts) -> bool {
        let cover = Scope { region: Some(node.span), ..scope }.list(std::slice::from_ref(node));
        let is_cheap = |cover: Cover| {
            // What the user times between two clocks includes its own transfers.
            let waits = cover.insertions.iter().any(|each| each.action == Action::Wait);
            cover.loses_all.is_none() && (facts.launches > 0 || !cover.loses_array && !waits)
        };
        !node.is_jump() && cover.is_ok_and(is_cheap)
    }

    fn search_statement(&mut self, scope: Scope, node: &Node, facts: &Facts) {
        let is_requested = self.analysis.program.requested.contains(&node.span);
        if is_requested || node.kind == Kind::Loop && facts.device.meets(&facts.device) {
            match self.open(scope, std::slice::from_ref(node), is_requested) {
                Ok(()) => return,
                Err(obstacle) => self.plan.refusals.push((node.span, obstacle)),
            }
        }
        if node.kind == Kind::Wrapped {
            return;
        }
        let own = if node.is_threaded { scope.stmts(node.span) } else { scope.header(node) };
        self.uncovered.extend(self.launching_callees(&own));
        match node.kind {
            _ if node.is_threaded => {}
            Kind::Block => self.search(scope, &node.children),
            _ => node.children.chunks(1).for_each(|child| self.search(scope, child)),
        }
    }

    fn open(&mut self, scope: Scope, nodes: &[Node], is_requested: bool) -> Result<(), Obstacle> {
        let span = span_of(nodes);
        let (first, last) = (&nodes[0], &nodes[nodes.len() - 1]);
        if scope.outline.works_in_team {
            return Err(Obstacle::new(span, "its function works with the threads of an enclosing OpenMP region"));
        }
        if scope.outline.is_entered(span) {
            return Err(Obstacle::new(span, "a jump leads into it"));
        }
        if !scope.coverer.source.can_edit(span) {
            return Err(Obstacle::new(span, "it starts or ends inside a macro, an `#if` group or a shared header"));
        }
        let scope = Scope { region: Some(span), ..scope };
        let mut cover = scope.list(nodes)?;
        if let Some(Obstacle { span, reason }) = cover.loses_all.take().filter(|_| !is_requested) {
            return Err(Obstacle::new(span, format!("everything would come back each time: {reason}")));
        }
        scope.insert(first, false, Action::Enter(span), &mut cover)?;
        let is_open_at = |node: &Node, gaps: &[Span]| !gaps.iter().any(|gap| gap.contains(node.span));
        for jump in nodes.iter().flat_map(Node::jumps).filter(|jump| jump.leaves(span)) {
            if is_open_at(jump, &cover.gaps) {
                scope.insert(jump, false, Action::Leave, &mut cover)?;
            }
        }
        if !last.is_jump() {
            scope.insert(last, true, Action::Leave, &mut cover)?;
        }
        for node in nodes.iter().filter(|node| node.kind == Kind::Loop && scope.facts(node).launches > 0) {
            // It is only a hint, so a place that cannot take it does no harm.
            _ = repetitions(scope, node)
                .map(|(from, to)| scope.insert(node, false, Action::Expect(from, to), &mut cover));
        }

        let stmts = scope.stmts(span);
        let callees = self.analysis.facts(&stmts).callees;
        let exits = nodes.iter().flat_map(Node::jumps).filter(|jump| jump.leaves(span)).map(|jump| jump.span);
        for outside in cover.gaps.iter().copied().chain(exits) {
            self.uncovered.extend(self.launching_callees(&scope.stmts(outside)));
        }
        // A called function's own loop tells the runtime how much is to come.
        let repeats = |callee: &&Span| {
            let Some(Definition { function: Some(function), outline: Ok(outline), .. }) =
                self.analysis.definition(**callee)
            else {
                return false;
            };
            let scope = Scope { function, outline, ..scope };
            outline.body.all().into_iter().any(|node| node.kind == Kind::Loop && scope.facts(node).launches > 0)
        };
        self.uncovered.extend(callees.iter().filter(repeats).collect::<Vec<_>>());
        self.plan.relies_on.extend(callees.into_iter().chain([span]));
        self.all.merge(&cover, true);
        cover.copies.sort();
        cover.copies.dedup();
        self.plan.regions.push(Region { statements: span, copies: cover.copies });
        Ok(())
    }
}

/// The first and the last value of a loop's counter, where they can be computed in front of it.
fn repetitions(scope: Scope, node: &Node) -> Option<(Expr, Expr)> {
    let mut header = scope.header(node);
    if let [Stmt { kind: StmtKind::Block(None, inner), .. }] = &header[..] {
        header = inner.clone();
    }
    let (Stmt { kind: StmtKind::Loop(repeat), .. }, start) = header.split_last()? else { return None };
    let counter = counted::counter(repeat).or_else(|| {
        // A `while` loop counts in its body.
        let stmts = scope.stmts(node.span);
        let StmtKind::Loop(whole) = &stmts.last()?.kind else { return None };
        let step = whole.body.iter().flat_map(|stmt| match &stmt.kind {
            StmtKind::Block(None, inner) => inner.clone(),
            _ => vec![stmt.clone()],
        });
        counted::counter(&Loop {
            test: whole.test.clone(),
            body: Vec::new(),
            step: step.collect(),
            body_first: whole.body_first,
        })
    })?;
    let mut walk = scope.walk(node.span, false);
    walk.body(start, false);
    walk.fixed(&counter.var.get(), false).zip(walk.fixed(&counter.end, false))
}
