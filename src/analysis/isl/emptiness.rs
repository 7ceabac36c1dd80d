//! Whether constraints have a solution. Most questions are of this kind, and isl takes several times longer to read
//! one as text than to answer it, so these sets are built from matrices.

use std::ffi::{c_int, c_long, c_uint};

use super::{Isl, MOST_CASES, Raw, SET_DIMENSION, Set};
use crate::analysis::effort;
use crate::analysis::linear::{Constraint, Linear};

#[link(name = "isl")]
unsafe extern "C" {
    fn isl_space_set_alloc(context: Raw, parameters: c_uint, dimensions: c_uint) -> Raw;
    fn isl_val_int_from_si(context: Raw, value: c_long) -> Raw;
    fn isl_mat_alloc(context: Raw, rows: c_uint, columns: c_uint) -> Raw;
    fn isl_mat_set_element_si(matrix: Raw, row: c_int, column: c_int, value: c_int) -> Raw;
    fn isl_mat_set_element_val(matrix: Raw, row: c_int, column: c_int, value: Raw) -> Raw;
    fn isl_basic_set_from_constraint_matrices(
        space: Raw,
        equalities: Raw,
        inequalities: Raw,
        first_columns: c_int,
        second: c_int,
        third: c_int,
        fourth: c_int,
    ) -> Raw;
    fn isl_set_from_basic_set(set: Raw) -> Raw;
    fn isl_set_empty(space: Raw) -> Raw;
    fn isl_set_union(a: Raw, b: Raw) -> Raw;
    fn isl_set_sample_point(set: Raw) -> Raw;
    fn isl_set_from_point(point: Raw) -> Raw;
}

const CONSTANT: c_int = 0;
const PARAMETER: c_int = 1;
const DIVISION: c_int = 4;

/// Whether the constraint is one row of a matrix.
fn is_row(constraint: &Constraint) -> bool {
    let (Constraint::Zero(value) | Constraint::NonNegative(value)) = constraint else { return false };
    value.terms.values().chain([&value.constant]).all(|&number| c_long::try_from(number).is_ok())
}

// SAFETY: as in the parent module.
impl Isl {
    /// Whether no values of the variables meet the constraint. The cases of its conjuncts multiply, so one that has
    /// several is added only when a point that meets the others breaks it.
    pub fn is_empty(&self, variables: usize, whole: &Constraint) -> Option<bool> {
        effort::remembered(whole, || {
            let (rows, others): (Vec<_>, Vec<_>) = whole.conjuncts().into_iter().partition(|each| is_row(each));
            let build = |constraint: &Constraint| {
                let (cases, length) = constraint.cases_and_length();
                self.start(cases, length).then(|| self.set(variables, constraint))
            };
            let mut points = build(&Constraint::All(rows.into_iter().cloned().collect()))?;
            if points.is_empty()? || others.is_empty() {
                return points.is_empty();
            }
            let mut waiting: Vec<Set> = others.into_iter().map(build).collect::<Option<_>>()?;
            while !points.is_empty()? {
                let point = Set(unsafe { isl_set_from_point(isl_set_sample_point(points.copy())) }, self);
                let Some(broken) = waiting.iter().position(|each| point.is_subset(each) != Some(true)) else {
                    return Some(false);
                };
                points = points.intersect(&waiting.remove(broken));
                let cases = points.cases()?;
                if cases > MOST_CASES || !effort::spend(cases * whole.cases_and_length().1) {
                    return None;
                }
            }
            Some(true)
        })
    }

    fn set(&self, variables: usize, constraint: &Constraint) -> Set<'_> {
        let space = || unsafe { isl_space_set_alloc(self.0, 0, variables as c_uint) };
        match constraint {
            Constraint::NonZero(value) => self.set(variables, &Constraint::Any(vec![value.below(0), value.above(0)])),
            Constraint::Any(parts) => parts.iter().fold(Set(unsafe { isl_set_empty(space()) }, self), |all, part| {
                Set(unsafe { isl_set_union(all.copy(), self.set(variables, part).copy()) }, self)
            }),
            _ if !matches!(constraint, Constraint::All(_)) && !is_row(constraint) => {
                let names = Vec::from_iter((0..variables).map(|number| format!("v{number}"))).join(", ");
                self.parse(&format!("{{ [{names}] : {constraint} }}"))
            }
            _ => {
                let (mut zero, mut non_negative, mut others) = (Vec::new(), Vec::new(), Vec::new());
                for part in constraint.conjuncts() {
                    match part {
                        Constraint::Zero(value) if is_row(part) => zero.push(value),
                        Constraint::NonNegative(value) if is_row(part) => non_negative.push(value),
                        _ => others.push(part),
                    }
                }
                let [zero, non_negative] = [zero, non_negative].map(|rows| self.matrix(variables, &rows));
                let convex = unsafe {
                    isl_set_from_basic_set(isl_basic_set_from_constraint_matrices(
                        space(),
                        zero,
                        non_negative,
                        CONSTANT,
                        SET_DIMENSION,
                        PARAMETER,
                        DIVISION,
                    ))
                };
                others.into_iter().fold(Set(convex, self), |all, part| all.intersect(&self.set(variables, part)))
            }
        }
    }

    /// The constants, and a column for each variable.
    fn matrix(&self, variables: usize, rows: &[&Linear]) -> Raw {
        let mut matrix = unsafe { isl_mat_alloc(self.0, rows.len() as c_uint, variables as c_uint + 1) };
        for (row, value) in (0..).zip(rows) {
            let coefficients = (0..variables).map(|number| value.terms.get(&number).copied().unwrap_or(0));
            for (column, number) in (0..).zip([value.constant].into_iter().chain(coefficients)) {
                matrix = match c_int::try_from(number) {
                    Ok(small) => unsafe { isl_mat_set_element_si(matrix, row, column, small) },
                    Err(_) => unsafe {
                        isl_mat_set_element_val(matrix, row, column, isl_val_int_from_si(self.0, number as c_long))
                    },
                };
            }
        }
        matrix
    }
}
