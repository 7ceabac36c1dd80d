//! Makes a kernel of a body, and the host's call that launches it. The body's free variables become the arguments.

use std::collections::{BTreeMap, BTreeSet};

use super::{Output, device};
use crate::analysis::{Array, ArrayId};
use crate::base::Span;
use crate::ir::{Expr, ExprKind, Routine, RoutineKind, Space, Stmt, StmtKind, Type, Var, free_vars};
use crate::plan::Nest;

/// The lowering of one nest.
pub struct Builder<'o> {
    pub output: &'o mut Output,
    pub nest: &'o Nest,
    /// The host's handle of each array.
    pub handles: BTreeMap<ArrayId, Var>,
    /// Host code that runs once, after the arrays are bound.
    pub allocations: Vec<Stmt>,
    /// Kernel variables that are not the host's own, and the `kernlift_arg` that each is.
    pub arguments: BTreeMap<Var, Expr>,
    /// A flag that kernels raise to send the call to the host, and its handle.
    pub alarm: Option<(Var, Var)>,
    /// The host's flag that tells repeated grids to run backward.
    pub is_backward: Option<Var>,
    /// The code being lowered is inside a loop of the host.
    pub is_repeated: bool,
    /// The arrays that the kernels being lowered take as aligned, where they are.
    pub aligned: BTreeSet<ArrayId>,
}

/// A kernel's name, then the count and list of its arguments, as a launch takes them.
#[derive(Clone)]
pub struct Compiled {
    pub name: Expr,
    pub args: [Expr; 2],
}

pub fn host_min(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
    Expr::intrinsic("kernlift_min", vec![a.into(), b.into()], Type::LONG)
}

pub fn host_max(a: impl Into<Expr>, b: impl Into<Expr>) -> Expr {
    Expr::intrinsic("kernlift_max", vec![a.into(), b.into()], Type::LONG)
}

pub fn list(element: Type, items: Vec<Expr>) -> Expr {
    match items.len() {
        0 => Expr::number(0, element.pointer()),
        count => Expr::new(ExprKind::Aggregate(items), element.array(count as u64)),
    }
}

pub fn size_of(ty: &Type) -> Expr {
    Expr::number(ty.size().unwrap_or(0).into(), Type::INT)
}

/// The statement that ends the attempt unless `success` holds.
pub fn or_give_up(success: Expr) -> Stmt {
    Stmt::when(!success, vec![StmtKind::Return(None).into()])
}

fn argument(name: &'static str, args: Vec<Expr>) -> Expr {
    Expr::intrinsic(name, args, Type::Named("kernlift_arg"))
}

fn by_value(var: &Var) -> Expr {
    argument("kernlift_value", vec![var.get().address(), size_of(&var.ty)])
}

impl Output {
    /// A call of a runtime function that takes the `kernlift_call` first.
    pub fn runtime(&self, name: &'static str, args: Vec<Expr>, ty: Type) -> Expr {
        Expr::intrinsic(name, [vec![self.call.get()], args].concat(), ty)
    }

    /// The same for one without a result.
    pub fn tell(&self, name: &'static str, args: Vec<Expr>) -> Stmt {
        StmtKind::Run(self.runtime(name, args, Type::Void)).into()
    }

    /// The same for one that can end the attempt.
    pub fn attempt(&self, name: &'static str, args: Vec<Expr>) -> Stmt {
        or_give_up(self.runtime(name, args, Type::INT))
    }

    pub fn require(&self, holds: Expr, otherwise: &str) -> Stmt {
        self.attempt("kernlift_require", vec![holds, Expr::text(otherwise)])
    }
}

impl Builder<'_> {
    /// The name of one of the kernels that the current part becomes.
    pub fn name(&self, role: &str) -> String {
        let part = if self.output.parts > 1 { self.output.parts.to_string() } else { String::new() };
        // A device's compiler need not take other letters.
        let ascii = |letter: char| {
            if letter.is_ascii() && letter != '$' { letter.into() } else { format!("u{:x}", u32::from(letter)) }
        };
        let name: String = self.output.name.chars().map(ascii).collect();
        format!("{name}_kernel{part}{}{role}", if role.is_empty() { "" } else { "_" })
    }

    /// Device memory: the kernels' pointer to it, and the host's statement that gets it and handle.
    pub fn scratch(&mut self, name: &str, element: Type, count: Expr, zeroed: bool) -> (Var, Stmt, Var) {
        let handle = Var::temporary(name, Type::Named("kernlift_scratch").pointer());
        let args = vec![count * size_of(&element), i32::from(zeroed).into()];
        let allocation = Stmt::declare(&handle, self.output.runtime("kernlift_scratch_of", args, handle.ty.clone()));
        let pointer = Var::temporary(name, element.pointer_in(Space::Global, false));
        self.arguments.insert(pointer.clone(), argument("kernlift_scratch_buffer", vec![handle.get()]));
        (pointer, allocation, handle)
    }

    /// The first and the end byte of an array's window, on the host.
    pub fn window(&self, array: ArrayId) -> [Expr; 2] {
        let own = &self.nest.pointers.arrays[array];
        if let Some((_, length)) = self.nest.temporaries.iter().find(|(var, _)| *own == Array::Host(var.clone())) {
            return [0.into(), host_max(length, 1).cast(&Type::LONG) * size_of(own.element())];
        }
        ["kernlift_first", "kernlift_end"]
            .map(|name| Expr::intrinsic(name, vec![self.handles[&array].get()], Type::LONG))
    }

    /// A kernel variable that starts with the value of one of the host's.
    pub fn value_of(&mut self, host: &Var, name: String) -> Var {
        let var = Var::temporary(name, host.ty.clone());
        self.arguments.insert(var.clone(), by_value(host));
        var
    }

    /// The statement by which a kernel sends the call to the host.
    pub fn raise_alarm(&mut self) -> Stmt {
        let (pointer, handle) = self.alarm.take().unwrap_or_else(|| {
            let (pointer, allocation, handle) = self.scratch("alarm", Type::INT, 1.into(), true);
            self.allocations.push(allocation);
            (pointer, handle)
        });
        self.alarm = Some((pointer.clone(), handle));
        Stmt::run("atomic_or", vec![pointer.get(), 1.into()])
    }

    /// Reads element `index` of a scratch buffer into a variable.
    pub fn fetch(&self, into: &Var, handle: &Var, index: Expr, purpose: &str) -> Stmt {
        let args = vec![
            into.get().address(),
            handle.get(),
            index * size_of(&into.ty),
            size_of(&into.ty),
            Expr::symbol(purpose, Type::INT),
        ];
        self.output.attempt("kernlift_fetch", args)
    }

    /// A kernel's statements that store these variables, and the host's that fetch them.
    pub fn results<'v>(&mut self, vars: impl IntoIterator<Item = &'v Var>) -> (Vec<Stmt>, Vec<Stmt>) {
        let both = |var: &Var| {
            let (result, allocation, handle) =
                self.scratch(&format!("{}_result", var.name), var.ty.clone(), 1.into(), false);
            self.allocations.push(allocation);
            (Stmt::assign(result.get().index(0), var), self.fetch(var, &handle, 0.into(), "KERNLIFT_RESULT"))
        };
        vars.into_iter().map(both).unzip()
    }

    /// Tells the estimate of steps that the device takes one after another, within its launches.
    pub fn in_turn(&self, steps: Expr) -> Stmt {
        StmtKind::Run(self.output.runtime("kernlift_in_turn", vec![steps.cast(&Type::DOUBLE)], Type::Void)).into()
    }

    /// `first` are parameters that the runtime itself passes.
    pub fn compile(&mut self, role: &str, summary: &str, span: Span, first: &[Var], mut body: Vec<Stmt>) -> Compiled {
        let pointers = &self.nest.pointers;
        let (mut params, mut args, mut prologue) = (first.to_vec(), Vec::new(), Vec::new());
        for var in free_vars(&body).into_iter().filter(|var| var.constant.is_none() && !first.contains(var)) {
            if var.storage == crate::ir::Storage::Group {
                continue;
            }
            let array = self.nest.arrays.iter().find(|array| pointers.arrays[array.id] == Array::Host(var.clone()));
            let Some(array) = array else {
                args.push(self.arguments.get(&var).cloned().unwrap_or_else(|| by_value(&var)));
                params.push(var);
                continue;
            };
            let buffer = Var::temporary(format!("{}_buffer", var.name), Type::UCHAR.pointer_in(Space::Global, false));
            let base = Var::temporary(format!("{}_base", var.name), Type::LONG);
            let (mut start, mut kind) = (buffer.get().offset(&base), "kernlift_buffer");
            if self.aligned.contains(&array.id) {
                start = Expr::intrinsic("kernlift_aligned", vec![start], buffer.ty.clone());
                kind = "kernlift_aligned_buffer";
            }
            start = start.cast(&var.ty);
            params.extend([buffer, base]);
            args.push(argument(kind, vec![self.handles[&array.id].get()]));
            if array.is_null_tested {
                let is_given = Var::temporary(format!("{}_is_given", var.name), Type::INT);
                start = Expr::select(is_given.get(), start, Expr::number(0, var.ty.clone()));
                args.push(argument(
                    "kernlift_value",
                    vec![list(Type::INT, vec![var.get().differs(0)]), size_of(&Type::INT)],
                ));
                params.push(is_given);
            }
            prologue.push(Stmt::declare(&var, start));
        }
        body.splice(0..0, prologue);
        device::give_address_spaces(&mut body, pointers);
        let name = self.name(role);
        let routine = Routine {
            name: name.clone(),
            kind: RoutineKind::Kernel,
            summary: summary.into(),
            span,
            result: Type::Void,
            params,
            body,
        };
        self.output.device.routines.push(routine);
        Compiled { name: Expr::text(name), args: [(args.len() as i32).into(), list(Type::Named("kernlift_arg"), args)] }
    }

    pub fn launch_groups(&self, kernel: Compiled, groups: Expr, size: Expr) -> Stmt {
        self.output.attempt("kernlift_groups", [vec![kernel.name, groups, size], kernel.args.to_vec()].concat())
    }

    pub fn group_size(&self, role: &str, wanted: impl Into<Expr>) -> Expr {
        let args = vec![Expr::text(self.name(role)), wanted.into(), 0.into()];
        self.output.runtime("kernlift_group_size", args, Type::LONG)
    }
}
