//! The symbolic values of variables, and how they merge where control flow joins.

use std::collections::{BTreeMap, BTreeSet};

use super::atom::Symbols;
use super::cond::{Cond, Path, join_paths};
use super::poly::Poly;
use super::trace::ArrayId;
use crate::ir::{Expr, Var};

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Int(Int),
    /// Where it may point. With no target it is null or unset.
    Pointer(Vec<Target>),
    /// A float or struct that the host can evaluate before the nest.
    Host(Expr),
    /// The members of a struct that are known.
    Record(BTreeMap<usize, Value>),
    Other,
}

/// A polynomial that equals the C value modulo the type's size.
#[derive(Clone, Debug, PartialEq)]
pub struct Int {
    pub poly: Poly,
    /// It also lies in the type's range, so the two are equal.
    pub fits: bool,
    /// The conditions under which this is so.
    pub needs: BTreeSet<Cond>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub when: Cond,
    pub array: ArrayId,
    pub rows: Vec<Poly>,
    pub offset: Poly,
    pub indexing: Indexing,
}

/// How an offset was computed. The greatest of its steps counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Indexing {
    Plain,
    /// With 32-bit arithmetic that could overflow, in steps of this many bytes.
    Int(i128),
    Wide,
}

impl From<Poly> for Int {
    fn from(poly: Poly) -> Int {
        Int { poly, fits: true, needs: BTreeSet::new() }
    }
}

impl Int {
    pub fn with(&self, other: &Int, poly: Poly, fits: bool) -> Int {
        Int { poly, fits, needs: &self.needs | &other.needs }
    }
}

impl Target {
    pub fn start_of(array: ArrayId) -> Target {
        Target { when: Cond::TRUE, array, rows: Vec::new(), offset: Poly::default(), indexing: Indexing::Plain }
    }
}

impl Value {
    pub fn select(symbols: &Symbols, cond: &Cond, yes: Value, no: Value) -> Value {
        match (yes, no) {
            (yes, no) if yes == no || *cond == Cond::TRUE => yes,
            (_, no) if *cond == Cond::Constant(false) => no,
            (Value::Int(a), Value::Int(b)) => {
                Value::Int(a.with(&b, symbols.select(cond, &a.poly, &b.poly), a.fits && b.fits))
            }
            (Value::Pointer(yes), Value::Pointer(mut no)) => {
                let mut targets = Vec::new();
                for a in yes {
                    let Some(at) = no.iter().position(|b| b.array == a.array) else {
                        targets.push(Target { when: Cond::all([cond.clone(), a.when]), ..a });
                        continue;
                    };
                    let b = no.remove(at);
                    let either =
                        [Cond::all([cond.clone(), a.when.clone()]), Cond::all([cond.negated(), b.when.clone()])];
                    targets.push(Target {
                        when: if a.when == b.when { a.when } else { Cond::any(either) },
                        array: a.array,
                        rows: a.rows.iter().zip(&b.rows).map(|(a, b)| symbols.select(cond, a, b)).collect(),
                        offset: select_offset(symbols, cond, &a.offset, &b.offset),
                        indexing: a.indexing.max(b.indexing),
                    });
                }
                targets.extend(no.into_iter().map(|b| Target { when: Cond::all([cond.negated(), b.when]), ..b }));
                Value::Pointer(targets)
            }
            (Value::Record(yes), Value::Record(mut no)) => Value::Record(
                yes.into_iter()
                    .filter_map(|(at, a)| Some((at, Value::select(symbols, cond, a, no.remove(&at)?))))
                    .collect(),
            ),
            _ => Value::Other,
        }
    }
}

/// Keeps the common factor outside, where the tests on alignment see it.
fn select_offset(symbols: &Symbols, cond: &Cond, a: &Poly, b: &Poly) -> Poly {
    let gap = a - b;
    let unit = gap.content().max(1);
    b + symbols.select(cond, &gap.divide_exactly(unit).unwrap_or_default(), &Poly::default()) * unit
}

#[derive(Clone, Default)]
pub struct State {
    pub values: BTreeMap<Var, Value>,
    pub path: Path,
}

impl State {
    /// An integer variable's value, unless it may have wrapped.
    pub fn exact(&self, var: &Var) -> Option<&Poly> {
        let Value::Int(int) = self.values.get(var)? else { return None };
        (int.fits && int.needs.is_empty()).then_some(&int.poly)
    }

    pub fn assuming(mut self, cond: Cond) -> Option<State> {
        if cond != Cond::TRUE {
            self.path.push(cond);
        }
        (self.path.last() != Some(&Cond::Constant(false))).then_some(self)
    }

    /// The state where all of these arrive. Later ones first, so that nested branches close from the inside.
    pub fn join(symbols: &Symbols, states: impl DoubleEndedIterator<Item = State>) -> Option<State> {
        states.rev().reduce(|mut second, first| {
            let (path, is_first) = join_paths(&first.path, &second.path);
            let values = first.values.into_iter().filter_map(|(var, a)| {
                let b = second.values.remove(&var)?;
                Some((var, Value::select(symbols, &is_first, a, b)))
            });
            State { values: values.collect(), path }
        })
    }
}
