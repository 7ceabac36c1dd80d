//! A safe wrapper around the few questions asked of isl. Each answer is `None` once its quota is used up.

mod emptiness;
mod schedule;

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_ulong, c_void};

pub use schedule::{Delays, Node, Polyhedra};

use super::atom::Symbols;
use super::cond::Cond;
use super::effort;
use super::poly::Poly;

type Raw = *mut c_void;

#[link(name = "isl")]
unsafe extern "C" {
    fn isl_ctx_alloc() -> Raw;
    fn isl_ctx_free(context: Raw);
    fn isl_ctx_set_max_operations(context: Raw, most: c_ulong);
    fn isl_ctx_reset_operations(context: Raw);
    fn isl_ctx_reset_error(context: Raw);
    fn isl_options_set_on_error(context: Raw, behaviour: c_int) -> c_int;
    fn isl_set_read_from_str(context: Raw, text: *const c_char) -> Raw;
    fn isl_set_copy(set: Raw) -> Raw;
    fn isl_set_free(set: Raw) -> Raw;
    fn isl_set_is_empty(set: Raw) -> c_int;
    fn isl_set_is_subset(a: Raw, b: Raw) -> c_int;
    fn isl_set_n_basic_set(set: Raw) -> c_int;
    fn isl_set_intersect(a: Raw, b: Raw) -> Raw;
    fn isl_set_gist(set: Raw, context: Raw) -> Raw;
    fn isl_set_params(set: Raw) -> Raw;
    fn isl_set_coalesce(set: Raw) -> Raw;
    fn isl_set_compute_divs(set: Raw) -> Raw;
    fn isl_set_lexmin(set: Raw) -> Raw;
    fn isl_set_lexmax(set: Raw) -> Raw;
    fn isl_set_get_space(set: Raw) -> Raw;
    fn isl_set_universe(space: Raw) -> Raw;
    fn isl_set_eliminate(set: Raw, kind: c_int, first: c_uint, count: c_uint) -> Raw;
    fn isl_set_dim_min(set: Raw, position: c_int) -> Raw;
    fn isl_set_dim_max(set: Raw, position: c_int) -> Raw;
    fn isl_map_lex_lt(space: Raw) -> Raw;
    fn isl_map_lex_gt(space: Raw) -> Raw;
    fn isl_set_apply(set: Raw, map: Raw) -> Raw;
    fn isl_pw_aff_coalesce(value: Raw) -> Raw;
    fn isl_pw_aff_gist_params(value: Raw, context: Raw) -> Raw;
    fn isl_ast_build_from_context(context: Raw) -> Raw;
    fn isl_ast_build_free(build: Raw) -> Raw;
    fn isl_ast_build_expr_from_pw_aff(build: Raw, value: Raw) -> Raw;
    fn isl_ast_build_expr_from_set(build: Raw, set: Raw) -> Raw;
    fn isl_ast_expr_free(expr: Raw) -> Raw;
    fn isl_ast_expr_get_type(expr: Raw) -> c_int;
    fn isl_ast_expr_get_op_type(expr: Raw) -> c_int;
    fn isl_ast_expr_get_op_n_arg(expr: Raw) -> c_int;
    fn isl_ast_expr_get_op_arg(expr: Raw, position: c_int) -> Raw;
    fn isl_ast_expr_get_id(expr: Raw) -> Raw;
    fn isl_ast_expr_get_val(expr: Raw) -> Raw;
    fn isl_id_get_name(id: Raw) -> *const c_char;
    fn isl_id_free(id: Raw) -> Raw;
    fn isl_val_cmp_si(value: Raw, other: c_long) -> c_int;
    fn isl_val_get_num_si(value: Raw) -> c_long;
    fn isl_val_free(value: Raw) -> Raw;
}

const ON_ERROR_CONTINUE: c_int = 1;
const SET_DIMENSION: c_int = 3;
/// Operations per set that is read: a few hundred milliseconds.
const QUOTA: c_ulong = 1_000_000;

/// The convex cases of one set.
const MOST_CASES: u64 = 512;
const MOST_CASES_OF_A_FORMULA: u64 = 8;

pub struct Isl(Raw);

/// An owned set, or null after an error. isl passes null through every call, so only answers are checked.
pub struct Set<'a>(Raw, &'a Isl);

/// Gives isl's parameter names their meaning.
pub type Names<'a> = &'a dyn Fn(&str) -> Option<Poly>;

// SAFETY, for every call below: each object belongs to the context that its `Set` borrows; arguments that isl takes
// are fresh copies; each object returned is owned by a `Set` or freed at once; and isl accepts null everywhere.
impl Isl {
    pub fn new() -> Isl {
        unsafe {
            let context = isl_ctx_alloc();
            assert!(!context.is_null(), "out of memory");
            isl_options_set_on_error(context, ON_ERROR_CONTINUE);
            isl_ctx_set_max_operations(context, QUOTA);
            Isl(context)
        }
    }

    pub fn read(&self, text: &str) -> Set<'_> {
        if self.start(effort::cases(text), text.len() as u64) {
            self.parse(text)
        } else {
            Set(std::ptr::null_mut(), self)
        }
    }

    /// Pays for a new set, and renews the quota.
    fn start(&self, cases: u64, length: u64) -> bool {
        // isl drops the cases that are empty as it goes, so few sets come near their bound.
        let is_paid = effort::spend(cases.min(MOST_CASES) * length * (1 + length / 500));
        if is_paid {
            unsafe {
                isl_ctx_reset_operations(self.0);
                isl_ctx_reset_error(self.0);
            }
        }
        is_paid
    }

    fn parse(&self, text: &str) -> Set<'_> {
        let text = CString::new(text).unwrap_or_default();
        Set(unsafe { isl_set_read_from_str(self.0, text.as_ptr()) }, self)
    }
}

impl Drop for Isl {
    fn drop(&mut self) {
        unsafe { isl_ctx_free(self.0) }
    }
}

impl Drop for Set<'_> {
    fn drop(&mut self) {
        unsafe { isl_set_free(self.0) };
    }
}

fn answer(value: c_int) -> Option<bool> {
    (value >= 0).then_some(value > 0)
}

impl<'a> Set<'a> {
    fn copy(&self) -> Raw {
        unsafe { isl_set_copy(self.0) }
    }

    fn cases(&self) -> Option<u64> {
        u64::try_from(unsafe { isl_set_n_basic_set(self.0) }).ok()
    }

    /// Pays for turning the set into C. One of many cases would give a formula that is worse than a probe.
    pub fn afford_formula(&self) -> Option<()> {
        let cases = self.cases().filter(|&cases| cases <= MOST_CASES_OF_A_FORMULA)?;
        effort::spend(2_000 * cases * cases).then_some(())
    }

    pub fn is_empty(&self) -> Option<bool> {
        answer(unsafe { isl_set_is_empty(self.0) })
    }

    pub fn is_subset(&self, other: &Set) -> Option<bool> {
        answer(unsafe { isl_set_is_subset(self.0, other.0) })
    }

    pub fn intersect(&self, other: &Set) -> Set<'a> {
        Set(unsafe { isl_set_intersect(self.copy(), other.copy()) }, self.1)
    }

    /// A simpler set that agrees with this one within `context`.
    pub fn given(&self, context: &Set) -> Set<'a> {
        Set(unsafe { isl_set_gist(self.copy(), context.copy()) }, self.1)
    }

    /// The parameter values for which the set has a point.
    pub fn params(&self) -> Set<'a> {
        Set(unsafe { isl_set_coalesce(isl_set_compute_divs(isl_set_params(self.copy()))) }, self.1)
    }

    /// The first or last point, in lexicographic order.
    pub fn extreme_point(&self, last: bool) -> Set<'a> {
        Set(unsafe { if last { isl_set_lexmax(self.copy()) } else { isl_set_lexmin(self.copy()) } }, self.1)
    }

    /// The points that agree with one of this set's in dimension `kept`, of `count`.
    pub fn shadow(&self, kept: usize, count: usize) -> Set<'a> {
        let (kept, count) = (kept as c_uint, count as c_uint);
        unsafe {
            let set = isl_set_eliminate(self.copy(), SET_DIMENSION, kept + 1, count - kept - 1);
            Set(isl_set_eliminate(set, SET_DIMENSION, 0, kept), self.1)
        }
    }

    /// The points that lie strictly between two of a one-dimensional set's.
    pub fn interior(&self) -> Set<'a> {
        unsafe {
            let above = isl_set_apply(self.copy(), isl_map_lex_lt(isl_set_get_space(self.0)));
            let below = isl_set_apply(self.copy(), isl_map_lex_gt(isl_set_get_space(self.0)));
            Set(isl_set_intersect(above, below), self.1)
        }
    }

    /// The least or greatest value of a dimension, where the set has a point.
    pub fn extreme(&self, dimension: usize, greatest: bool, symbols: &Symbols, names: Names) -> Option<Poly> {
        self.afford_formula()?;
        let context = self.params();
        let find = if greatest { isl_set_dim_max } else { isl_set_dim_min };
        unsafe {
            let value = isl_pw_aff_gist_params(find(self.copy(), dimension as c_int), context.copy());
            let build = isl_ast_build_from_context(context.copy());
            let expr = isl_ast_build_expr_from_pw_aff(build, isl_pw_aff_coalesce(value));
            isl_ast_build_free(build);
            Syntax(expr).value(symbols, names)
        }
    }

    /// A set of parameter values as a condition.
    pub fn condition(&self, symbols: &Symbols, names: Names) -> Option<Cond> {
        self.afford_formula()?;
        unsafe {
            let build = isl_ast_build_from_context(isl_set_universe(isl_set_get_space(self.0)));
            let expr = isl_ast_build_expr_from_set(build, self.copy());
            isl_ast_build_free(build);
            Syntax(expr).condition(symbols, names)
        }
    }
}

/// An owned `isl_ast_expr`. The numbers below are those of `isl_ast_expr_type` and `isl_ast_expr_op_type`.
struct Syntax(Raw);

impl Drop for Syntax {
    fn drop(&mut self) {
        unsafe { isl_ast_expr_free(self.0) };
    }
}

impl Syntax {
    fn operation(&self) -> Option<(c_int, Vec<Syntax>)> {
        unsafe {
            (isl_ast_expr_get_type(self.0) == 0).then(|| {
                let operands =
                    (0..isl_ast_expr_get_op_n_arg(self.0)).map(|at| Syntax(isl_ast_expr_get_op_arg(self.0, at)));
                (isl_ast_expr_get_op_type(self.0), operands.collect())
            })
        }
    }

    fn leaf(&self, names: Names) -> Option<Poly> {
        unsafe {
            match isl_ast_expr_get_type(self.0) {
                1 => {
                    let id = isl_ast_expr_get_id(self.0);
                    let name = isl_id_get_name(id);
                    let value = if name.is_null() { None } else { names(&CStr::from_ptr(name).to_string_lossy()) };
                    isl_id_free(id);
                    value
                }
                2 => {
                    let value = isl_ast_expr_get_val(self.0);
                    let fits = isl_val_cmp_si(value, 1 << 56) < 0 && isl_val_cmp_si(value, -(1 << 56)) > 0;
                    let number = (fits && !value.is_null()).then(|| i128::from(isl_val_get_num_si(value)).into());
                    isl_val_free(value);
                    number
                }
                _ => None,
            }
        }
    }

    fn value(&self, symbols: &Symbols, names: Names) -> Option<Poly> {
        let Some((op, operands)) = self.operation() else { return self.leaf(names) };
        let values = |from: usize| operands[from..].iter().map(|operand| operand.value(symbols, names));
        if let 15 | 16 = op {
            let [yes, no] = &values(1).collect::<Option<Vec<_>>>()?[..] else { return None };
            return Some(symbols.select(&operands[0].condition(symbols, names)?, yes, no));
        }
        let values: Vec<Poly> = values(0).collect::<Option<_>>()?;
        match (op, &values[..]) {
            (4, _) => values.into_iter().reduce(|a, b| symbols.max(&a, &b)),
            (5, _) => values.into_iter().reduce(|a, b| symbols.min(&a, &b)),
            (6, [a]) => Some(-a),
            (7, [a, b]) => Some(a + b),
            (8, [a, b]) => Some(a - b),
            (9, [a, b]) => Some(a * b),
            (10..=12, [a, b]) => Some(symbols.floor(a, b)),
            (13 | 14, [a, b]) => Some(symbols.remainder(a, b)),
            _ => None,
        }
    }

    fn condition(&self, symbols: &Symbols, names: Names) -> Option<Cond> {
        let Some((op, operands)) = self.operation() else { return Some(Cond::zero(self.leaf(names)?).negated()) };
        let [a, b] = &operands[..] else { return None };
        let both = || Some([a.condition(symbols, names)?, b.condition(symbols, names)?]);
        let difference = || Some(a.value(symbols, names)? - b.value(symbols, names)?);
        Some(match op {
            0 | 1 => Cond::all(both()?),
            2 | 3 => Cond::any(both()?),
            17 => Cond::zero(difference()?),
            18 => Cond::non_negative(-difference()?),
            19 => Cond::positive(&-difference()?),
            20 => Cond::non_negative(difference()?),
            21 => Cond::positive(&difference()?),
            _ => return None,
        })
    }
}
