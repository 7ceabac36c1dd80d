//! Random loop nests over one array, as C and as something to run.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

pub const PARAMETERS: [&str; 3] = ["n", "m", "s"];
const COUNTERS: [&str; 3] = ["i", "j", "k"];

pub type Values = BTreeMap<String, i128>;

pub enum Term {
    Number(i128),
    Name(&'static str),
    Binary(Box<Term>, &'static str, Box<Term>),
}

pub enum Code {
    /// Up from the first term while below the second, or with a negative step down while above it.
    Loop(&'static str, Term, Term, i128, Vec<Code>),
    If(Term, Vec<Code>),
    /// The subscript that is written, and those that are read before.
    Store(Term, Vec<Term>),
}

/// One access, with the number and the iteration of each loop around it. Loops count in the order of the text.
pub struct Event {
    pub element: i128,
    pub is_write: bool,
    pub iterations: Vec<(usize, i128)>,
}

fn join(left: Term, op: &'static str, right: Term) -> Term {
    Term::Binary(left.into(), op, right.into())
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn subscript(random: &mut Rng, depth: usize) -> Term {
    let mut sum = Term::Number(pick(random, &[0, 0, 0, 1, -1, 2]));
    for (level, &counter) in COUNTERS[..depth].iter().enumerate() {
        let name = Term::Name(counter);
        let scaled = match random.u8(..16) {
            0 | 1 => continue,
            2 => join(name, "*", Term::Number(pick(random, &[2, 3, -1, 8]))),
            3 => join(name, pick(random, &["/", "%"]), Term::Number(pick(random, &[2, 3]))),
            4 => join(Term::Name("n"), "-", name),
            5 => join(name, "*", Term::Name("s")),
            6..=12 if level + 1 < depth => join(name, "*", Term::Name(pick(random, &["m", "m", "s"]))),
            _ => name,
        };
        sum = join(sum, "+", scaled);
    }
    if random.u8(..8) == 0 { join(sum, "+", Term::Name(pick(random, &PARAMETERS))) } else { sum }
}

fn bound(random: &mut Rng, depth: usize, usual: Term) -> Term {
    match random.u8(..8) {
        0 if depth > 0 => Term::Name(pick(random, &COUNTERS[..depth])),
        1 => join(usual, pick(random, &["+", "-"]), Term::Number(1)),
        2 => Term::Number(pick(random, &[1, 3])),
        _ => usual,
    }
}

pub fn random_loop(random: &mut Rng, depth: usize) -> Code {
    let size = Term::Name(if depth == 0 { "n" } else { "m" });
    let (low, high) = (bound(random, depth, Term::Number(0)), bound(random, depth, size));
    let body = (0..pick(random, &[1, 1, 1, 2])).map(|_| statement(random, depth + 1)).collect();
    match pick(random, &[1, 1, 1, 1, 1, 2, 3, -1, -2]) {
        step @ 1.. => Code::Loop(COUNTERS[depth], low, high, step, body),
        step => Code::Loop(COUNTERS[depth], high, low, step, body),
    }
}

fn statement(random: &mut Rng, depth: usize) -> Code {
    match random.usize(..10) {
        0 => {
            let left = Term::Name(pick(random, &COUNTERS[..depth]));
            let test = join(left, pick(random, &["<", ">", "==", "!="]), bound(random, depth, Term::Name("s")));
            Code::If(test, vec![statement(random, depth)])
        }
        chance if chance + 2 * depth < 8 && depth < COUNTERS.len() => random_loop(random, depth),
        _ => {
            // Half of the reads are of the element that is written, or of a neighbour.
            let same = random.clone();
            let written = subscript(random, depth);
            let read = |random: &mut Rng| match random.bool() {
                true => join(subscript(&mut same.clone(), depth), "+", Term::Number(pick(random, &[0, 0, 1, -1]))),
                false => subscript(random, depth),
            };
            Code::Store(written, (0..pick(random, &[0, 0, 1, 2])).map(|_| read(random)).collect())
        }
    }
}

impl Term {
    fn value(&self, values: &Values) -> i128 {
        match self {
            Term::Number(number) => *number,
            Term::Name(name) => values[*name],
            Term::Binary(left, op, right) => {
                let (a, b) = (left.value(values), right.value(values));
                match *op {
                    "+" => a + b,
                    "-" => a - b,
                    "*" => a * b,
                    "/" => a / b,
                    "%" => a % b,
                    "<" => (a < b).into(),
                    ">" => (a > b).into(),
                    "==" => (a == b).into(),
                    _ => (a != b).into(),
                }
            }
        }
    }
}

impl Code {
    fn loops(&self) -> usize {
        match self {
            Code::Loop(.., body) => 1 + body.iter().map(Code::loops).sum::<usize>(),
            Code::If(_, body) => body.iter().map(Code::loops).sum(),
            Code::Store(..) => 0,
        }
    }

    /// `first` is the number of the first loop in it.
    pub fn run(&self, first: usize, values: &mut Values, around: &[(usize, i128)], events: &mut Vec<Event>) {
        let run_all = |body: &[Code], first, values: &mut Values, around: &[_], events: &mut Vec<Event>| {
            body.iter().fold(first, |first, code| {
                code.run(first, values, around, events);
                first + code.loops()
            });
        };
        match self {
            Code::Loop(counter, start, end, step, body) => {
                let (mut at, end) = (start.value(values), end.value(values));
                while (end - at) * step > 0 {
                    values.insert(counter.to_string(), at);
                    run_all(body, first + 1, values, &[around, &[(first, at)]].concat(), events);
                    at += step;
                }
            }
            Code::If(test, body) if test.value(values) != 0 => run_all(body, first, values, around, events),
            Code::If(..) => {}
            Code::Store(written, read) => {
                let accesses = read.iter().map(|at| (at, false)).chain([(written, true)]);
                events.extend(accesses.map(|(at, is_write)| Event {
                    element: at.value(values),
                    is_write,
                    iterations: around.into(),
                }));
            }
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Term::Number(number) => write!(out, "{number}"),
            Term::Name(name) => write!(out, "{name}"),
            Term::Binary(left, op, right) => write!(out, "({left} {op} {right})"),
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let all = |body: &[Code]| body.iter().map(ToString::to_string).collect::<String>();
        match self {
            Code::Loop(i, start, end, step, body) => {
                let (test, sign) = if *step > 0 { ('<', '+') } else { ('>', '-') };
                writeln!(
                    out,
                    "for (int {i} = {start}; {i} {test} {end}; {i} {sign}= {}) {{\n{}}}",
                    step.abs(),
                    all(body)
                )
            }
            Code::If(test, body) => writeln!(out, "if ({test}) {{\n{}}}", all(body)),
            Code::Store(written, read) => {
                writeln!(out, "a[{written}] = 1{};", read.iter().map(|at| format!(" + a[{at}]")).collect::<String>())
            }
        }
    }
}
