//! Accounts for each variable that a loop's body assigns and does not own.

use std::collections::{BTreeMap, BTreeSet};

use super::update::{Operator, choice, operator};
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Expr, Stmt, StmtKind, Var, each_stmt};
use crate::normalise::liveness;

#[derive(Clone, Debug, PartialEq)]
pub struct Fold {
    pub var: Var,
    pub rule: Rule,
    /// The body also reads the running value.
    pub is_scan: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    Combine(Operator),
    /// The best candidate wins, and its companions with it.
    Best {
        prefers_greater: bool,
        takes_ties: bool,
        takes_nan: bool,
        companions: Vec<Var>,
    },
    /// The last assignment wins.
    Last,
}

impl Fold {
    pub fn rounds(&self) -> bool {
        matches!(self.rule, Rule::Combine(op) if op.rounds(&self.var.ty))
    }

    pub fn vars(&self) -> Vec<&Var> {
        let companions = if let Rule::Best { companions, .. } = &self.rule { &companions[..] } else { &[] };
        [&self.var].into_iter().chain(companions).collect()
    }

    pub fn describe(&self) -> String {
        let noun = match self.rule {
            Rule::Combine(op) => op.noun(),
            Rule::Best { prefers_greater: true, .. } => "maximum",
            Rule::Best { .. } => "minimum",
            Rule::Last => "last value",
        };
        format!("a {}{noun} in `{}`", if self.is_scan { "running " } else { "" }, self.var.name)
    }
}

#[derive(Default)]
struct Uses {
    rules: Vec<Rule>,
    /// The variables whose choices assign it.
    leaders: BTreeSet<Var>,
    other_write: Option<Span>,
    other_read: Option<Span>,
}

/// How the iterations' assignments combine, or why they cannot.
pub fn folds(body: &[Stmt]) -> Result<Vec<Fold>, Diagnostic> {
    let shared = liveness::assigned_outer(body);
    let mut uses: BTreeMap<Var, Uses> = shared.iter().map(|var| (var.clone(), Uses::default())).collect();
    let exposed = liveness::exposed_reads(body);
    collect(body, &exposed, &mut uses);
    let mut folds = Vec::new();
    for (var, own) in &uses {
        let is_plain =
            own.other_write.is_none() && own.leaders.is_empty() && own.rules.iter().all(|rule| *rule == own.rules[0]);
        let follows = own.leaders.len() == 1 && own.rules.is_empty() && own.other_write.or(own.other_read).is_none();
        let rule = match own.rules.first() {
            _ if follows => continue,
            Some(Rule::Best { companions, .. }) if own.other_read.is_some() && !companions.is_empty() => None,
            Some(rule) if is_plain => Some(rule.clone()),
            _ if !exposed.contains(var) && own.leaders.is_empty() && var.ty.is_arithmetic() => Some(Rule::Last),
            _ => None,
        };
        let rule =
            rule.ok_or_else(|| if var.ty.is_scalar() { carried(var, body, own) } else { shared_aggregate(var, own) })?;
        folds.push(Fold { var: var.clone(), is_scan: rule != Rule::Last && own.other_read.is_some(), rule });
    }
    Ok(folds)
}

fn collect(stmts: &[Stmt], exposed: &BTreeSet<Var>, uses: &mut BTreeMap<Var, Uses>) {
    for stmt in stmts {
        let shared = |place: &Expr| place.as_var().filter(|var| uses.contains_key(var)).cloned();
        let carried = |place: &Expr| shared(place).filter(|var| exposed.contains(var));
        if let Some(choice) = choice(stmt)
            && let Some(best) = carried(choice.target)
            && let Some(others) = choice
                .others
                .iter()
                .map(|other| match &other.kind {
                    StmtKind::Assign(place, value) if place.ty.is_arithmetic() => Some((shared(place)?, value)),
                    _ => None,
                })
                .collect::<Option<Vec<_>>>()
        {
            let mut companions: Vec<Var> = others.iter().map(|(var, _)| var.clone()).collect();
            companions.sort();
            for (companion, value) in &others {
                uses.entry(companion.clone()).or_default().leaders.insert(best.clone());
                note_reads(value, None, stmt.span, uses);
            }
            note_reads(stmt.exprs()[0], Some(&best), stmt.span, uses);
            let (prefers_greater, takes_ties, takes_nan) =
                (choice.prefers_greater, choice.takes_ties, choice.takes_nan);
            let rule = match companions.is_empty() && best.ty.is_int() {
                true => Rule::Combine(if prefers_greater { Operator::Max } else { Operator::Min }),
                false => Rule::Best { prefers_greater, takes_ties, takes_nan, companions },
            };
            uses.entry(best).or_default().rules.push(rule);
            continue;
        }
        match &stmt.kind {
            StmtKind::Assign(place, value) => {
                let update = carried(place).zip(operator(place, value));
                note_reads(value, update.as_ref().map(|(var, _)| var), stmt.span, uses);
                note_reads(place, place.root_var(), stmt.span, uses);
                match (update, place.root_var().and_then(|var| uses.get_mut(var))) {
                    (Some((_, op)), Some(own)) => own.rules.push(Rule::Combine(op)),
                    (None, Some(own)) => own.other_write = own.other_write.or(Some(stmt.span)),
                    _ => {}
                }
            }
            _ => stmt.exprs().into_iter().for_each(|expr| note_reads(expr, None, stmt.span, uses)),
        }
        stmt.bodies().into_iter().for_each(|body| collect(body, exposed, uses));
    }
}

fn note_reads(expr: &Expr, except: Option<&Var>, around: Span, uses: &mut BTreeMap<Var, Uses>) {
    expr.each(&mut |part| {
        if let Some(own) = part.as_var().filter(|var| Some(*var) != except).and_then(|var| uses.get_mut(var)) {
            own.other_read = own.other_read.or(Some(part.span.or(around)));
        }
    });
}

fn shared_aggregate(var: &Var, own: &Uses) -> Diagnostic {
    let message = format!("all iterations write `{}`, and each work-item would have a copy of its own", var.name);
    Diagnostic::error(Code::ScalarDependence, own.other_write.unwrap_or(var.span), message)
        .help(format!("declare `{}` inside the loop", var.name))
}

fn carried(var: &Var, body: &[Stmt], own: &Uses) -> Diagnostic {
    let mut write = own.other_write;
    each_stmt(body, &mut |stmt| {
        let assigns = matches!(&stmt.kind, StmtKind::Assign(place, _) if place.root_var() == Some(var));
        write = write.or(assigns.then_some(stmt.span));
    });
    let write = write.unwrap_or(var.span);
    let message =
        format!("each iteration needs the `{}` that the one before left, and its update cannot be reordered", var.name);
    let diagnostic = Diagnostic::error(Code::ScalarDependence, write, message).label(write, "assigned here");
    let help = format!("compute `{}` from the counter, or make it a plain sum, product, minimum or maximum", var.name);
    match own.other_read.filter(|read| !write.contains(*read)) {
        Some(read) => diagnostic.label(read, "read here, by a later iteration"),
        None => diagnostic,
    }
    .help(help)
}
