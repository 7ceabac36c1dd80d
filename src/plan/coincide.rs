//! Finds the pairs of arrays that may be the very same one, so that an in-place call stays on the device.

use super::schedule::Scheduler;
use crate::analysis::{Access, ArrayId, Checks, Cond, Order, Prover, loop_set};

/// Each read of one array and write of the other may take a proof.
const MOST_PAIRS: usize = 4096;

/// The checks under which the schedule is also right if both arrays start at one address. Neither steers.
pub fn conditions<'a>(scheduler: &Scheduler<'_, '_, 'a>, a: ArrayId, b: ArrayId) -> Option<Checks> {
    let trace = scheduler.trace();
    let of = |array| trace.accesses.iter().filter(move |access| access.array == array);
    let (first_a, first_b) = (of(a).next()?, of(b).next()?);
    if trace.arrays[a].element().size() != trace.arrays[b].element().size() {
        return None;
    }
    let mut checks = Checks::default();
    // Element by element, with strides that may be different variables of the same value.
    let is_elementwise = of(a).all(|access| access.same_cell(first_a))
        && of(b).all(|access| access.same_cell(first_b))
        && first_a.size == first_b.size;
    let equal = (&first_a.offset - &first_b.offset)
        .vanishes()
        .filter(|equal| is_elementwise && *equal != Cond::Constant(false));
    for (loops, looks_ahead) in &scheduler.spread {
        let accesses = loops.first().map_or(&trace.accesses[..], |&id| trace.accesses_in(id));
        let within = |accesses: &'_ [Access<'_>], array| {
            (0..accesses.len()).filter(|&at| accesses[at].array == array).collect::<Vec<_>>()
        };
        for &id in loops {
            let inner = trace.accesses_in(id);
            let alike = |access: &Access<'a>| Access {
                offset: equal.as_ref().map_or(&access.offset, |_| &first_a.offset).clone(),
                ..access.clone()
            };
            let [firsts, seconds] =
                [a, b].map(|array| inner.iter().filter(|access| access.array == array).map(alike).collect::<Vec<_>>());
            let [firsts, seconds] = [&firsts, &seconds].map(|all| all.iter().collect::<Vec<_>>());
            let proof =
                Prover::new(trace).prove_apart(&firsts, &seconds, loop_set(&trace.loops[id].outer), Order::Differ(id));
            checks.extend(proof.ok()?);
        }
        if *looks_ahead && trace.is_written(a) && trace.is_written(b) {
            return None;
        }
        // What runs ahead, or is repeated by several items, must not read what the other name has written.
        let depth = loops.first().map_or(0, |&id| trace.loops[id].outer.len() + 1);
        for (read_array, write_array) in [(a, b), (b, a)] {
            let reads: Vec<usize> =
                within(accesses, read_array).into_iter().filter(|&at| !accesses[at].is_write).collect();
            let writes: Vec<usize> =
                within(accesses, write_array).into_iter().filter(|&at| accesses[at].is_write).collect();
            let runs_ahead = *looks_ahead || trace.gates(read_array);
            if runs_ahead && reads.len() * writes.len() > MOST_PAIRS {
                return None;
            }
            for &read_at in &reads {
                for &write_at in &writes {
                    let (read, write) = (&accesses[read_at], &accesses[write_at]);
                    let is_repeated = write.loops.iter().any(|id| loops.contains(id) && !read.loops.contains(id))
                        && write.loops.starts_with(&read.loops);
                    if is_repeated
                        || (runs_ahead
                            && !scheduler.judge.prover.never_sees(read, write, write_at < read_at, depth, &mut checks))
                    {
                        return None;
                    }
                }
            }
        }
    }
    checks.require(&equal.unwrap_or(Cond::TRUE), "");
    Some(checks)
}
