//! Describes a nest as polyhedra, so that isl can find another order for its statements.
//!
//! Instances are exact. Accesses may be generous, since each that may conflict counts as a dependence.

use std::collections::BTreeMap;

use super::atom::{Atom, AtomKind};
use super::checks::Checks;
use super::cond::Cond;
use super::dependence::Prover;
use super::isl::{Delays, Node, Polyhedra};
use super::poly::{Monomial, Poly};
use super::trace::{Access, LoopId, LoopInfo, Trace};

/// Statements that move as one. An instance's coordinate in a loop that counts by one is the counter, negated if that
/// falls; in another loop it is the iteration number.
pub struct Unit<'t, 'a> {
    pub loops: Vec<LoopId>,
    /// Its place in the source among what the nest, and each of those loops, holds.
    pub places: Vec<usize>,
    pub accesses: Vec<&'t Access<'a>>,
}

impl Unit<'_, '_> {
    fn name(&self, number: usize) -> String {
        format!("S{number}[{}]", (0..self.loops.len()).map(|level| self.turn(level)).collect::<Vec<_>>().join(", "))
    }

    fn turn(&self, level: usize) -> String {
        self.loops.get(level).map_or("0".into(), |id| format!("x{id}"))
    }

    /// Its instances' times in the source, in a nest of this depth.
    fn time(&self, depth: usize) -> Vec<String> {
        (0..=depth).flat_map(|level| [self.places.get(level).unwrap_or(&0).to_string(), self.turn(level)]).collect()
    }

    /// Its part of [`Delays::maps`], for a block that ends before `end`.
    fn delays(&self, number: usize, depth: usize, end: &str, by_lines: bool) -> [Vec<String>; 3] {
        let map = |to: &str, parts: &[String], conditions: &[String]| {
            format!("{} -> {to}[{}] : {}", self.name(number), parts.join(", "), conditions.join(" and "))
        };
        let (time, inner): (_, Vec<String>) =
            (self.time(depth), (1..self.loops.len()).map(|level| self.turn(level)).collect());
        let in_phase = |phase: usize, line: &str| [&[phase.to_string(), line.into(), "0".into()], &time[1..]].concat();
        let (mut prompt, mut within) = (Vec::new(), vec!["0 = 0".to_string()]);
        for line in inner.iter().filter(|_| by_lines) {
            prompt.push(map("", &in_phase(1, line), &[&within[..], &[format!("{line} >= {end}")]].concat()));
            within.push(format!("{line} < {end}"));
        }
        prompt.push(map("", &in_phase(0, "0"), &within));
        // Only the updates of a whole matrix gain from being gathered.
        if inner.len() < 2 {
            return [prompt, Vec::new(), Vec::new()];
        }
        let turns = inner.iter().cloned().chain([self.turn(0)]).flat_map(|turn| [turn, "0".into()]);
        let mut late: Vec<String> = [(depth + number).to_string()].into_iter().chain(turns).collect();
        late.resize(time.len() + 2, "0".into());
        let beyond = [format!("{} >= {end}", inner[0])];
        [prompt, vec![map(&format!("T{number}"), &inner, &within[..1])], vec![map("", &late, &beyond)]]
    }
}

/// The order is the source's, in blocks of the one outermost loop, except that updates wait for their block's end.
pub struct Blocks {
    pub length: i128,
    /// The depth whose iterator stands for a block's start.
    pub iterator: usize,
    /// What lies beside a block's corner follows that, line by line.
    pub by_lines: bool,
}

/// Whether the loop's iterations are a polyhedron in the counters of those around it.
pub fn is_affine_loop(trace: &Trace, id: LoopId) -> bool {
    let (info, mut text) = (&trace.loops[id], Text::default());
    info.trips().is_some()
        && trace.running(&[id]).all(|cond| text.condition(&cond).is_some())
        && info.unit_count().is_none_or(|(start, _)| text.value(start).is_some())
}

impl Prover<'_, '_> {
    /// `iterator` gives the value of the loop at each depth.
    pub fn reorder(
        &self,
        units: &[Unit],
        blocks: Option<Blocks>,
        iterator: &dyn Fn(usize) -> Option<Poly>,
        checks: &mut Checks,
    ) -> Option<Vec<Node>> {
        let (trace, mut text) = (self.trace, Text::default());
        let depth = units.iter().map(|unit| unit.loops.len()).max()?;
        let (mut instances, mut order, mut touches) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
        let mut by_array: BTreeMap<usize, Vec<(usize, &Access)>> = BTreeMap::new();
        let name = |at: usize| units[at].name(at);
        let block_end = format!("start + {}", blocks.as_ref().map_or(0, |blocks| blocks.length));
        let in_block = |unit: &Unit| {
            blocks.as_ref().map_or(String::new(), |_| format!(" and start <= {} < {block_end}", unit.turn(0)))
        };
        let mut delays = <[Vec<String>; 3]>::default();
        for (at, unit) in units.iter().enumerate() {
            if let Some(Blocks { by_lines, .. }) = &blocks {
                delays
                    .iter_mut()
                    .zip(unit.delays(at, depth, &block_end, *by_lines))
                    .for_each(|(all, own)| all.extend(own));
            }
            let running: Option<Vec<String>> = trace.running(&unit.loops).map(|cond| text.condition(&cond)).collect();
            instances.push(format!(
                "{} : {}{}",
                name(at),
                text.within(trace, &unit.loops, &unit.loops, running?)?,
                in_block(unit)
            ));
            order.push(format!("{} -> [{}]", name(at), unit.time(depth).join(", ")));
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
                    "{} -> A{array}[{}] : {constraints}{}",
                    name(*at),
                    element.join(", "),
                    in_block(&units[*at])
                ));
            }
        }
        touches.iter_mut().for_each(Vec::dedup);

        let outermost = units[0].loops.first().map(|&id| &trace.loops[id]).filter(|_| blocks.is_some());
        let first = outermost.map_or(Poly::default(), first_coordinate);
        let end = outermost.and_then(LoopInfo::trips).map_or(Poly::default(), |trips| &first + trips);
        let context = format!(": {} <= start < {}", text.value(&first)?, text.value(&end)?);
        let sizes = (0..text.parameters.len()).map(|at| format!("p{at}"));
        let names: Vec<String> = sizes.chain(outermost.map(|_| "start".into())).collect();
        let union = |parts: &[String]| format!("[{}] -> {{ {} }}", names.join(", "), parts.join("; "));
        let polyhedra = Polyhedra {
            instances: union(&instances),
            source_order: union(&order),
            reads: union(&touches[0]),
            writes: union(&touches[1]),
            delays: outermost.map(|_| Delays {
                context: union(&[context]),
                maps: delays.map(|parts| union(&parts)),
                dimensions: 2 * depth + 4,
            }),
        };
        let sizes: Vec<Poly> = text.parameters.into_iter().map(|product| Poly::term(product, 1)).collect();
        let meaning = |name: &str| match (name.get(..1)?, name[1..].parse::<usize>()) {
            ("p", Ok(at)) => sizes.get(at).cloned(),
            ("c", Ok(depth)) => iterator(depth),
            _ => iterator(blocks.as_ref()?.iterator),
        };
        sizes.iter().for_each(|size| _ = checks.value(size));
        let body = self.isl.reorder(&polyhedra, &trace.symbols, &meaning)?;
        Some(match blocks {
            Some(Blocks { length, iterator, .. }) => vec![Node::Loop { iterator, first, end, step: length, body }],
            None => body,
        })
    }
}

fn first_coordinate(info: &LoopInfo) -> Poly {
    info.unit_count().map_or(Poly::default(), |(start, step)| start * step)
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
            let first = first_coordinate(&trace.loops[id]);
            constraints.push(format!("x{id} = n{id} + {}", self.value(&first)?));
        }
        let numbers: Vec<String> = loops.iter().map(|id| format!("n{id}")).collect();
        constraints.extend(numbers.iter().map(|number| format!("{number} >= 0")).chain(["0 = 0".into()]));
        let all = constraints.join(" and ");
        Some(if numbers.is_empty() { all } else { format!("exists ({} : {all})", numbers.join(", ")) })
    }
}
