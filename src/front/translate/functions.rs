//! Function definitions, and clauses typed in their scopes.

use std::collections::HashMap;
use std::sync::Arc;

use lang_c::ast::{BlockItem, DerivedDeclarator, ExternalDeclaration, FunctionDefinition, Statement};
use lang_c::span::Node;

use super::Checked;
use super::context::{Binding, Context, Site, Symbol, Value};
use super::ctype::{CType, Kind};
use super::declarators::{Declared, Shape};
use super::specifiers::Attributes;
use super::syntax::Parsed;
use super::usage::{Usage, reaches};
use crate::base::{Code, Diagnostic};
use crate::front::Unit;
use crate::ir::{
    Callee, Expr, ExprKind, Function, IntType, KERNEL_ONLY, KERNEL_READS, KERNEL_WRITES, Stmt, StmtKind, Storage, Type,
    Var,
};

pub struct Translated {
    pub function: Arc<Function>,
    pub is_variadic: bool,
    /// All names declared in the function.
    bindings: Vec<Binding>,
}

impl Context<'_> {
    /// `None` if the function is being translated, so that the caller is part of a recursion.
    pub fn function(&mut self, site: Site) -> Option<Checked<Arc<Translated>>> {
        if let Some(known) = self.functions.get(&site) {
            return known.clone();
        }
        self.functions.insert(site, None);
        let outcome = self.translate(site).map(Arc::new);
        self.functions.insert(site, Some(outcome.clone()));
        Some(outcome)
    }

    fn translate(&mut self, site: Site) -> Checked<Translated> {
        let declaration = self.declaration_at(site);
        let (span, name) = (declaration.span, declaration.function_name().unwrap_or_default());
        if let Some(reason) = self.abis[site.unit].refusal {
            return Err(Diagnostic::error(Code::UnsupportedType, span, reason)
                .help("build for x86-64 or AArch64, without `-m32` or `-mfpmath=387`"));
        }
        // A prototype that names a kernel has its semicolon for a body.
        let is_prototype = declaration.body.is_some_and(|body| self.units[site.unit].text(body) == b";");
        let source =
            Arc::new(if is_prototype { self.parse(site, span.end - 1, "{}") } else { self.parse(site, span.end, "") }?);
        let (
            Some(ExternalDeclaration::FunctionDefinition(definition)),
            Some(Symbol::Linked(CType { kind: Kind::Function(signature), .. })),
        ) = (&source.tree, self.declared_at(site, name))
        else {
            return Err(Diagnostic::error(
                Code::Unreadable,
                span,
                format!("kernlift cannot read the declaration of `{name}`"),
            ));
        };
        self.in_frame(site, &source, |cx| {
            cx.frame.usage = Usage::of(&source, definition);
            cx.frame.result = Some(signature.result.clone());
            // What captures the lengths of parameters belongs to no statement of the body.
            cx.frame.span.end = declaration.body.unwrap_or(span.end);
            let params = cx.scoped(span, |cx| {
                let params = cx.definition_parameters(&definition.node)?;
                let body = cx.block(&definition.node.statement)?;
                cx.frame.out.extend(if is_prototype { kernel_effects(&params) } else { body });
                Ok(params)
            })?;
            let (result, body) = (cx.lower(&signature.result), std::mem::take(&mut cx.frame.out));
            let function = Function {
                name: name.into(),
                is_static: cx.has_internal_linkage(site.unit, name),
                is_pure: !signature.is_variadic && is_pure(&result, &params, &body),
                has_goto: cx.frame.has_goto,
                result,
                params,
                body,
                span,
                names: reaches(cx.unit(), span, &cx.frame.closed).into(),
                normal: Default::default(),
            };
            Ok(Translated {
                function: Arc::new(function),
                is_variadic: signature.is_variadic,
                bindings: std::mem::take(&mut cx.frame.closed),
            })
        })
    }

    fn definition_parameters(&mut self, definition: &FunctionDefinition) -> Checked<Vec<Var>> {
        let names = match Shape::of(Some(&definition.declarator)).function() {
            Some(DerivedDeclarator::Function(list)) => {
                return Ok(self.parameters(&list.node.parameters)?.into_iter().map(|(var, _)| var).collect());
            }
            Some(DerivedDeclarator::KRFunction(names)) => &names[..],
            _ => &[],
        };
        // An old-style parameter without a declaration is an `int`.
        let mut vars = HashMap::new();
        for name in names {
            let declared = Declared {
                name: self.name(name),
                span: self.span(name),
                ty: IntType::Int.into(),
                attributes: Attributes::default(),
            };
            let info = self.var_info(&declared, Storage::Auto);
            vars.insert(declared.name, self.bind_var(info, &declared.ty));
        }
        for declaration in &definition.declarations {
            let specified = self.specifiers(&declaration.node.specifiers)?;
            for item in &declaration.node.declarators {
                let (var, _) = self.parameter(&specified, Shape::of(Some(&item.node.declarator)), None)?;
                vars.insert(var.name.clone(), var);
            }
        }
        Ok(names.iter().filter_map(|name| vars.remove(&self.name(name))).collect())
    }

    /// Types the text of a clause in the scope at a token of a function.
    pub fn clause(&mut self, site: Site, translated: &Translated, token: u32, text: &[u8]) -> Checked<Value> {
        let declaration = self.declaration_at(site);
        let span = self.units[site.unit].span(token..token + 1);
        let token = token.max(declaration.body.unwrap_or(token));
        let mut visible: Vec<_> =
            translated.bindings.iter().filter(|binding| binding.visible.contains(&token)).collect();
        visible.sort_by_key(|binding| binding.visible.start);
        let is_type = |name: &str| match visible.iter().rfind(|binding| binding.name == name) {
            Some(binding) => matches!(binding.symbol, Symbol::Type(_)),
            None => self.is_file_type(site.unit, name, token),
        };
        let malformed = |why: &str| {
            Diagnostic::error(Code::BadMark, span, format!("`{}` {why}", String::from_utf8_lossy(text).trim()))
        };
        let words = Unit::new(span.unit, text.into());
        if (0..words.tokens.len() as u32).any(|token| words.text(token) == b";") {
            return Err(malformed("is not an expression"));
        }
        let source = Parsed::parse(&words, 0..words.tokens.len() as u32, ("void clause(void) {", ";}"), &is_type);
        let source = Arc::new(source.map_err(|_| malformed("is not an expression"))?.placed_at(span));
        let items = match &source.tree {
            Some(ExternalDeclaration::FunctionDefinition(Node {
                node: FunctionDefinition { statement: Node { node: Statement::Compound(items), .. }, .. },
                ..
            })) => &items[..],
            _ => &[],
        };
        let [Node { node: BlockItem::Statement(Node { node: Statement::Expression(Some(expression)), .. }), .. }] =
            items
        else {
            return Err(malformed("is not an expression"));
        };
        let outcome = self.in_frame(site, &source, |cx| {
            cx.frame.scopes.push(visible.into_iter().map(|binding| (binding.name.clone(), binding.clone())).collect());
            cx.capture(|cx| cx.rvalue(expression))
        });
        let (effects, value) = outcome.map_err(|error| Diagnostic { code: Code::BadMark, span, ..error })?;
        if effects.is_empty() {
            Ok(value)
        } else {
            Err(malformed("has a side effect or calls a function that is not pure"))
        }
    }
}

/// What the caller of a function that is only a kernel must expect.
fn kernel_effects(params: &[Var]) -> Vec<Stmt> {
    let call = |name: &str, args| StmtKind::Call { result: None, callee: Callee::External(name.into()), args }.into();
    let through = |param: &Var| {
        Some(call(if param.ty.as_pointer()?.is_const { KERNEL_READS } else { KERNEL_WRITES }, vec![param.get()]))
    };
    [call(KERNEL_ONLY, Vec::new())].into_iter().chain(params.iter().filter_map(through)).collect()
}

fn is_pure(result: &Type, params: &[Var], body: &[Stmt]) -> bool {
    let is_unsupported = |ty: &Type| matches!(ty, Type::Unsupported(_));
    let leaks = |ty: &Type| ty.holds(&|ty| ty.is_pointer() || is_unsupported(ty));
    let impure_stmt = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Call { callee: Callee::Defined(function), .. } => !function.is_pure,
        StmtKind::Call { .. } | StmtKind::Assert(_) | StmtKind::Unsupported(..) => true,
        _ => stmt.declared().is_some_and(|var| var.ty.holds(&is_unsupported) || var.is_large_array()),
    };
    let impure_expr = |expr: &Expr| match &expr.kind {
        ExprKind::Var(var) if var.is_static() => !var.is_small_table(),
        ExprKind::Unsupported(..) => true,
        _ => is_unsupported(&expr.ty),
    };
    !leaks(result)
        && !params.iter().any(|param| leaks(&param.ty))
        && !body.iter().any(|stmt| stmt.any(&impure_stmt) || stmt.any_expr(&impure_expr))
}
