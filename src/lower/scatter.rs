//! Writes that several iterations may aim at one element: atomic updates, and plain stores where the last wins.

use super::accumulate::combined;
use super::chunks::{Chunk, Grid, Space, own_scratch};
use super::device::{barrier, group_array, iteration};
use super::launch::{Builder, size_of};
use crate::analysis::{Array, Operator};
use crate::ir::{
    BinaryOp, Expr, ExprKind, IntType, Loop, Space as Memory, Stmt, StmtKind, Type, UnaryOp, Var, replace_equal,
    rewrite_stmts,
};
use crate::plan::{Kernel, Scatter, ScatterKind, TOUCH, update_of};

/// Local memory for the group's own copies of small histograms, in all.
const LOCAL_BYTES: u64 = 16 << 10;

#[derive(Default)]
pub struct Scattered {
    pub host: Vec<Stmt>,
    /// Kernel code for before and after the iterations.
    pub prologue: Vec<Stmt>,
    pub epilogue: Vec<Stmt>,
}

/// The part of an array that is on the device, in cells.
struct Window {
    base: Expr,
    first: Var,
    count: Var,
}

impl Window {
    fn declare(builder: &Builder, scatter: &Scatter, host: &mut Vec<Stmt>) -> Option<Window> {
        let Array::Host(base) = &builder.nest.pointers.arrays[scatter.array] else { return None };
        let [first, count] = ["first", "count"].map(|part| Var::temporary(format!("{}_{part}", base.name), Type::LONG));
        let [start, end] = builder.window(scatter.array).map(|byte| byte / size_of(&scatter.cell));
        host.extend([Stmt::declare(&first, start), Stmt::declare(&count, end - &first)]);
        Some(Window { base: base.get().cast(&scatter.cell.clone().pointer()), first, count })
    }

    fn position(&self, address: &Expr) -> Expr {
        let direct = address.operands().first().and_then(|place| match &place.kind {
            ExprKind::Index(base, index) if **base == self.base => Some((**index).clone()),
            _ => None,
        });
        let distance = || {
            Expr::new(
                ExprKind::Distance(Box::new(address.clone().cast(&self.base.ty)), Box::new(self.base.clone())),
                Type::LONG,
            )
        };
        direct.unwrap_or_else(distance).cast(&Type::LONG) - &self.first
    }
}

/// Whether the atomic stores even where the original's comparison fails, and its page may be read-only.
pub fn always_stores(scatter: &Scatter) -> bool {
    matches!(scatter.kind, ScatterKind::Update(Operator::Min | Operator::Max))
}

pub fn prepare(
    builder: &mut Builder,
    kernel: &Kernel,
    space: &Space,
    grid: &Grid,
    walk: (&Chunk, &Var),
    code: &mut Vec<Stmt>,
) -> Scattered {
    let mut all = Scattered::default();
    let updated =
        kernel.scatters.iter().filter(|scatter| matches!(scatter.kind, ScatterKind::Update(_))).count() as u64;
    for scatter in &kernel.scatters {
        match scatter.kind {
            ScatterKind::Update(op) => update(builder, scatter, op, LOCAL_BYTES / updated, walk.0, code, &mut all),
            ScatterKind::LastWriter | ScatterKind::Trusted => {
                claim(builder, kernel, space, grid, walk, scatter, code, &mut all.host)
            }
            ScatterKind::Append { .. } => {}
        }
    }
    all
}

fn update(
    builder: &mut Builder,
    scatter: &Scatter,
    op: Operator,
    local_bytes: u64,
    chunk: &Chunk,
    code: &mut [Stmt],
    all: &mut Scattered,
) {
    let cell = &scatter.cell;
    let pointers = &builder.nest.pointers;
    builder.output.needs.wide_atomics |= cell.size() == Some(8);
    let is_ours = |target: &Expr| pointers.around(target).contains(&scatter.array);
    let mut is_native = neutral(op, cell).is_some();
    each_update(code, &is_ours, &mut |stmt| is_native &= operand(stmt, op).is_some());
    let Some((neutral, window)) = neutral(op, cell)
        .filter(|_| is_native)
        .and_then(|neutral| Some((neutral, Window::declare(builder, scatter, &mut all.host)?)))
    else {
        return each_update(code, &is_ours, &mut |stmt| *stmt = compare_and_swap(stmt));
    };

    // A window that fits is gathered in local memory first; a count of 0 says that it does not.
    let capacity = local_bytes / cell.size().unwrap_or(8);
    let own = group_array(format!("own_{}", pointers.arrays[scatter.array].name()), cell, capacity);
    all.host.push(Stmt::when(window.count.get().above(capacity as i32), vec![Stmt::assign(&window.count, 0)]));
    each_update(code, &is_ours, &mut |stmt| {
        let (Some((target, ..)), Some(value)) = (update_of(stmt), operand(stmt, op)) else { return };
        let (address, term) = (target.clone().address(), Var::temporary("term", cell.clone()));
        let bin = own.get().index(window.position(&address));
        let alone = Stmt::assign(&bin, combined(op, bin.clone(), term.get()));
        let shared = atomic(op, bin.address(), &term, Memory::Local);
        let local = StmtKind::If(chunk.size.get().equals(1), vec![alone], vec![shared]).into();
        let either = StmtKind::If(window.count.get(), vec![local], vec![atomic(op, address, &term, Memory::Global)]);
        *stmt = StmtKind::Block(None, vec![Stmt::declare(&term, value), either.into()]).into();
    });
    let each_bin = |body: &dyn Fn(&Var) -> Vec<Stmt>| {
        let bin = Var::temporary("bin", Type::INT);
        Stmt::count(&bin, &chunk.item, &window.count, &chunk.size, body(&bin))
    };
    all.prologue.extend([each_bin(&|bin| vec![Stmt::assign(own.get().index(bin), &neutral)]), barrier()]);
    let flush = each_bin(&|bin| {
        let term = Var::temporary("term", cell.clone());
        let add = atomic(op, window.base.clone().offset(window.first.get() + bin), &term, Memory::Global);
        vec![Stmt::declare(&term, own.get().index(bin)), Stmt::when(term.get().differs(&neutral), vec![add])]
    });
    all.epilogue.extend([barrier(), flush]);
}

fn each_update(code: &mut [Stmt], is_ours: &dyn Fn(&Expr) -> bool, visit: &mut dyn FnMut(&mut Stmt)) {
    for stmt in code {
        if update_of(stmt).is_some_and(|(target, ..)| is_ours(target)) {
            visit(stmt);
        } else {
            stmt.bodies_mut().into_iter().for_each(|body| each_update(body, is_ours, visit));
        }
    }
}

/// The value that changes nothing, if the device has an atomic for the operation.
fn neutral(op: Operator, ty: &Type) -> Option<Expr> {
    let int = ty.as_int().filter(|int| int.bytes() >= 4);
    let value = match op {
        Operator::Add if ty.is_float() => return op.identity(ty),
        Operator::Add | Operator::BitOr | Operator::BitXor => 0,
        Operator::BitAnd => -1,
        Operator::Min => int?.range().1,
        Operator::Max => int?.range().0,
        _ => return None,
    };
    int.map(|_| Expr::number(value, ty.clone()))
}

/// What an update folds into its target.
fn operand(stmt: &Stmt, op: Operator) -> Option<Expr> {
    let (target, _, candidate) = update_of(stmt)?;
    if let Some(candidate) = candidate {
        return Some(candidate.clone());
    }
    let neutral = neutral(op, &target.ty)?;
    let mut value = stmt.exprs()[1].clone();
    if value.any(&|part| matches!(part.kind, ExprKind::Math("fmin" | "fmax", _))) && op != Operator::Add {
        return None;
    }
    value.rewrite(&mut |part| {
        let is_target = |operand: &Expr| operand.without_casts() == target;
        match &part.kind {
            ExprKind::Binary(BinaryOp::Sub, a, b) if is_target(a) => {
                *part = Expr::unary(UnaryOp::Negate, (**b).clone())
            }
            ExprKind::Binary(_, own, other) | ExprKind::Binary(_, other, own) if is_target(own) => {
                *part = (**other).clone()
            }
            _ => {}
        }
    });
    value.rewrite(&mut |part| *part = if part == target { neutral.clone() } else { part.clone() });
    Some(value)
}

fn atomic(op: Operator, address: Expr, term: &Var, space: Memory) -> Stmt {
    let name = match (op, &term.ty, space) {
        (_, &Type::FLOAT, Memory::Local) => "kernlift_add_local_float",
        (_, &Type::DOUBLE, Memory::Local) => "kernlift_add_local_double",
        (_, &Type::FLOAT, _) => "kernlift_add_float",
        (_, &Type::DOUBLE, _) => "kernlift_add_double",
        (Operator::Add, ..) => "atomic_add",
        (Operator::BitAnd, ..) => "atomic_and",
        (Operator::BitOr, ..) => "atomic_or",
        (Operator::BitXor, ..) => "atomic_xor",
        (Operator::Min, ..) => "atomic_min",
        _ => "atomic_max",
    };
    Stmt::run(name, vec![address, term.get()])
}

/// Runs the user's statement on a copy of the cell, until the word that holds the cell is swapped undisturbed.
fn compare_and_swap(stmt: &Stmt) -> Stmt {
    let Some((target, ..)) = update_of(stmt) else { return stmt.clone() };
    let size = target.ty.size().unwrap_or(4);
    let word = if size == 8 { Type::ULONG } else { Type::UINT };
    let bits = |value: Expr, ty: &Type| Expr::intrinsic("bits", vec![value], ty.clone());
    let [seen, found] = ["seen", "found"].map(|name| Var::temporary(name, word.clone()));
    let (cell, address) = (
        Var::temporary("cell", target.ty.clone()),
        Var::temporary("word", word.clone().pointer_in(Memory::Global, false)),
    );
    let mut code = Vec::new();
    let (unpacked, packed) = if size >= 4 {
        code.push(Stmt::declare(&address, target.clone().address()));
        (bits(seen.get(), &target.ty), bits(cell.get(), &word))
    } else {
        let (byte, shift) = (target.clone().address().cast(&Type::UCHAR.pointer()), Var::temporary("shift", Type::INT));
        code.push(Stmt::declare(&shift, Expr::intrinsic("kernlift_bit_in_word", vec![byte.clone()], Type::INT)));
        code.push(Stmt::declare(&address, byte.offset(Expr::unary(UnaryOp::Negate, shift.get() / 8))));
        let unsigned = Type::Int(target.ty.as_int().map_or(IntType::UChar, IntType::to_unsigned));
        let old = Expr::binary(BinaryOp::Shr, seen.get(), shift.get());
        let change = Expr::binary(BinaryOp::BitXor, old.clone(), cell.get()).cast(&unsigned).cast(&word);
        (old, Expr::binary(BinaryOp::BitXor, seen.get(), Expr::binary(BinaryOp::Shl, change, shift.get())))
    };
    let mut own = vec![stmt.clone()];
    replace_equal(&mut own, target, &cell.get());
    let swap = Expr::intrinsic("atomic_cmpxchg", vec![address.get(), seen.get(), packed], word);
    let body =
        [vec![Stmt::assign(&seen, &found), Stmt::declare(&cell, unpacked)], own, vec![Stmt::assign(&found, swap)]]
            .concat();
    code.extend([Stmt::declare(&seen, 0), Stmt::declare(&found, 0)]);
    code.push(
        StmtKind::Loop(Loop { test: Some(found.get().differs(&seen)), body, step: Vec::new(), body_first: true })
            .into(),
    );
    StmtKind::Block(None, code).into()
}

/// Finds the last iteration that writes each element. Only that one then stores; or, under verification, any other
/// that touches the element refutes the user's word.
#[expect(clippy::too_many_arguments)]
fn claim(
    builder: &mut Builder,
    kernel: &Kernel,
    space: &Space,
    grid: &Grid,
    (chunk, position): (&Chunk, &Var),
    scatter: &Scatter,
    code: &mut Vec<Stmt>,
    all: &mut Vec<Stmt>,
) {
    let mut host = Vec::new();
    let Some((claims, window)) = kernel.claims.get(&scatter.array).zip(Window::declare(builder, scatter, &mut host))
    else {
        return;
    };
    let name = builder.nest.pointers.arrays[scatter.array].name().to_string();
    host.push(builder.output.require(
        space.items().cast(&Type::LONG).below(Expr::number(u32::MAX.into(), Type::LONG)),
        "there are too many iterations to number",
    ));
    let (owners, allocation, _) = builder.scratch(&format!("{name}_owner"), Type::UINT, window.count.get() + 1, true);
    host.push(allocation);
    let own = (position.get() + 1).cast(&Type::UINT);
    let owner = |address: &Expr| owners.get().index(window.position(address));
    let pass = |builder: &mut Builder, role: &str, slice: &[Stmt], at_touch: &dyn Fn(&Expr) -> Stmt| {
        let mut slice = slice.to_vec();
        let mut host = own_scratch(builder, kernel, &mut slice, grid.groups.get() * &grid.size);
        rewrite_stmts(&mut slice, &mut |stmt| match &stmt.kind {
            StmtKind::Run(Expr { kind: ExprKind::Intrinsic(TOUCH, args), .. }) => vec![at_touch(&args[0])],
            _ => vec![stmt],
        });
        let each = chunk.each(position, space.at(kernel, position, iteration(slice, &mut || Stmt::comment(""))));
        // The array's name may be an expression, or another array's too.
        let role = match kernel.claims.len() {
            1 => role.to_string(),
            _ => format!("{role}{}", kernel.claims.range(..=scatter.array).count()),
        };
        let compiled = builder.compile(
            &role,
            &format!("finds which iterations meet in {name}"),
            kernel.span,
            &[],
            [chunk.declarations.clone(), vec![each]].concat(),
        );
        host.push(builder.launch_groups(
            compiled,
            grid.groups.get(),
            super::launch::host_min(&grid.size, builder.group_size(&role, 0)),
        ));
        host
    };
    host.extend(pass(builder, "claim", &claims.writes, &|address| {
        Stmt::run("atomic_max", vec![owner(address).address(), own.clone()])
    }));

    if scatter.kind == ScatterKind::LastWriter {
        let pointers = &builder.nest.pointers;
        rewrite_stmts(code, &mut |stmt| match &stmt.kind {
            StmtKind::Assign(place, _) if pointers.around(place).contains(&scatter.array) => {
                vec![Stmt::when(owner(&place.clone().address()).equals(&own), vec![stmt.clone()])]
            }
            _ => vec![stmt],
        });
        return all.extend(host);
    }
    let (flag, allocation, handle) = builder.scratch("clash", Type::INT, 1.into(), true);
    let clash = Var::temporary("iterations_meet", Type::INT);
    host.push(allocation);
    host.extend(pass(builder, "audit", &claims.all, &|address| {
        Stmt::when(
            owner(address).and(owner(address).differs(&own)),
            vec![Stmt::run("atomic_or", vec![flag.get(), 1.into()])],
        )
    }));
    host.extend([Stmt::declare(&clash, 0), builder.fetch(&clash, &handle, 0.into(), "KERNLIFT_CHECK")]);
    host.push(builder.output.attempt(
        "kernlift_refute",
        vec![clash.get(), Expr::text(format!("the iterations are independent in {name}"))],
    ));
    all.push(Stmt::when(Expr::intrinsic("kernlift_verifying", Vec::new(), Type::INT), host));
}
