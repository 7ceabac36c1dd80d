//! Translates C, prints it back, and holds what that computes against the compiler's build of the original.

use std::fmt::Write;
use std::process::Command;

use kernlift::emit::print_host;
use kernlift::front::{Translator, Unit};
use kernlift::ir::{Linkage, Module, Routine, RoutineKind};

use crate::{FOLDER, output, preprocess, reasons};

const COMPARE: &str = r#"
#include <stdio.h>
typedef void probe(int, int, long long *);
static void compare(const char *name, probe *original, probe *translated)
{
    for (int a = -3; a <= 4; a++)
        for (int b = -3; b <= 4; b++) {
            long long expected[200] = { 0 }, seen[200] = { 0 };
            original(a, b, expected);
            translated(a, b, seen);
            for (int i = 0; i < 200; i++)
                if (expected[i] != seen[i]) {
                    printf("%s(%d, %d): value %d is %lld, not %lld\n", name, a, b, i, seen[i], expected[i]);
                    return;
                }
        }
}
"#;

fn round_trip(file: &str, flags: &[&str]) {
    for compiler in ["gcc", "clang"] {
        let include = format!("#include \"{FOLDER}/{file}\"\n");
        let units = [Unit::new(0, preprocess(compiler, flags, &include))];
        let translator = Translator::new(&units);
        translator.set_flags(0, flags);
        let (mut module, mut main) = (Module::default(), String::new());
        let names = units[0].declarations.iter().filter_map(|declaration| declaration.function_name());
        for name in names.filter(|name| name.starts_with("case_")) {
            let function = translator.function(0, name).unwrap();
            assert_eq!(reasons(&function), [""; 0], "{compiler}: {name}");
            writeln!(main, "compare(\"{name}\", {name}, translated_{name});").unwrap();
            module.routines.push(Routine {
                name: format!("translated_{name}"),
                kind: RoutineKind::Host(Linkage::Static),
                summary: String::new(),
                span: function.span,
                result: function.result.clone(),
                params: function.params.clone(),
                body: function.body.clone(),
            });
        }
        assert!(!module.routines.is_empty());
        let printed = print_host(&[&module], &|_| file.into()).text;
        let folder = tempfile::tempdir().unwrap();
        let (source, program) = (folder.path().join("both.c"), folder.path().join("both"));
        std::fs::write(&source, format!("{include}{printed}{COMPARE}int main(void) {{ {main} }}")).unwrap();
        let quiet = ["-w", "-Wno-implicit-int"];
        output(Command::new(compiler).args(quiet).args(flags).arg(&source).arg("-lm").arg("-o").arg(&program));
        let differences = String::from_utf8(output(&mut Command::new(program))).unwrap();
        assert!(differences.is_empty(), "{printed}\n{compiler}: {differences}");
    }
}

#[test]
fn expressions_have_the_compilers_types() {
    round_trip("typing.c", &[]);
}

#[test]
fn flags_change_types() {
    round_trip("typing.c", &["-funsigned-char", "-fshort-enums", "-O2"]);
}

#[test]
fn records_have_the_compilers_layout() {
    round_trip("layout.c", &[]);
}

#[test]
fn side_effects_keep_their_order() {
    round_trip("effects.c", &[]);
}

#[test]
fn initialisers_and_subscripts_reach_the_same_elements() {
    round_trip("aggregates.c", &[]);
}

#[test]
fn type_generic_math_picks_the_same_forms() {
    round_trip("generic_math.c", &[]);
}
