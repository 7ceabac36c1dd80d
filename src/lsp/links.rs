//! Which C files belong to one program, judged by the names that they define, use and include.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use rayon::prelude::*;

use super::buffers::Buffers;
use super::{lock, outline};
use crate::base::common_folder;
use crate::front::Unit;
use crate::front::declarations::NameKind;

#[derive(Default)]
struct Names {
    functions: HashSet<String>,
    /// The functions and variables that other files can use.
    exported: HashSet<String>,
    /// The variables that are declared `extern`.
    imported: HashSet<String>,
    words: HashSet<String>,
    /// Without their folders.
    includes: HashSet<String>,
}

impl Names {
    fn new(text: Vec<u8>) -> Names {
        let (mut names, unit) = (Names::default(), Unit::new(0, text));
        for function in outline::items(&unit).into_iter().filter_map(|item| item.function) {
            names.exported.extend((!function.is_static).then(|| function.name.clone()));
            names.functions.insert(function.name);
        }
        for declaration in unit.declarations.iter().filter(|declaration| !declaration.is_static) {
            let variables = declaration.names.iter().filter(|name| name.kind == NameKind::Object);
            let set = if declaration.is_extern { &mut names.imported } else { &mut names.exported };
            set.extend(variables.map(|name| name.text.clone()));
        }
        let text = String::from_utf8_lossy(&unit.bytes);
        // Macros may hold calls too.
        let in_macros =
            unit.directives.iter().flat_map(|each| crate::source::marks::tokens(&unit.bytes[each.rest.clone()]));
        let words: HashSet<_> =
            (0..unit.tokens.len() as u32).filter(|&at| unit.is_word(at)).map(|at| unit.string(at)).collect();
        names.words = words.into_iter().map(String::from).chain(in_macros).collect();
        let included = |line: &str| {
            let operand = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
            Some(operand.split(['"', '<', '>']).nth(1)?.rsplit('/').next()?.to_string())
        };
        names.includes = text.lines().filter_map(included).collect();
        names
    }
}

/// What tells that a file's text is the same as before.
#[derive(PartialEq)]
enum Stamp {
    Open(blake3::Hash),
    Saved(Option<(SystemTime, u64)>),
}

#[derive(Default)]
pub struct Index(Mutex<HashMap<PathBuf, (Stamp, Arc<Names>)>>);

impl Index {
    fn names(&self, path: &Path, buffers: &Buffers) -> Arc<Names> {
        let open = buffers.documents.get(path).map(|document| document.text.string.as_bytes());
        let saved = || std::fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len()))).ok();
        let stamp = open.map_or_else(|| Stamp::Saved(saved()), |text| Stamp::Open(blake3::hash(text)));
        if let Some((_, names)) = lock(&self.0).get(path).filter(|(known, _)| *known == stamp) {
            return names.clone();
        }
        let names = Arc::new(Names::new(open.map_or_else(|| std::fs::read(path).unwrap_or_default(), Vec::from)));
        lock(&self.0).insert(path.into(), (stamp, names.clone()));
        names
    }

    pub fn links<'a>(&self, paths: impl IntoIterator<Item = &'a Path>, buffers: &Buffers) -> Links<'a> {
        let paths = Vec::from_iter(paths);
        Links(paths.into_par_iter().map(|path| (path, self.names(path, buffers))).collect())
    }
}

pub struct Links<'a>(std::collections::BTreeMap<&'a Path, Arc<Names>>);

impl<'a> Links<'a> {
    fn has_main(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|names| names.functions.contains("main"))
    }

    /// The files that include this one, also through others, and that nothing includes.
    pub fn includers(&self, header: &'a Path) -> BTreeSet<&'a Path> {
        let direct = |header: &Path| {
            let name = header.file_name().unwrap_or_default().to_string_lossy();
            Vec::from_iter(self.0.iter().filter(|(_, names)| names.includes.contains(&*name)).map(|(path, _)| *path))
        };
        let mut found = closure([header], direct);
        found.retain(|&path| path != header && direct(path).is_empty());
        found
    }

    /// The source that `user` most likely gets a name from: the nearest, and never another program's main file.
    pub fn definer(&self, name: &str, user: &Path) -> Option<&'a Path> {
        let exports = |(path, names): &(&&Path, &Arc<Names>)| {
            names.exported.contains(name)
                && path.extension().is_some_and(|extension| extension == "c")
                && !(self.has_main(user) && self.has_main(path))
        };
        let nearness = |path: &&Path| (common_folder([path, user]).components().count(), !self.has_main(path));
        self.0.iter().rev().filter(exports).map(|(path, _)| *path).max_by_key(nearness)
    }

    /// For each program that uses one of these files, its files. Without a `main`, all that is linked to them is one.
    pub fn programs(&self, own: &BTreeSet<&'a Path>) -> Vec<BTreeSet<&'a Path>> {
        // A local variable may have any name, so a global one links files only if some file declares it `extern`.
        let shared = |names: &'_ Names| {
            let functions = names.exported.intersection(&names.functions);
            Vec::from_iter(functions.chain(&names.imported).cloned())
        };
        let shared: HashSet<String> = self.0.values().flat_map(|names| shared(names)).collect();
        let needs: HashMap<&Path, BTreeSet<&Path>> = (self.0.iter())
            .filter(|(path, _)| path.extension().is_some_and(|extension| extension == "c"))
            .map(|(&path, names)| {
                let is_foreign = |name: &&String| !names.functions.contains(*name) && !names.exported.contains(*name);
                let used = names.words.intersection(&shared).filter(is_foreign);
                (path, used.filter_map(|name| self.definer(name, path)).collect())
            })
            .collect();
        let users = closure(own.iter().copied(), |used| {
            let users = needs.iter().filter(|(_, needed)| needed.contains(used) && !self.has_main(used));
            users.map(|(user, _)| *user).collect()
        });
        let needed_by = |roots: Vec<&'a Path>| {
            let is_rival = |path: &Path| self.has_main(path) && roots.iter().any(|root| self.has_main(root));
            let needed =
                |path: &Path| needs.get(path).into_iter().flatten().copied().filter(|it| !is_rival(it)).collect();
            closure(roots.iter().chain(own).copied().filter(|it| roots.contains(it) || !is_rival(it)), needed)
        };
        let mains = users.iter().filter(|path| self.has_main(path));
        let programs = Vec::from_iter(mains.map(|&main| needed_by(vec![main])));
        if programs.is_empty() { vec![needed_by(Vec::from_iter(users))] } else { programs }
    }
}

fn closure<'a>(first: impl IntoIterator<Item = &'a Path>, next: impl Fn(&Path) -> Vec<&'a Path>) -> BTreeSet<&'a Path> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(first));
    while let Some(path) = pending.pop() {
        if found.insert(path) {
            pending.extend(next(path));
        }
    }
    found
}
