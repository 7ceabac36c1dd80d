//! Flags that change what a kernel was made from stop the build.

use crate::common::{Project, STRICT};
use crate::{TWICE, single};

/// Rewrites under the first of `harmless` with each compiler, and builds with the other.
#[track_caller]
fn assert_frozen(project: &Project, harmless: &[&str], harmful: &[&str]) {
    for (analyser, builder) in [("gcc", "clang"), ("clang", "gcc")] {
        project.ok(&format!("kernlift rewrite a.c --write --cc {analyser} -- {}", harmless[0]));
        let build = |flags| project.sh(&format!("{builder} {STRICT} {flags} -fsyntax-only a.c"));
        harmless.iter().for_each(|flags| _ = build(flags).exits(0));
        harmful.iter().for_each(|flags| _ = build(flags).exits(1).says("rerun kernlift"));
    }
}

fn with_factor(before: &str, after: &str) -> Project {
    single(&format!("{before}\n{}{after}", TWICE.replace('2', "FACTOR")), "twice(100, v);")
}

#[test]
fn a_value_from_the_command_line() {
    let project = with_factor("#define FACTOR (BASE + 1)", "");
    assert_frozen(&project, &["-DBASE=2", "-DBASE=2 -DOTHER -DNDEBUG -O3"], &["-DBASE=3", "-DBASE=2.0"]);
}

#[test]
fn a_default_value() {
    let project = with_factor("#ifndef FACTOR\n#define FACTOR 2\n#endif", "");
    assert_frozen(&project, &["", "-DFACTOR=2"], &["-DFACTOR=3"]);
}

#[test]
fn a_value_that_is_undefined_before_the_include() {
    let project = with_factor(
        "#ifndef FACTOR\n#define FACTOR 2\n#endif",
        &format!("#undef FACTOR\n{}", TWICE.replace("static void twice", "void later")),
    );
    assert_frozen(&project, &[""], &["-DFACTOR=3"]);
    assert_frozen(&project, &["-DFACTOR=4"], &["", "-DFACTOR=3"]);
}

#[test]
fn a_choice_in_a_header_and_of_a_header() {
    let project = with_factor("#if LEVEL > 1\n#include \"high.h\"\n#else\n#include \"low.h\"\n#endif", "");
    project.write("high.h", "enum { FACTOR = 9 };\n");
    project.write(
        "low.h",
        "#ifndef LOW_H\n#define LOW_H\n#ifdef ODD\nenum { FACTOR = 3 };\n#else\nenum { FACTOR = 2 };\n#endif\n#endif\n",
    );
    assert_frozen(&project, &[""], &["-DLEVEL=2", "-DODD"]);
}

#[test]
fn a_group_inside_or_around_the_kernel() {
    let kernel = TWICE.replace("        v[i]", "#ifdef SKIP\n        if (i % 2)\n#endif\n        v[i]");
    let project =
        single(&format!("#ifndef PLAIN\n{kernel}#else\n#define twice(n, v) (v)[0] = n\n#endif"), "twice(100, v);");
    assert_frozen(&project, &[""], &["-DSKIP"]);
    project.sh("cc -DPLAIN -fsyntax-only a.c").exits(1).says("rerun kernlift");
}

#[test]
fn a_pasted_name_and_a_macro_with_parameters() {
    let project = with_factor("#define PICK(size) FACTOR_##size\n#define FACTOR TIMES(PICK(SMALL), 2)", "");
    let flags = |small, times| format!("-DFACTOR_SMALL={small} '-DTIMES(a,b)=(a {times} b)'");
    assert_frozen(&project, &[&flags(1, '*')], &[&flags(2, '*'), &flags(1, '+')]);
}

#[test]
fn a_macro_that_needs_particular_arguments() {
    let macros = "#ifndef WIDE\n#define PAIR 2, 3\n#define SECOND_OF(a, b) b\n#define SECOND(pair) SECOND_OF(pair)\n\
                  #define OR_EQUAL(sign) sign##=\n#define COMPARED(sign) (1 OR_EQUAL(sign) 2)\n#endif\n\
                  #define FACTOR (SECOND(PAIR) + COMPARED(<) + BASE)";
    assert_frozen(&with_factor(macros, ""), &["-DBASE=1"], &["-DBASE=2"]);
    let pairs = format!("{macros}\n#define OTHER 4, 5");
    assert_frozen(&with_factor(&pairs, ""), &["'-DBASE=SECOND(PAIR)'"], &["'-DBASE=SECOND(OTHER)'"]);
}

#[test]
fn advice_to_the_compiler_is_not_frozen() {
    let before = "#ifdef __clang__\n#define ONLY __restrict\n#else\n#define ONLY restrict\n#endif\n";
    let kernel =
        TWICE.replace("*v", "*ONLY v").replace("    for", "#ifdef THREADS\n#pragma omp parallel for\n#endif\n    for");
    assert_frozen(&single(&format!("{before}{kernel}"), "twice(100, v);"), &["", "-DTHREADS"], &[]);
}

#[test]
fn a_changed_layout_stops_a_c99_build_with_its_message() {
    let kernel = "struct cell { char tag; int value; };\n// kernlift kernel\n\
        void bump(int n, struct cell *c) { for (int i = 0; i < n; i++) c[i].value += c[i].tag; }";
    let project = crate::single(kernel, "");
    project.ok("kernlift rewrite a.c --write -- -std=c99 && cc -std=c99 -pedantic -Werror -fsyntax-only a.c");
    project.sh("cc -std=c99 -fpack-struct -fsyntax-only a.c").exits(1).says("failed: \"a type differs");
}
