//! A loop that only reads what later iterations overwrite, such as `a[i] = a[i + 1]`, reads a copy instead.

use std::collections::BTreeMap;

use super::accumulators::{base_of, takes_address_of};
use super::expand::temporary;
use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, Array, Checks, Cond, LoopId, Order, Poly, Prover, Touch, Trace, loop_set};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var, rewrite_exprs};
use crate::normalise::copy::substituted;
use crate::plan::verdict::{is_short, prove_all_apart};

pub fn copy_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let prover = Prover::new(trace);
    (0..trace.loops.len()).find_map(|id| {
        let info = &trace.loops[id];
        let counted = info.counted().filter(|_| info.trips().is_some() && !is_short(info))?;
        let (stale, mut checks) = stale_reads(&prover, id)?;
        let alone = crate::analysis::trace(std::slice::from_ref(info.stmt), prepared.overflow);
        let (mut new, mut body, mut temporaries, mut reordered) =
            (Vec::new(), counted.body.clone(), Vec::new(), Vec::new());
        for (array, reads) in stale {
            let (base, element) = (base_of(trace, reads[0]).pop()?, trace.arrays[array].element());
            let is_stale =
                |access: &&Access| reads.iter().any(|read| std::ptr::eq(read.place, access.place) && !access.is_write);
            let is_plain = |read: &&Access| {
                read.place.ty == *element
                    && !read.place.any(&|part| part.as_var().is_some_and(|var| var.ty.is_pointer() && *var != base))
                    && !takes_address_of(&counted.body, read.place)
                    && trace
                        .accesses_in(id)
                        .iter()
                        .filter(|other| other.place == read.place)
                        .all(|other| is_stale(&other))
            };
            reads.iter().all(is_plain).then_some(())?;

            let size = i128::from(element.size()?);
            let (low, end) = prover.hull_in_elements(&reads, &size.into());
            let (length, shift) = (checks.value(&(end - &low)), checks.value(&-low));
            let (pool, old) = (
                temporary(format!("{}_copy", base.name), element),
                Var::temporary(format!("old_{}", base.name), base.ty.clone()),
            );
            let within: Vec<&Access> = alone
                .accesses
                .iter()
                .filter(is_stale)
                .filter(|read| alone.arrays[read.array] == Array::Host(base.clone()))
                .collect();
            let mut own = Checks::default();
            let touches = Prover::new(&alone).sure_reads(&within, &mut own).filter(|_| within.len() == reads.len())?;
            let is_steady = [&shift, &length, &base.get()].into_iter().all(|expr| prepared.is_steady(expr));
            (is_steady && prepared.can_check_first(&own)).then_some(())?;
            checks.extend(own);

            let origin = Var::temporary(format!("{}_origin", base.name), Type::LONG);
            new.push(Stmt::declare(&origin, shift));
            let flat = base.get().cast(&element.clone().pointer());
            for touch in &touches {
                new.push(copy(touch, size, &|at| {
                    Stmt::assign(pool.get().index(origin.get() + &at), flat.clone().index(at))
                })?);
            }
            new.push(Stmt::declare(&old, pool.get().offset(&origin).cast(&base.ty)));
            let renamed = BTreeMap::from([(base.clone(), old.get())]);
            rewrite_exprs(&mut body, &mut |part| {
                if reads.iter().any(|read| read.place == part) {
                    *part = substituted(part, &renamed);
                }
            });
            temporaries.push((pool, length));
            reordered.push(base);
        }
        new.push(StmtKind::Counted(with_body(counted, body)).into());
        Some(Rewrite { checks, reordered, temporaries, ..Rewrite::of(info.stmt, new) })
    })
}

type ByArray<'t, 'a> = BTreeMap<usize, Vec<&'t Access<'a>>>;

/// The reads without which the loop is parallel, if they see only values from before it.
fn stale_reads<'t, 'a>(prover: &Prover<'t, 'a>, id: LoopId) -> Option<(ByArray<'t, 'a>, Checks)> {
    let (accesses, outer) = (prover.trace.accesses_in(id), &prover.trace.loops[id].outer);
    let (mut stale, mut others, mut checks) = (ByArray::new(), Vec::new(), Checks::default());
    let writes: Vec<&Access> = accesses.iter().filter(|access| access.is_write).collect();
    let apart = |a: &[&'t Access<'a>], b: &[&'t Access<'a>]| {
        prove_all_apart(prover, a, b, id, loop_set(outer), Order::Differ(id))
    };
    apart(&writes, &writes)?;
    // The sign of an offset, as in `a[i] = a[i + k]`, can be left to a check.
    let mut hopeful = Prover::new(prover.trace);
    hopeful.is_hopeful = true;
    for (at, read) in accesses.iter().enumerate() {
        if read.is_write || apart(&writes, &[read]).is_some() {
            others.push(read);
            continue;
        }
        let mut rivals = accesses.iter().enumerate().filter(|(_, write)| write.is_write && write.array == read.array);
        let is_stale =
            rivals.all(|(write_at, write)| hopeful.never_sees(read, write, write_at < at, outer.len(), &mut checks));
        (is_stale && read.address_is_known()).then_some(())?;
        stale.entry(read.array).or_default().push(read);
    }
    (!stale.is_empty()).then_some((stale, checks))
}

/// The loops that run `each` for the index of every element of the touch.
fn copy(touch: &Touch, size: i128, each: &dyn Fn(Expr) -> Stmt) -> Option<Stmt> {
    let (mut first, mut run) = (touch.first.divide_exactly(size)?, Poly::from(touch.size).divide_exactly(size)?);
    let (mut rows, mut is_touched) = (Vec::new(), touch.when.clone());
    for (count, stride) in &touch.axes {
        let stride = stride.divide_exactly(size)?;
        is_touched = Cond::all([is_touched, Cond::positive(count)]);
        // Axes along the elements make one run.
        match stride.as_constant() {
            Some(1) => run = run + count - 1,
            Some(-1) => (first, run) = (first - count + 1, run + count - 1),
            _ => rows.push((Var::temporary("row", Type::LONG), count, stride)),
        }
    }
    let column = Var::temporary("element", Type::LONG);
    let index =
        rows.iter().fold(first.to_expr().cast(&Type::LONG), |sum, (row, _, stride)| sum + row.get() * stride.to_expr());
    let line = Stmt::count(&column, 0, run.to_expr(), 1, vec![each(index + &column)]);
    let all =
        rows.iter().rev().fold(line, |inner, (row, count, _)| Stmt::count(row, 0, count.to_expr(), 1, vec![inner]));
    Some(if is_touched == Cond::TRUE { all } else { Stmt::when(is_touched.to_expr(), vec![all]) })
}
