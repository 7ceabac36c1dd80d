//! Declarations inside a function.

use lang_c::ast::{Declaration, Initializer, StorageClassSpecifier};
use lang_c::span::Node;

use super::Checked;
use super::context::{Context, Symbol};
use super::ctype::Kind;
use super::declarators::{Declared, Shape, automatic};
use super::jumps::late_initialization;
use super::specifiers::AUTO_TYPE;
use super::unsupported;
use crate::ir::{Stmt, StmtKind, Storage, VarInfo};

impl Context<'_> {
    pub fn local_declaration(&mut self, node: &Declaration) -> Checked<()> {
        let specified = self.specifiers(&node.specifiers)?;
        for item in &node.declarators {
            let declared = self.declarator(&specified, Shape::of(Some(&item.node.declarator)))?;
            let initializer = item.node.initializer.as_ref();
            match specified.storage {
                Some(StorageClassSpecifier::Typedef) => self.bind_typedef(declared),
                Some(StorageClassSpecifier::Extern) => self.bind_linked(declared),
                _ if declared.ty.signature().is_some() => self.bind_linked(declared),
                Some(StorageClassSpecifier::Static) => self.static_local(declared, initializer),
                _ => self.automatic_local(declared, automatic(&specified), initializer)?,
            }
        }
        Ok(())
    }

    fn bind_linked(&mut self, Declared { name, span, ty, .. }: Declared) {
        let outer = self
            .file_symbol(self.frame.site.unit, &name)
            .filter(|outer| ty.is_vague() && matches!(outer, Symbol::Linked(_)));
        self.bind(name, span, outer.unwrap_or(Symbol::Linked(ty)));
    }

    fn static_local(&mut self, mut declared: Declared, initializer: Option<&Node<Initializer>>) {
        // The initialiser may name the variable, and must then not find an outer one.
        let early = self.var_info(&declared, Storage::Static);
        self.bind_var(early, &declared.ty);
        if let Some(node) = initializer.filter(|_| declared.ty.is_vague())
            && let Ok(value) = self.unevaluated(|cx| cx.initializer(&declared.ty, node))
        {
            declared.ty = value.ty;
        }
        let info = self.var_info(&declared, Storage::Static);
        let constant = initializer.filter(|_| info.is_const).and_then(|node| self.static_constant(&declared.ty, node));
        self.bind_var(VarInfo { constant, ..info }, &declared.ty);
    }

    fn automatic_local(
        &mut self,
        mut declared: Declared,
        storage: Storage,
        initializer: Option<&Node<Initializer>>,
    ) -> Checked<()> {
        let first = self.frame.pending.len();
        let is_inferred = matches!(&declared.ty.kind, Kind::Opaque(name, _) if **name == *AUTO_TYPE);
        let early = match initializer {
            Some(Node { node: Initializer::Expression(expression), .. }) if is_inferred => {
                Some(self.rvalue(expression)?)
            }
            Some(node) if declared.ty.is_vague() => Some(self.initializer(&declared.ty, node)?),
            _ => None,
        };
        if let Some(value) = &early {
            declared.ty.kind = value.ty.kind.clone();
        }
        let info = self.var_info(&declared, storage);
        let var = self.bind_var(info, &declared.ty);
        let start = self.frame.out.len();
        let value = match (early, initializer) {
            (Some(value), _) => Some(self.convert(value, &declared.ty).expr),
            (None, Some(node)) => Some(self.initializer(&declared.ty, node)?.expr),
            (None, None) => None,
        };
        match value {
            None if declared.ty.has_variable_size() => {
                self.emit(StmtKind::DeclareArray(var.clone(), declared.ty.in_units(1.into())))
            }
            // The statements of its own initialiser use the variable, or it is a VLA with `= {}`.
            Some(value)
                if declared.ty.has_variable_size()
                    || self.frame.out[start..].iter().any(|stmt| stmt.mentions(&var)) =>
            {
                self.frame
                    .out
                    .insert(start, Stmt { kind: StmtKind::Declare(var.clone(), None), span: self.frame.span });
                self.emit(late_initialization(&var, value));
            }
            Some(value) if self.redirect_call(&value, &var, true) => {}
            value => {
                let constant = value
                    .as_ref()
                    .filter(|_| var.is_const && var.ty.is_arithmetic())
                    .and_then(|value| self.fold(value));
                self.frame.constants.extend(constant.map(|constant| (var.clone(), constant)));
                self.emit(StmtKind::Declare(var.clone(), value));
            }
        }
        self.flush(first);
        if declared.attributes.has_cleanup {
            self.host_statement(
                unsupported::construct(&format!("the `cleanup` attribute of `{}`", var.name)),
                vec![var.get().address()],
            );
        }
        Ok(())
    }
}
