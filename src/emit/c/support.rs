//! Device support functions. A file of `emit/support` is included, whole, when one of its functions is named.

use super::Printer;
use crate::base::identifiers;

/// A file defines the `kernlift_` names that stand before a `(` on its unindented lines, and may use other files.
const FILES: &[&str] = &[
    include_str!("../support/aligned.cl"),
    include_str!("../support/integer.cl"),
    include_str!("../support/order.cl"),
    include_str!("../support/rows.cl"),
    include_str!("../support/probe.cl"),
    include_str!("../support/word.cl"),
    include_str!("../support/wide.cl"),
    include_str!("../support/add_float.cl"),
    include_str!("../support/add_double.cl"),
];

fn defines(file: &str, name: &str) -> bool {
    identifiers(file).into_iter().any(|(before, found)| {
        let line = before.rsplit('\n').next().unwrap_or(before);
        found == name && !line.starts_with(char::is_whitespace) && !line.contains('(')
    })
}

impl Printer {
    pub(super) fn include_support(&mut self, name: &str) {
        if !self.home.is_device() {
            return;
        }
        let mut files = self.dialect.support.iter().chain(FILES).enumerate();
        let Some((position, file)) = files.find(|(_, file)| defines(file, name)) else { return };
        if !self.file.support.insert(position) {
            return;
        }
        for (_, used) in identifiers(file) {
            self.file.uses_double |= used == "double";
            self.file.uses_float |= used == "float";
            let atomic = self.dialect.wide_atomics.iter().find(|entry| entry.1 == used);
            self.file.extensions.extend(atomic.map(|entry| entry.2));
            if used.starts_with("kernlift_") {
                self.include_support(used);
            }
        }
        self.file.definitions.push(self.respelled(file));
    }

    fn respelled(&self, file: &str) -> String {
        let spellings = self.dialect.support_spellings.iter();
        let text = spellings.fold(file.to_string(), |text, (word, spelling)| text.replace(word, spelling));
        let prefixed = |line: &str| {
            let opens_function = line.starts_with(char::is_alphabetic) && line.contains('(');
            let prefix = if opens_function && self.dialect.is_cplusplus { self.dialect.function_prefix } else { "" };
            format!("{prefix}{line}")
        };
        text.lines().map(prefixed).collect::<Vec<_>>().join("\n")
    }
}
