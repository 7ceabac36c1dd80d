//! Proves that a read sees only what the same code wrote before it.

use super::cond::Cond;
use super::dependence::Prover;
use super::formula::{Formula, Side};
use super::poly::Poly;
use super::subscripts::{Reach, Shape};
use super::trace::{Access, loop_set};

/// More candidates than this make the solver slow, and are not how scratch arrays look.
const MOST_WRITES: usize = 12;

impl Prover<'_, '_> {
    /// Whether each read among `accesses` (one array's, in program order) follows a write of its element, within one
    /// iteration of the `outer` loops that they all share.
    pub fn reads_are_covered(&self, accesses: &[&Access], outer: usize) -> bool {
        let reaches: Vec<Reach> = accesses.iter().map(|access| Reach::of(access)).collect();
        let shape = Shape::recover(&reaches);
        (0..accesses.len()).filter(|&at| !accesses[at].is_write).all(|at| {
            let read = accesses[at];
            let mut earlier = accesses[..at].iter().filter(|write| write.is_write);
            earlier.any(|write| write.same_cell(read) && write.dominates(read))
                || self.is_covered(accesses, &shape, at, outer)
        })
    }

    fn is_covered(&self, accesses: &[&Access], shape: &Shape, read_at: usize, outer: usize) -> bool {
        let read = accesses[read_at];
        let writes: Vec<usize> =
            (0..accesses.len()).filter(|&at| accesses[at].is_write && accesses[at].rows == read.rows).collect();
        if writes.first().is_none_or(|&first| first > read_at) || writes.len() > MOST_WRITES {
            return false;
        }
        // Every value at the read is a parameter, and so is each unit of it. A write's own instance is bound inside.
        let last = shape.strides.len() - 1;
        let mut formula = Formula::new(0, true);
        let wanted: Vec<_> = shape.subscripts[read_at].iter().map(|value| formula.value(value, Side::First)).collect();
        let mut domain = vec![format!("0 <= unit - {} < {}", wanted[last], shape.lengths[read_at])];
        domain.extend(self.trace.domain(read).iter().map(|cond| formula.condition(cond, Side::First).to_string()));
        let mut sources = vec!["0 = 1".to_string()];
        for at in writes {
            let write = accesses[at];
            let shared = write.loops.iter().zip(&read.loops).take_while(|(a, b)| a == b).count();
            // The write is in an earlier iteration of the shared loop at `depth`, or earlier in the same one of all.
            for depth in (outer..=shared).filter(|&depth| depth < shared || at < read_at) {
                let same = loop_set(&write.loops[..depth]);
                let mut parts = Vec::new();
                let written = formula.instance(same, |formula| {
                    for (dimension, value) in shape.subscripts[at].iter().enumerate() {
                        let value = formula.value(value, Side::Second);
                        let (length, wanted) = (shape.lengths[at], &wanted[dimension]);
                        parts.push(if dimension == last {
                            format!("0 <= unit - {value} < {length}")
                        } else {
                            format!("0 = {wanted} - {value}")
                        });
                    }
                    let unproved = |cond: &Cond| !(cond.varies() & !same == 0 && read.path.contains(cond));
                    parts.extend(
                        self.trace
                            .domain(write)
                            .iter()
                            .filter(|cond| unproved(cond))
                            .map(|cond| formula.condition(cond, Side::Second).to_string()),
                    );
                    if depth < shared {
                        let counter = Poly::from(&self.trace.loops[write.loops[depth]].counter);
                        parts.push(format!(
                            "0 < {} - {}",
                            formula.value(&counter, Side::First),
                            formula.value(&counter, Side::Second)
                        ));
                    }
                    parts.join(" and ")
                });
                sources.extend(written.filter(|_| write.rows.iter().all(|row| row.varies() & !same == 0)));
            }
        }
        let set = |constraints: String| self.isl.read(&formula.set(&["unit".into()], &constraints, |_, _| true));
        set(domain.join(" and ")).is_subset(&set(sources.join(" or "))) == Some(true)
    }
}
