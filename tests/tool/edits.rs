//! Call sites, wrapped statements and the include.

use crate::common::{Project, assert_contains};
use crate::{TWICE, program, simple, single};

#[test]
fn only_true_calls_are_redirected() {
    let macros = "#define BOTH(x) do { x; x; } while (0)\n#define SHOW(x) do { puts(#x); x; } while (0)\n\
                  #define INSIDE twice(4, v)\nstatic void other(int n, int *v) { v[n] = 9; }\n";
    let body = "twice(1 + 1, v), twice /* twice(1, v) */\n(3, v);\nBOTH(twice(5, v));\nSHOW(twice(6, v));\nINSIDE;\n\
                void (*pointer)(int, int *) = twice; pointer(7, v);\n{ void (*twice)(int, int *) = other; twice(8, v); }\n\
                #if 0\ntwice(9, v);\n#endif";
    let project = single(&format!("{TWICE}{macros}"), body);
    let done = project.round_trip("a.c", "", "", &[("twice", 4)]);
    assert_eq!(done.stderr.matches("note[K0102]").count(), 3, "{}", done.stderr);
    assert_contains(&project.read("a.c"), "SHOW(twice(6, v));");
    assert_contains(&project.read("a.c"), "twice(9, v);");
}

#[test]
fn a_call_before_the_definition_gets_a_declaration() {
    let early = "static void twice(int, int *);\n\n/* Calls early. */\nstatic void early(int *v) { twice(50, v); }\n";
    let project = single(&format!("{early}{TWICE}"), "early(v);");
    project.round_trip("a.c", "", "", &[("twice", 1)]);
    assert_contains(&project.read("a.c"), "twice_kernlift; /* kernlift */\n/* Calls early. */");
}

#[test]
fn wrapped_loops_keep_their_branches_labels_and_pragmas() {
    let body = "\
    if (v[1] == 0)
        // kernlift kernel
        for (int i = 0; i < 100; i++) v[i] += 1;
    else
        v[0] = 50;
    if (v[1] == 1) /* kernlift kernel */ for (int i = 0; i < 100; i++) v[i] += i; else v[0] = 60;
    if (v[2] > 0) goto again;
    v[3] = 70;
again:
#ifdef _OPENMP
#pragma omp parallel for
#endif
#pragma kernlift kernel
    for (int i = 0; i < 100; i++)
#ifdef _OPENMP
        v[i] *= 3;
#else
        v[i] = v[i] * 3;
#endif";
    let project = single("", body);
    project.round_trip("a.c", "", "", &[("main_loop2", 1), ("main_loop3", 1)]);
    assert_contains(&project.read("a.c"), "{ /* kernlift */\n#ifdef _OPENMP\n#pragma omp");
    project.ok("cc -fopenmp -fsyntax-only a.c");
}

#[test]
fn dispatch_at_the_definition_serves_pointers() {
    let project = single(TWICE, "void (*volatile pointer)(int, int *) = twice; pointer(100, v); twice(50, v);");
    assert!(!project.round_trip("a.c", "--at definition", "", &[("twice", 2)]).stderr.contains("K0102"));
    assert_contains(&project.read("a.c"), " twice(50, v);");
}

#[test]
fn a_function_split_by_an_if_group_is_still_edited() {
    let body = "#ifdef OTHER\nif (v[0]) {\n#else\nif (v[1]) {\n#endif\n// kernlift kernel\n\
                for (int i = 0; i < 100; i++) v[i] += i;\ntwice(100, v); }";
    single(TWICE, body).round_trip("a.c", "", "", &[("main_loop1", 1), ("twice", 1)]);
}

#[test]
fn a_loop_that_ends_inside_a_macro_is_refused() {
    let project = single("#define BODY v[i] += i; v[0] = 1", "// kernlift kernel\nfor (int i = 0; i < 100; i++) BODY;");
    project.sh("kernlift rewrite a.c").exits(1).says("error[K0103]").says("a.c:9:1");
}

#[test]
fn files_as_users_save_them_give_the_same_result() {
    let clean =
        program(TWICE, "twice(100, v); /* caf@ */\n// kernlift kernel\nfor (int i = 0; i < 100; i++) v[i] += i;");
    let latin1 = |text: &str| text.bytes().map(|byte| if byte == b'@' { 0xE9 } else { byte }).collect::<Vec<u8>>();
    let mut kernels = Vec::new();
    for text in
        [clean.clone().into(), latin1(&clean), format!("\u{feff}{}", clean.replace('\n', "\r\n").trim_end()).into()]
    {
        let project = Project::new(&[]);
        project.write("my file.c", &text);
        project.round_trip("'my file.c'", "", "-Wno-newline-eof", &[("main_loop1", 1), ("twice", 1)]);
        let after = project.read("my file.c");
        assert!([0, after.matches('\n').count()].contains(&after.matches("\r\n").count()), "line endings are mixed");
        kernels.push(project.read("my file.kernlift.cl"));
    }
    assert!(kernels.iter().all(|text| *text == kernels[0]));
}

#[test]
fn a_rewrite_follows_edits_and_the_removal_of_marks() {
    let project = simple();
    let original = project.read("a.c");
    project.ok("chmod 640 a.c && ln -s a.c link.c && kernlift rewrite link.c --write && test -L link.c");
    assert_eq!(project.ok("rm link.c && stat -c %a a.c").stdout, "640\n");
    project.replace("a.c", "2 * v[i]", "37 * v[i]");
    project.ok("rm a.kernlift.h && kernlift rewrite a.c --write");
    assert_contains(&project.read("a.kernlift.cl"), "37 *");

    project.replace("a.c", "#pragma kernlift kernel\n", "");
    project.ok("kernlift rewrite a.c --write");
    assert_eq!(Vec::from_iter(project.files().into_keys()), ["a.c"]);
    assert_eq!(project.read("a.c"), original.replace("#pragma kernlift kernel\n", "").replace("2 * v[i]", "37 * v[i]"));
}

#[test]
fn the_users_files_and_names_are_never_taken() {
    let project = simple();
    project.write("a.kernlift.cl", "mine");
    let before = project.files();
    project.sh("kernlift rewrite a.c --write").exits(1).says("did not generate it");
    assert!(project.files() == before);
    single(&format!("int v_kernlift;\n{TWICE}"), "twice(100, v);")
        .sh("kernlift rewrite a.c")
        .exits(1)
        .says("`_kernlift`");
}
