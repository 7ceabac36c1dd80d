//! Writes conditions on one or two instances of a nest's statements as linear constraints.

use super::atom::{Atom, AtomKind, Loops};
use super::cond::Cond;
use super::isl::Isl;
use super::linear::Constraint::{self, All, Any};
use super::linear::Linear;
use super::poly::{Monomial, Poly};

/// Which of two instances a value belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    First,
    Second,
    /// A second instance that is already closed in its own quantifier.
    Bound,
}

/// Each monomial is one variable. A product of atoms is unconstrained, which only adds points.
pub struct Formula {
    /// The loops in which both instances are at the same iteration.
    same: Loops,
    variables: Vec<(Monomial, Side)>,
    /// What each variable's definition says of it.
    facts: Vec<Constraint>,
    /// Whether parameters are tied to their definitions, as `n / 2` is to `n`.
    defines_parameters: bool,
    /// The varying variables that have no exact definition.
    approximated: Vec<usize>,
}

impl Cond {
    pub(super) fn in_isl(&self, value: &mut dyn FnMut(&Poly) -> Option<String>) -> Option<String> {
        let mut join = |parts: &[Cond], word| {
            Some(format!("({})", parts.iter().map(|part| part.in_isl(value)).collect::<Option<Vec<_>>>()?.join(word)))
        };
        Some(match self {
            Cond::All(parts) => join(parts, " and ")?,
            Cond::Any(parts) => join(parts, " or ")?,
            Cond::Constant(holds) => format!("0 = {}", u8::from(!holds)),
            Cond::NonNegative(poly) => format!("0 <= {}", value(poly)?),
            Cond::Zero(poly) => format!("0 = {}", value(poly)?),
            Cond::NonZero(poly) => format!("0 != {}", value(poly)?),
        })
    }
}

impl Formula {
    pub fn new(same: Loops, defines_parameters: bool) -> Formula {
        Formula { same, variables: Vec::new(), facts: Vec::new(), defines_parameters, approximated: Vec::new() }
    }

    pub fn is_exact(&self) -> bool {
        self.approximated.is_empty()
    }

    pub fn value(&mut self, poly: &Poly, side: Side) -> Linear {
        let terms = poly.terms().filter(|(monomial, _)| !monomial.is_empty());
        let terms = terms.map(|(monomial, coefficient)| (self.variable(monomial, side), coefficient)).collect();
        Linear { constant: poly.constant_part(), terms }
    }

    pub fn condition(&mut self, cond: &Cond, side: Side) -> Constraint {
        match cond {
            Cond::All(parts) => All(parts.iter().map(|part| self.condition(part, side)).collect()),
            Cond::Any(parts) => Any(parts.iter().map(|part| self.condition(part, side)).collect()),
            Cond::Constant(holds) => {
                if *holds {
                    All(Vec::new())
                } else {
                    Any(Vec::new())
                }
            }
            Cond::NonNegative(poly) => Constraint::NonNegative(self.value(poly, side)),
            Cond::Zero(poly) => Constraint::Zero(self.value(poly, side)),
            Cond::NonZero(poly) => Constraint::NonZero(self.value(poly, side)),
        }
    }

    /// `{ [dimensions] : constraints }`. Variables for which `is_parameter` holds are the parameters; the others are
    /// bound inside, and only their definitions and the parameters' are included.
    pub fn set(
        &self,
        dimensions: &[String],
        constraints: &str,
        is_parameter: impl Fn(&[Atom], Side) -> bool,
    ) -> String {
        let (parameters, bound): (Vec<_>, Vec<_>) = (0..self.variables.len())
            .filter(|&at| self.variables[at].1 != Side::Bound)
            .partition(|&at| is_parameter(&self.variables[at].0, self.variables[at].1));
        let names = |all: &[usize]| all.iter().map(|at| format!("v{at}")).collect::<Vec<_>>().join(", ");
        let facts: String = self.facts.iter().flat_map(Constraint::conjuncts).map(|f| format!(" and {f}")).collect();
        let body = match bound.is_empty() {
            true => format!("({constraints}){facts}"),
            false => format!("exists ({} : ({constraints}){facts})", names(&bound)),
        };
        format!("[{}] -> {{ [{}] : {body} }}", names(&parameters), dimensions.join(", "))
    }

    /// Whether no instances meet these constraints.
    pub fn is_empty(&self, isl: &Isl, constraints: &[Constraint]) -> Option<bool> {
        isl.is_empty(self.variables.len(), &All([constraints, &self.facts].concat()))
    }

    /// The set whose parameters are what the host can evaluate.
    pub fn host_set(&self, dimensions: &[String], constraints: &str) -> String {
        self.set(dimensions, constraints, |monomial, _| monomial.iter().all(Atom::is_invariant))
    }

    /// "Some second instance, which shares the `same` loops with the first, meets these constraints", unless that
    /// would leave it a free choice of something that is not its to choose, such as data.
    pub fn instance(&mut self, same: Loops, constraints: impl FnOnce(&mut Formula) -> String) -> Option<String> {
        let outer = std::mem::replace(&mut self.same, same);
        let mut constraints = constraints(self);
        self.same = outer;
        let (mut names, mut is_exact) = (Vec::new(), true);
        for (at, variable) in self.variables.iter_mut().enumerate().filter(|(_, variable)| variable.1 == Side::Second) {
            is_exact &= !self.approximated.contains(&at);
            names.push(format!("v{at}"));
            constraints += &format!(" and {}", std::mem::replace(&mut self.facts[at], Constraint::TRUE));
            variable.1 = Side::Bound;
        }
        is_exact.then(|| {
            if names.is_empty() {
                format!("({constraints})")
            } else {
                format!("exists ({} : {constraints})", names.join(", "))
            }
        })
    }

    pub fn meaning(&self, name: &str) -> Option<Poly> {
        let (monomial, _) = self.variables.get(name.strip_prefix('v')?.parse::<usize>().ok()?)?;
        Some(Poly::term(monomial.clone(), 1))
    }

    fn variable(&mut self, monomial: &Monomial, side: Side) -> usize {
        let is_shared = monomial.iter().all(|atom| atom.varies & !self.same == 0);
        let key = (monomial.clone(), if is_shared { Side::First } else { side });
        if let Some(at) = self.variables.iter().position(|known| *known == key) {
            return at;
        }
        let at = self.variables.len();
        let own = Linear::variable(at);
        self.variables.push(key);
        self.facts.push(Constraint::TRUE);
        let is_invariant = monomial.iter().all(Atom::is_invariant);
        let definition = match &monomial[..] {
            [atom] if self.defines_parameters || !is_invariant => self.definition(atom, &own, side),
            _ => None,
        };
        self.approximated.extend((!is_invariant && definition.is_none()).then_some(at));
        self.facts[at] = definition.unwrap_or_else(|| self.approximation(monomial, &own, side));
        at
    }

    fn definition(&mut self, atom: &Atom, v: &Linear, side: Side) -> Option<Constraint> {
        let divisor = |b: &Poly| b.as_constant().filter(|b| *b > 0);
        // What C's division of `a` by `b` leaves has the sign of `a`.
        let is_rest = |rest: &Linear, a: &Linear, b: i128| {
            Any(vec![
                All(vec![a.at_least(0), rest.at_least(0), rest.below(b)]),
                All(vec![a.below(0), rest.at_most(0), rest.above(-b)]),
            ])
        };
        Some(match &atom.kind {
            AtomKind::Counter => v.at_least(0),
            AtomKind::Floor(a, b) => {
                let b = divisor(b)?;
                let rest = &self.value(a, side) - v.clone() * b;
                All(vec![rest.at_least(0), rest.below(b)])
            }
            AtomKind::Quotient(a, b) => {
                let (b, a) = (divisor(b)?, self.value(a, side));
                is_rest(&(&a - v.clone() * b), &a, b)
            }
            AtomKind::Remainder(a, b) => {
                let (b, a) = (divisor(b)?, self.value(a, side));
                All(vec![Constraint::MultipleOf(&a - v, b), is_rest(v, &a, b)])
            }
            AtomKind::Min(a, b) | AtomKind::Max(a, b) => {
                let (a, b) = (self.value(a, side), self.value(b, side));
                let (first, second) = match atom.kind {
                    AtomKind::Min(..) => (v.at_most(&b), v.below(&a)),
                    _ => (v.at_least(&b), v.above(&a)),
                };
                Any(vec![All(vec![v.equals(a), first]), All(vec![v.equals(b), second])])
            }
            AtomKind::Select(cond, a, b) => {
                let (yes, no) = (self.condition(cond, side), self.condition(&cond.negated(), side));
                Any(vec![All(vec![yes, v.equals(self.value(a, side))]), All(vec![no, v.equals(self.value(b, side))])])
            }
            AtomKind::Host(_) | AtomKind::Unknown | AtomKind::Load(..) => return None,
        })
    }

    fn approximation(&mut self, monomial: &Monomial, v: &Linear, side: Side) -> Constraint {
        if let [atom] = &monomial[..]
            && let AtomKind::Remainder(a, b) = &atom.kind
            && !atom.is_invariant()
        {
            // A periodic neighbour is at most one period away, where the remainder is affine.
            let (a, b) = (self.value(a, side), self.value(b, side));
            let periods = Any(vec![v.equals(&a), v.equals(&a - &b), v.at_most(&a - b.clone() * 2)]);
            return Any(vec![a.below(0), b.at_most(0), All(vec![v.at_least(0), v.below(&b), v.at_most(&a), periods])]);
        }
        let (low, high) = Poly::term(monomial.clone(), 1).range();
        let is_small = |end: i128| end.unsigned_abs() < 1 << 20;
        All(is_small(low).then(|| v.at_least(low)).into_iter().chain(is_small(high).then(|| v.at_most(high))).collect())
    }
}
