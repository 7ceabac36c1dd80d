//! Describes a nest as polyhedra, so that isl can find another order for its statements.
//!
//! Instances are exact. Accesses may be generous, since each that may conflict counts as a dependence.

use std::collections::BTreeMap;

use super::atom::{Atom, AtomKind};
use super::checks::Checks;
use super::cond::Cond;
use super::dependence::Prover;
use super::isl::{Node, Polyhedra};
use super::poly::{Monomial, Poly};
use super::trace::{Access, LoopId, Trace};

/// Statements that move as one. An instance's coordinate in a loop that counts by one is the counter, negated if that
/// falls; in another loop it is the iteration number.
pub struct Unit<'t, 'a> {
    pub loops: Vec<LoopId>,
    /// Its place in the source among what the nest, and each of those loops, holds.
    pub places: Vec<usize>,
    pub accesses: Vec<&'t Access<'a>>,
}

impl Unit<'_, '_> {
    /// Only the updates of a whole matrix gain from being gathered.
    fn may_wait(&self) -> bool {
        self.loops.len() >= 3
    }
}

/// Whether the loop's iterations are a polyhedron in the counters of those around it.
pub fn is_affine_loop(trace: &Trace, id: LoopId) -> bool {
    let (info, mut text) = (&trace.loops[id], Text::default());
    info.trips().is_some()
        && trace.running(&[id]).all(|cond| text.condition(&cond).is_some())
        && info.unit_count().is_none_or(|(start, _)| text.value(start).is_some())
}

impl Prover<'_, '_> {
    /// `iterator` gives the value of the loop at each depth. With a `block` length, the order is the source's, except
    /// that updates wait for the end of such a block of the outermost loop where they can.
    pub fn reorder(
        &self,
        units: &[Unit],
        block: Option<u32>,
        iterator: &dyn Fn(usize) -> Option<Poly>,
        checks: &mut Checks,
    ) -> Option<Vec<Node>> {
        let (trace, mut text) = (self.trace, Text::default());
        let depth = units.iter().map(|unit| unit.loops.len()).max()?;
        let (mut instances, mut order, mut touches) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
        let mut by_array: BTreeMap<usize, Vec<(usize, &Access)>> = BTreeMap::new();
        let name = |at: usize| {
            let coordinates: Vec<String> = units[at].loops.iter().map(|id| format!("x{id}")).collect();
            format!("S{at}[{}]", coordinates.join(", "))
        };
        let mut blocks: [Vec<String>; 4] = Default::default();
        for (at, unit) in units.iter().enumerate() {
            let running: Option<Vec<String>> = trace.running(&unit.loops).map(|cond| text.condition(&cond)).collect();
            instances.push(format!("{} : {}", name(at), text.within(trace, &unit.loops, &unit.loops, running?)?));
            let turn = |level: usize| unit.loops.get(level).map_or("0".into(), |id| format!("x{id}"));
            let place = |level: usize| unit.places.get(level).unwrap_or(&0).to_string();
            let time: Vec<String> = (0..=depth).flat_map(|level| [place(level), turn(level)]).collect();
            let map = |to: &str, parts: &[String]| format!("{} -> {to}[{}]", name(at), parts.join(", "));
            order.push(map("", &time));
            if let Some(length) = block {
                let is_blocked =
                    units.iter().any(|other| other.may_wait() && other.loops.first() == unit.loops.first());
                let block = [place(0), if is_blocked { format!("floor({}/{length})", turn(0)) } else { "0".into() }];
                blocks[0].push(map("", &block));
                blocks[1].push(map("", &[&block[..], &["0".into()], &time[1..]].concat()));
                if unit.may_wait() {
                    let target: Vec<String> = (1..unit.loops.len()).map(turn).collect();
                    let turns = target.iter().cloned().chain([turn(0)]).flat_map(|turn| [turn, "0".into()]);
                    let mut late: Vec<String> = block.into_iter().chain([(at + 1).to_string()]).chain(turns).collect();
                    late.resize(time.len() + 2, "0".into());
                    blocks[2].push(map(&format!("T{at}"), &target));
                    blocks[3].push(map("", &late));
                }
            }
            for access in unit.accesses.iter().filter(|access| trace.is_written(access.array)) {
                by_array.entry(access.array).or_default().push((at, access));
            }
        }
        for (array, uses) in by_array {
            let accesses: Vec<&Access> = uses.iter().map(|(_, access)| *access).collect();
            for ((at, access), levels) in uses.iter().zip(self.subscripts(&accesses, 0, true, checks).0) {
                let known = trace.domain(access).into_iter().flat_map(Cond::conjuncts);
                let mut constraints: Vec<String> = known.filter_map(|cond| text.condition(&cond)).collect();
                let mut element = Vec::new();
                for (subscripts, length) in &levels {
                    for (dimension, subscript) in subscripts.iter().enumerate() {
                        let (own, length) = (
                            format!("e{}", element.len()),
                            if dimension + 1 == subscripts.len() { *length } else { 1 },
                        );
                        constraints.extend(
                            text.value(subscript).map(|first| format!("{first} <= {own} < {first} + {length}")),
                        );
                        element.push(own);
                    }
                }
                let constraints = text.within(trace, &units[*at].loops, &access.loops, constraints)?;
                touches[usize::from(access.is_write)].push(format!(
                    "{} -> A{array}[{}] : {constraints}",
                    name(*at),
                    element.join(", ")
                ));
            }
        }
        touches.iter_mut().for_each(Vec::dedup);

        let names: Vec<String> = (0..text.parameters.len()).map(|at| format!("p{at}")).collect();
        let union = |parts: &[String]| format!("[{}] -> {{ {} }}", names.join(", "), parts.join("; "));
        let polyhedra = Polyhedra {
            instances: union(&instances),
            source_order: union(&order),
            reads: union(&touches[0]),
            writes: union(&touches[1]),
            blocks: block.map(|_| (blocks.map(|parts| union(&parts)), 2 * depth + 4)),
        };
        let sizes: Vec<Poly> = text.parameters.into_iter().map(|product| Poly::term(product, 1)).collect();
        let meaning = |name: &str| match (name.get(..1)?, name[1..].parse::<usize>().ok()?) {
            ("p", at) => sizes.get(at).cloned(),
            ("c", depth) => iterator(depth),
            _ => None,
        };
        sizes.iter().for_each(|size| _ = checks.value(size));
        self.isl.reorder(&polyhedra, &trace.symbols, &meaning)
    }
}

/// Writes what is affine in isl's notation. Iteration numbers are `n0`, `n1` and so on, after their loops.
#[derive(Default)]
struct Text {
    parameters: Vec<Monomial>,
}

impl Text {
    fn value(&mut self, poly: &Poly) -> Option<String> {
        let mut sum = poly.constant_part().to_string();
        for (monomial, coefficient) in poly.terms().filter(|(monomial, _)| !monomial.is_empty()) {
            let name = match &monomial[..] {
                [atom] if atom.kind == AtomKind::Counter => format!("n{}", atom.varies.trailing_zeros()),
                _ if monomial.iter().all(Atom::is_invariant) => {
                    self.parameters.extend((!self.parameters.contains(monomial)).then(|| monomial.clone()));
                    format!("p{}", self.parameters.iter().position(|known| known == monomial)?)
                }
                _ => return None,
            };
            sum += &format!(" + {coefficient}*{name}");
        }
        Some(sum)
    }

    fn condition(&mut self, cond: &Cond) -> Option<String> {
        cond.in_isl(&mut |poly| self.value(poly))
    }

    /// That some iteration of `loops`, which has the instance's coordinates in `outer`, meets the constraints.
    fn within(
        &mut self,
        trace: &Trace,
        outer: &[LoopId],
        loops: &[LoopId],
        mut constraints: Vec<String>,
    ) -> Option<String> {
        for &id in outer {
            let first = trace.loops[id].unit_count().map_or(Poly::default(), |(start, step)| start * step);
            constraints.push(format!("x{id} = n{id} + {}", self.value(&first)?));
        }
        let numbers: Vec<String> = loops.iter().map(|id| format!("n{id}")).collect();
        constraints.extend(numbers.iter().map(|number| format!("{number} >= 0")).chain(["0 = 0".into()]));
        let all = constraints.join(" and ");
        Some(if numbers.is_empty() { all } else { format!("exists ({} : {all})", numbers.join(", ")) })
    }
}
