//! Decides, for each array of a nest, what is copied and how its window is found.

use std::collections::BTreeSet;

use super::prepare::{Prepared, WRAPS};
use super::{ArrayPlan, TouchPlan};
use crate::analysis::{Array, ArrayId, Checks, Cond, Footprint, How, Poly, Prover, Touch, Trace, choice, operator};
use crate::ir::{ArrayReport, Expr, ExprKind, StmtKind, Type, each_stmt};

/// An `extent` clause, evaluated where the mark stands.
#[derive(Clone)]
pub struct StatedExtent {
    /// The pointer as the user wrote it.
    pub name: String,
    pub first: Expr,
    pub length: Expr,
    pub text: String,
}

pub struct Arrays {
    pub plans: Vec<ArrayPlan>,
    pub reports: Vec<ArrayReport>,
    /// The places that make a probe necessary.
    pub unsure: BTreeSet<*const Expr>,
    pub trusted: Vec<String>,
}

fn users_arrays(prepared: &Prepared, trace: &Trace) -> Vec<ArrayId> {
    let is_temporary =
        |id: ArrayId| prepared.temporaries.iter().any(|(var, _)| trace.arrays[id] == Array::Host(var.clone()));
    trace.shared_arrays().filter(|&id| !is_temporary(id)).collect()
}

/// Another form of a nest touches what its source does, whose loops are the simpler to ask about.
pub fn inherited(
    (source, known): (&Prepared, &Trace),
    (form, trace): (&Prepared, &Trace),
    stated: &[StatedExtent],
    checks: &mut Checks,
) -> Option<Arrays> {
    let mut own = Checks::default();
    let mut all = arrays(&Prover::new(known), source, stated, &mut own);
    for plan in &mut all.plans {
        let array = Some(&known.arrays[plan.id]).filter(|array| matches!(array, Array::Host(_)) && !plan.is_probed)?;
        plan.id = trace.arrays.iter().position(|other| other == array)?;
    }
    (all.plans.len() == users_arrays(form, trace).len()).then_some(())?;
    known.assumptions.iter().for_each(|assumption| checks.require(assumption, WRAPS));
    checks.extend(own);
    Some(all)
}

pub fn arrays(prover: &Prover, prepared: &Prepared, stated: &[StatedExtent], checks: &mut Checks) -> Arrays {
    let (trace, names) = (prover.trace, prepared.names(prover.trace));
    let mut all = Arrays { plans: Vec::new(), reports: Vec::new(), unsure: BTreeSet::new(), trusted: Vec::new() };
    let ahead = read_ahead(prover, prepared);
    for id in users_arrays(prepared, trace) {
        let mut footprint = prover.footprint(id, checks);
        let (element, is_written) = (trace.arrays[id].element().clone(), trace.is_written(id));
        let how = if footprint.unsure.iter().any(|access| access.is_write) { How::MayWrite } else { How::Read };
        let base = if let Array::Host(base) = &trace.arrays[id] { Some(base) } else { None };
        let clause = stated
            .iter()
            .find(|extent| extent.name == names[id])
            .filter(|_| !footprint.unsure.is_empty() && base.is_some());
        let size =
            base.and_then(|base| prepared.sizes.get(base)).filter(|_| clause.is_none() && !footprint.unsure.is_empty());
        if let Some(&size) = size {
            footprint.touches.push(within_object(prover, &footprint, size.into(), &element, how));
        }
        let unit = footprint.unit(element.size().unwrap_or(1).into());
        let mut touches: Vec<TouchPlan> = footprint.touches.iter().map(|touch| in_units(touch, unit, checks)).collect();
        if let Some(clause) = clause {
            let units = base.and_then(|base| base.ty.element()?.size()).map_or(1, |size| i128::from(size) / unit);
            let scaled = |value: &Expr| value.clone() * Expr::number(units, Type::INT);
            let axis =
                Expr::new(ExprKind::Aggregate(vec![scaled(&clause.length), 1.into()]), Type::Named("kernlift_axis"));
            touches.push(TouchPlan { how, when: 1.into(), first: scaled(&clause.first), axes: vec![axis] });
            all.trusted.push(clause.text.clone());
        }
        let is_probed = !footprint.unsure.is_empty() && clause.is_none() && size.is_none();
        all.unsure.extend(footprint.unsure.iter().filter(|_| is_probed).map(|access| std::ptr::from_ref(access.place)));
        if is_probed || !touches.is_empty() {
            all.reports.push(report(&names[id], &touches, is_probed, is_written, unit, &element));
        }
        let is_near =
            |end: &Poly| end.is_invariant() && end.terms().all(|(_, coefficient)| coefficient.abs() < 1 << 24);
        let hull = (is_probed && base.is_some()).then(|| <[Poly; 2]>::from(prover.hull(&footprint.unsure)));
        let hull = hull.filter(|ends| ends.iter().all(is_near)).map(|ends| ends.map(|end| checks.value(&end)));
        let is_null_tested = trace.null_tested.contains(&id);
        let int_scale = int_scale(prover, id).filter(|_| !is_probed);
        all.plans.push(ArrayPlan {
            id,
            name: names[id].clone(),
            element,
            unit,
            touches,
            is_probed,
            probed_how: how,
            hull,
            is_written,
            is_null_tested,
            is_read_ahead: ahead.contains(&id),
            int_scale,
        });
    }
    all
}

/// The arrays read by a logical accumulation, or where a best candidate is taken.
fn read_ahead(prover: &Prover, prepared: &Prepared) -> BTreeSet<ArrayId> {
    let mut arrays = BTreeSet::new();
    each_stmt(&prepared.body, &mut |stmt| {
        let is_logical = matches!(&stmt.kind, StmtKind::Assign(place, value) if matches!(value.without_casts().kind, ExprKind::Binary(op, ..) if op.is_logical()) && operator(place, value).is_some());
        let guarded = if is_logical {
            vec![stmt]
        } else {
            Vec::from_iter(choice(stmt).filter(|choice| choice.guards_reads(stmt)).map(|_| stmt))
        };
        arrays.extend(
            guarded
                .into_iter()
                .flat_map(|stmt| prover.trace.accesses_of(std::slice::from_ref(stmt)))
                .map(|access| access.array),
        );
    });
    arrays
}

/// All of a variable can be copied, so a generous bound will do.
fn within_object(prover: &Prover, footprint: &Footprint, size: i128, element: &Type, how: How) -> Touch {
    let symbols = &prover.trace.symbols;
    let element = Poly::from(i128::from(element.size().unwrap_or(1).max(1)));
    let (first, end) = prover.hull_in_elements(&footprint.unsure, &element);
    let (first, end) = (symbols.max(&first, &0.into()), symbols.min(&end, &symbols.floor(&size.into(), &element)));
    Touch {
        how,
        when: Cond::TRUE,
        first: &first * &element,
        size: element.constant_part(),
        axes: vec![(end - first, element)],
    }
}

fn in_units(touch: &Touch, unit: i128, checks: &mut Checks) -> TouchPlan {
    let units = |bytes: &Poly| bytes.divide_exactly(unit).unwrap_or_default();
    let run = (touch.size > unit).then(|| (Poly::from(touch.size / unit), Poly::from(1)));
    let axes = touch.axes.iter().map(|(count, stride)| (count.clone(), units(stride))).chain(run);
    let axes = axes.map(|(count, stride)| checks.axis(&count, &stride)).collect();
    TouchPlan { how: touch.how, when: checks.condition(&touch.when), first: checks.value(&units(&touch.first)), axes }
}

/// Set if every access that moves is computed in 32 bits from the array's base, and could overflow.
fn int_scale(prover: &Prover, array: ArrayId) -> Option<i128> {
    let mut moving = prover.trace.accesses.iter().filter(|access| access.array == array && access.int_scale.is_some());
    let scale = moving.next()?.int_scale?;
    let (first, end) =
        prover.hull(&prover.trace.accesses.iter().filter(|access| access.array == array).collect::<Vec<_>>());
    let fits = first.range().0 >= scale * i128::from(i32::MIN) && end.range().1 <= scale * i128::from(i32::MAX);
    (!fits).then_some(scale)
}

fn report(
    name: &str,
    touches: &[TouchPlan],
    is_probed: bool,
    is_written: bool,
    unit: i128,
    element: &Type,
) -> ArrayReport {
    let describe = |touch: &TouchPlan| {
        let axes = touch.axes.iter().map(|axis| match &axis.operands()[..] {
            [count, stride] if stride.as_int() != Some(1) => format!("{count} (step {stride})"),
            parts => parts[0].to_string(),
        });
        let count = axes.reduce(|a, b| format!("{a} by {b}")).unwrap_or("1".into());
        let noun =
            if element.size() == Some(unit as u64) { "elements".into() } else { format!("units of {unit} bytes") };
        let when = if touch.when.as_int().is_some() { String::new() } else { format!(" if {}", touch.when) };
        format!("{count} {noun} from {}{when}", touch.first).replace("(long)", "").replace("kernlift_", "")
    };
    let mut parts: Vec<String> =
        touches.iter().map(describe).chain(is_probed.then(|| "what a probe finds at run time".into())).collect();
    let mut seen = BTreeSet::new();
    parts.retain(|part| seen.insert(part.clone()));
    let to_device = is_probed || touches.iter().any(|touch| touch.how != How::Write);
    ArrayReport { name: name.into(), extent: parts.join("; "), to_device, from_device: is_written }
}
