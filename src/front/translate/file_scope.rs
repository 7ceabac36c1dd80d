//! Names of file scope. A declaration is parsed and typed when one of its names is first needed.

use std::collections::HashMap;
use std::sync::Arc;

use lang_c::ast::{ExternalDeclaration, StorageClassSpecifier};

use super::Checked;
use super::context::{Context, Site, Symbol, Value, tag_key};
use super::ctype::{CType, Kind};
use super::declarators::{Declared, Shape};
use super::specifiers::{Attributes, builtin_type};
use super::syntax::Parsed;
use super::unsupported;
use crate::front::Unit;
use crate::front::declarations::{Name, NameKind};
use crate::ir::{Expr, Storage, Type, Var, VarInfo};

/// For each name of a unit, the positions of its declarations.
pub struct Names<'a>(HashMap<String, Vec<(usize, &'a Name)>>);

impl<'a> Names<'a> {
    pub fn of(unit: &'a Unit) -> Self {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for (position, declaration) in unit.declarations.iter().enumerate() {
            for name in &declaration.names {
                let key = if name.kind == NameKind::Tag { tag_key(&name.text) } else { name.text.clone() };
                all.entry(key).or_default().push((position, name));
            }
        }
        Names(all)
    }

    pub fn get(&self, name: &str) -> &[(usize, &'a Name)] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Context<'a> {
    /// Whether a name is a type before this token.
    pub fn is_file_type(&self, unit: usize, name: &str, token: u32) -> bool {
        match self.names[unit].get(name).first() {
            Some((_, first)) => first.kind == NameKind::Typedef && first.token < token,
            None => builtin_type(name, self.abis[unit].is_c23).is_some(),
        }
    }

    /// Parses a declaration up to the token `end`, followed by `after`.
    pub fn parse(&mut self, site: Site, end: u32, after: &str) -> Checked<Parsed> {
        if let Some((_, source)) = self.spare_source.take_if(|(parsed, _)| *parsed == site && after.is_empty()) {
            return Ok(source);
        }
        let start = self.declaration_at(site).span.start;
        Parsed::parse(&self.units[site.unit], start..end, ("", after), &|name| {
            self.is_file_type(site.unit, name, start)
        })
    }

    /// The declaration without a function's statements.
    fn outline(&mut self, site: Site) -> Checked<Arc<Parsed>> {
        if !self.sources.contains_key(&site) {
            let declaration = self.declaration_at(site);
            let (end, after) = declaration.body.map_or((declaration.span.end, ""), |body| (body, "{}"));
            let source = self.parse(site, end, after).map(Arc::new);
            self.sources.insert(site, source);
        }
        self.sources[&site].clone()
    }

    /// Types what a declaration declares. What cannot be read stays out, and so has an unknown type.
    pub fn resolve(&mut self, site: Site) {
        if self.resolved.contains_key(&site) {
            return;
        }
        self.resolved.insert(site, None);
        let scope = self.outline(site).and_then(|source| {
            self.in_frame(site, &source, |cx| {
                cx.typing(|cx| cx.file_declaration(&source))?;
                Ok(cx.frame.scopes.pop())
            })
        });
        self.resolved.insert(site, Some(scope.ok().flatten().unwrap_or_default()));
    }

    fn file_declaration(&mut self, source: &Parsed) -> Checked<()> {
        let (specifiers, items) = match &source.tree {
            Some(ExternalDeclaration::Declaration(found)) => {
                let items = found.node.declarators.iter().map(|item| (&item.node.declarator, &item.node.initializer));
                (&found.node.specifiers, items.collect())
            }
            Some(ExternalDeclaration::FunctionDefinition(found)) => {
                (&found.node.specifiers, vec![(&found.node.declarator, &None)])
            }
            _ => return Ok(()),
        };
        let specified = self.specifiers(specifiers)?;
        for (declarator, initializer) in items {
            let declared = self.declarator(&specified, Shape::of(Some(declarator)))?;
            if specified.storage == Some(StorageClassSpecifier::Typedef) {
                self.bind_typedef(declared);
                continue;
            }
            let Declared { name, span, ty, .. } = declared;
            self.bind(name.clone(), span, Symbol::Linked(ty.clone()));
            if let Some(initializer) = initializer.as_ref().filter(|_| ty.is_vague())
                && let Ok(value) = self.unevaluated(|cx| cx.initializer(&ty, initializer))
            {
                self.bind(name, span, Symbol::Linked(value.ty));
            }
        }
        Ok(())
    }

    pub fn declared_at(&mut self, site: Site, name: &str) -> Option<Symbol> {
        self.resolve(site);
        Some(self.resolved.get(&site)?.as_ref()?.get(name)?.symbol.clone())
    }

    /// What all of a unit's declarations of a name say together.
    pub fn file_symbol(&mut self, unit: usize, name: &str) -> Option<Symbol> {
        let declarations = self.names[unit].get(name).to_vec();
        let mut best = None;
        for &(position, _) in &declarations {
            let site = Site { unit, position };
            self.note_use(site);
            let is_settled = best.as_ref().is_some_and(|best| !matches!(best, Symbol::Linked(ty) if ty.is_vague()));
            if !is_settled {
                best = self.declared_at(site, name).or(best);
            }
        }
        let unknown = || CType::opaque(&format!("`{name}`, whose declaration kernlift cannot read"), None);
        best.or(match declarations.first()?.1.kind {
            NameKind::Typedef | NameKind::Tag => Some(Symbol::Type(unknown())),
            NameKind::Function => Some(Symbol::Linked(CType::function(unknown(), None, false))),
            NameKind::Object | NameKind::Enumerator => Some(Symbol::Linked(unknown())),
        })
    }

    pub fn has_internal_linkage(&self, unit: usize, name: &str) -> bool {
        self.names[unit].get(name).iter().any(|&(position, _)| self.units[unit].declarations[position].is_static)
    }

    /// The declaration of a name that passes `test`: the present unit's last, or else those that the linker may choose.
    pub fn linked_sites(&self, name: &str, test: impl Fn(Site, &Name) -> bool) -> Vec<Site> {
        let last_in = |unit: usize| {
            let all = self.names[unit].get(name).iter().map(|&(position, name)| (Site { unit, position }, name));
            all.rev().find(|&(site, name)| test(site, name)).map(|(site, _)| site)
        };
        let here = self.frame.site.unit;
        match last_in(here) {
            None if !self.has_internal_linkage(here, name) => (0..self.units.len())
                .filter(|&unit| !self.has_internal_linkage(unit, name))
                .filter_map(last_in)
                .collect(),
            own => own.into_iter().collect(),
        }
    }

    /// Whether the linker may replace this definition with one that kernlift does not see.
    pub fn is_weak(&self, site: Site) -> bool {
        let (unit, declaration) = (&self.units[site.unit], self.declaration_at(site));
        (declaration.span.start..declaration.body.unwrap_or(declaration.span.end)).any(|at| {
            matches!(unit.text(at), b"weak" | b"__weak__") && matches!(unit.text(at.wrapping_sub(1)), b"(" | b",")
        })
    }

    /// The object of file scope that has this name and, in the present unit, this type.
    pub fn global(&mut self, name: &str, mut ty: CType) -> Value {
        let here = self.frame.site.unit;
        let definition = match self.linked_sites(name, |site, name| name.has_initializer && !self.is_weak(site))[..] {
            [site] => Some(site),
            _ => None,
        };
        if let Some(site) = definition.filter(|_| ty.innermost().is_const || ty.is_vague()) {
            self.note_use(site);
            if let (Some(element), Some(Symbol::Linked(defined))) =
                (ty.element().filter(|_| ty.is_vague()), self.declared_at(site, name))
                && let Kind::Array(_, length) = defined.kind
            {
                ty = element.clone().array(length);
            }
        }
        let is_external = !self.has_internal_linkage(here, name);
        let span = self.names[here]
            .get(name)
            .last()
            .map_or(self.frame.span, |(_, name)| self.unit().span(name.token..name.token + 1));
        let declared = Declared { name: name.into(), span, ty: ty.clone(), attributes: Attributes::default() };
        let info = self.var_info(&declared, Storage::Global { external: is_external });
        // Units that each initialise a name belong to different programs.
        let owner = if is_external { definition.map(|site| site.unit) } else { Some(here) };
        let mut key = (name.to_string(), owner);
        let defines =
            self.names[here].get(name).iter().any(|&(position, _)| !self.unit().declarations[position].is_extern);
        if defines && self.globals.get(&key).is_some_and(|var| var.ty != info.ty) && !self.is_typing {
            key.1 = Some(here);
        }
        let var = match self.globals.get(&key) {
            Some(var) => var.clone(),
            None => {
                let is_wanted = info.is_const && (!self.is_typing || ty.is_arithmetic());
                let constant =
                    definition.filter(|_| is_wanted).and_then(|site| self.global_constant(site, name, &info.ty));
                let var = Var::new(VarInfo { constant, ..info.clone() });
                if self.is_typing { var } else { self.globals.entry(key).or_insert(var).clone() }
            }
        };
        let is_same_array = matches!((&var.ty, &info.ty), (Type::Array(a, _), Type::Array(b, _)) if a == b);
        if var.ty == info.ty || is_same_array || self.is_typing {
            return Value { expr: var.get(), ty };
        }
        self.host_value(unsupported::conflicting_types(name), vec![var.get().address()], ty)
    }

    /// Reads all of a declaration, so that what it draws on does not depend on what was asked for before.
    pub fn read_fully(&mut self, site: Site) {
        self.resolve(site);
        for name in &self.declaration_at(site).names {
            match self.declared_at(site, &name.text) {
                _ if self.units[site.unit].file_of(name.token).is_system => {}
                Some(Symbol::Linked(ty)) if name.has_initializer && ty.innermost().is_const => {
                    _ = self.in_frame(site, &Arc::new(Parsed::EMPTY), |cx| Ok(cx.global(&name.text, ty)));
                }
                _ if name.kind == NameKind::Function && self.declaration_at(site).body.is_some() => {
                    _ = self.function(site)
                }
                _ => {}
            }
        }
    }

    fn global_constant(&mut self, site: Site, name: &str, ir_type: &Type) -> Option<Expr> {
        let source = self.outline(site).ok()?;
        let Some(ExternalDeclaration::Declaration(declaration)) = &source.tree else { return None };
        let is_named = |declarator| Shape::of(Some(declarator)).name.is_some_and(|found| source.name(found) == name);
        let item = declaration.node.declarators.iter().rfind(|item| is_named(&item.node.declarator))?;
        let Symbol::Linked(ty) = self.file_symbol(site.unit, name)? else { return None };
        let initializer = item.node.initializer.as_ref()?;
        // An initialiser may name its own variable, which must not lead back here.
        if !self.open_constants.insert((site, name.into())) {
            return None;
        }
        let constant = self.in_frame(site, &source, |cx| Ok(cx.static_constant(&ty, initializer)));
        self.open_constants.remove(&(site, name.into()));
        constant.ok()?.filter(|constant| constant.ty == *ir_type)
    }
}
