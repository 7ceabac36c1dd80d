//! Kernels that the user wrote, and the program's own OpenCL.

use serde_json::Value;

use crate::common::{Project, STRICT, assert_contains};
use crate::{TWICE, program, single};

const TWICE_KERNEL: &str = "kernel void k(int n, global int *v) { int i = get_global_id(0); v[i] = 2 * v[i] + i; }";

fn with_kernel(clauses: &str, function: &str, kernel: &str, body: &str) -> Project {
    let marked = format!("#pragma kernlift kernel source(\"k.cl\", k) {clauses}\n{function}\n");
    Project::new(&[("a.c", &program(&marked, body)), ("k.cl", kernel)])
}

fn twice() -> &'static str {
    TWICE.split_once('\n').unwrap().1
}

#[test]
fn the_example_verifies_and_its_arrays_stay_on_the_device() {
    let project = Project::from_fixture("projects/handwritten");
    project.ok("kernlift verify smooth.c").says("PASSED");
    project.round_trip("smooth.c", "", "", &[("smooth", 20), ("count_above", 1)]);
    let log = project
        .ok("KERNLIFT_LOG=1 KERNLIFT_SIZES=share_memory=0 KERNLIFT_OFFLOAD=always KERNLIFT_STATS=../s ../program");
    log.says("built smooth.cl from the cache").says("1563 x 1 x 1 groups of 64 x 1 x 1");
    let stats: Value = serde_json::from_str(&project.read("../s")).unwrap();
    assert!(stats["kernels"][0]["bytes_to_device"].as_u64().unwrap() < 2 * 400_100, "{stats}");

    project.replace("smooth.cl", "tile[own + k]", "tile[own]");
    project.sh("kernlift check smooth.c").exits(1);
    project.sh("kernlift verify smooth.c").exits(1).says("out[");
}

#[test]
fn arguments_may_be_members_globals_vectors_and_null() {
    let function = "\
        static void f(struct view *view, const int *bias, long *total)\n{\n    *total = 0;\n\
        for (int i = 0; i < view->n; i++)\n        view->v[i] = view->v[i] * scale + table[i % 4] + (bias ? bias[i] : 0);\n}";
    let kernel = "\u{feff}typedef int word;\r\n__kernel void k(__global int4 *restrict v, word scale, // caf\u{e9}\r\n\
        __global const int4 table[], __global const word *bias, __global long *total)\r\n{\r\n\
        size_t i = get_global_id(0);\r\n v[i] = v[i] * scale + table[0] + (bias ? vload4(i, bias) : 0) + EXTRA;\r\n\
        if (i == 0) *total = 0;\r\n}";
    let body = "static int w[104] __attribute__((aligned(16))) = {1, 2, 3};\nstruct view a = {100, w}, b = {100, w + 1};\n\
                f(&a, v, &sum); sum = 7; f(&a, NULL, &sum); f(&b, v, &sum); v[0] = w[1]; v[1] = w[99];";
    let clauses = "range(view->n / 4) args(view->v, scale, table, bias, total)";
    let project = with_kernel(clauses, function, kernel, body);
    let globals =
        "struct view { int n, *v; };\nint scale = 3;\nint table[4] __attribute__((aligned(16))) = {4, 3, 2, 1};\n";
    project.replace("a.c", "#pragma", &format!("{globals}#pragma"));
    project.round_trip("a.c", "", "-DEXTRA=0", &[("f", 2)]);
    project.ok("KERNLIFT_LOG=1 KERNLIFT_OFFLOAD=always ../program").says("view->v is not aligned to 16 bytes");
}

#[test]
fn a_kernel_that_knows_its_groups_gets_exactly_its_range() {
    let kernel = "void each(global int *v, int n) { for (int i = get_global_id(0); i < n; i += get_global_size(0)) v[i] = 2 * v[i] + i; }\n\
                  kernel void k(int n, global int *v) { each(v, n); }";
    let project = with_kernel("range(21)", twice(), kernel, "twice(100, v); twice(0, v);");
    project.round_trip("a.c", "--at definition", "", &[("twice", 2)]);
    project.ok("KERNLIFT_LOG=1 KERNLIFT_OFFLOAD=always ../program").says("launched k, ");
    assert_contains(&project.read("../stats.json"), "\"max_work_items\": 21,");
}

#[test]
fn a_prototype_runs_its_kernel_whatever_the_estimate() {
    let header = "// kernlift kernel source(\"k.cl\", k) range(n) in(x[0:n]) out(y[0:n])\nvoid square(int n, const int *x, int *y);\n";
    let kernel =
        "kernel void k(int n, global const int *x, global int *y) { int i = get_global_id(0); y[i] = x[i] * x[i]; }";
    let main = "#include <stdio.h>\n#include \"gpu/k.h\"\nvoid again(int *v);\nint main(void)\n{\n    int v[4] = {1, 2, 3, 4}, w[4];\n\
                square(0, v, w);\n    for (int t = 0; t < 2; t++) {\n        square(4, v, w);\n        v[1] = w[1] + 1;\n    }\n\
                again(w);\n    printf(\"%d %d\\n\", v[1], w[2]);\n    return 0;\n}\n";
    let other = "#include \"gpu/k.h\"\nvoid again(int *v)\n{\n    square(4, v, v);\n}\n";
    let project = Project::new(&[("gpu/k.h", header), ("gpu/k.cl", kernel), ("a.c", main), ("b.c", other)]);
    project.sh("kernlift verify a.c b.c").exits(1).says("`square` has no C body to compare with");
    project.ok(&format!("kernlift rewrite a.c b.c --write && cc {STRICT} a.c b.c -o ../program"));
    assert_eq!(project.ok("../program").stdout, "26 81\n");
    assert_eq!(project.ok("KERNLIFT_SIZES=share_memory=0 ../program").stdout, "26 81\n");
    project.sh("KERNLIFT_DEVICE=nothing ../program").exits(1).says("has only a kernel, which cannot run: there is no");
    project.sh("KERNLIFT_OFFLOAD=never ../program").exits(1).says("has only a kernel");
}

#[test]
fn what_does_not_fit_is_refused() {
    let gather = "static void twice(int n, int *v) { for (int i = 0; i < n; i++) v[v[i]] = 1; }";
    let counting = "int calls;\nstatic void twice(int n, int *v) { calls++; for (int i = 0; i < n; i++) v[i] = 1; }";
    let cases = [
        ("range(n)", twice(), "kernel void k(int n) {}", "`k` takes 1 arguments, but `twice` passes 2"),
        ("range(n)", twice(), "kernel void k(uint n, global int *v) {}", "`uint n` does not match `int n`"),
        (
            "range(n)",
            twice(),
            "#define T float\nkernel void k(int n, global T *v) {}",
            "`global float *v` does not match",
        ),
        ("range(n)", twice(), "kernel void k(int n, constant int *v) {}", "declare it `__global`"),
        ("range(n)", twice(), "kernel void k(int n, global const int *v) {}", "is `const`"),
        ("range(n)", twice(), "kernel void k(int n, global int *v, local int *t) {}", "add `local(t[LENGTH])`"),
        ("range(n)", twice(), "kernel void other(void) {}", "it has other"),
        ("range(n)", twice(), "#include \"gone.h\"\n", "\"gone.h\" is not found"),
        ("range(n)", twice(), "kernel void k(int n, global int *v", "defines no kernel `k`"),
        ("range(n) in(v[0:n])", twice(), TWICE_KERNEL, "its clause is `in`"),
        ("", twice(), TWICE_KERNEL, "needs `range(...)`"),
        ("range(n)", gather, TWICE_KERNEL, "`inout(v[0:LENGTH])`"),
        ("range(n)", "void twice(int n, int *v);", TWICE_KERNEL, "do not define `twice`"),
    ];
    for (clauses, function, kernel, message) in cases {
        with_kernel(clauses, function, kernel, "twice(100, v);").sh("kernlift rewrite a.c").exits(1).says(message);
    }
    let project = Project::new(&[
        ("a.c", &counting.replace("\n", "\n// kernlift kernel source(\"k.cl\", k) range(n)\n")),
        ("k.cl", TWICE_KERNEL),
    ]);
    project.sh("kernlift rewrite a.c").exits(1).says("writes `calls`, which the kernel does not get");
    with_kernel("range(n)", twice(), TWICE_KERNEL, "")
        .sh("kernlift rewrite a.c --target cuda")
        .exits(1)
        .says("is OpenCL");
}

#[test]
fn an_ejected_kernel_is_the_users() {
    let project = single(TWICE, "twice(100, v);");
    project.ok("kernlift rewrite a.c --write && kernlift eject a.c --mark twice --write");
    assert_contains(&project.read("a.c"), "#pragma kernlift kernel source(\"twice.cl\", twice_kernel) range(n)\n");
    assert_contains(&project.read("twice.cl"), "twice_kernel(int n, ");
    project.sh("kernlift eject a.c --mark twice").exits(1).says("already has");
    project.ok("kernlift revert a.c");
    project.round_trip("a.c", "", "", &[("twice", 1)]);
    project.replace("twice.cl", "2 * ", "3 * ");
    project.sh("kernlift verify a.c").exits(1).says("v[1]");
}

#[test]
fn several_kernels_are_ejected_as_one_file() {
    let function = "static long sum_of(int n, const int *v)\n{\n    long s = 0;\n    for (int i = 0; i < n; i++)\n        s += v[i] * 12345;\n    return s;\n}\n";
    let project = single(function, "sum = sum_of(100, v);");
    project.ok("kernlift eject a.c --kernel sum_of --mark sum_of --file mine.cl | patch -p1");
    assert_contains(&project.read("a.c"), "// kernlift kernel source(\"mine.cl\")\nstatic long");
    project.round_trip("a.c", "", "", &[("sum_of", 1)]);
    project.replace("mine.cl", "12345", "12346");
    project.sh("kernlift verify a.c").exits(1).says("FAILED");
    project.replace("a.c", "* 12345", "* n * v[0]");
    project.sh("kernlift rewrite a.c").exits(1).says("lacks the parameters that the launcher passes");
}

#[test]
fn a_program_hands_over_its_queue_and_gets_it_back() {
    let project = Project::from_fixture("projects/own_queue");
    let build = format!("cc {STRICT} own_queue.c -lOpenCL -o ../program");
    project
        .ok(&format!("kernlift api > kernlift_api.h && {build} && ../program"))
        .says("chosen device: v[5] is 141 after 0 calls");
    project.ok(&format!("kernlift rewrite own_queue.c --write && {build}"));
    let settings = "KERNLIFT_OFFLOAD=always KERNLIFT_DEVICE=nothing KERNLIFT_SIZES=share_memory=0,staged_kb=1";
    let expected = "own queue: v[5] is 1 after 1 calls on the device and 1 on the host\nthe context is shared\n\
                    a setting is refused\nshut down: v[5] is 41 after 5 calls on the device and 1 on the host\n\
                    kernlift holds 0 references\nchosen device: v[5] is 141 after 6 calls on the device and 1 on the host\n";
    assert_eq!(
        project.ok(&format!("{settings} KERNLIFT_LOG=1 ../program")).says("groups of 16 x 1 x 1").stdout,
        expected
    );
}
