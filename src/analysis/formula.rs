//! Writes conditions on one or two instances of a nest's statements in isl's notation.

use super::atom::{Atom, AtomKind, Loops};
use super::cond::Cond;
use super::isl::Isl;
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
    facts: Vec<String>,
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

    pub fn value(&mut self, poly: &Poly, side: Side) -> String {
        let terms = poly.terms().filter(|(monomial, _)| !monomial.is_empty());
        let terms = terms.map(|(monomial, coefficient)| format!(" + {coefficient}*{}", self.variable(monomial, side)));
        format!("({}{})", poly.constant_part(), terms.collect::<String>())
    }

    pub fn condition(&mut self, cond: &Cond, side: Side) -> String {
        cond.in_isl(&mut |poly| Some(self.value(poly, side))).unwrap_or_default()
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
        let facts: String = self.facts.iter().filter(|fact| !fact.is_empty()).map(|f| format!(" and ({f})")).collect();
        let body = match bound.is_empty() {
            true => format!("({constraints}){facts}"),
            false => format!("exists ({} : ({constraints}){facts})", names(&bound)),
        };
        format!("[{}] -> {{ [{}] : {body} }}", names(&parameters), dimensions.join(", "))
    }

    /// Whether no instances meet these constraints.
    pub fn is_empty(&self, isl: &Isl, constraints: &[String]) -> Option<bool> {
        let free = (0..self.variables.len()).filter(|&at| self.variables[at].1 != Side::Bound);
        let names: Vec<String> = free.map(|at| format!("v{at}")).collect();
        let conjuncts = constraints.iter().chain(&self.facts).filter(|text| !text.is_empty());
        isl.is_empty(&names.join(", "), &Vec::from_iter(conjuncts.map(String::as_str)))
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
            constraints += &format!(" and ({})", std::mem::take(&mut self.facts[at]));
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

    fn variable(&mut self, monomial: &Monomial, side: Side) -> String {
        let is_shared = monomial.iter().all(|atom| atom.varies & !self.same == 0);
        let key = (monomial.clone(), if is_shared { Side::First } else { side });
        if let Some(at) = self.variables.iter().position(|known| *known == key) {
            return format!("v{at}");
        }
        let at = self.variables.len();
        let name = format!("v{at}");
        self.variables.push(key);
        self.facts.push(String::new());
        let is_invariant = monomial.iter().all(Atom::is_invariant);
        let definition = match &monomial[..] {
            [atom] if self.defines_parameters || !is_invariant => self.definition(atom, &name, side),
            _ => None,
        };
        self.approximated.extend((!is_invariant && definition.is_none()).then_some(at));
        self.facts[at] = definition.unwrap_or_else(|| self.approximation(monomial, &name, side));
        name
    }

    fn definition(&mut self, atom: &Atom, v: &str, side: Side) -> Option<String> {
        let divisor = |b: &Poly| b.as_constant().filter(|b| *b > 0);
        Some(match &atom.kind {
            AtomKind::Counter => format!("{v} >= 0"),
            AtomKind::Floor(a, b) => {
                let (b, a) = (divisor(b)?, self.value(a, side));
                format!("{b}*{v} <= {a} and {b}*{v} + {b} > {a}")
            }
            AtomKind::Quotient(a, b) => {
                let (b, a) = (divisor(b)?, self.value(a, side));
                let (above, below) = (format!("{b}*{v} + {b} > {a}"), format!("{b}*{v} - {b} < {a}"));
                format!("(0 <= {a} and {b}*{v} <= {a} and {above}) or (0 > {a} and {b}*{v} >= {a} and {below})")
            }
            AtomKind::Remainder(a, b) => {
                let (b, a) = (divisor(b)?, self.value(a, side));
                format!(
                    "exists (q : {v} + {b}*q = {a}) and ((0 <= {a} and 0 <= {v} < {b}) or (0 > {a} and -{b} < {v} <= 0))"
                )
            }
            AtomKind::Min(a, b) | AtomKind::Max(a, b) => {
                let (a, b) = (self.value(a, side), self.value(b, side));
                let order = if matches!(atom.kind, AtomKind::Min(..)) { "<" } else { ">" };
                format!("({v} = {a} and {v} {order}= {b}) or ({v} = {b} and {v} {order} {a})")
            }
            AtomKind::Select(cond, a, b) => {
                let (yes, no) = (self.condition(cond, side), self.condition(&cond.negated(), side));
                format!("({yes} and {v} = {}) or ({no} and {v} = {})", self.value(a, side), self.value(b, side))
            }
            AtomKind::Host(_) | AtomKind::Unknown | AtomKind::Load(..) => return None,
        })
    }

    fn approximation(&mut self, monomial: &Monomial, v: &str, side: Side) -> String {
        if let [atom] = &monomial[..]
            && let AtomKind::Remainder(a, b) = &atom.kind
            && !atom.is_invariant()
        {
            // A periodic neighbour is at most one period away, where the remainder is affine.
            let (a, b) = (self.value(a, side), self.value(b, side));
            return format!(
                "0 > {a} or 0 >= {b} or (0 <= {v} < {b} and {v} <= {a} and \
                 ({v} = {a} or {v} = {a} - {b} or {v} <= {a} - {b} - {b}))"
            );
        }
        let (low, high) = Poly::term(monomial.clone(), 1).range();
        let ends = [(low, ">="), (high, "<=")].into_iter().filter(|(end, _)| end.unsigned_abs() < 1 << 20);
        ends.map(|(end, order)| format!("{v} {order} {end}")).collect::<Vec<_>>().join(" and ")
    }
}
