//! Keeps arrays on the device from one launcher's call to the next. `docs/residency.md` describes the result.
//!
//! A *region* is a loop or a run of statements between `kernlift_enter` and `kernlift_leave`. It is right if:
//!
//! - before host code in it touches memory that a kernel may touch, a call tells the runtime;
//! - such memory is released before its lifetime ends;
//! - each way out leaves, and nothing jumps in;
//! - no code that could call a launcher unseen, or jump past the region, runs while it is open.
//!
//! [`objects`] finds what pointers point to, and [`facts`] what statements do to those objects. [`touches`] turns
//! accesses into addresses that can be computed beforehand, [`cover`] places the calls, and [`regions`] chooses.

mod access;
mod counted;
mod cover;
mod exposure;
mod facts;
mod library;
mod objects;
mod regions;
mod touches;
mod wrappers;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::base::Span;
use crate::ir::{Expr, Function, Guarded, Record, Var};
use crate::source::outline::Outline;

/// All that is known of the project's own code.
#[derive(Default)]
pub struct Program<'a> {
    pub definitions: Vec<Definition>,
    /// The statements that choose the device where they stand.
    pub wrapped: Vec<&'a Guarded>,
    /// Each use of a function's name outside the system's headers.
    pub mentions: Vec<Mention>,
    /// The functions that the system's headers declare.
    pub system_functions: HashSet<String>,
    /// The words of code that the IR does not hold: static initialisers and unreadable functions.
    pub unseen_words: HashSet<String>,
    pub has_destructors: bool,
    /// The statements with a `data` mark.
    pub requested: Vec<Span>,
    /// Functions that, the user says, touch no array of a kernel.
    pub trusted: HashSet<String>,
    /// The code whose MPI calls give notice themselves.
    pub watched: Vec<Span>,
}

pub struct Definition {
    pub name: String,
    pub span: Span,
    pub is_static: bool,
    /// `None` if it cannot be read.
    pub function: Option<Arc<Function>>,
    /// The error continues a sentence about the function.
    pub outline: Result<Outline, &'static str>,
}

pub struct Mention {
    pub name: String,
    pub span: Span,
    pub is_call: bool,
    /// The call goes to a launcher.
    pub is_redirected: bool,
}

/// What the text allows.
pub trait Source {
    /// Whether lines can stand before and after these statements.
    fn can_edit(&self, statements: Span) -> bool;
    /// Whether the variable's name means it at the first token of `at`.
    fn can_name(&self, var: &Var, at: Span) -> bool;
    /// Whether the record's members are known there.
    fn knows_members(&self, record: &Record, at: Span) -> bool;
}

#[derive(Default)]
pub struct Plan {
    pub regions: Vec<Region>,
    /// Those on one side of one statement are in order.
    pub insertions: Vec<Insertion>,
    /// Loops and marked statements that have no region.
    pub refusals: Vec<(Span, Obstacle)>,
    /// The code that the plan is made from.
    pub relies_on: BTreeSet<Span>,
}

pub struct Region {
    pub statements: Span,
    /// The copies that its statements and the functions that it calls may force, each with its reason.
    pub copies: Vec<(Span, String)>,
}

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub span: Span,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Insertion {
    pub statement: Span,
    pub is_after: bool,
    pub needs_braces: bool,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Opens the region of these statements.
    Enter(Span),
    Leave,
    /// The loop runs about from the one to the other.
    Expect(Expr, Expr),
    Read(Extent),
    Write(Extent),
    /// The device's copy of a place or a variable is worthless: it is overwritten, or its lifetime ends.
    Wrote(Extent),
    /// This pointer is about to be freed.
    Frees(Expr),
    /// The statement runs only if the runtime's own `memset` or `memcpy` has not done its work.
    Instead(&'static str, [Expr; 3]),
    Wait,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    Place(Expr),
    /// A variable, which may be a VLA.
    Variable(Var),
    /// A pointer and a number of bytes.
    Range(Expr, Expr),
    /// All that a pointer points into.
    Object(Expr),
    All,
}

impl Obstacle {
    fn new(span: Span, reason: impl Into<String>) -> Obstacle {
        Obstacle { span, reason: reason.into() }
    }
}

pub fn plan(program: &Program, source: &dyn Source) -> Plan {
    regions::choose(&facts::Analysis::new(program), source)
}
