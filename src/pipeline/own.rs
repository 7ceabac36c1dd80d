//! Holds the kernel that a `source` clause names against the marked function.

mod file;

use super::project::Project;
use crate::base::{Code, Diagnostic, Span};
use crate::front::Translator;
use crate::front::opencl::{is_same, is_same_array};
use crate::ir::{Argument, Expr, Mark, Own, OwnKernel, OwnProgram, Parameter, Signature, Space, Type, undecayed};
use crate::source::kernel_file;
use crate::source::own_clauses::OwnText;

struct Reader<'a, 'units> {
    translator: &'a Translator<'units>,
    mark: &'a Mark,
    text: &'a OwnText,
    /// The token in whose scope the clauses are typed.
    token: u32,
}

fn mismatch(message: String) -> Diagnostic {
    Diagnostic::error(Code::OwnKernel, Span::NONE, message)
}

pub fn read(project: &Project, translator: &Translator, mark: &Mark, text: &OwnText) -> Result<Own, Diagnostic> {
    let function = mark.function.span;
    let unit = &project.units[function.unit as usize];
    let token = unit.holder(function.start).and_then(|holder| holder.body).unwrap_or_default();
    let has_body = unit.text(token) == b"{";
    let file = file::load(project, function.unit as usize, text).map_err(mismatch)?;
    let mut program =
        OwnProgram { file: text.file.clone(), text: file.text, paths: file.paths, needs_device: !has_body };
    let signatures = crate::front::opencl::signatures(&file.unit);
    let Some(name) = &text.kernel else { return Ok(Own::File(program, signatures.into_iter().flatten().collect())) };
    if mark.statements.is_some() {
        let help = "move the loop into a function, and mark that";
        return Err(mismatch("only a function can stand for one kernel".into()).help(help));
    }

    let name_of =
        |found: &Result<Signature, String>| found.as_ref().map_or_else(Clone::clone, |each| each.name.clone());
    let kernel = match signatures.iter().find(|found| name_of(found) == *name) {
        Some(Ok(kernel)) => kernel,
        Some(Err(_)) => {
            return Err(mismatch(format!("kernlift cannot read the parameters of `{name}` in {}", text.file)));
        }
        None => {
            let names: Vec<String> = signatures.iter().map(name_of).collect();
            let help = if names.is_empty() {
                "write `__kernel` before it".into()
            } else {
                format!("it has {}", names.join(", "))
            };
            return Err(mismatch(format!("{} defines no kernel `{name}`", text.file)).help(help));
        }
    };
    let reader = Reader { translator, mark, text, token };
    let (arguments, range) = (reader.arguments(kernel)?, reader.range()?);
    let is_guarded = !kernel_file::uses_groups(&program.text, &file.unit, name);
    program.text = kernel_file::adapt(&program.text, kernel, if is_guarded { range.len() } else { 0 })
        .map_err(|why| mismatch(format!("`{name}` in {} cannot be launched: {why}", text.file)))?;
    let mut directed = Vec::new();
    for (direction, parts) in &text.directed {
        let parts = parts.each_ref().map(String::as_bytes);
        directed.push((*direction, translator.extent_at(function.unit, &mark.function.name, token, parts)?));
    }
    Ok(Own::Kernel(Box::new(OwnKernel {
        program,
        name: name.clone(),
        arguments,
        range,
        directed,
        is_guarded,
        has_body,
    })))
}

impl Reader<'_, '_> {
    fn expression(&self, text: &str) -> Result<Expr, Diagnostic> {
        self.translator.expression_at(
            self.mark.function.span.unit,
            &self.mark.function.name,
            self.token,
            text.as_bytes(),
        )
    }

    fn count(&self, text: &str) -> Result<Expr, Diagnostic> {
        let wrong = || Diagnostic::error(Code::BadMark, Span::NONE, format!("`{}` is not an integer", text.trim()));
        Some(self.expression(text)?)
            .filter(|count| count.ty.is_int())
            .map(|count| count.cast(&Type::LONG))
            .ok_or_else(wrong)
    }

    fn range(&self) -> Result<Vec<Expr>, Diagnostic> {
        if self.mark.clauses.group.len() > self.text.range.len() {
            return Err(Diagnostic::error(Code::BadMark, Span::NONE, "`group` has more dimensions than `range`"));
        }
        self.text.range.iter().map(|length| self.count(length)).collect()
    }

    fn arguments(&self, kernel: &Signature) -> Result<Vec<Argument>, Diagnostic> {
        let function = &self.mark.function;
        let given: Vec<Expr> = match &self.text.args {
            Some(texts) => texts.iter().map(|text| self.expression(text)).collect::<Result<_, _>>()?,
            None => function.params.iter().map(|param| param.get().at(param.span)).collect(),
        };
        let is_local = |param: &&Parameter| param.ty.as_pointer().is_some_and(|pointer| pointer.space == Space::Local);
        let taken = kernel.params.iter().filter(|param| !is_local(param)).count();
        let has_result = function.result != Type::Void;
        if taken != given.len() + usize::from(has_result) {
            let result = if has_result { ", and a pointer for its result" } else { "" };
            let message = format!(
                "`{}` takes {taken} arguments, but `{}` passes {}{result}",
                kernel.name,
                function.name,
                given.len()
            );
            return Err(mismatch(message).help("give both the same parameters, or list the kernel's with `args(...)`"));
        }
        let has_parameter = |name: &String| kernel.params.iter().filter(is_local).any(|param| param.name == *name);
        if let Some((name, _)) = self.text.locals.iter().find(|(name, _)| !has_parameter(name)) {
            return Err(mismatch(format!("`{}` has no `__local` parameter `{name}`", kernel.name)));
        }
        let mut given = given.into_iter();
        let argument = |param: &Parameter| match () {
            _ if is_local(&param) => self.local(param),
            _ => given.next().map_or_else(|| self.result(param), |value| self.passed(param, value)),
        };
        kernel.params.iter().map(argument).collect()
    }

    fn local(&self, param: &Parameter) -> Result<Argument, Diagnostic> {
        let length = self.text.locals.iter().find(|(name, _)| *name == param.name).map(|(_, length)| length);
        let (Some(length), Some(size)) = (length, param.ty.element().and_then(Type::size)) else {
            let help = format!("add `local({}[LENGTH])` to the mark", param.name);
            return Err(mismatch(format!("the size of `{}` is not known", param.spelling)).help(help));
        };
        Ok(Argument::Local(self.count(length)? * Expr::number(size.into(), Type::LONG)))
    }

    fn result(&self, param: &Parameter) -> Result<Argument, Diagnostic> {
        let function = &self.mark.function;
        let pointer = param.ty.as_pointer().filter(|pointer| pointer.space == Space::Global && !pointer.is_const);
        if pointer.is_some_and(|pointer| is_same(&pointer.target, &function.result)) {
            return Ok(Argument::Result);
        }
        let message = format!("the kernel's `{}` cannot take the result of `{}`", param.spelling, function.name);
        Err(mismatch(message).help("make the last parameter a `__global` pointer to the result's type"))
    }

    fn passed(&self, param: &Parameter, value: Expr) -> Result<Argument, Diagnostic> {
        let declared = value.as_var().and_then(|var| var.spelling.clone());
        let shown = declared.unwrap_or_else(|| undecayed(&value).to_string());
        let differs = |help: &str| {
            let message = format!("the kernel's `{}` does not match `{shown}`", param.spelling);
            Err(Diagnostic { span: value.span, ..mismatch(message).help(help) })
        };
        match (param.ty.as_pointer(), value.ty.as_pointer()) {
            (None, None) if is_same(&param.ty, &value.ty) => Ok(Argument::Value(value)),
            (None, None) => differs(
                "both need the same size, kind and sign; `size_t` and `long long` are `ulong` and `long` there, and `bool` is `uchar`",
            ),
            (Some(own), Some(_)) if own.space != Space::Global => differs("declare it `__global`"),
            (Some(_), Some(host)) if host.target.holds(&Type::is_pointer) => {
                differs("a kernel cannot follow the host's pointers; pass the arrays themselves with `args(...)`")
            }
            (Some(own), Some(host)) if is_same_array(&own.target, &host.target) => {
                let alignment = Some(own.target.alignment()).filter(|own| *own > host.target.alignment()).unwrap_or(1);
                Ok(Argument::Array { pointer: value, alignment, is_read_only: own.is_const })
            }
            (Some(_), Some(_)) => differs("both must point to the same numbers at the same offsets"),
            _ => differs("one is a pointer and the other is not"),
        }
    }
}

/// Whether any mark of the project may name a kernel. It spares the others a run of the preprocessor.
fn names_kernels(project: &Project) -> bool {
    use crate::source::marks::{self, Request};
    let mut all = project.files.iter().flat_map(|file| marks::find(&file.written));
    all.any(|mark| matches!(mark.request, Ok(Request::Kernel(clauses)) if clauses.own.kernel.is_some()))
}

/// A prototype that names a kernel, and that no file defines, counts as its definition.
pub fn define_prototypes(project: &mut Project) -> Result<(), super::Stop> {
    if !names_kernels(project) {
        return Ok(());
    }
    let mut found = Vec::new();
    for (index, token) in super::select::before_kernels(project)? {
        let unit = &project.units[index];
        let Some(position) = unit.declaration_at(token) else { continue };
        let declaration = &unit.declarations[position];
        if let [name] = &declaration.names[..]
            && name.kind == crate::front::declarations::NameKind::Function
            && unit.text(declaration.span.end - 1) == b";"
            && project.definition(index, &name.text).is_none()
        {
            // Each source that includes a header gets a launcher of its own.
            found.push((index, position, project.file_of(index, token) != project.main_file(index)));
        }
    }
    for (index, position, is_in_header) in found {
        project.units[index].define_by_prototype(position);
        project.units[index].declarations[position].is_static |= is_in_header;
    }
    Ok(())
}

/// The original of a program with such a function cannot even be linked.
pub fn require_bodies(targets: &[super::Target]) -> Result<(), super::Stop> {
    let lacks_body = |mark: &&Mark| matches!(&mark.clauses.own, Some(Own::Kernel(kernel)) if !kernel.has_body);
    targets.iter().map(|target| &target.mark).find(lacks_body).map_or(Ok(()), |mark| {
        Err(super::Stop::Refused(format!("`{}` has no C body to compare with; write one, however slow", mark.name)))
    })
}
