//! Calls: the user's functions, the C library and the intrinsics.

use std::sync::Arc;

use super::dialect::Templates;
use super::expr::{Code, Level};
use super::{Printer, wrap};
use crate::base::identifiers;
use crate::ir::{Callee, Expr, Function, Type, math};

fn call(name: &str, args: &[String]) -> Code {
    Code::atom(format!("{name}({})", wrap::list(args)))
}

fn template_for(templates: Templates, name: &str, args: &[Expr]) -> Option<&'static str> {
    let size = args.first().and_then(|arg| arg.ty.element().unwrap_or(&arg.ty).size());
    let find = |name: &str| templates.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    size.and_then(|size| find(&format!("{name}:{size}"))).or_else(|| find(name))
}

impl Printer {
    pub(super) fn pure_call(&mut self, function: &Arc<Function>, args: &[Expr]) -> Code {
        let name = self.function_name(function);
        call(&name, &self.arguments(args, Printer::assigned))
    }

    pub(super) fn call(&mut self, callee: &Callee, args: &[Expr]) -> Code {
        let (name, takes_rows, is_prototyped) = match callee {
            Callee::Defined(function) if function.is_pure => return self.pure_call(function, args),
            Callee::Defined(function) => (&function.name, true, false),
            Callee::External(name) => {
                let routine = self.file.routines.get(name);
                (name, routine != Some(&false), routine.is_some())
            }
        };
        let mut printed = Vec::new();
        for (position, arg) in args.iter().enumerate() {
            let wants_rows = matches!(callee, Callee::Defined(function)
                if function.params.get(position).is_some_and(|param| param.has_vla_rows));
            printed.push(match arg.as_var() {
                Some(var) if takes_rows && self.usage.row_pointers.contains(var) => self.variable(var),
                _ if wants_rows => format!("(void *){}", self.expr(arg).at_least(Level::Unary)),
                _ if is_prototyped => self.widened(arg).text,
                _ => self.exact(arg).text,
            });
        }
        call(name, &printed)
    }

    pub(super) fn math(&mut self, name: &str, args: &[Expr], ty: &Type) -> Code {
        let first = args.first().map_or(ty, |arg| &arg.ty);
        self.file.uses_float_divide_or_sqrt |= name == "sqrt" && *first == Type::FLOAT;
        if let Some(template) = template_for(self.dialect.math, name, args) {
            return self.expand(template, args, ty);
        }
        let name = match (self.dialect.math_prefix, math::find(name)) {
            (Some(prefix), Some(function)) => format!("{prefix}{}", function.c_name(first)),
            _ => name.into(),
        };
        call(&name, &self.arguments(args, if self.dialect.is_prose { Printer::widened } else { Printer::exact }))
    }

    pub(super) fn intrinsic(&mut self, name: &str, args: &[Expr], ty: &Type) -> Code {
        if let Some(template) = template_for(self.dialect.intrinsics, name, args) {
            return self.expand(template, args, ty);
        }
        let cell_size = args.first().and_then(|cell| cell.ty.element()?.size());
        let wide_atomic = self.dialect.wide_atomics.iter().find(|entry| entry.0 == name && cell_size == Some(8));
        if let Some((_, name, extension)) = wide_atomic {
            self.file.extensions.insert(extension);
            return call(name, &self.arguments(args, Printer::exact));
        }
        match name {
            "fma" => self.math(name, args, ty),
            "sizeof" => {
                let size = call(name, &self.arguments(args, Printer::exact));
                if *ty == Type::ULONG { size } else { self.cast_code(size, ty) }
            }
            _ if name.starts_with("kernlift_") => {
                self.include_support(name);
                call(name, &self.arguments(args, Printer::widened))
            }
            _ => call(name, &self.arguments(args, Printer::exact)),
        }
    }

    pub(super) fn arguments(&mut self, args: &[Expr], print: fn(&mut Printer, &Expr) -> Code) -> Vec<String> {
        args.iter().map(|arg| print(self, arg).text).collect()
    }

    pub(super) fn expand(&mut self, template: &str, args: &[Expr], ty: &Type) -> Code {
        let args_code: Vec<Code> = args.iter().map(|arg| self.exact(arg)).collect();
        for (_, name) in identifiers(template).into_iter().filter(|(_, name)| name.starts_with("kernlift_")) {
            self.include_support(name);
        }
        // A result that nothing uses needs no cast.
        let template = template.strip_prefix("($T)").filter(|_| *ty == Type::Void).unwrap_or(template);
        let mut text = String::new();
        let mut characters = template.chars();
        while let Some(character) = characters.next() {
            let hole = if matches!(character, '$' | '@') { characters.next() } else { None };
            let arg = hole.and_then(|digit| args_code.get(digit.to_digit(10)? as usize));
            match (hole, arg) {
                (_, Some(arg)) if character == '$' => text += &arg.text,
                (_, Some(arg)) => text += &arg.at_least(Level::Unary),
                (Some('T'), _) => text += &self.type_name(ty),
                (Some('D'), _) => text.push(match args.first().and_then(Expr::as_int) {
                    Some(1) => 'y',
                    Some(2) => 'z',
                    _ => 'x',
                }),
                (Some(_), _) => text += &self.type_name(args.first().map_or(ty, |arg| &arg.ty)),
                (None, _) => text.push(character),
            }
        }
        Code::new(text, if template.starts_with("($T)") { Level::Unary } else { Level::Postfix })
    }
}
