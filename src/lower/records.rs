//! Stores a whole struct with few wide stores.
//!
//! A GPU's cache takes each store to a struct's member as a transaction of its own, since the neighbouring work-items'
//! members are a struct apart. So statements that fill a struct fill a private one, which is then stored in vectors.

use std::collections::BTreeSet;

use crate::analysis::{ArrayId, trip_count};
use crate::ir::{BinaryOp, Case, Expr, ExprKind, Stmt, StmtKind, Type, Var, rewrite_stmts};
use crate::normalise::copy::substitute;
use crate::normalise::effects::{address_loads, loads, mentions_any};
use crate::normalise::{liveness, part};
use crate::plan::{Nest, member_name};

const VECTOR_BYTES: u64 = 16;
const MOST_BYTES: u64 = 256;

pub fn widen_stores(nest: &Nest, stmts: &mut Vec<Stmt>) {
    let mut at = 0;
    while at < stmts.len() {
        if let Some((length, wide)) = widened(nest, &stmts[at..]) {
            stmts.splice(at..at + length, wide.iter().cloned());
            at += wide.len();
        } else {
            stmts[at].bodies_mut().into_iter().for_each(|body| widen_stores(nest, body));
            at += 1;
        }
    }
}

/// How many of the first statements fill one struct, and what replaces them.
fn widened(nest: &Nest, stmts: &[Stmt]) -> Option<(usize, Vec<Stmt>)> {
    let stored =
        |stmt: &Stmt| if let StmtKind::Assign(place, _) = &stmt.kind { element_of(place).cloned() } else { None };
    let element = unrolled(&stmts[0])?.iter().find_map(stored).filter(|element| nest.pointers.is_shared(element))?;
    let members = members(&element)?;
    let arrays = nest.pointers.around(&element);
    if arrays.len() != 1 || address_loads(&element).iter().any(|load| load.is_indirect()) {
        return None;
    }
    let mut filling = Filling { nest, aliases: aliases(nest, &arrays), element: &element, written: BTreeSet::new() };
    let mut length = 0;
    while (filling.written.len() as u64) < element.ty.size()? {
        unrolled(stmts.get(length)?)?.iter().try_for_each(|stmt| filling.follow(stmt))?;
        length += 1;
    }
    let mut code = stmts[..length].to_vec();
    if mentions_any(&element, &liveness::assigned(&code)) {
        return None;
    }
    let own = Var::temporary(format!("new_{}", member_name(&element)), element.ty.clone());
    let privately =
        |place: &mut Expr| place.rewrite(&mut |part| *part = if *part == element { own.get() } else { part.clone() });
    rewrite_stmts(&mut code, &mut |mut stmt| {
        if let StmtKind::Assign(place, _) = &mut stmt.kind
            && element_of(place) == Some(&element)
        {
            privately(place);
        }
        vec![stmt]
    });
    let values: Vec<Expr> = members.iter().cloned().map(|mut value| (privately(&mut value), value).1).collect();
    code.insert(0, StmtKind::Declare(own.clone(), None).into());
    code.push(store(&members, &values));
    Some((length, code))
}

/// The struct behind a pointer that a place is, or is a part of.
fn element_of(place: &Expr) -> Option<&Expr> {
    match &place.kind {
        ExprKind::Index(base, _) if base.ty.is_pointer() => matches!(place.ty, Type::Record(_)).then_some(place),
        ExprKind::Index(base, _) | ExprKind::Field(base, _) => element_of(base)
            .or(matches!(place.ty, Type::Record(_)).then_some(place).filter(|place| place.is_indirect())),
        _ => None,
    }
}

/// The struct's scalars in order, if they fill it and all have four bytes, or all eight.
fn members(element: &Expr) -> Option<Vec<Expr>> {
    fn collect(place: Expr, found: &mut Vec<Expr>) -> Option<()> {
        let count = match &place.ty {
            Type::Record(record) if !record.is_union => place.ty.fields().len(),
            Type::Array(_, length) => *length as usize,
            ty => return ty.is_arithmetic().then(|| found.push(place)),
        };
        (0..count).try_for_each(|at| collect(part(&place, at), found))
    }
    let Type::Record(record) = &element.ty else { return None };
    let layout = record.layout.get().filter(|layout| (VECTOR_BYTES..=MOST_BYTES).contains(&layout.size))?;
    let mut found = Vec::new();
    collect(element.clone(), &mut found)?;
    let each = layout.size / found.len().max(1) as u64;
    let is_regular =
        found.iter().all(|member| member.ty.size() == Some(each)) && each * found.len() as u64 == layout.size;
    (is_regular && [4, 8].contains(&each) && layout.align >= each).then_some(found)
}

/// The array, and those that may be the same memory.
fn aliases(nest: &Nest, arrays: &BTreeSet<ArrayId>) -> BTreeSet<ArrayId> {
    let pairs = nest.coincidences.iter().map(|(a, b, _)| [nest.arrays[*a].id, nest.arrays[*b].id]);
    pairs.filter(|pair| pair.iter().any(|id| arrays.contains(id))).flatten().chain(arrays.iter().copied()).collect()
}

/// The plain statements that one statement comes to.
fn unrolled(stmt: &Stmt) -> Option<Vec<Stmt>> {
    let StmtKind::Counted(counted) = &stmt.kind else {
        return matches!(stmt.kind, StmtKind::Declare(..) | StmtKind::Assign(..)).then(|| vec![stmt.clone()]);
    };
    let (start, step) = (counted.start.as_int()?, counted.step.as_int()? * if counted.down { -1 } else { 1 });
    let mut all = Vec::new();
    for round in 0..trip_count(counted)?.as_int().filter(|trips| *trips <= i128::from(MOST_BYTES / 4))? {
        let mut body = counted.body.clone();
        let value = Expr::number(start + round * step, counted.counter.ty.clone());
        substitute(&mut body, &[(counted.counter.clone(), value)].into());
        body.iter().try_for_each(|inner| unrolled(inner).map(|plain| all.extend(plain)))?;
        (all.len() as u64 <= 4 * MOST_BYTES).then_some(())?;
    }
    Some(all)
}

struct Filling<'f> {
    nest: &'f Nest,
    aliases: BTreeSet<ArrayId>,
    element: &'f Expr,
    /// Offsets of bytes.
    written: BTreeSet<u64>,
}

impl Filling<'_> {
    /// `None` if the statement could tell that the stores so far are put off.
    fn follow(&mut self, stmt: &Stmt) -> Option<()> {
        let (place, value) = match &stmt.kind {
            StmtKind::Assign(place, value) => (Some(place), Some(value)),
            _ => (None, stmt.exprs().first().copied()),
        };
        let is_alias = |place: &&Expr| !self.nest.pointers.around(place).is_disjoint(&self.aliases);
        let reads = value.into_iter().flat_map(loads).chain(place.into_iter().flat_map(address_loads));
        for read in reads.filter(is_alias).filter(|_| !self.written.is_empty()) {
            let twin = element_of(read).filter(|twin| self.is_twin(twin))?;
            bytes_in(read, twin)?.all(|byte| !self.written.contains(&byte)).then_some(())?;
        }
        if let Some(place) = place.filter(is_alias) {
            let bytes = bytes_in(place, element_of(place).filter(|own| *own == self.element)?)?;
            self.written.extend(bytes);
        }
        Some(())
    }

    /// Whether this is the element, or is it where the two arrays start at one address.
    fn is_twin(&self, other: &Expr) -> bool {
        let is_array = |base: &Expr| {
            let mut arrays = self.nest.pointers.arrays.iter();
            arrays.any(|array| matches!(array, crate::analysis::Array::Host(var) if base.as_var() == Some(var)))
        };
        other == self.element
            || matches!((&other.kind, &self.element.kind), (ExprKind::Index(a, i), ExprKind::Index(b, j))
                if i == j && other.ty == self.element.ty && is_array(a) && is_array(b))
    }
}

fn bytes_in(place: &Expr, element: &Expr) -> Option<std::ops::Range<u64>> {
    let offset = match &place.kind {
        _ if place == element => 0,
        ExprKind::Field(base, position) => bytes_in(base, element)?.start + base.ty.fields()[*position].offset,
        ExprKind::Index(base, index) => {
            let Type::Array(_, length) = base.ty else { return None };
            let at = u64::try_from(index.without_casts().as_int()?).ok().filter(|at| *at < length)?;
            bytes_in(base, element)?.start + at * place.ty.size()?
        }
        _ => return None,
    };
    Some(offset..offset + place.ty.size()?)
}

/// One case for each place of the struct's start within a vector.
fn store(members: &[Expr], values: &[Expr]) -> Stmt {
    let size = members[0].ty.size().unwrap_or(4) as usize;
    let byte_of = |member: &Expr| member.clone().address().cast(&Type::UCHAR.pointer());
    let words = |value: &Expr| {
        let bits = Expr::intrinsic("bits", vec![value.clone()], if size == 4 { Type::UINT } else { Type::ULONG });
        let high = (size == 8).then(|| Expr::binary(BinaryOp::Shr, bits.clone(), 32.into()));
        [bits].into_iter().chain(high).map(|word| word.cast(&Type::UINT))
    };
    let case = |start: usize| {
        let (mut body, mut at) = (Vec::new(), 0);
        while at < members.len() {
            let fits = |bytes: &usize| (start + at * size).is_multiple_of(*bytes) && at + bytes / size <= members.len();
            let count = [16, 8].into_iter().find(fits).unwrap_or(size) / size;
            let args = [byte_of(&members[at])].into_iter().chain(values[at..at + count].iter().flat_map(words));
            body.push(match (count, count * size) {
                (1, _) => Stmt::assign(&members[at], &values[at]),
                (_, 8) => Stmt::run("kernlift_store2", args.collect()),
                _ => Stmt::run("kernlift_store4", args.collect()),
            });
            at += count;
        }
        body.push(StmtKind::Break.into());
        Case { values: vec![start as i128], is_default: false, body }
    };
    let start = Expr::intrinsic("kernlift_byte_in_vector", vec![byte_of(&members[0])], Type::INT);
    StmtKind::Switch(start, (0..VECTOR_BYTES as usize).step_by(size).map(case).collect()).into()
}
