//! The functions that the user's code calls. Each runs its region as a transaction, as `kernlift.h` describes.

use super::{Output, memory, steering};
use crate::base::Span;
use crate::ir::{
    Callee, Dispatch, Expr, ExprKind, Guarded, Linkage, Loop, Module, Routine, RoutineKind, Stmt, StmtKind, Storage,
    Type, Var, VarInfo, free_vars, rewrite_exprs, rewrite_stmts,
};
use crate::normalise::zero;
use crate::plan::{GROUP_WORK, NEST, Plan, Region, reach_by_pointer};

/// The name of a mark's `kernlift_mark`.
pub fn mark_object(mark: &str) -> String {
    format!("{mark}_kernlift_mark")
}

pub fn launchers(output: &Output, plan: &Plan, nests: &[Vec<Stmt>]) -> (Module, Dispatch) {
    let mut module = Module::default();
    let mut guards = Vec::new();
    for (at, region) in plan.regions.iter().enumerate() {
        let mut body = region.body.clone();
        rewrite_stmts(&mut body, &mut |stmt| match &stmt.kind {
            StmtKind::Run(Expr { kind: ExprKind::Intrinsic(NEST, args), .. }) => {
                let code = args[0].as_int().and_then(|at| nests.get(at as usize)).cloned();
                vec![StmtKind::Block(None, code.unwrap_or_default()).into()]
            }
            _ => vec![stmt],
        });
        rewrite_exprs(&mut body, &mut |part| {
            if let ExprKind::Intrinsic(GROUP_WORK, _) = part.kind {
                *part = output.runtime("kernlift_size", vec![Expr::text(GROUP_WORK)], Type::LONG);
            }
        });
        let stem = if at == 0 { output.name.clone() } else { format!("{}_part{}", output.name, at + 1) };
        let launcher = Launcher { output, name: format!("{stem}_kernlift"), span: region.span };
        if plan.is_whole_function {
            module.routines.extend(launcher.for_calls(plan, body));
            return (module, Dispatch::Calls { launcher: launcher.name });
        }
        let (routines, args) = launcher.for_statements(region, body);
        module.routines.extend(routines);
        guards.push(Guarded { statements: region.span, launcher: launcher.name, args });
    }
    (module, Dispatch::Inside(guards))
}

struct Launcher<'o> {
    output: &'o Output,
    name: String,
    span: Span,
}

impl Launcher<'_> {
    fn routine(
        &self,
        name: String,
        summary: &str,
        linkage: Linkage,
        result: Type,
        params: Vec<Var>,
        body: Vec<Stmt>,
    ) -> Routine {
        Routine {
            name,
            kind: RoutineKind::Host(linkage),
            summary: summary.into(),
            span: self.span,
            result,
            params,
            body,
        }
    }

    /// The function that makes one attempt, and the one with this name that drives it and says whether it committed.
    fn transaction(&self, name: String, summary: &str, params: Vec<Var>, mut body: Vec<Stmt>) -> [Routine; 2] {
        let mut unused = crate::ir::declared_vars(&body);
        crate::ir::each_expr(&body, &mut |expr| _ = expr.as_var().map(|var| unused.remove(var)));
        rewrite_stmts(&mut body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare(var, None) if unused.contains(var) => Vec::new(),
            // A variable's address may go to the runtime before it is set.
            StmtKind::Declare(var, None) => vec![Stmt::declare(var, zero(&var.ty))],
            _ => vec![stmt],
        });
        memory::route(self.output, &mut body);
        steering::mark(&mut body);
        // The user's declarations of parameters may name others that are not passed.
        let plain: Vec<Var> = params
            .iter()
            .map(|param| Var::new(VarInfo { spelling: None, has_vla_rows: false, ..(**param).clone() }))
            .collect();
        let attempt = self.routine(
            format!("{}_attempt", self.name),
            "the checks, transfers and launches",
            Linkage::Inlined,
            Type::Void,
            [vec![self.output.call.clone()], params].concat(),
            body,
        );

        let call = Var::temporary("call", Type::Named("kernlift_call"));
        let on_call = |name| Expr::intrinsic(name, vec![call.get().address()], Type::INT);
        let mark = Expr::symbol(mark_object(&self.output.name), Type::Named("kernlift_mark")).address();
        let run = StmtKind::Call {
            result: None,
            callee: Callee::External(attempt.name.clone()),
            args: [call.get().address()].into_iter().chain(plain.iter().map(Var::get)).collect(),
        };
        let repeat = Loop {
            test: Some(on_call("kernlift_attempt")),
            body: vec![run.clone().into()],
            step: Vec::new(),
            body_first: false,
        };
        let drive = vec![
            StmtKind::Declare(call.clone(), None).into(),
            Stmt::run("kernlift_begin", vec![call.get().address(), mark]),
            // In a copy of its own, a glance folds to a few instructions.
            Stmt::when(on_call("kernlift_glances"), vec![run.into()]),
            StmtKind::Loop(repeat).into(),
            StmtKind::Return(Some(on_call("kernlift_commit"))).into(),
        ];
        [attempt, self.routine(name, summary, Linkage::Static, Type::INT, plain, drive)]
    }

    /// The launcher itself is small, so that a compiler can still fit the original to each place that calls it.
    fn for_calls(&self, plan: &Plan, mut body: Vec<Stmt>) -> [Routine; 3] {
        let function = &plan.function;
        let result = (function.result != Type::Void).then(|| Var::temporary("result", function.result.clone()));
        let slot = result.as_ref().map(|result| result.copy_as(result.ty.clone().pointer()));
        rewrite_stmts(&mut body, &mut |stmt| match (&stmt.kind, &slot) {
            (StmtKind::Return(Some(value)), Some(slot)) => {
                vec![Stmt::assign(slot.get().index(0), value), StmtKind::Return(None).into()]
            }
            _ => vec![stmt],
        });
        body.pop_if(|last| matches!(last.kind, StmtKind::Return(None)));
        let used = crate::ir::free_vars(&body);
        let needed: Vec<&Var> = function.params.iter().filter(|param| used.contains(param)).collect();
        let params = slot.iter().chain(needed.iter().copied()).cloned().collect();
        let args =
            result.iter().map(|result| result.get().address()).chain(needed.iter().map(|param| param.get())).collect();
        let summary = "returns 0 to leave the call to the host";
        let [attempt, offload] = self.transaction(format!("{}_offload", self.name), summary, params, body);
        let is_done = Var::temporary("is_done", Type::INT);
        let tries =
            StmtKind::Call { result: Some(is_done.clone()), callee: Callee::External(offload.name.clone()), args };

        let original = StmtKind::Call {
            result: result.clone(),
            callee: Callee::External(function.name.clone()),
            args: function.params.iter().map(Var::get).collect(),
        };
        let mut body: Vec<Stmt> = result.iter().map(|result| Stmt::declare(result, zero(&result.ty))).collect();
        body.extend([StmtKind::Declare(is_done.clone(), None).into(), tries.into()]);
        let [suspend, resume, compare] =
            ["kernlift_suspend", "kernlift_resume", "kernlift_compare"].map(|name| Stmt::run(name, Vec::new()));
        body.push(Stmt::when(!is_done.get(), vec![suspend, original.into(), resume, compare]));
        body.extend(result.map(|result| StmtKind::Return(Some(result.get())).into()));
        let linkage = if function.is_static { Linkage::Static } else { Linkage::External };
        let summary = format!("{} on a device, or else as it is written", function.name);
        [
            attempt,
            offload,
            self.routine(self.name.clone(), &summary, linkage, function.result.clone(), function.params.clone(), body),
        ]
    }

    fn for_statements(&self, region: &Region, mut body: Vec<Stmt>) -> ([Routine; 2], Vec<Expr>) {
        let (mut params, mut args) = (Vec::new(), Vec::new());
        let is_nameable = |var: &Var| {
            matches!(var.storage, Storage::Global { .. }) || (var.constant.is_some() && !region.in_memory.contains(var))
        };
        for var in free_vars(&body).into_iter().filter(|var| !is_nameable(var) && *var != self.output.call) {
            // The launcher's own copy of the type is not the user's, so such a value can only be reached by address.
            let is_local_type = matches!(&var.ty, Type::Record(record) if record.spelling.is_none());
            let address = if matches!(var.ty, Type::Array(..)) { var.get().offset(0) } else { var.get().address() };
            if region.in_memory.contains(&var) {
                params.push(reach_by_pointer(&mut body, &var));
                args.push(address);
            } else if region.outputs.contains(&var) || is_local_type {
                let cell = Var::temporary(
                    format!("{}_cell", var.name.replace('.', "_")),
                    var.ty.clone().pointer_in(Default::default(), var.is_const),
                );
                body.insert(0, Stmt::declare(&var, cell.get().index(0)));
                body.extend(region.outputs.contains(&var).then(|| Stmt::assign(cell.get().index(0), &var)));
                args.push(if var.ty.is_pointer() { address.cast(&Type::Void.pointer()) } else { address });
                params.push(cell);
            } else if region.inputs.contains(&var) {
                args.push(var.get());
                params.push(var);
            } else {
                body.insert(0, Stmt::declare(&var, zero(&var.ty)));
            }
        }
        let summary = "runs these statements on a device, or returns 0 to leave them to the host";
        (self.transaction(self.name.clone(), summary, params, body), args)
    }
}
