//! Routines, and the user's functions and variables that they name.

use std::sync::Arc;

use super::dialect::Dialect;
use super::names::{Locals, ordinary_identifiers};
use super::usage::Usage;
use super::wrap::{self, fill};
use super::{Printer, cuda};
use crate::base::Span;
use crate::ir::{Function, Module, Routine, Space, Stmt, Storage, Type, Var};

pub struct Definition {
    /// The declaration without its semicolon, not yet broken into lines.
    pub header: String,
    pub text: String,
}

struct Signature<'a> {
    prefix: &'a str,
    name: &'a str,
    result: &'a Type,
    params: &'a [Var],
    /// The parameters are declared as the user wrote them.
    is_spelled: bool,
}

impl Printer {
    pub(super) fn announce(&mut self, modules: &[&Module]) {
        for routine in modules.iter().flat_map(|module| &module.routines) {
            self.file.taken.insert(routine.name.clone());
            self.file.routines.insert(routine.name.clone(), self.keeps_spellings(routine));
        }
    }

    fn keeps_spellings(&self, routine: &Routine) -> bool {
        !self.home.is_device() && routine.params.iter().all(|param| param.spelling.is_some())
    }

    pub(super) fn routine(&mut self, routine: &Routine, prefix: &str, place: &dyn Fn(Span) -> String) -> Definition {
        let Routine { name, result, params, summary, .. } = routine;
        let is_spelled = self.keeps_spellings(routine);
        let mut definition = self.define(Signature { prefix, name, result, params, is_spelled }, &routine.body);
        let remark = match (routine.span.is_none(), summary.is_empty()) {
            (true, true) => return definition,
            (true, false) => summary.clone(),
            (false, true) => place(routine.span),
            (false, false) => format!("{}: {summary}", place(routine.span)),
        };
        definition.text = format!("{}\n{}", wrap::comment(&remark, 0), definition.text);
        definition
    }

    fn define(&mut self, mut signature: Signature, body: &[Stmt]) -> Definition {
        let outer_locals = std::mem::replace(&mut self.locals, Locals::draft());
        let outer_usage = std::mem::replace(&mut self.usage, Usage::of(body));
        let draft = self.function(&Signature { is_spelled: false, name: "", ..signature }, body);
        let used = ordinary_identifiers(&draft.text);
        signature.is_spelled &= !signature.params.iter().any(|param| used.contains(&param.name));
        self.locals = Locals::avoiding(used);
        let definition = self.function(&signature, body);
        (self.locals, self.usage) = (outer_locals, outer_usage);
        definition
    }

    fn function(&mut self, signature: &Signature, body: &[Stmt]) -> Definition {
        let mut params: Vec<_> = signature.params.iter().map(|var| self.parameter(var, signature.is_spelled)).collect();
        let mut lines = Vec::new();
        for param in signature.params {
            self.mark_if_unused(param, 1, &mut lines);
        }
        for var in self.usage.group_arrays.clone() {
            let declaration = self.declaration(&var, None);
            lines.push(fill(&format!("{}{declaration} __attribute__((aligned(16)));", self.dialect.group_prefix), 1));
        }
        let is_cuda_kernel = self.dialect.is_cplusplus && signature.prefix == self.dialect.kernel_prefix;
        if is_cuda_kernel {
            lines.extend(self.local_arguments(signature.params));
        }
        // No pointer can point both into constant and into private memory.
        for var in if self.home.is_device() { self.usage.private_tables.clone() } else { Vec::new() } {
            lines.push(fill(&(self.declaration(&var, var.constant.as_ref()) + ";"), 1));
        }
        self.statements(body, 1, &mut lines);
        let lines: String = lines.into_iter().map(|line| line + "\n").collect();
        params.extend((is_cuda_kernel && lines.contains(cuda::OFFSET)).then(|| format!("long3 {}", cuda::OFFSET)));
        params.extend(params.is_empty().then(|| "void".into()));
        let call = format!("{}({})", signature.name, wrap::list(&params));
        let header = format!("{}{}", signature.prefix, self.declarator(signature.result, &call, false));
        Definition { text: format!("{}\n{{\n{lines}}}", fill(&header, 0)), header }
    }

    /// CUDA has one block of local memory for all arguments, and each arrives as its offset there.
    fn local_arguments(&mut self, params: &[Var]) -> Vec<String> {
        let mut lines = Vec::new();
        for param in params.iter().filter(|param| param.ty.as_pointer().is_some_and(|to| to.space == Space::Local)) {
            lines.extend(lines.is_empty().then(|| fill("extern __shared__ __align__(16) char kernlift_shared[];", 1)));
            let (name, ty) = (self.variable(param), self.type_name(&param.ty));
            lines.push(fill(&format!("{name} = ({ty})(kernlift_shared + (long){name});"), 1));
        }
        lines
    }

    fn parameter(&mut self, var: &Var, is_spelled: bool) -> String {
        let Some(spelling) = var.spelling.clone().filter(|_| is_spelled) else { return self.declaration(var, None) };
        self.locals.bind(var, var.name.clone());
        if var.has_vla_rows {
            self.usage.row_pointers.insert(var.clone());
        }
        spelling
    }

    pub(super) fn function_name(&mut self, function: &Arc<Function>) -> String {
        if !function.span.is_none() && self.home.holds(function.span) {
            return function.name.clone();
        }
        if let Some((_, name)) = self.file.functions.iter().find(|(known, _)| known == function) {
            return name.clone();
        }
        let name = self.name_copy(&function.name);
        self.file.functions.push((function.clone(), name.clone()));
        let Function { result, params, body, .. } = &**function;
        let signature =
            Signature { prefix: self.dialect.function_prefix, name: &name, result, params, is_spelled: false };
        let definition = self.define(signature, body);
        self.file.definitions.push(definition.text);
        name
    }

    pub(super) fn variable(&mut self, var: &Var) -> String {
        if let Some(name) = self.locals.name(var).or_else(|| self.file.variables.get(var)) {
            return name.clone();
        }
        if self.home.names_variable(var) {
            return var.name.clone();
        }
        let (name, definition) = match &var.constant {
            Some(value) => {
                let name = self.name_copy(&var.name);
                let declarator = self.declarator(&var.ty, &name, false);
                let Dialect { table_numbers, table_prefix, .. } = self.dialect;
                let value = self.initialiser(value);
                let value = table_numbers.iter().fold(value, |text, (usual, own)| text.replace(usual, own));
                (name, format!("{table_prefix}{declarator} = {value};"))
            }
            // This unit may have no declaration of it. One of a record type could not agree with a mirror.
            None if var.storage == (Storage::Global { external: true })
                && !self.home.is_device()
                && is_numeric(&var.ty) =>
            {
                let declarator = match &var.ty {
                    Type::Array(element, _) => self.declarator(element, &format!("{}[]", var.name), var.is_const),
                    ty => self.declarator(ty, &var.name, var.is_const),
                };
                (var.name.clone(), format!("extern {declarator};"))
            }
            None => return var.name.clone(),
        };
        self.file.definitions.push(fill(&definition, 0));
        self.file.variables.insert(var.clone(), name.clone());
        name
    }
}

fn is_numeric(ty: &Type) -> bool {
    ty.element().map_or(ty.is_arithmetic(), is_numeric)
}
