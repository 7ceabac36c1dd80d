//! Expands the weighted rules of `grammar.txt`.
//!
//! `= name` starts a rule, and each line below is a weight and a text. In a text:
//!
//! | notation | meaning |
//! | --- | --- |
//! | `$rule`, `$@variable` | an expansion of the rule, or of the one that the variable names |
//! | `$new` | a number not used before |
//! | `${variable=text}`, `${-variable}` | sets or clears a variable for the rest of this text |
//! | `@variable` | its value; the text is not chosen while it is unset |
//! | `@?variable;` | nothing; the text is chosen only if the variable names an integer type |
//!
//! A rule's first text leads to an end, and becomes likelier with depth.

use std::collections::BTreeMap;

use fastrand::Rng;

pub type Variables = BTreeMap<String, String>;

pub struct Grammar {
    rules: BTreeMap<&'static str, Vec<(u32, String)>>,
    pub random: Rng,
    numbers: u32,
    /// The rules that are being expanded.
    open: Vec<String>,
}

pub fn is_real(ty: &str) -> bool {
    ty == "float" || ty == "double"
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or(text.len()))
}

fn is_allowed(text: &str, variables: &Variables) -> bool {
    text.split('@').skip(1).all(|rest| match rest.strip_prefix('?') {
        Some(rest) => !is_real(&variables[split_name(rest).0]),
        None => variables.contains_key(split_name(rest).0) || text.contains(&format!("${{{}=", split_name(rest).0)),
    })
}

impl Grammar {
    pub fn new(seed: u64) -> Grammar {
        let rule = |text: &'static str| {
            let (name, lines) = text.split_once('\n').unwrap();
            let texts = lines.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(' '));
            (name, texts.map(|(weight, text)| (weight.parse().unwrap(), text.replace("\\n", "\n"))).collect())
        };
        let rules = include_str!("grammar.txt").split("\n= ").skip(1).map(rule).collect();
        Grammar { rules, random: Rng::with_seed(seed), numbers: 0, open: Vec::new() }
    }

    pub fn expand(&mut self, mut text: &str, variables: &Variables) -> String {
        let (mut out, mut variables) = (String::new(), variables.clone());
        while let Some(at) = text.find(['$', '@']) {
            out += &text[..at];
            let (sign, rest) = text[at..].split_at(1);
            let mut name;
            if let Some(rest) = rest.strip_prefix('{') {
                (name, text) = rest.split_once('}').unwrap();
                match name.split_once('=') {
                    Some((name, value)) => variables.insert(name.into(), self.expand(value, &variables)),
                    None => variables.remove(&name[1..]),
                };
                continue;
            }
            if rest.starts_with('?') {
                text = rest.split_once(';').unwrap().1;
                continue;
            }
            (name, text) = split_name(rest.trim_start_matches('@'));
            if sign == "@" || rest.starts_with('@') {
                name = &variables[name];
            }
            out += &if sign == "@" { name.into() } else { self.rule(name, &variables) };
        }
        out + text
    }

    fn rule(&mut self, name: &str, variables: &Variables) -> String {
        if name == "new" {
            self.numbers += 1;
            return self.numbers.to_string();
        }
        let mut texts: Vec<_> = self.rules[name].iter().filter(|(_, text)| is_allowed(text, variables)).collect();
        let repeats = self.open.iter().filter(|open| *open == name).count();
        if self.random.usize(..4) < repeats {
            texts.truncate(1);
        }
        let weighted: Vec<_> = texts.iter().flat_map(|(weight, text)| vec![text; *weight as usize]).collect();
        let text = weighted[self.random.usize(..weighted.len())].clone();
        self.open.push(name.into());
        let text = self.expand(&text, variables);
        self.open.pop();
        text
    }
}
