//! Conditions on polynomials, kept without negations so that equal ones compare equal.

use super::atom::{Atom, Loops};
use super::poly::Poly;
use crate::ir::BinaryOp;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cond {
    Constant(bool),
    NonNegative(Poly),
    Zero(Poly),
    NonZero(Poly),
    All(Vec<Cond>),
    Any(Vec<Cond>),
}

impl Cond {
    pub const TRUE: Cond = Cond::Constant(true);

    pub fn non_negative(poly: Poly) -> Cond {
        match poly.range() {
            (0.., _) => Cond::TRUE,
            (_, ..0) => Cond::Constant(false),
            _ => Cond::NonNegative(poly),
        }
    }

    pub fn positive(poly: &Poly) -> Cond {
        Cond::non_negative(poly - 1)
    }

    pub fn zero(poly: Poly) -> Cond {
        match poly.range() {
            (0.., _) => Cond::non_negative(-poly),
            (_, ..=0) => Cond::non_negative(poly),
            _ if poly.leading().is_some_and(|(_, coefficient)| coefficient < 0) => Cond::Zero(-poly),
            _ => Cond::Zero(poly),
        }
    }

    /// `difference op 0`.
    pub fn comparing(op: BinaryOp, difference: Poly) -> Cond {
        match op {
            BinaryOp::Lt => Cond::positive(&-difference),
            BinaryOp::Le => Cond::non_negative(-difference),
            BinaryOp::Gt => Cond::positive(&difference),
            BinaryOp::Ge => Cond::non_negative(difference),
            BinaryOp::Eq => Cond::zero(difference),
            _ => Cond::zero(difference).negated(),
        }
    }

    pub fn all(parts: impl IntoIterator<Item = Cond>) -> Cond {
        let mut kept: Vec<Cond> = Vec::new();
        for part in parts.into_iter().flat_map(Cond::conjuncts) {
            if part == Cond::Constant(false) || kept.contains(&part.negated()) {
                return Cond::Constant(false);
            }
            if !kept.iter().any(|earlier| earlier.implies(&part)) {
                kept.retain(|earlier| !part.implies(earlier));
                kept.push(part);
            }
        }
        let is_ruled_out = |part: &Cond| match part {
            Cond::Any(ways) => ways.iter().all(|way| {
                way.negated().conjuncts().iter().all(|against| kept.iter().any(|other| other.implies(against)))
            }),
            _ => false,
        };
        match kept.len() {
            _ if kept.iter().any(is_ruled_out) => Cond::Constant(false),
            0 => Cond::TRUE,
            1 => kept.remove(0),
            _ => Cond::All(kept),
        }
    }

    pub fn any(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::all(parts.into_iter().map(|part| part.negated())).negated()
    }

    pub fn negated(&self) -> Cond {
        match self {
            Cond::Constant(holds) => Cond::Constant(!holds),
            Cond::NonNegative(poly) => Cond::NonNegative(-poly - 1),
            Cond::Zero(poly) => Cond::NonZero(poly.clone()),
            Cond::NonZero(poly) => Cond::Zero(poly.clone()),
            Cond::All(parts) => Cond::Any(parts.iter().map(Cond::negated).collect()),
            Cond::Any(parts) => Cond::All(parts.iter().map(Cond::negated).collect()),
        }
    }

    pub fn conjuncts(self) -> Vec<Cond> {
        match self {
            Cond::Constant(true) => Vec::new(),
            Cond::All(parts) => parts,
            other => vec![other],
        }
    }

    /// Whether the form alone shows that `other` holds wherever this does.
    pub fn implies(&self, other: &Cond) -> bool {
        match (self, other) {
            (_, Cond::Constant(true)) | (Cond::Constant(false), _) => true,
            (Cond::NonNegative(a), Cond::NonNegative(b)) => b.gap(a).is_some_and(|gap| gap >= 0),
            (_, Cond::All(parts)) => parts.iter().all(|part| self.implies(part)),
            (Cond::Any(parts), _) => parts.iter().all(|part| part.implies(other)),
            (Cond::All(parts), _) if parts.iter().any(|part| part.implies(other)) => true,
            (_, Cond::Any(parts)) => parts.iter().any(|part| self.implies(part)),
            _ => self == other,
        }
    }

    /// This condition where `known` holds.
    pub fn given(&self, known: &Cond) -> Cond {
        match self {
            _ if known.implies(self) => Cond::TRUE,
            _ if known.implies(&self.negated()) => Cond::Constant(false),
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.given(known))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.given(known))),
            _ => self.clone(),
        }
    }

    /// This condition in a loop's first iteration.
    pub fn at_first(&self, counter: &Atom) -> Cond {
        let value = |poly: &Poly| poly.split(counter).1;
        let each = |parts: &[Cond]| Vec::from_iter(parts.iter().map(|part| part.at_first(counter)));
        match self {
            Cond::Constant(_) => self.clone(),
            Cond::NonNegative(poly) => Cond::non_negative(value(poly)),
            Cond::Zero(poly) => Cond::zero(value(poly)),
            Cond::NonZero(poly) => Cond::zero(value(poly)).negated(),
            Cond::All(parts) => Cond::all(each(parts)),
            Cond::Any(parts) => Cond::any(each(parts)),
        }
    }

    pub fn polys(&self) -> Vec<&Poly> {
        match self {
            Cond::Constant(_) => Vec::new(),
            Cond::NonNegative(poly) | Cond::Zero(poly) | Cond::NonZero(poly) => vec![poly],
            Cond::All(parts) | Cond::Any(parts) => parts.iter().flat_map(Cond::polys).collect(),
        }
    }

    pub fn varies(&self) -> Loops {
        self.polys().iter().fold(0, |loops, poly| loops | poly.varies())
    }

    pub fn is_known(&self) -> bool {
        self.polys().into_iter().all(Poly::is_known)
    }

    pub fn is_invariant(&self) -> bool {
        self.polys().into_iter().all(Poly::is_invariant)
    }

    pub fn evaluate(&self, leaf: &impl Fn(&Atom) -> i128) -> bool {
        match self {
            Cond::Constant(holds) => *holds,
            Cond::NonNegative(poly) => poly.evaluate(leaf) >= 0,
            Cond::Zero(poly) => poly.evaluate(leaf) == 0,
            Cond::NonZero(poly) => poly.evaluate(leaf) != 0,
            Cond::All(parts) => parts.iter().all(|part| part.evaluate(leaf)),
            Cond::Any(parts) => parts.iter().any(|part| part.evaluate(leaf)),
        }
    }
}

/// The conditions that lead to a place in the code, outermost first.
pub type Path = Vec<Cond>;

/// The path that holds where either does, and what tells the first from the second there.
pub fn join_paths(a: &[Cond], b: &[Cond]) -> (Path, Cond) {
    let shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let rest = |path: &[Cond]| Cond::all(path[shared..].iter().cloned());
    let mut path = a[..shared].to_vec();
    path.extend(Some(Cond::any([rest(a), rest(b)])).filter(|either| *either != Cond::TRUE));
    (path, rest(a))
}

/// Fewer paths that cover the same places: both sides of a branch become the path to the branch.
pub fn merge_paths(mut paths: Vec<Path>) -> Vec<Path> {
    loop {
        paths.sort();
        paths.dedup_by(|longer, shorter| longer.starts_with(shorter));
        let sibling = |path: &Path| {
            let (last, before) = path.split_last()?;
            paths.contains(&[before, &[last.negated()]].concat()).then(|| before.to_vec())
        };
        match paths.iter().find_map(sibling) {
            Some(before) => paths.push(before),
            None => return paths,
        }
    }
}
