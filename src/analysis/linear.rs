//! Linear constraints on numbered variables. They print in isl's notation.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Add, Mul, Sub};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub constant: i128,
    /// Each variable's number and coefficient.
    pub terms: BTreeMap<usize, i128>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Constraint {
    NonNegative(Linear),
    Zero(Linear),
    NonZero(Linear),
    MultipleOf(Linear, i128),
    All(Vec<Constraint>),
    Any(Vec<Constraint>),
}

impl Linear {
    pub fn variable(number: usize) -> Linear {
        Linear { constant: 0, terms: [(number, 1)].into() }
    }

    pub fn at_least(&self, other: impl Into<Linear>) -> Constraint {
        Constraint::NonNegative(self - other)
    }

    pub fn at_most(&self, other: impl Into<Linear>) -> Constraint {
        other.into().at_least(self)
    }

    pub fn above(&self, other: impl Into<Linear>) -> Constraint {
        self.at_least(&other.into() + 1)
    }

    pub fn below(&self, other: impl Into<Linear>) -> Constraint {
        other.into().above(self)
    }

    pub fn equals(&self, other: impl Into<Linear>) -> Constraint {
        Constraint::Zero(self - other)
    }
}

impl Constraint {
    pub const TRUE: Constraint = Constraint::All(Vec::new());

    pub fn conjuncts(&self) -> Vec<&Constraint> {
        if let Constraint::All(parts) = self {
            parts.iter().flat_map(Constraint::conjuncts).collect()
        } else {
            vec![self]
        }
    }

    /// At most how many convex cases it has, and about how long it is as text.
    pub fn cases_and_length(&self) -> (u64, u64) {
        use Constraint::*;
        let join = |parts: &[Constraint], none, cases: fn(u64, u64) -> u64| {
            parts.iter().map(Self::cases_and_length).fold((none, 0), |a, b| (cases(a.0, b.0), a.1 + b.1))
        };
        match self {
            All(parts) => join(parts, 1, u64::saturating_mul),
            Any(parts) => join(parts, 0, u64::saturating_add),
            NonNegative(value) | Zero(value) | NonZero(value) | MultipleOf(value, _) => {
                (1 + u64::from(matches!(self, NonZero(_))), 12 + 8 * value.terms.len() as u64)
            }
        }
    }
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Linear {
        Linear { constant, terms: BTreeMap::new() }
    }
}

impl From<&Linear> for Linear {
    fn from(value: &Linear) -> Linear {
        value.clone()
    }
}

impl<R: Into<Linear>> Add<R> for &Linear {
    type Output = Linear;

    fn add(self, right: R) -> Linear {
        let mut sum = right.into();
        sum.constant = sum.constant.saturating_add(self.constant);
        for (&number, &coefficient) in &self.terms {
            let own = sum.terms.entry(number).or_default();
            *own = own.saturating_add(coefficient);
        }
        sum
    }
}

impl<R: Into<Linear>> Sub<R> for &Linear {
    type Output = Linear;

    fn sub(self, right: R) -> Linear {
        Add::add(self, right.into() * -1)
    }
}

impl Mul<i128> for Linear {
    type Output = Linear;

    fn mul(mut self, factor: i128) -> Linear {
        self.terms.values_mut().chain([&mut self.constant]).for_each(|own| *own = own.saturating_mul(factor));
        self
    }
}

impl fmt::Display for Linear {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "({}", self.constant)?;
        self.terms.iter().try_for_each(|(number, coefficient)| write!(out, " + {coefficient}*v{number}"))?;
        write!(out, ")")
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let join = |parts: &[Constraint], word| Vec::from_iter(parts.iter().map(Self::to_string)).join(word);
        match self {
            Constraint::NonNegative(value) => write!(out, "0 <= {value}"),
            Constraint::Zero(value) => write!(out, "0 = {value}"),
            Constraint::NonZero(value) => write!(out, "0 != {value}"),
            Constraint::MultipleOf(value, factor) => write!(out, "(exists (q : {factor}*q = {value}))"),
            Constraint::All(parts) if parts.is_empty() => write!(out, "0 = 0"),
            Constraint::Any(parts) if parts.is_empty() => write!(out, "0 = 1"),
            Constraint::All(parts) => write!(out, "({})", join(parts, " and ")),
            Constraint::Any(parts) => write!(out, "({})", join(parts, " or ")),
        }
    }
}
