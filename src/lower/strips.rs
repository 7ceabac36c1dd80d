//! Several iterations for each work-item. All their loads come before their stores, so the loads are under way together,
//! and the device's compiler makes one of those that neighbouring rows of a stencil share. In one dimension, narrow
//! elements move in whole words if the arrays are aligned.

use super::chunks::Space;
use super::device::{id, unrolled_counter};
use super::launch::Builder;
use super::map::{dimensions, grid, numbers_of};
use super::private::{Arrays, bytes, each, for_iteration};
use crate::ir::{BinaryOp, Expr, IntType, Space as Memory, Stmt, StmtKind, Type, Var, rewrite_stmts};
use crate::normalise::copy::{Values, fresh_copy, substituted};
use crate::plan::{Cells, Kernel, Stream};

/// The greatest trip count of a loop within an iteration.
const SHORT_LOOP: u32 = 16;
const WORD_BYTES: i32 = 8;

/// Chooses between this shape and `otherwise`.
pub fn launch_or(
    builder: &mut Builder,
    kernel: &Kernel,
    space: &Space,
    cells: &Cells,
    length: i32,
    otherwise: Vec<Stmt>,
) -> Vec<Stmt> {
    let dimensions = dimensions(kernel);
    let along = dimensions.len().min(2) - 1;
    let (level, total) = (&kernel.band[dimensions[along][0]].number, space.product(dimensions[along]));
    let mut counts: Vec<Expr> = dimensions.iter().map(|levels| space.product(levels)).collect();
    counts[along] = (total.clone().cast(&Type::LONG) + (length - 1)) / length;
    let others = (0..dimensions.len()).rev().filter(|&dimension| dimension != along);
    let mut body: Vec<Stmt> = others.flat_map(|dimension| numbers_of(kernel, space, dimension)).collect();

    let [first, stride] = ["first", "stride"].map(|name| Var::temporary(name, level.ty.clone()));
    let own = id("global_id", along, level.ty.clone());
    let mut strip = Strip { cells, length, level, first: first.clone(), stride: 1.into(), in_words: None };
    if along > 0 {
        body.push(Stmt::declare(&first, own * length));
    } else {
        // Unless they take whole words, neighbouring items take neighbouring iterations.
        body.extend([Stmt::declare(&first, own), Stmt::declare(&stride, &counts[0])]);
        body.extend(strip.try_words(vec![Stmt::assign(&first, first.get() * length), Stmt::assign(&stride, 1)]));
        strip.stride = stride.get();
    }
    let is_inside = |nth: Expr| (nth * &strip.stride).below(total.clone() - &first);
    let is_whole = Var::temporary("is_whole", Type::INT);
    body.push(Stmt::declare(&is_whole, is_inside((length - 1).into())));
    body.extend(
        cells.guard.iter().flat_map(|guard| strip.each(&|_| vec![Stmt::assign(&is_whole, is_whole.get().and(guard))])),
    );
    let nth = Var::temporary("nth", Type::INT);
    let edge = Stmt::when(is_inside(nth.get()), strip.at(strip.number(&nth), &kernel.code));
    body.push(StmtKind::If(is_whole.get(), strip.whole(), vec![Stmt::count(&nth, 0, length, 1, vec![edge])]).into());

    let launch =
        grid(builder, kernel, "strips", &format!("one work-item for every {length} iterations"), &counts, body);
    let mut suits = space.items().at_least(builder.size("strip_fewest")).and(total.at_least(length));
    if kernel.band.len() == 1 {
        suits = suits.and(builder.size("flat_strips"));
    }
    vec![StmtKind::If(builder.wants("strips", suits), launch, otherwise).into()]
}

struct Strip<'s> {
    cells: &'s Cells,
    length: i32,
    /// The number that changes along it, from where, and by how much.
    level: &'s Var,
    first: Var,
    stride: Expr,
    in_words: Option<Var>,
}

impl Strip<'_> {
    fn number(&self, nth: &Var) -> Expr {
        self.first.get() + nth.get() * &self.stride
    }

    fn at(&self, number: Expr, code: &[Stmt]) -> Vec<Stmt> {
        for_iteration([&[Stmt::declare(self.level, number)], code].concat())
    }

    fn named(&self, number: Expr, code: &[Stmt]) -> Vec<Stmt> {
        self.at(number, &[&self.cells.names, &self.cells.streamed.names, code].concat())
    }

    fn each(&self, code: &dyn Fn(&Var) -> Vec<Stmt>) -> Option<Stmt> {
        let all = each("nth", self.length, |nth| self.named(self.number(nth), &code(nth)));
        Some(all).filter(|all| all.bodies().iter().any(|body| !body.is_empty()))
    }

    /// The code that runs `then` if the streams can move in words.
    fn try_words(&mut self, then: Vec<Stmt>) -> Vec<Stmt> {
        let Cells { streamed, guard, .. } = self.cells;
        let is_packed = |stream: &Stream| {
            let size = bytes([&stream.var]);
            stream.is_dense && stream.var.ty.is_int() && size <= 2 && self.length * size % WORD_BYTES == 0
        };
        // A compiler may take a word and anything but a byte to be different objects.
        let is_typed = |part: &Expr| part.is_indirect() && part.ty.size() != Some(1);
        let may_meet = streamed.body.iter().any(|stmt| stmt.any_expr(&is_typed));
        if guard.is_some() || may_meet || streamed.stores.is_empty() || !streamed.all().all(is_packed) {
            return Vec::new();
        }
        let in_words = Var::temporary("in_words", Type::INT);
        let is_aligned = |stream: &Stream| (stream.place.clone().address().cast(&Type::ULONG) % WORD_BYTES).equals(0);
        let test = Stmt::assign(&in_words, streamed.all().map(is_aligned).fold(1.into(), Expr::and));
        let test = StmtKind::Block(None, self.named(0.into(), &[test])).into();
        self.in_words = Some(in_words.clone());
        vec![Stmt::declare(&in_words, 0), test, Stmt::when(in_words.get(), then)]
    }

    /// Moves the strip's elements between memory and `held`.
    fn transfer(&self, streams: &[Stream], held: &Arrays, is_store: bool) -> Option<Stmt> {
        let copy =
            |memory: Expr, own: Expr| if is_store { Stmt::assign(memory, own) } else { Stmt::assign(own, memory) };
        let singly =
            self.each(&|nth| streams.iter().map(|each| copy(each.place.clone(), held.of(&each.var, nth))).collect())?;
        let Some(in_words) = &self.in_words else { return Some(singly) };
        let words = |stream: &Stream| {
            let (size, word) = (bytes([&stream.var]), Var::temporary("word", Type::ULONG));
            let (count, start) = (
                WORD_BYTES / size,
                stream.place.clone().address().cast(&Type::ULONG.pointer_in(Memory::Global, false)),
            );
            each("at", self.length / count, |at| {
                let parts = each("nth", count, |nth| {
                    let (own, shift) = (held.of(&stream.var, at.get() * count + nth), nth.get() * (8 * size));
                    let narrow = if size == 1 { Type::UCHAR } else { Type::Int(IntType::UShort) };
                    let moved = |op, value: Expr| Expr::binary(op, value, shift.clone());
                    vec![match is_store {
                        true => {
                            Stmt::assign(&word, word.get() + moved(BinaryOp::Shl, own.cast(&narrow).cast(&Type::ULONG)))
                        }
                        false => Stmt::assign(own, moved(BinaryOp::Shr, word.get()).cast(&narrow)),
                    }]
                });
                match is_store {
                    true => vec![Stmt::declare(&word, 0), parts, Stmt::assign(start.index(at), &word)],
                    false => vec![Stmt::declare(&word, start.index(at)), parts],
                }
            })
        };
        let words = self.named(self.first.get(), &streams.iter().map(words).collect::<Vec<_>>());
        Some(StmtKind::If(in_words.get(), words, vec![singly]).into())
    }

    /// The code for a strip whose iterations all exist.
    fn whole(&self) -> Vec<Stmt> {
        let (streamed, mut code) = (&self.cells.streamed, Vec::new());
        let loaded = Arrays::new(streamed.loads.iter().map(|load| &load.var), "loaded", self.length, &mut code);
        let stored = Arrays::new(streamed.stores.iter().map(|store| &store.var), "stored", self.length, &mut code);
        code.extend(self.transfer(&streamed.loads, &loaded, false));
        code.extend(self.each(&|nth| {
            let loads = streamed.loads.iter().map(|load| Stmt::declare(&load.var, loaded.of(&load.var, nth)));
            let stores = streamed.stores.iter().map(|store| Stmt::assign(stored.of(&store.var, nth), &store.var));
            loads.chain(with_loops_unrolled(streamed.body.clone())).chain(stores).collect()
        }));
        code.extend(self.transfer(&streamed.stores, &stored, true));
        code
    }
}

fn with_loops_unrolled(mut code: Vec<Stmt>) -> Vec<Stmt> {
    rewrite_stmts(&mut code, &mut |mut stmt| {
        if let StmtKind::Counted(counted) = &mut stmt.kind {
            let counter = unrolled_counter(&counted.counter.name, counted.counter.ty.clone(), SHORT_LOOP);
            let values = Values::from([(std::mem::replace(&mut counted.counter, counter.clone()), counter.get())]);
            counted.test = substituted(&counted.test, &values);
            counted.body = fresh_copy(&counted.body, values);
        }
        vec![stmt]
    });
    code
}
