//! Finds what may be copied: only elements that the original surely touches can bound a copy.

use super::atom::{Atom, AtomKind};
use super::bounds::Bounds;
use super::checks::Checks;
use super::cond::{Cond, merge_paths};
use super::dependence::Prover;
use super::formula::{Formula, Side};
use super::isl::Set;
use super::poly::{Poly, gcd};
use super::subscripts::{Reach, Shape};
use super::trace::{Access, ArrayId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    Read,
    /// Exactly these bytes are written.
    Write,
    /// Some bytes between the first and the last are written.
    MayWrite,
}

/// `size` bytes at `first`, repeated along each (count, stride) axis. All in bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Touch {
    pub how: How,
    pub when: Cond,
    pub first: Poly,
    pub size: i128,
    pub axes: Vec<(Poly, Poly)>,
}

pub struct Footprint<'t, 'a> {
    pub touches: Vec<Touch>,
    /// The accesses that may lie outside the touches, because the data decides where or whether they happen.
    pub unsure: Vec<&'t Access<'a>>,
}

impl Footprint<'_, '_> {
    /// The largest step in bytes in which all touches can be expressed.
    pub fn unit(&self, element: i128) -> i128 {
        let of = |touch: &Touch| {
            touch.axes.iter().fold(gcd(touch.size, touch.first.content()), |unit, axis| gcd(unit, axis.1.content()))
        };
        self.touches.iter().map(of).fold(element, gcd).max(1)
    }
}

impl<'t, 'a> Prover<'t, 'a> {
    pub fn footprint(&self, array: ArrayId, checks: &mut Checks) -> Footprint<'t, 'a> {
        let accesses: Vec<&Access> = self.trace.accesses.iter().filter(|access| access.array == array).collect();
        let record = self.trace.arrays[array].element();
        let record_size = record.size().map(i128::from).filter(|_| !record.fields().is_empty());
        let mut touches = Vec::new();

        let (sure_writes, unsure_writes) =
            self.touch_all(accesses.iter().copied().filter(|access| access.is_write), How::Write, checks);
        touches.extend(sure_writes);
        let is_whole = unsure_writes.is_empty() && touches.iter().all(|touch| touch.how == How::Write);
        if is_whole && self.reads_are_covered(&accesses, 0) {
            return Footprint { touches: merged(touches), unsure: Vec::new() };
        }

        // A member shows that its whole struct exists.
        let widened: Vec<Access> = accesses.iter().map(|access| whole_record(access, record_size)).collect();
        let (reads, unsure) = self.touch_all(widened.iter(), How::Read, checks);
        let how = if unsure_writes.is_empty() { How::Read } else { How::MayWrite };
        let early = unsure.iter().filter_map(|access| self.before_any_exit(access));
        touches.extend(reads.into_iter().chain(early).map(|touch| Touch { how, ..touch }));
        let is_unsure = |at: &usize| unsure.iter().any(|other| std::ptr::eq(*other, &widened[*at]));
        Footprint {
            touches: merged(touches),
            unsure: (0..accesses.len()).filter(is_unsure).map(|at| accesses[at]).collect(),
        }
    }

    /// What an access walks in the first iteration of each loop that may end early. That often spares the probe.
    fn before_any_exit(&self, access: &Access) -> Option<Touch> {
        let mut first = access.clone();
        for info in access.loops.iter().map(|&id| &self.trace.loops[id]).filter(|info| info.early_exit.is_some()) {
            info.counted()?;
            first.offset = first.offset.split(&info.counter).1;
            first.path = first.path.iter().map(|cond| cond.at_first(&info.counter)).collect();
        }
        first.loops.retain(|&id| self.trace.loops[id].early_exit.is_none());
        self.rectangle(&first, How::Read).filter(|touch| !touch.axes.is_empty() && touch.when != Cond::Constant(false))
    }

    /// What these reads touch, unless the data decides it.
    pub fn sure_reads(&self, reads: &[&Access], checks: &mut Checks) -> Option<Vec<Touch>> {
        let (touches, unsure) = self.touch_all(reads.iter().copied(), How::Read, checks);
        unsure.is_empty().then(|| merged(touches))
    }

    /// The least and the end offset that these accesses could reach, generously.
    pub fn hull(&self, accesses: &[&Access]) -> (Poly, Poly) {
        let symbols = &self.trace.symbols;
        let ends = accesses.iter().map(|access| {
            let bounds = Bounds::new(symbols, &access.path);
            (bounds.lower(&access.offset), bounds.upper(&access.offset) + access.size)
        });
        symbols.hull(ends)
    }

    /// The same in whole elements of this size.
    pub fn hull_in_elements(&self, accesses: &[&Access], size: &Poly) -> (Poly, Poly) {
        let (low, end) = self.hull(accesses);
        let floor = |bytes: Poly, spare: Poly| {
            bytes.divide_exactly(size).unwrap_or_else(|| self.trace.symbols.floor(&(bytes + spare), size))
        };
        (floor(low, 0.into()), floor(end, size - 1))
    }

    fn touch_all<'x, 'y: 'x>(
        &self,
        accesses: impl Iterator<Item = &'x Access<'y>>,
        how: How,
        checks: &mut Checks,
    ) -> (Vec<Touch>, Vec<&'x Access<'y>>) {
        let mut groups: Vec<Vec<&Access>> = Vec::new();
        for access in accesses {
            match groups.iter_mut().find(|group| group[0].same_cell(access) && group[0].loops == access.loops) {
                Some(group) => group.push(access),
                None => groups.push(vec![access]),
            }
        }
        groups.sort_by_key(|group| group[0].loops.len());
        let (mut touches, mut unsure, mut sure) = (Vec::new(), Vec::new(), Vec::<Access>::new());
        for group in groups {
            for path in merge_paths(group.iter().map(|access| access.path.clone()).collect()) {
                let access = Access { path, ..group[0].clone() };
                if sure.iter().any(|outer| outer.same_cell(&access) && outer.dominates(&access)) {
                    continue;
                }
                match self
                    .rectangle(&access, how)
                    .map(|touch| vec![touch])
                    .or_else(|| self.polyhedron(&access, how, checks))
                {
                    Some(found) => {
                        touches.extend(found);
                        sure.push(access);
                    }
                    None => unsure.extend(group.iter().filter(|member| member.path.starts_with(&access.path))),
                }
            }
        }
        (touches, unsure)
    }

    /// The touch of an access whose loops and conditions bound each counter apart from the others.
    pub fn rectangle(&self, access: &Access, how: How) -> Option<Touch> {
        let symbols = &self.trace.symbols;
        let mut conds: Vec<Cond> = access.path.iter().cloned().flat_map(Cond::conjuncts).collect();
        let (mut first, mut axes, mut when) = (access.offset.clone(), Vec::new(), Vec::new());
        for &id in &access.loops {
            let info = &self.trace.loops[id];
            let (mut low, mut end) = (Poly::default(), info.trips().filter(|trips| trips.is_invariant())?.clone());
            for cond in conds.extract_if(.., |cond| cond.varies() == info.counter.varies) {
                let (Cond::NonNegative(poly) | Cond::Zero(poly)) = &cond else { return None };
                let (slope, rest) = poly.linear_in(&info.counter).filter(|(_, rest)| rest.is_invariant())?;
                let slope = slope.as_constant().filter(|slope| slope.abs() == 1)?;
                let (limit, is_equal) = (rest * -slope, matches!(cond, Cond::Zero(_)));
                if slope > 0 || is_equal {
                    low = symbols.max(&low, &limit);
                }
                if slope < 0 || is_equal {
                    end = symbols.min(&end, &(limit + 1));
                }
            }
            if let Some((least, axis)) = self.divided(&first, &info.counter, &low, &end) {
                first = least;
                axes.push(axis);
                when.push(Cond::positive(&(end - low)));
                continue;
            }
            let (stride, rest) = first.linear_in(&info.counter).filter(|(stride, _)| stride.is_invariant())?;
            first = rest + &stride * &low;
            if stride.is_zero() { when.push(Cond::positive(&(end - low))) } else { axes.push((end - low, stride)) }
        }
        // An axis empties the touch by itself.
        let by_axes = Cond::all(axes.iter().map(|(count, _)| Cond::positive(count)));
        let when = Cond::all(conds.into_iter().chain(when)).given(&by_axes);
        (access.rows.is_empty() && first.is_invariant() && when.is_invariant()).then_some(Touch {
            how,
            when,
            first,
            size: access.size,
            axes,
        })
    }

    /// The first offset and the axis, where a counter from `low` to before `end` enters an offset only as `i / n` or
    /// `i % n`. Both take every value between their ends.
    fn divided(&self, offset: &Poly, counter: &Atom, low: &Poly, end: &Poly) -> Option<(Poly, (Poly, Poly))> {
        let symbols = &self.trace.symbols;
        let atom = offset.atoms().find(|atom| atom.varies & counter.varies != 0)?;
        let (stride, rest) = offset.split(atom);
        let (AtomKind::Quotient(dividend, by) | AtomKind::Remainder(dividend, by)) = &atom.kind else { return None };
        let start = dividend - &Poly::from(counter);
        let is_alone = stride.is_invariant() && rest.varies() & counter.varies == 0;
        // isl finds more about constant divisors.
        (is_alone && start.is_invariant() && by.is_invariant() && by.as_constant().is_none()).then_some(())?;
        let (least, count) = match atom.kind {
            AtomKind::Quotient(..) => {
                let [first, last] = [&start + low, &start + end - 1].map(|value| symbols.quotient(&value, by));
                let least = symbols.min(&first, &last);
                (least.clone(), symbols.max(&first, &last) - least + 1)
            }
            _ if (&start + low).is_zero() => (Poly::default(), symbols.min(&(end - low), &symbols.max(by, &-by))),
            _ => return None,
        };
        Some((rest + &stride * &least, (count, stride)))
    }

    /// The touches of any other affine access: a box if it is one, else its first and last element.
    fn polyhedron(&self, access: &Access, how: How, checks: &mut Checks) -> Option<Vec<Touch>> {
        let domain = self.trace.domain(access);
        let is_regular = access.loops.iter().all(|&id| self.trace.loops[id].trips().is_some());
        if !is_regular || !access.rows.is_empty() || !access.offset.is_known() || !domain.iter().all(Cond::is_known) {
            return None;
        }
        // The array's other accesses show its rows, which one along a diagonal or a column does not.
        let others = self.trace.accesses.iter().filter(|other| other.array == access.array && other.offset.is_known());
        let reaches: Vec<Reach> = [access].into_iter().chain(others).map(Reach::of).collect();
        let (rows, plain) = (Shape::recover(&reaches).first(), Shape::by_run_time_strides(&reaches).first());
        let as_box = (rows.strides != plain.strides).then(|| self.image(access, &rows, how, None)).flatten();
        as_box.or_else(|| self.image(access, &plain, how, Some(checks)))
    }

    /// Without `checks`, only a box will do.
    fn image(&self, access: &Access, shape: &Shape, how: How, checks: Option<&mut Checks>) -> Option<Vec<Touch>> {
        let domain = self.trace.domain(access);
        let names: Vec<String> = (0..shape.strides.len()).map(|at| format!("e{at}")).collect();
        let mut formula = Formula::new(0, false);
        let mut constraints: Vec<String> =
            domain.iter().map(|cond| formula.condition(cond, Side::First).to_string()).collect();
        for (name, subscript) in names.iter().zip(&shape.subscripts[0]) {
            constraints.push(format!("{name} = {}", formula.value(subscript, Side::First)));
        }
        let constraints = constraints.join(" and ");
        let set = self.isl.read(&formula.host_set(&names, &constraints));
        if !formula.is_exact() {
            return None;
        } else if set.is_empty()? {
            return Some(Vec::new());
        }

        let (symbols, meaning) = (&self.trace.symbols, |name: &str| formula.meaning(name));
        set.afford_formula()?;
        let when = set.params().condition(symbols, &meaning)?;
        let strides: Vec<Poly> = shape.strides.iter().map(|stride| stride * shape.unit).collect();
        let corner = |set: &Set, greatest| {
            (0..names.len()).map(|at| set.extreme(at, greatest, symbols, &meaning)).collect::<Option<Vec<_>>>()
        };
        let offset =
            |point: &[Poly]| point.iter().zip(&strides).fold(Poly::default(), |sum, (at, stride)| sum + at * stride);
        let shadows = (0..names.len()).map(|at| set.shadow(at, names.len()));
        if shadows.reduce(|a, b| a.intersect(&b))?.is_subset(&set)? {
            let (low, high) = (corner(&set, false)?, corner(&set, true)?);
            let is_dense = |name: &String| {
                let others = names.iter().filter(|other| *other != name).cloned().collect::<Vec<_>>().join(", ");
                let bound =
                    if others.is_empty() { constraints.clone() } else { format!("exists ({others} : {constraints})") };
                let line = self.isl.read(&formula.host_set(std::slice::from_ref(name), &bound));
                line.interior().is_subset(&line) == Some(true)
            };
            let how = if how == How::Write && !names.iter().all(is_dense) { How::MayWrite } else { how };
            let axes =
                low.iter().zip(&high).zip(&strides).map(|((low, high), stride)| (high - low + 1, stride.clone()));
            let axes = axes.filter(|(count, _)| count.as_constant() != Some(1)).collect();
            return Some(vec![Touch { how, when, first: offset(&low), size: access.size, axes }]);
        }

        // The first and last subscripts are the first and last address only while each row ends before the next.
        let checks = checks?;
        let (first, last) = (corner(&set.extreme_point(false), false)?, corner(&set.extreme_point(true), true)?);
        let (mut inner, mut ordered) = (Poly::default(), Vec::new());
        for (at, stride) in strides.iter().enumerate().rev() {
            ordered.push(Cond::non_negative(stride - &inner));
            if at > 0 {
                let end = |greatest| set.extreme(at, greatest, symbols, &meaning);
                inner = inner + (end(true)? - end(false)?) * stride;
            }
        }
        let rows = format!("the rows of {} overlap or run backward", self.trace.arrays[access.array].name());
        checks.require(&Cond::any([when.negated(), Cond::all(ordered).given(&when)]), rows);
        let how = if how == How::Write { How::MayWrite } else { how };
        // All that lies between counts, or the overlap check would let another array in.
        let units = (offset(&last) - offset(&first)).divide_exactly(shape.unit)?;
        let axes = vec![(units + 1, shape.unit.into())];
        Some(vec![Touch { how, when, first: offset(&first), size: access.size, axes }])
    }
}

fn whole_record<'a>(access: &Access<'a>, record_size: Option<i128>) -> Access<'a> {
    let Some(size) = record_size.filter(|size| *size > 0) else { return access.clone() };
    let whole = access.offset.terms().filter(|(monomial, c)| !monomial.is_empty() && c % size == 0);
    let whole = whole.fold(Poly::default(), |sum, (monomial, c)| sum + Poly::term(monomial.clone(), c));
    let inside = &access.offset - &whole;
    let start = inside.constant_part().div_euclid(size) * size;
    // A subscript within the struct, such as `cell[i].speed[k]`, must be seen to stay there.
    let last = (&inside - start)
        .evaluate(&|atom: &Atom| atom.trips.get().and_then(Poly::as_constant).map_or(size, |trips| trips - 1));
    let rises = inside
        .terms()
        .all(|(monomial, c)| monomial.is_empty() || (c > 0 && monomial.iter().all(|atom| atom.trips.get().is_some())));
    match rises && last + access.size <= size {
        true => Access { offset: whole + start, size, ..access.clone() },
        false => access.clone(),
    }
}

/// Joins touches that differ by a constant: writes that abut, and others whatever lies between.
fn merged(mut touches: Vec<Touch>) -> Vec<Touch> {
    touches.sort_by_key(|touch| touch.first.constant_part());
    let mut kept: Vec<Touch> = Vec::new();
    for touch in touches {
        let joined = kept.iter_mut().any(|earlier| {
            let gap = (&touch.first - &earlier.first).as_constant();
            let is_alike = (earlier.how, &earlier.when, &earlier.axes) == (touch.how, &touch.when, &touch.axes);
            let gap = gap.filter(|gap| is_alike && (touch.how != How::Write || *gap <= earlier.size));
            gap.map(|gap| earlier.size = earlier.size.max(gap + touch.size)).is_some()
        });
        if !joined {
            kept.push(touch);
        }
    }
    kept
}
