//! Holds what the analyses say of random nests against running those nests at all small sizes.
//! `KERNLIFT_TEST_COUNT` sets the number of nests.

mod nest;

use std::collections::{BTreeMap, BTreeSet};

use kernlift::analysis::{Checks, How, Order, Overflow, Prover, Touch, loop_set, trace};
use kernlift::front::{Translator, Unit};
use kernlift::ir::{BinaryOp, Expr, ExprKind, UnaryOp};
use kernlift::normalise;
use nest::{Event, PARAMETERS, Values};

const ELEMENT: i128 = 4;

/// What a launcher would compute.
fn value(expr: &Expr, values: &Values) -> i128 {
    use BinaryOp::*;
    let of = |expr: &Expr| value(expr, values);
    match &expr.kind {
        ExprKind::Int(number) => *number,
        ExprKind::Var(var) => values[&var.name],
        ExprKind::Cast(inner) => of(inner),
        ExprKind::Select(test, yes, no) => of(if of(test) != 0 { yes } else { no }),
        ExprKind::Unary(UnaryOp::Negate, inner) => -of(inner),
        ExprKind::Unary(UnaryOp::Not, inner) => (of(inner) == 0).into(),
        ExprKind::Binary(op, a, b) => match (op, of(a), of(b)) {
            (Add, a, b) => a + b,
            (Sub, a, b) => a - b,
            (Mul, a, b) => a * b,
            (Div, a, b) => a / b,
            (Rem, a, b) => a % b,
            (And, a, b) => (a != 0 && b != 0).into(),
            (Or, a, b) => (a != 0 || b != 0).into(),
            (Eq | Le | Ge, a, b) if a == b => 1,
            (Ne | Lt | Le, a, b) if a < b => 1,
            (Ne | Gt | Ge, a, b) if a > b => 1,
            (Eq | Ne | Lt | Le | Gt | Ge, ..) => 0,
            _ => panic!("{expr}"),
        },
        ExprKind::Intrinsic("kernlift_modest", _) => 1,
        ExprKind::Intrinsic("kernlift_distinct", args) => {
            let axes = args[1].operands().into_iter().map(|axis| (of(axis.operands()[0]), of(axis.operands()[1])));
            let all = points(0, axes);
            (all.len() == BTreeSet::from_iter(&all).len()).into()
        }
        ExprKind::Intrinsic(name, args) => match (*name, of(&args[0]), of(&args[1])) {
            ("kernlift_min", a, b) => a.min(b),
            ("kernlift_max", a, b) => a.max(b),
            (_, _, 0) => 0,
            ("kernlift_quotient", a, b) => a / b,
            ("kernlift_remainder", a, b) => a % b,
            ("kernlift_floor", a, b) => (a * b.signum()).div_euclid(b.abs()),
            _ => panic!("{expr}"),
        },
        _ => panic!("{expr}"),
    }
}

/// An axis without a known end is cut short; no subscript here gets that far.
fn points(first: i128, axes: impl Iterator<Item = (i128, i128)>) -> Vec<i128> {
    axes.fold(vec![first], |all, (count, stride)| {
        (0..count.min(256)).flat_map(|step| all.iter().map(move |point| point + step * stride)).collect()
    })
}

fn holds(checks: &Checks, values: &Values) -> bool {
    checks.ordered().iter().all(|check| value(&check.holds, values) != 0)
}

/// Whether two iterations of the loop, within one of each loop around it, meet in an element that one writes.
fn conflicts(events: &[Event], id: usize) -> bool {
    let mut users = BTreeMap::<_, (BTreeSet<i128>, bool)>::new();
    for event in events {
        if let Some(depth) = event.iterations.iter().position(|(each, _)| *each == id) {
            let (iterations, is_written) = users.entry((&event.iterations[..depth], event.element)).or_default();
            iterations.insert(event.iterations[depth].1);
            *is_written |= event.is_write;
        }
    }
    users.values().any(|(iterations, is_written)| *is_written && iterations.len() > 1)
}

fn elements(touch: &Touch, values: &Values) -> BTreeSet<i128> {
    let mut checks = Checks::default();
    if value(&checks.condition(&touch.when), values) == 0 {
        return BTreeSet::new();
    }
    let mut of = |poly| value(&checks.value(poly), values);
    let first = of(&touch.first);
    let axes =
        touch.axes.iter().map(|(count, stride)| (of(count), of(stride))).chain([(touch.size / ELEMENT, ELEMENT)]);
    points(first, axes).into_iter().map(|byte| byte / ELEMENT).collect()
}

/// The error says which promise of a footprint is broken.
fn check_footprint(touches: &[Touch], events: &[Event], values: &Values) -> Result<(), &'static str> {
    let (mut sure, mut possible, mut sent) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for touch in touches {
        let own = elements(touch, values);
        let span = own.first().zip(own.last()).into_iter().flat_map(|(first, last)| *first..=*last);
        match touch.how {
            How::Write => sure.extend(own),
            How::MayWrite => possible.extend(span),
            How::Read => sent.extend(span),
        }
    }
    let mut written = BTreeSet::new();
    for Event { element, is_write, .. } in events {
        if *is_write {
            written.insert(*element);
        } else if ![&written, &sent, &possible].iter().any(|set| set.contains(element)) {
            return Err("an element is read that is not sent");
        }
    }
    let (copied, touched) =
        (&(&sure | &possible) | &sent, BTreeSet::from_iter(events.iter().map(|event| event.element)));
    let promises = [
        (sure.is_subset(&written), "an element comes back that is not written"),
        (written.is_subset(&(&sure | &possible)), "a written element does not come back"),
        ((copied.first(), copied.last()) == (touched.first(), touched.last()), "the copy's ends are not the loop's"),
    ];
    promises.into_iter().find(|(is_kept, _)| !is_kept).map_or(Ok(()), |(_, broken)| Err(broken))
}

#[derive(Debug, Default)]
struct Tally {
    /// Of a loop at one size.
    proofs: usize,
    conflicts: usize,
    footprints: usize,
}

fn check_nest(seed: u64, tally: &mut Tally) {
    let code = nest::random_loop(&mut fastrand::Rng::with_seed(seed), 0);
    let text = format!("void f(int n, int m, int s, int *a)\n{{\n{code}}}\n");
    let units = [Unit::new(0, text.clone().into())];
    let function = normalise::function(&Translator::new(&units).function(0, "f").unwrap()).unwrap();
    let trace = trace(&function.body, Overflow::AsInC);
    let Some(array) = trace.shared_arrays().next() else { return };
    if trace.loops.len() != text.matches("for (").count() {
        return;
    }
    let mut prover = Prover::new(&trace);
    prover.is_hopeful = seed.is_multiple_of(2);
    let mut assumed = Checks::default();
    trace.assumptions.iter().for_each(|assumption| assumed.require(assumption, ""));
    let proof = |id: usize| {
        let accesses = Vec::from_iter(trace.accesses_in(id));
        prover.prove_apart(&accesses, &accesses, loop_set(&trace.loops[id].outer), Order::Differ(id)).ok()
    };
    let proofs: Vec<Option<Checks>> = (0..trace.loops.len()).map(proof).collect();
    let mut needed = Checks::default();
    let footprint = prover.footprint(array, &mut needed);

    for sizes in
        [-1, 0, 1, 2, 3, 5].into_iter().flat_map(|n| (0..5).flat_map(move |m| [-2, 0, 1, 3, 7].map(|s| [n, m, s])))
    {
        let values: Values = PARAMETERS.map(String::from).into_iter().zip(sizes).collect();
        if !holds(&assumed, &values) {
            continue;
        }
        let mut events = Vec::new();
        code.run(0, &mut values.clone(), &[], &mut events);
        for (id, proof) in proofs.iter().enumerate() {
            let is_proved = proof.as_ref().is_some_and(|checks| holds(checks, &values));
            let has_conflict = conflicts(&events, id);
            assert!(!(is_proved && has_conflict), "seed {seed}: loop {id} is not parallel at {values:?}\n{text}");
            tally.proofs += usize::from(is_proved && events.len() > 1);
            tally.conflicts += usize::from(has_conflict);
        }
        if footprint.unsure.is_empty() && holds(&needed, &values) {
            let verdict = check_footprint(&footprint.touches, &events, &values);
            verdict.unwrap_or_else(|broken| panic!("seed {seed}: {broken} at {values:?}\n{text}"));
            tally.footprints += usize::from(!events.is_empty());
        }
    }
}

#[test]
fn dependences_and_footprints_agree_with_enumeration() {
    let count = std::env::var("KERNLIFT_TEST_COUNT").map_or(200, |count| count.parse().unwrap());
    let mut tally = Tally::default();
    (0..count).for_each(|seed| check_nest(seed, &mut tally));
    println!("{count} nests: {tally:?}");
    assert!(tally.proofs.min(tally.conflicts).min(tally.footprints) > 10 * count as usize, "{tally:?}");
}
