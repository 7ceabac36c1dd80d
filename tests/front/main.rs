//! The front end, on what gcc and clang preprocess.

mod projects;
mod round_trip;
mod shapes;

use std::process::Command;
use std::sync::Arc;

use kernlift::front::{Translator, Unit};
use kernlift::ir::{ExprKind, Function, StmtKind, each_expr, each_stmt};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front");

fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn preprocess(compiler: &str, flags: &[&str], source: &str) -> Vec<u8> {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    output(Command::new(compiler).args(["-E", "-dD"]).args(flags).arg(file.path()))
}

fn units(sources: &[&str]) -> Vec<Unit> {
    (0..).zip(sources).map(|(index, source)| Unit::new(index, preprocess("gcc", &[], source))).collect()
}

/// The function `f` of this source.
fn translate(source: &str) -> Arc<Function> {
    Translator::new(&units(&[source])).function(0, "f").unwrap()
}

/// Why parts of a function stay on the host.
fn reasons(function: &Function) -> Vec<String> {
    let mut reasons = Vec::new();
    each_stmt(&function.body, &mut |stmt| {
        if let StmtKind::Unsupported(why, _) = &stmt.kind {
            reasons.push(why.reason.clone());
        }
    });
    each_expr(&function.body, &mut |expr| {
        if let ExprKind::Unsupported(why, _) = &expr.kind {
            reasons.push(why.reason.clone());
        }
    });
    reasons
}
