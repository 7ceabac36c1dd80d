//! The reasons why something stays on the host, in the user's words.

use std::sync::Arc;

use super::context::{Context, Value};
use super::ctype::{Access, CType};
use crate::base::{Code, Diagnostic};
use crate::ir::{Expr, ExprKind, StmtKind, Unsupported};

pub type Why = Arc<Unsupported>;

const MOVE_OUT: &str = "move it out of the loop; host code may stand before and after an offloaded loop";

fn why(code: Code, reason: impl Into<String>, help: impl Into<String>) -> Why {
    Arc::new(Unsupported { code, reason: reason.into(), help: help.into() })
}

/// `what` is a noun phrase.
pub fn construct(what: &str) -> Why {
    why(Code::UnsupportedConstruct, format!("{what} cannot run on a device"), MOVE_OUT)
}

pub fn string() -> Why {
    let help = "for a table of characters, declare a `static const char` array";
    why(Code::UnsupportedConstruct, Unsupported::STRING, help)
}

pub fn goto(label: &str) -> Why {
    let reason = format!("`goto {label}` jumps backwards or into a block");
    why(Code::UnsupportedConstruct, reason, "use a loop, `break` or a jump to a later label of an enclosing block")
}

pub fn function_address(name: &str) -> Why {
    let reason = format!("the address of `{name}` is taken, and a device has no function pointers");
    why(Code::UnsupportedConstruct, reason, format!("call `{name}` by its name"))
}

pub fn indirect_call(callee: &str) -> Why {
    let reason = format!("`{callee}` is called through a pointer, and a device has no function pointers");
    why(Code::HostCall, reason, "call the function by its name, or choose among the functions with `switch`")
}

pub fn recursion(name: &str) -> Why {
    why(
        Code::Recursion,
        format!("`{name}` is recursive, and a device has no call stack"),
        format!("rewrite `{name}` as a loop"),
    )
}

pub fn mismatched_call(name: &str) -> Why {
    let reason = format!("`{name}` takes a varying number of arguments, or this call does not match its definition");
    why(Code::HostCall, reason, format!("give `{name}` one prototype with a fixed list of parameters"))
}

pub fn unreadable_callee(name: &str, error: &Diagnostic) -> Why {
    why(error.code, format!("in `{name}`, {}", error.message), error.help.as_deref().unwrap_or(MOVE_OUT))
}

pub fn conflicting_types(name: &str) -> Why {
    why(
        Code::UnsupportedType,
        format!("`{name}` has different types in different files"),
        "declare it once, in a header",
    )
}

pub fn too_large(what: &str) -> Why {
    why(Code::TooLarge, format!("{what} is too large"), "fill an array at run time instead")
}

pub fn reason_of(expr: &Expr) -> Option<Why> {
    if let ExprKind::Unsupported(why, _) = &expr.kind { Some(why.clone()) } else { None }
}

impl Context<'_> {
    pub fn host_value(&mut self, why: Why, operands: Vec<Expr>, ty: CType) -> Value {
        Value { expr: Expr::new(ExprKind::Unsupported(why, operands), self.lower(&ty)), ty }
    }

    pub fn host_statement(&mut self, why: Why, operands: Vec<Expr>) {
        self.emit(StmtKind::Unsupported(why, operands));
    }

    /// Why a value of this type keeps code on the host.
    pub fn type_reason(&mut self, ty: &CType, value: &Expr) -> Why {
        let name = match self.lower(ty) {
            crate::ir::Type::Unsupported(name) => name.to_string(),
            _ => self.describe(ty),
        };
        let help = match ty.access {
            Access::Plain if ty.is_long_double() => "use `double`, and write literals without `L`",
            Access::Plain => "use integer types of up to 64 bits, `float`, `double` and structs of them",
            Access::Volatile => "remove `volatile`, or copy the value to a plain variable before the loop",
            Access::Atomic => "remove `_Atomic`: kernlift makes updates atomic on the device where they need it",
            Access::BitField(_) => "use a whole integer member, with shifts and masks",
        };
        let subject = user_name(value).map_or("a value here".into(), |name| format!("`{name}`"));
        let verb = if name.starts_with("a ") || name.starts_with("an ") { "is" } else { "has the type" };
        why(Code::UnsupportedType, format!("{subject} {verb} {name}, which a device does not support"), help)
    }

    /// The result of an operation that a device cannot do on these operands.
    pub fn host_operation(&mut self, operands: Vec<Value>, ty: CType) -> Value {
        let is_odd = |value: &&Value| !value.expr.ty.is_scalar();
        let why = match operands.iter().find(is_odd) {
            Some(odd) => reason_of(&odd.expr).unwrap_or_else(|| self.type_reason(&odd.ty, &odd.expr)),
            None if !ty.is_arithmetic() || ty.access != Access::Plain => self.type_reason(&ty, &0.into()),
            None => construct("this operation"),
        };
        self.host_value(why, operands.into_iter().map(|value| value.expr).collect(), ty)
    }
}

fn user_name(place: &Expr) -> Option<String> {
    match &place.kind {
        ExprKind::Var(var) => Some(var.name.clone()),
        ExprKind::Index(base, _) => Some(format!("{}[...]", user_name(base)?)),
        ExprKind::Field(base, position) => Some(base.ty.fields().get(*position)?.name.clone()),
        _ => None,
    }
}
