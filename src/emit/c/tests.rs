use super::*;
use crate::base::{Options, Span};
use crate::ir::{Linkage, Module, Routine, RoutineKind, Space, Stmt, StmtKind, Storage, VarInfo};

fn module(kind: RoutineKind, params: &[&Var], body: Vec<Stmt>) -> Module {
    let params = params.iter().map(|var| (*var).clone()).collect();
    let (name, summary, span) = ("run".into(), "Ends a */ comment??/".into(), Span { unit: 0, start: 1, end: 2 });
    Module {
        objects: Vec::new(),
        own: None,
        routines: vec![Routine { name, kind, summary, span, result: Type::Void, params, body }],
    }
}

fn place(_: Span) -> String {
    "a.c:3".into()
}

#[test]
fn kernels_get_their_pragmas_local_arrays_and_support() {
    let total = Var::temporary("total", Type::LONG.pointer_in(Space::Global, false));
    let rows = Var::temporary("rows", Type::FLOAT.pointer().pointer_in(Space::Global, true));
    let tile =
        Var::new(VarInfo { storage: Storage::Group, ..(*Var::temporary("local", Type::FLOAT.array(8))).clone() });
    let min = Var::temporary("min", Type::INT);
    let floor =
        Expr::intrinsic("kernlift_floor", vec![min.get().cast(&Type::LONG), Expr::number(2, Type::LONG)], Type::LONG);
    let inner = vec![
        StmtKind::Declare(tile.clone(), None).into(),
        Stmt::assign(tile.get().index(&min), tile.get().index(0) / Expr::float(0.1, Type::DOUBLE).cast(&Type::FLOAT)),
    ];
    let body = vec![
        Stmt::declare(&min, Expr::intrinsic("local_id", vec![0.into()], Type::INT)),
        Stmt::when(min.get().below(8), inner),
        Stmt::run("barrier", Vec::new()),
        Stmt::run("atomic_max", vec![total.get(), floor]),
    ];
    let printed = print_device(&[&module(RoutineKind::Kernel, &[&total, &rows], body)], &Options::default(), &place);
    let start = "#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable\n#pragma OPENCL FP_CONTRACT OFF\n";
    let end = "/* a.c:3: Ends a * / comment?? / */
__kernel void run(__global long *total, __global const long *rows)
{
    __local float local_[8] __attribute__((aligned(16)));
    int min_ = (int)get_local_id(0);
    if (min_ < 8) {
        local_[min_] = local_[0] / 0.1f;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atom_max(total, kernlift_floor(min_, 2));
}
";
    assert!(printed.text.starts_with(start) && printed.text.ends_with(end), "{}", printed.text);
    assert!(printed.text.contains("long kernlift_floor(long a, long b)"));
    assert!(!printed.needs_double && printed.uses_float && printed.uses_float_divide_or_sqrt);
}

#[test]
fn launchers_wrap_long_lines_and_hide_nothing_that_they_use() {
    let global =
        Var::new(VarInfo { storage: Storage::Global { external: true }, ..(*Var::temporary("n", Type::INT)).clone() });
    let (n, idle) = (Var::temporary("n", Type::INT), Var::temporary("idle", Type::INT));
    let axis =
        |count: Expr| Expr::new(crate::ir::ExprKind::Aggregate(vec![count, 1.into()]), Type::Named("kernlift_axis"));
    let axes = vec![axis(n.get().cast(&Type::LONG)), axis(global.get().cast(&Type::LONG) * &n)];
    let axes = Expr::new(crate::ir::ExprKind::Aggregate(axes), Type::Named("kernlift_axis").array(2));
    let text = Expr::text("a \"name\"??! that is long enough to fill most of the line by itself");
    let body = vec![Stmt::run("kernlift_touch", vec![text, n.get().address(), axes])];
    let printed = print_host(&[&module(RoutineKind::Host(Linkage::External), &[&n, &idle], body)], &place);
    let end = r#"{
    (void)idle;
    kernlift_touch("a \"name\"?\?! that is long enough to fill most of the line by itself", &n_2,
                   (kernlift_axis[]){{n_2, 1}, {(long)n * n_2, 1}});
}
"#;
    assert!(
        printed.text.starts_with("void run(int n_2, int idle);") && printed.text.ends_with(end),
        "{}",
        printed.text
    );
    assert_eq!(Vec::from_iter(&printed.identifiers), ["idle", "kernlift_axis", "kernlift_touch", "n", "n_2", "run"]);
}

#[test]
fn messages_and_arguments_use_the_users_c() {
    let (a, i) = (Var::temporary("a", Type::FLOAT.array(4).array(3)), Var::temporary("i", Type::INT));
    let root = Expr::new(crate::ir::ExprKind::Math("sqrt", vec![a.get().index(i.get() + 1).index(0)]), Type::FLOAT);
    assert_eq!((root * (i.get() - 1)).to_string(), "sqrtf(a[i + 1][0]) * (i - 1)");
    assert_eq!(Type::FLOAT.array(4).pointer_in(Space::Private, true).to_string(), "const float (*)[4]");
    assert_eq!(print_host_args(&[a.get().address(), a.get().offset(0), i.get().cast(&Type::LONG)]), "&a, a, i");
}
