//! Calls: of the project's functions, of functions without a body, and through pointers.

use std::sync::Arc;

use lang_c::ast::{CallExpression, Expression};
use lang_c::span::Node;

use super::Checked;
use super::builtins::library_name;
use super::context::{Context, Site, Symbol, Value};
use super::ctype::{CType, Kind, Signature};
use super::unsupported::{self, Why};
use crate::front::declarations::NameKind;
use crate::ir::{Callee, Expr, ExprKind, FloatType, Function, IntType, StmtKind, Type, Var};

impl Context<'_> {
    pub fn call(&mut self, node: &Node<CallExpression>, is_used: bool) -> Checked<Value> {
        let CallExpression { callee, arguments } = &node.node;
        let Some((name, declared)) = self.direct_callee(callee)? else {
            let pointer = self.rvalue(callee)?;
            let signature = pointer.ty.element().and_then(CType::signature).cloned();
            let signature = signature.unwrap_or_else(|| unprototyped(CType::unknown()));
            let operands = [vec![pointer.expr], self.arguments(&signature, arguments)?].concat();
            return Ok(self.host_call(unsupported::indirect_call(&self.quote(callee)), operands, &signature));
        };
        let definitions = self.definitions(&name);
        if definitions.is_empty()
            && let Some(value) = self.builtin(&name, declared.as_deref(), arguments)?
        {
            return Ok(value);
        }
        let plain = if definitions.is_empty() { library_name(&name) } else { &name };
        let (signature, arguments) = match plain {
            // The checking forms take the object's size as well.
            "memset" | "memcpy" | "memmove" if definitions.is_empty() => {
                (memory_signature(plain), &arguments[..arguments.len().min(3)])
            }
            _ => {
                let implicit =
                    || unprototyped(if name.starts_with("__") { CType::unknown() } else { IntType::Int.into() });
                (declared.unwrap_or_else(implicit), &arguments[..])
            }
        };
        let args = self.arguments(&signature, arguments)?;
        let result = self.lower(&signature.result);
        let (callee, args) = match definitions[..] {
            [site] if !self.is_typing && !self.frame.is_unevaluated => match self
                .defined_callee(site, &name, &args, &result)
            {
                Ok(function) => {
                    let args = args.into_iter().zip(&function.params).map(|(arg, param)| arg.cast(&param.ty)).collect();
                    (Callee::Defined(function), args)
                }
                Err(why) => return Ok(self.host_call(why, args, &signature)),
            },
            _ => (Callee::External(plain.into()), args),
        };
        let returned = if let Callee::Defined(function) = &callee { function.result.clone() } else { result.clone() };
        let expr = match callee {
            Callee::Defined(function) if function.is_pure && result != Type::Void => {
                Expr::new(ExprKind::Call(function, args), returned)
            }
            callee => {
                let var =
                    (is_used && result != Type::Void).then(|| Var::temporary(format!("{plain}_result"), returned));
                var.iter().for_each(|var| self.emit(StmtKind::Declare(var.clone(), None)));
                self.emit(StmtKind::Call { result: var.clone(), callee, args });
                let Some(var) = var else { return Ok(Value::void()) };
                var.get()
            }
        };
        Ok(Value { expr: expr.cast(&result), ty: signature.result.clone() })
    }

    /// The name of the function that is called, with its signature if it is declared.
    fn direct_callee(&mut self, callee: &Node<Expression>) -> Checked<Option<(String, Option<Arc<Signature>>)>> {
        let name = match &callee.node {
            Expression::Identifier(name) => self.name(name),
            Expression::GenericSelection(selection) => {
                let chosen = self.generic_choice(selection)?;
                return self.direct_callee(chosen);
            }
            _ => return Ok(None),
        };
        Ok(match self.lookup(&name) {
            None => Some((name, None)),
            Some(Symbol::Linked(CType { kind: Kind::Function(signature), .. })) => Some((name, Some(signature))),
            Some(_) => None,
        })
    }

    /// The bodies in the user's files that a call of this name may run. One header's count as one.
    fn definitions(&self, name: &str) -> Vec<Site> {
        let mut sites = self.linked_sites(name, |site, found| {
            found.kind == NameKind::Function
                && self.declaration_at(site).function_name() == Some(name)
                && !self.units[site.unit].file_of(found.token).is_system
        });
        sites.dedup_by_key(|site| {
            let (unit, span) = (&self.units[site.unit], self.declaration_at(*site).span);
            (unit.file_of(span.start), (span.start..span.end).map(|token| unit.text(token)).collect::<Vec<_>>())
        });
        // A weak definition has a rival that kernlift does not see.
        if let Some(&weak) = sites.iter().find(|&&site| self.is_weak(site)) {
            sites.push(weak);
        }
        sites
    }

    fn defined_callee(&mut self, site: Site, name: &str, args: &[Expr], result: &Type) -> Result<Arc<Function>, Why> {
        self.note_use(site);
        let translated = self.function(site).ok_or_else(|| unsupported::recursion(name))?;
        let translated = translated.map_err(|error| unsupported::unreadable_callee(name, &error))?;
        let function = &translated.function;
        let agree = |a: &Type, b: &Type| {
            a == b || a.is_int() && b.is_int() || a.is_float() && b.is_float() || a.is_pointer() && b.is_pointer()
        };
        let is_match = !translated.is_variadic
            && args.len() == function.params.len()
            && args.iter().zip(&function.params).all(|(arg, param)| agree(&arg.ty, &param.ty))
            && agree(result, &function.result);
        if is_match { Ok(function.clone()) } else { Err(unsupported::mismatched_call(name)) }
    }

    /// C leaves the order of arguments open, but `f(random(s), random(s))` should do what the user's build does.
    pub fn argument_values(&mut self, nodes: &[Node<Expression>]) -> Checked<Vec<Value>> {
        if self.abi().is_clang || !self.abi().is_x86 {
            return nodes.iter().map(|node| self.rvalue(node)).collect();
        }
        let backwards: Vec<_> = nodes.iter().rev().map(|node| self.rvalue(node)).collect::<Checked<_>>()?;
        Ok(backwards.into_iter().rev().collect())
    }

    fn arguments(&mut self, signature: &Signature, nodes: &[Node<Expression>]) -> Checked<Vec<Expr>> {
        let mut params = signature.params.iter().flatten();
        let mut args = Vec::new();
        for value in self.argument_values(nodes)? {
            let ty = params.next().cloned().unwrap_or_else(|| match value.ty.kind {
                Kind::Int(int) => int.promoted().into(),
                Kind::Float(_) => Kind::Float(FloatType::Double).into(),
                _ => value.ty.clone(),
            });
            args.push(self.convert(value, &ty).expr);
        }
        Ok(args)
    }

    fn host_call(&mut self, why: Why, operands: Vec<Expr>, signature: &Signature) -> Value {
        self.host_statement(why.clone(), operands);
        self.host_value(why, Vec::new(), signature.result.clone())
    }
}

fn unprototyped(result: CType) -> Arc<Signature> {
    Arc::new(Signature { result, params: None, is_variadic: false })
}

fn memory_signature(name: &str) -> Arc<Signature> {
    let pointer = |is_const| CType { is_const, ..Kind::Void.into() }.pointer();
    let second = if name == "memset" { IntType::Int.into() } else { pointer(true) };
    Arc::new(Signature {
        result: pointer(false),
        params: Some(vec![pointer(false), second, IntType::ULong.into()]),
        is_variadic: false,
    })
}
