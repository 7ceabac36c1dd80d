//! What keeps statements off every device.

mod bulk;

use super::branches::without_failures;
use super::effects::loads;
use super::memory::is_block_function;
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Callee, Expr, ExprKind, Function, Stmt, StmtKind, Storage, Type, Unsupported, each_expr, each_stmt};

/// The first thing in these normalised statements that no device can run.
pub fn device_obstacle(stmts: &[Stmt]) -> Option<Diagnostic> {
    let mut search = Search::default();
    first(stmts, &mut |stmt| search.host_only(stmt, true).or_else(|| untraceable_pointer(stmt)))
        .or_else(|| bulk::excess(stmts))
}

/// Whether a launcher can run this statement itself. Unlike a kernel, it has the host's addresses, and may store them.
pub fn suits_launcher(stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::Assign(place, value) if place.ty.is_pointer() && place.is_indirect() => {
            // A launcher has its own copy of a constant table.
            !value.any(&|part| part.as_var().is_some_and(|var| var.constant.is_some() && !var.ty.is_scalar()))
                && Search::default().host_only(stmt, true).is_none()
        }
        _ => device_obstacle(std::slice::from_ref(stmt)).is_none(),
    }
}

fn first(stmts: &[Stmt], check: &mut dyn FnMut(&Stmt) -> Option<Diagnostic>) -> Option<Diagnostic> {
    let mut found = None;
    each_stmt(stmts, &mut |stmt| found = found.take().or_else(|| check(stmt)));
    found
}

/// Remembers the functions that hold no obstacle, so that a call graph is walked once.
#[derive(Default)]
pub struct Search {
    cleared: Vec<*const Function>,
}

impl Search {
    /// Why `helper` cannot run on a device even as a part of a function of `unit`.
    pub fn in_helper(&mut self, helper: &Function, unit: u32) -> Option<Diagnostic> {
        if self.cleared.contains(&(helper as _)) {
            return None;
        }
        let found = first(&without_failures(&helper.body), &mut |stmt| match &stmt.kind {
            StmtKind::Call { callee: Callee::Defined(inner), .. } => {
                self.in_helper(inner, unit).or_else(|| self.in_exprs(stmt))
            }
            _ => self.host_only(stmt, false),
        });
        let found = found.or_else(|| hidden_state(helper, unit)).or_else(|| {
            let message = format!("`{}` has a `goto` that jumps backward or into a block", helper.name);
            let help = "write the jump as a loop, `break` or `return`";
            helper.has_goto.then(|| Diagnostic::error(Code::UnsupportedConstruct, helper.span, message).help(help))
        });
        self.cleared.extend(found.is_none().then_some(helper as *const _));
        found
    }

    /// `is_normal` says that inlining and the expansion of block copies have been tried.
    fn host_only(&mut self, stmt: &Stmt, is_normal: bool) -> Option<Diagnostic> {
        match &stmt.kind {
            StmtKind::Unsupported(what, _) => Some(unsupported(what, stmt.span)),
            StmtKind::Call { callee: Callee::External(name), .. }
                if is_normal || !(is_block_function(name) || super::outputs::has_output(name)) =>
            {
                Some(library_call(name, stmt.span))
            }
            StmtKind::Call { callee: Callee::Defined(helper), .. } => {
                let cause = self.in_helper(helper, stmt.span.unit).unwrap_or_else(|| {
                    let message = format!("`{}` is too large to copy into a kernel", helper.name);
                    Diagnostic::error(Code::TooLarge, helper.span, message).help("mark the loops inside it instead")
                });
                Some(through_call(helper, stmt.span, cause))
            }
            _ => self.in_exprs(stmt),
        }
    }

    fn in_exprs(&mut self, stmt: &Stmt) -> Option<Diagnostic> {
        stmt.exprs().into_iter().find_map(|expr| self.in_expr(expr, stmt.span))
    }

    fn in_expr(&mut self, expr: &Expr, around: Span) -> Option<Diagnostic> {
        let span = expr.span.or(around);
        if let ExprKind::Unsupported(what, _) = &expr.kind {
            return Some(unsupported(what, span));
        }
        let inner = expr.operands().into_iter().find_map(|operand| self.in_expr(operand, span));
        inner.or_else(|| match (&expr.kind, expr.ty.innermost()) {
            (_, Type::Unsupported(words)) => {
                let message = format!("the type of `{expr}` is {words}, which no device has");
                let help = "copy the value to a plain integer, `float` or `double` outside the loop";
                Some(Diagnostic::error(Code::UnsupportedType, span, message).help(help))
            }
            (ExprKind::Call(helper, _), _) => Some(through_call(helper, span, self.in_pure(helper)?)),
            _ => None,
        })
    }

    /// A pure helper stays a function on the device, so nothing in it is lowered.
    fn in_pure(&mut self, helper: &Function) -> Option<Diagnostic> {
        if self.cleared.contains(&(helper as _)) {
            return None;
        }
        let found = first(&helper.body, &mut |stmt| match &stmt.kind {
            StmtKind::DeclareArray(var, _) => {
                let message = format!("the length of `{}` is known only at run time", var.name);
                Some(
                    Diagnostic::error(Code::UnsupportedConstruct, stmt.span, message).help("give it a constant length"),
                )
            }
            _ => None,
        });
        found.or_else(|| self.in_helper(helper, helper.span.unit))
    }
}

fn unsupported(what: &Unsupported, span: Span) -> Diagnostic {
    Diagnostic::error(what.code, span, &what.reason).help(&what.help)
}

fn through_call(helper: &Function, call: Span, cause: Diagnostic) -> Diagnostic {
    let message = format!("`{}` cannot run on a device", helper.name);
    let (at, why) = cause.labels.last().cloned().unwrap_or((cause.span, cause.message));
    Diagnostic { help: cause.help, ..Diagnostic::error(cause.code, call, format!("{message}: {why}")).label(at, why) }
}

/// A variable of the helper's that the launcher cannot name.
fn hidden_state(helper: &Function, unit: u32) -> Option<Diagnostic> {
    let mut found = None;
    each_expr(&helper.body, &mut |expr| {
        let Some(var) = expr.as_var().filter(|var| var.constant.is_none() && found.is_none()) else { return };
        let message = match var.storage {
            Storage::Static => format!("`{}` keeps its value between calls of `{}`", var.name, helper.name),
            Storage::Global { external: false } if var.span.unit != unit => {
                format!("`{}` is private to another file", var.name)
            }
            _ => return,
        };
        let help = format!("pass `{}` as a parameter, or make it a `const` table of numbers", var.name);
        found = Some(Diagnostic::error(Code::HostCall, expr.span.or(helper.span), message).help(help));
    });
    found
}

/// Names, what they do, and what to try.
const LIBRARY: &[(&str, &str, &str)] = &[
    (
        "printf fprintf vprintf vfprintf puts fputs putchar putc fputc perror fflush fwrite fread fopen fclose fseek \
         scanf fscanf getchar getc fgetc fgets getline read write open close",
        "does input or output",
        "store the values in an array, and do the input or output before or after the loop",
    ),
    (
        "rand srand random srandom drand48 lrand48 mrand48 srand48 arc4random arc4random_uniform",
        "draws from one hidden sequence, in order",
        "fill an array with the numbers before the loop, or compute each from the index with a generator of your own",
    ),
    (
        "malloc calloc realloc free aligned_alloc posix_memalign alloca strdup",
        "manages the host's memory",
        "allocate once before the loop, or use a local array",
    ),
    (
        "clock time gettimeofday clock_gettime timespec_get omp_get_wtime MPI_Wtime",
        "reads the host's clock",
        "time the whole loop from outside",
    ),
    (
        "exit _Exit abort longjmp",
        "leaves the program's normal flow",
        "use `assert`, or set a flag and test it afterwards",
    ),
    (
        "omp_get_thread_num omp_get_num_threads pthread_self",
        "depends on the host's threads",
        "derive the value from the loop's counter, or use a local variable",
    ),
    ("memmove", "may copy between ranges that overlap", "use `memcpy` if they never do, or write the loop"),
];

fn library_call(name: &str, span: Span) -> Diagnostic {
    let plain = name.trim_start_matches("__builtin_").trim_start_matches('_').trim_end_matches("_chk");
    let known = LIBRARY.iter().find(|entry| entry.0.split(' ').any(|known| known == name || known == plain));
    let (_, reason, help) = known.unwrap_or(&(
        "",
        "has no body that kernlift can see",
        "name the file that defines it on the command line, or move the call out of the loop",
    ));
    Diagnostic::error(Code::HostCall, span, format!("`{name}` {reason}")).help(*help)
}

fn untraceable_pointer(stmt: &Stmt) -> Option<Diagnostic> {
    let target = if let StmtKind::Assign(place, _) = &stmt.kind { Some(place) } else { None };
    let refuse = |code, place: &Expr, what: &str, help: &str| {
        Diagnostic::error(code, place.span.or(stmt.span), format!("`{place}` {what}")).help(help)
    };
    if let Some(place) = target.filter(|place| place.ty.is_pointer() && place.is_indirect()) {
        let what = "is set to a pointer, and a device's addresses mean nothing to the host";
        return Some(refuse(Code::UnknownPointer, place, what, "store an index instead"));
    }
    let by_member = "copy the members that you need, one by one";
    let mut copied = stmt.exprs().into_iter().flat_map(loads).filter(|place| matches!(place.ty, Type::Record(_)));
    copied.find_map(|place| {
        if place.ty.holds(&Type::is_pointer) {
            Some(refuse(Code::UnknownPointer, place, "holds a pointer and is copied as a whole", by_member))
        } else if place.ty.holds(&|ty| matches!(ty, Type::Unsupported(_))) {
            Some(refuse(Code::UnsupportedType, place, "has a member that no device has, and is copied", by_member))
        } else {
            None
        }
    })
}
