//! The unknowns of polynomials: parameters, counters, data, and operations that are not polynomial.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::cond::Cond;
use super::poly::Poly;
use crate::ir::{Expr, IntType};

/// A set of a nest's loops, one bit each.
pub type Loops = u128;

#[derive(Clone)]
pub struct Atom(Rc<AtomInfo>);

pub struct AtomInfo {
    /// The order of creation.
    number: usize,
    pub kind: AtomKind,
    pub varies: Loops,
    pub is_known: bool,
    pub range: (i128, i128),
    /// For a counter, the number of iterations, which may be negative. Unset if only the data decides.
    pub trips: OnceCell<Poly>,
    /// For an unknown, values that it never passes, downward and upward. The host can evaluate them.
    pub limits: OnceCell<(Poly, Poly)>,
    depth: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AtomKind {
    /// An integer that the host can evaluate before the nest without faulting; mostly a variable.
    Host(Expr),
    /// A loop's iteration number, from 0.
    Counter,
    Unknown,
    /// What a read of unchanging memory gives: the array, its row and offset, and the type.
    Load(usize, Vec<Poly>, IntType),
    Floor(Poly, Poly),
    Quotient(Poly, Poly),
    Remainder(Poly, Poly),
    Min(Poly, Poly),
    Max(Poly, Poly),
    Select(Cond, Poly, Poly),
}

impl AtomKind {
    fn parts(&self) -> Vec<&Poly> {
        use AtomKind::*;
        match self {
            Host(_) | Counter | Unknown => Vec::new(),
            Load(_, address, _) => address.iter().collect(),
            Floor(a, b) | Quotient(a, b) | Remainder(a, b) | Min(a, b) | Max(a, b) => vec![a, b],
            Select(cond, a, b) => [cond.polys(), vec![a, b]].concat(),
        }
    }
}

impl Atom {
    pub fn is_invariant(&self) -> bool {
        self.is_known && self.varies == 0
    }

    pub fn evaluate(&self, leaf: &impl Fn(&Atom) -> i128) -> i128 {
        use AtomKind::*;
        let of = |poly: &Poly| poly.evaluate(leaf);
        match &self.kind {
            Host(_) | Counter | Unknown | Load(..) => leaf(self),
            Floor(a, b) => of(a).checked_div_euclid(of(b)).unwrap_or(0),
            Quotient(a, b) => of(a).checked_div(of(b)).unwrap_or(0),
            Remainder(a, b) => of(a).checked_rem(of(b)).unwrap_or(0),
            Min(a, b) => of(a).min(of(b)),
            Max(a, b) => of(a).max(of(b)),
            Select(cond, a, b) => of(if cond.evaluate(leaf) { a } else { b }),
        }
    }

    pub fn operands(&self) -> Vec<&Poly> {
        self.kind.parts()
    }

    /// Visits this atom and those that it is defined by.
    pub fn each(&self, visit: &mut impl FnMut(&Atom)) {
        visit(self);
        self.kind.parts().into_iter().flat_map(Poly::atoms).for_each(|atom| atom.each(visit));
    }
}

/// Makes the atoms of one nest, so that equal definitions are one atom.
#[derive(Default)]
pub struct Symbols {
    count: Cell<usize>,
    /// By their operands.
    defined: RefCell<BTreeMap<Vec<Poly>, Vec<Atom>>>,
}

/// Deeper definitions become unknowns, which bounds the cost of every walk over one.
const MAX_DEPTH: usize = 6;

impl Symbols {
    pub fn counter(&self, own: Loops) -> Atom {
        self.push(AtomKind::Counter, own, true, (0, i64::MAX.into()), 0)
    }

    pub fn unknown(&self, varies: Loops, range: (i128, i128)) -> Poly {
        Poly::from(&self.push(AtomKind::Unknown, varies, false, range, 0))
    }

    pub fn host(&self, expr: Expr, range: (i128, i128)) -> Poly {
        self.define(AtomKind::Host(expr), range)
    }

    pub fn load(&self, array: usize, address: Vec<Poly>, ty: IntType) -> Poly {
        self.define(AtomKind::Load(array, address, ty), ty.range())
    }

    pub fn min(&self, a: &Poly, b: &Poly) -> Poly {
        self.extreme(vec![a.clone(), b.clone()], false)
    }

    pub fn max(&self, a: &Poly, b: &Poly) -> Poly {
        self.extreme(vec![a.clone(), b.clone()], true)
    }

    /// The least first and the greatest end.
    pub fn hull(&self, ranges: impl IntoIterator<Item = (Poly, Poly)>) -> (Poly, Poly) {
        let (firsts, ends) = ranges.into_iter().unzip();
        (self.extreme(firsts, false), self.extreme(ends, true))
    }

    /// Flattens nested extremes, and keeps only the candidates that can win.
    fn extreme(&self, mut open: Vec<Poly>, is_max: bool) -> Poly {
        let mut kept = Vec::<Poly>::new();
        let beats = |a: &Poly, b: &Poly| if is_max { (a - b).range().0 >= 0 } else { (a - b).range().1 <= 0 };
        while let Some(next) = open.pop() {
            let shift = next.constant_part();
            let alone = next.atoms().next().filter(|atom| &next - shift == Poly::from(*atom)).cloned();
            match alone.as_ref().map(|atom| &atom.kind) {
                Some(AtomKind::Max(a, b)) if is_max => open.extend([a + shift, b + shift]),
                Some(AtomKind::Min(a, b)) if !is_max => open.extend([a + shift, b + shift]),
                _ if kept.iter().any(|other| beats(other, &next)) => {}
                _ => {
                    kept.retain(|other| !beats(&next, other));
                    kept.push(next);
                }
            }
        }
        kept.sort();
        let join = |a: Poly, b: Poly| {
            let ((a_low, a_high), (b_low, b_high)) = (a.range(), b.range());
            match is_max {
                true => self.define(AtomKind::Max(a, b), (a_low.max(b_low), a_high.max(b_high))),
                false => self.define(AtomKind::Min(a, b), (a_low.min(b_low), a_high.min(b_high))),
            }
        };
        kept.into_iter().reduce(join).unwrap_or_default()
    }

    /// `a / b` rounded down, for a positive `b`.
    pub fn floor(&self, a: &Poly, b: &Poly) -> Poly {
        let (low, high) = a.range();
        match (a.divide_exactly(b), a.as_constant(), b.as_constant()) {
            (Some(exact), ..) => exact,
            (_, Some(a), Some(b @ 1..)) => a.div_euclid(b).into(),
            (_, _, Some(by @ 1..)) => {
                self.define(AtomKind::Floor(a.clone(), b.clone()), (low.div_euclid(by), high.div_euclid(by)))
            }
            _ => self.define(AtomKind::Floor(a.clone(), b.clone()), (low.min(0), high.max(0))),
        }
    }

    /// C's `a / b`.
    pub fn quotient(&self, a: &Poly, b: &Poly) -> Poly {
        let (low, high) = a.range();
        let most = high.max(low.saturating_neg());
        match (a.divide_exactly(b), a.as_constant(), b.as_constant()) {
            (Some(exact), ..) => exact,
            (_, Some(a), Some(b)) if b != 0 => (a / b).into(),
            (_, _, Some(1..)) if low >= 0 => self.floor(a, b),
            (_, _, Some(by @ 1..)) => self.define(AtomKind::Quotient(a.clone(), b.clone()), (low / by, high / by)),
            _ => self.define(AtomKind::Quotient(a.clone(), b.clone()), (-most, most)),
        }
    }

    /// C's `a % b`.
    pub fn remainder(&self, a: &Poly, b: &Poly) -> Poly {
        let ((low, high), (b_low, b_high)) = (a.range(), b.range());
        let most = (b_high.max(b_low.saturating_neg()) - 1).max(0);
        match (a.divide_exactly(b), a.as_constant(), b.as_constant()) {
            (Some(_), ..) => Poly::default(),
            (_, Some(a), Some(b)) if b != 0 => (a % b).into(),
            _ => self.define(AtomKind::Remainder(a.clone(), b.clone()), (low.clamp(-most, 0), high.clamp(0, most))),
        }
    }

    pub fn select(&self, cond: &Cond, a: &Poly, b: &Poly) -> Poly {
        let chooses = |difference: Poly| [0, 1].into_iter().any(|gap| *cond == Cond::non_negative(&difference - gap));
        match cond {
            _ if a == b => a.clone(),
            Cond::Constant(holds) => if *holds { a } else { b }.clone(),
            _ if chooses(a - b) => self.max(a, b),
            _ if chooses(b - a) => self.min(a, b),
            _ => {
                let ((a_low, a_high), (b_low, b_high)) = (a.range(), b.range());
                self.define(
                    AtomKind::Select(cond.clone(), a.clone(), b.clone()),
                    (a_low.min(b_low), a_high.max(b_high)),
                )
            }
        }
    }

    fn define(&self, kind: AtomKind, range: (i128, i128)) -> Poly {
        let parts = kind.parts();
        let operands: Vec<Poly> = parts.iter().map(|&part| part.clone()).collect();
        if let Some(same) = self.defined.borrow().get(&operands).into_iter().flatten().find(|atom| atom.kind == kind) {
            return same.into();
        }
        let varies = parts.iter().fold(0, |loops, part| loops | part.varies());
        let is_known = !matches!(kind, AtomKind::Load(..)) && parts.iter().all(|part| part.is_known());
        let depth = parts.iter().flat_map(|part| part.atoms()).map(|atom| atom.depth + 1).max().unwrap_or(0);
        // What the host can evaluate must stay so, and grows only with the nest's own size.
        if depth > MAX_DEPTH && !(is_known && varies == 0) {
            return self.unknown(varies, range);
        }
        let atom = self.push(kind, varies, is_known, range, depth);
        self.defined.borrow_mut().entry(operands).or_default().push(atom.clone());
        Poly::from(&atom)
    }

    fn push(&self, kind: AtomKind, varies: Loops, is_known: bool, range: (i128, i128), depth: usize) -> Atom {
        let number = self.count.replace(self.count.get() + 1);
        Atom(Rc::new(AtomInfo {
            number,
            kind,
            varies,
            is_known,
            range,
            trips: OnceCell::new(),
            limits: Default::default(),
            depth,
        }))
    }
}

impl std::ops::Deref for Atom {
    type Target = AtomInfo;

    fn deref(&self) -> &AtomInfo {
        &self.0
    }
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Atom {}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.number.cmp(&other.number)
    }
}

impl std::fmt::Debug for Atom {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.kind {
            AtomKind::Host(expr) => write!(out, "{expr}"),
            AtomKind::Counter | AtomKind::Unknown => write!(out, "{:?}{}", self.kind, self.number),
            kind => write!(out, "{kind:?}"),
        }
    }
}
