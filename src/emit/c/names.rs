//! The namer: each name is the wished one, unless that is illegal or hides something.

use std::collections::{BTreeMap, BTreeSet};

use super::Printer;
use super::dialect::Dialect;
use crate::base::{identifiers, is_name_part, is_name_start};
use crate::ir::{Label, Var};

/// What a draft calls every local. It is no identifier.
const BLANK: &str = "0";

/// The names inside one function.
#[derive(Default)]
pub struct Locals {
    is_draft: bool,
    names: BTreeMap<Var, String>,
    /// The file-scope names that the function uses, then the locals in scope.
    visible: Vec<String>,
    labels: BTreeMap<Label, String>,
    label_names: Vec<String>,
}

impl Locals {
    pub fn draft() -> Locals {
        Locals { is_draft: true, ..Default::default() }
    }

    pub fn avoiding(names: BTreeSet<String>) -> Locals {
        Locals { visible: names.into_iter().collect(), ..Default::default() }
    }

    pub fn name(&self, var: &Var) -> Option<&String> {
        self.names.get(var)
    }

    pub fn bind(&mut self, var: &Var, name: String) {
        self.visible.push(name.clone());
        self.names.insert(var.clone(), name);
    }

    /// The label's name if a jump has used it, which is then forgotten: a block can be printed twice.
    pub fn finish_label(&mut self, label: &Label) -> Option<String> {
        self.labels.remove(label)
    }
}

impl Printer {
    pub(super) fn name_local(&mut self, var: &Var) -> String {
        let name = match self.locals.is_draft {
            true => BLANK.to_string(),
            false => unique(self.dialect, &var.name, |name| self.locals.visible.iter().any(|other| other == name)),
        };
        self.locals.bind(var, name.clone());
        name
    }

    pub(super) fn name_label(&mut self, label: &Label) -> String {
        let Locals { labels, label_names, .. } = &mut self.locals;
        let name = labels.entry(label.clone()).or_insert_with(|| {
            let name = unique(self.dialect, &label.0.name, |name| label_names.iter().any(|other| other == name));
            label_names.push(name.clone());
            name
        });
        name.clone()
    }

    pub(super) fn name_copy(&mut self, wish: &str) -> String {
        let wish = format!("{}{wish}", self.dialect.copy_prefix);
        let name = unique(self.dialect, &wish, |name| self.file.taken.contains(name));
        self.file.taken.insert(name.clone());
        name
    }

    pub(super) fn scoped<T>(&mut self, print: impl FnOnce(&mut Printer) -> T) -> T {
        let outer = self.locals.visible.len();
        let printed = print(self);
        self.locals.visible.truncate(outer);
        printed
    }
}

pub fn unique(dialect: &Dialect, wish: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let words: Vec<&str> = wish.split(|c| !is_name_part(c)).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("_");
    if !stem.starts_with(is_name_start) {
        stem.insert(0, 'v');
    }
    let mut name = if (dialect.is_reserved)(&stem) { format!("{stem}_") } else { stem.clone() };
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name
}

/// The identifiers that a local of the same name would hide.
pub fn ordinary_identifiers(code: &str) -> BTreeSet<String> {
    let is_ordinary = |before: &str| ![".", "->", "struct ", "union ", "goto "].iter().any(|end| before.ends_with(end));
    identifiers(code).into_iter().filter(|(before, _)| is_ordinary(before)).map(|(_, name)| name.into()).collect()
}
