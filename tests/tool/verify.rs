//! `verify` passes what is right and fails what is wrong.

use crate::common::Project;
use crate::{TWICE, simple, single};

#[test]
fn the_example_passes_and_the_tree_is_untouched() {
    let project = Project::from_fixture("examples");
    let before = project.files();
    let report = project.ok("kernlift verify saxpy.c --format json").json();
    let kernel = &report["kernels"][0];
    assert_eq!(
        (&kernel["name"], &kernel["device_calls"], &kernel["worst_error"]),
        (&"saxpy".into(), &1.into(), &0.0.into())
    );
    assert!(project.files() == before);
}

#[test]
fn a_planted_wrong_kernel_fails() {
    let project = simple();
    project.ok("kernlift rewrite a.c --write && kernlift verify a.c").says("PASSED");
    project.replace("a.kernlift.cl", "2 * ", "3 * ");
    let done = project.sh("kernlift verify a.c").exits(1).says("FAILED").says("a.kernlift.cl as it is on disk");
    done.says("v[1] is 3 on the host and 4 on the device");
    project.replace("a.c", "2 * v[i]", "5 * v[i]");
    project.ok("kernlift verify a.c").says("a fresh rewrite is verified instead");
}

#[test]
fn a_planted_wrong_loop_fails() {
    let project = single("", "// kernlift kernel\nfor (int i = 0; i < 100; i++) v[i] = 37 * v[i];");
    project.ok("kernlift rewrite a.c --write && kernlift verify a.c").says("PASSED");
    project.replace("a.kernlift.cl", "37 * ", "38 * ");
    project.sh("kernlift verify a.c").exits(1).says("v[1] is 37 on the host and 38 on the device");
}

#[test]
fn a_kernel_that_never_runs_on_a_device_fails() {
    single(TWICE, "if (v[0]) twice(100, v);").sh("kernlift verify a.c").exits(1).says("twice: never ran on a device");
    let shift = "// kernlift kernel\nvoid copy(int n, int *to, const int *from) { for (int i = 0; i < n; i++) to[i] = from[i]; }";
    single(shift, "copy(99, v + 1, v);")
        .sh("kernlift verify a.c")
        .exits(1)
        .says("never ran on a device")
        .says("overlap");
}

#[test]
fn arguments_and_input_reach_both_programs() {
    let project =
        single(TWICE, "int n;\nif (argc != 3 || argv[2][1] != ' ' || scanf(\"%d\", &n) != 1) return 3;\ntwice(n, v);");
    project.replace("a.c", "main(void)", "main(int argc, char **argv)");
    project.write("input", "100\n");
    project.ok("echo 100 | kernlift verify a.c --args \"-x 'a b'\"").says("exit status 0");
    project.ok("kernlift verify a.c --args \"-x 'a b'\" --stdin input").says("exit status 0");
    project.sh("kernlift verify a.c").exits(1).says("exit status 3");
}

#[test]
fn lines_that_vary_by_themselves_pass_and_others_fail() {
    let declarations = format!("#include <stdlib.h>\n#include <unistd.h>\n{TWICE}");
    single(&declarations, "twice(100, v); printf(\"%d\\n\", (int)getpid());")
        .ok("kernlift verify a.c")
        .says("but for 1 varying line");
    let is_rewritten = "!!getenv(\"KERNLIFT_VERIFY_REPORT\")";
    let project = single(&declarations, &format!("twice(100, v); printf(\"flag %d\\n\", {is_rewritten});"));
    project.sh("kernlift verify a.c").exits(1).says("stdout:1 - flag 0").says("stdout:1 + flag 1");
    project.replace("a.c", "printf(\"flag %d\\n\", ", "exit(");
    project.sh("kernlift verify a.c").exits(1).says("the rewritten program with exit status 1");
}

#[test]
fn a_program_that_does_not_end_is_stopped() {
    let project = single(&format!("#include <unistd.h>\n{TWICE}"), "twice(100, v); pause();");
    project.sh("kernlift verify a.c --timeout 1").exits(1).says("did not end in 1s");
}

#[test]
fn rounding_is_told_apart_from_a_wrong_kernel() {
    let declarations = "static float x[4 * 50000], sums[4];\n// kernlift kernel\n\
        static float total(int n, const float *x) { float s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }";
    let project =
        single(declarations, "for (int k = 0; k < 200000; k++) x[k] = k ? 1 : 1e8f;\nsums[0] = total(200000, x);");
    project.sh("kernlift verify a.c").exits(1).says("--fp strict").says("--tolerance");
    project.ok("kernlift verify a.c --tolerance 0.01").says("PASSED");
}

#[test]
fn a_false_claim_of_independence_fails() {
    let project = Project::new(&[(
        "a.c",
        "// kernlift kernel independent\n\
         void mix(int n, const int *to, int *v) { for (int i = 0; i < n; i++) v[to[i]] = v[to[i]] * 3 + i; }\n\
         int main(void) {\n\
             static int to[99], v[99];\n\
             for (int i = 0; i < 99; i++) to[i] = 98 - i;\n\
             mix(99, to, v);\n\
             return 0;\n\
         }\n",
    )]);
    project.ok("kernlift verify a.c").says("PASSED");
    project.replace("a.c", "98 - i", "i / 2");
    project.sh("kernlift verify a.c").exits(1).says("two of them touch one element");
}
