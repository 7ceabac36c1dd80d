//! Launchers for kernels that the user wrote.

use super::launch::{list, size_of};
use super::{Output, bind, launcher};
use crate::base::{Code, Diagnostic, FloatMode, Options, Span};
use crate::front::opencl::{is_same, is_same_array};
use crate::ir::{
    Argument, Callee, Expr, ExprKind, Mark, Module, Offload, OwnKernel, OwnProgram, Report, RoutineKind, Signature,
    Stmt, StmtKind, Type, Var, rewrite_stmts,
};
use crate::plan::OwnPlan;

pub fn lower(mark: &Mark, kernel: &OwnKernel, own: &OwnPlan, options: &Options) -> (Offload, Report) {
    let (plan, mut output) = (&own.plan, Output::new(mark));
    let mut code = bind::nest(&mut output, &plan.nests[0]);
    let is_handle = |var: &&Var| var.ty == Type::Named("kernlift_array").pointer();
    let handles: Vec<Var> = code.iter().filter_map(Stmt::declared).filter(is_handle).cloned().collect();
    let is_release = |stmt: &Stmt| {
        matches!(&stmt.kind, StmtKind::Run(Expr { kind: ExprKind::Intrinsic("kernlift_release", _), .. }))
    };
    let end = code.iter().rposition(is_release).unwrap_or(code.len());
    code.splice(end..end, launch(&output, mark, kernel, own, &handles));

    let (mut host, dispatch) = launcher::launchers(&output, plan, &[code]);
    for routine in host.routines.iter_mut().filter(|_| !kernel.has_body) {
        rewrite_stmts(&mut routine.body, &mut |stmt| match &stmt.kind {
            StmtKind::Call { callee: Callee::External(name), .. } if *name == plan.function.name => Vec::new(),
            StmtKind::Return(Some(Expr { kind: ExprKind::Intrinsic("kernlift_commit", call), .. })) => {
                vec![Stmt::run("kernlift_has_no_original", call.clone()), stmt]
            }
            _ => vec![stmt],
        });
    }
    let device = Module { own: Some(kernel.program.clone()), ..Module::default() };
    let is_exact = options.float_mode == FloatMode::Strict;
    let offload =
        Offload { name: output.name, span: plan.function.span, dispatch, device, host, needs: output.needs, is_exact };
    (offload, Report { nests: vec![plan.nests[0].report.clone()], ..Report::default() })
}

fn launch(output: &Output, mark: &Mark, kernel: &OwnKernel, own: &OwnPlan, handles: &[Var]) -> Vec<Stmt> {
    let argument = |name, args| Expr::intrinsic(name, args, Type::Named("kernlift_arg"));
    let by_value = |value: Expr| argument("kernlift_value", vec![value.clone().address(), size_of(&value.ty)]);
    let constant =
        |value: Expr| argument("kernlift_value", vec![list(value.ty.clone(), vec![value.clone()]), size_of(&value.ty)]);
    let cell = Var::temporary("result_cell", Type::Named("kernlift_scratch").pointer());
    let mut args = Vec::new();
    for (each, array) in &own.arguments {
        args.extend(match each {
            Argument::Value(value) => vec![by_value(value.clone())],
            Argument::Local(bytes) => vec![argument("kernlift_local", vec![bytes.clone()])],
            Argument::Array { .. } => {
                let crate::analysis::Array::Host(base) = &own.plan.nests[0].pointers.arrays[*array] else { continue };
                vec![argument("kernlift_buffer", vec![handles[*array].get()]), constant(base.get().differs(0))]
            }
            Argument::Result => vec![
                argument("kernlift_scratch_buffer", vec![cell.get()]),
                constant(Expr::number(0, Type::LONG)),
                constant(1.into()),
            ],
        });
    }
    let range: Vec<Expr> = own.range.iter().map(Var::get).collect();
    args.extend(range.iter().filter(|_| kernel.is_guarded).cloned().map(by_value));

    let integers = |values| list(Type::Named("kernlift_int"), values);
    let sizes = &mark.clauses.group;
    let group =
        (0..range.len()).filter(|_| !sizes.is_empty()).map(|at| (sizes.get(at).copied().unwrap_or(1) as i32).into());
    let grid =
        vec![Expr::text(&kernel.name), (range.len() as i32).into(), integers(range.clone()), integers(group.collect())];
    let passed = vec![(args.len() as i32).into(), list(Type::Named("kernlift_arg"), args)];
    let queue =
        output.attempt(if kernel.is_guarded { "kernlift_map" } else { "kernlift_ndrange" }, [grid, passed].concat());
    let Some(result) = &own.result else { return vec![queue] };
    let allocation = output.runtime("kernlift_scratch_of", vec![size_of(&result.ty), 1.into()], cell.ty.clone());
    let purpose = Expr::symbol("KERNLIFT_RESULT", Type::INT);
    let fetch = vec![result.get().address(), cell.get(), 0.into(), size_of(&result.ty), purpose];
    vec![Stmt::declare(&cell, allocation), queue, output.attempt("kernlift_fetch", fetch)]
}

/// Puts the user's file in the place of the generated kernels, if it has each of them with the same parameters.
pub fn replace(offload: &mut Offload, program: &OwnProgram, signatures: &[Signature]) -> Result<(), Diagnostic> {
    for routine in offload.device.routines.iter().filter(|routine| routine.kind == RoutineKind::Kernel) {
        let agrees = |own: &Type, wanted: &Type| match (own.as_pointer(), wanted.as_pointer()) {
            (Some(own), Some(wanted)) => {
                own.space == wanted.space
                    && (is_same_array(&own.target, &wanted.target) || own.target.size() == wanted.target.size())
            }
            _ => is_same(own, wanted) || *wanted == Type::BOOL && own.is_int(),
        };
        let is_match = |own: &Signature| {
            own.params.len() == routine.params.len()
                && own.params.iter().zip(&routine.params).all(|(own, wanted)| agrees(&own.ty, &wanted.ty))
        };
        let why = match signatures.iter().find(|own| own.name == routine.name) {
            Some(own) if is_match(own) => continue,
            Some(_) => format!("`{}` in {} lacks the parameters that the launcher passes", routine.name, program.file),
            None => format!("{} defines no kernel `{}`, which the launcher needs", program.file, routine.name),
        };
        let help = "drop the `source` clause, run `kernlift eject` again, and carry your changes over";
        return Err(Diagnostic::error(Code::OwnKernel, Span::NONE, why).help(help));
    }
    offload.device = Module { own: Some(program.clone()), ..Module::default() };
    Ok(())
}
