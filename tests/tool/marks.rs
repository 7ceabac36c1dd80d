//! What counts as a mark.

use crate::common::assert_contains;
use crate::{CHAIN, TWICE, single};

const UNMARKED: &str = "static void twice(int n, int *v) { for (int i = 0; i < n; i++) v[i] *= 2; }\n";

#[test]
fn each_form_marks_the_function() {
    for (mark, options) in [
        ("/* kernlift kernel */ ", ""),
        ("  #  pragma kernlift \\\n kernel // why\n/* What it does. */\n", ""),
        ("#define KERNEL _Pragma(\"kernlift kernel\")\nKERNEL ", ""),
        ("// kernlift kernel\nstatic void twice(int, int *);\n", ""),
        ("", "--kernel twice"),
    ] {
        for compiler in ["gcc", "clang"] {
            let project = single(&format!("{mark}{UNMARKED}"), "twice(100, v);");
            project.ok(&format!("kernlift rewrite a.c --cc {compiler} {options}")).says("+twice_kernlift(100, v);");
        }
    }
}

#[test]
fn a_mark_in_an_inactive_group_does_not_count() {
    let project = single(&format!("#ifdef GPU\n// kernlift kernel\n#endif\n{UNMARKED}"), "twice(100, v);");
    project.ok("kernlift rewrite a.c").says("nothing is marked");
    project.ok("kernlift rewrite a.c -- -DGPU").says("twice_kernlift");
}

#[test]
fn malformed_and_misplaced_marks_are_refused_at_their_place() {
    for (declarations, message) in [
        (format!("#pragma kernlift kernel quickly\n{UNMARKED}"), "`quickly` is not a clause"),
        (format!("// kernlift kernel extent(v)\n{UNMARKED}"), "pointer[first:length]"),
        ("// kernlift kernel\nint x;".into(), "neither a function nor a loop"),
        ("// kernlift kernel\nvoid elsewhere(void);".into(), "do not define `elsewhere`"),
    ] {
        single(&declarations, "")
            .sh("kernlift rewrite a.c")
            .exits(1)
            .says("error[K0101]")
            .says("a.c:2:1")
            .says(message);
    }
}

#[test]
fn clauses_are_expanded_where_they_stand() {
    let declarations = "#define SIZE (2 * HALF)\n#define HALF 50\n#define tile 0\n\
        // kernlift kernel independent extent(v[0:SIZE]) group(HALF - 18)\n\
        static void scatter(int n, const int *to, int *v) { for (int i = 0; i < n; i++) v[to[i]] = i; }";
    let body = "int to[100];\nfor (int k = 0; k < 100; k++) to[k] = k * 7 % 100;\nscatter(100, to, v);";
    single(declarations, body).round_trip("a.c", "", "", &[("scatter", 1)]);
}

#[test]
fn other_pragmas_are_marks_on_request() {
    let body = "#pragma omp parallel for\nfor (int i = 0; i < 100; i++) v[i] += i;\n\
                #pragma acc parallel loop\nfor (int i = 0; i < 100; i++) v[i] *= 3;\n\
                #pragma scop\nfor (int i = 0; i < 100; i++) v[i] -= 1;\nfor (int i = 0; i < 50; i++) v[i] ^= 5;\n#pragma endscop\n\
                #pragma omp parallel for num_threads(1)\nfor (int i = 1; i < 100; i++) v[i] = v[i - 1] * v[i - 1] % 7 + v[i];";
    let project = single("", body);
    project.ok("kernlift rewrite a.c").says("nothing is marked");
    let ran = [("main_loop1", 1), ("main_loop2", 1), ("main_loop3", 1)];
    project.round_trip("a.c", "--from openmp,openacc,scop", "", &ran).says("stays on the host");
    assert_contains(&project.read("a.c"), "{ /* kernlift */\n#pragma omp parallel for\n");
    project.ok("cc -fopenmp -fsyntax-only a.c");
}

#[test]
fn a_pragma_does_not_vouch_for_a_loop_that_takes_turns() {
    let body = "int to[100] = {0};\n#pragma omp parallel for\nfor (int i = 0; i < 100; i++) {\n\
                #pragma omp critical\nv[to[i]] = v[to[i]] * v[to[i]] % 11 + 2;\n}";
    let done = single("", body).ok("kernlift rewrite a.c --from openmp").says("stays on the host");
    assert_eq!(done.stdout, "");
}

#[test]
fn work_shared_among_outer_threads_stays_on_the_host_when_they_call_it() {
    let orphan = TWICE.replace("    for", "#pragma omp for\n    for");
    let project = single(&orphan, "#pragma omp parallel num_threads(3)\ntwice(100, v);\ntwice(100, v);");
    let wanted = project.ok("cc -fopenmp a.c -o original && ./original").stdout;
    project.ok("kernlift rewrite a.c --write").says("enclosing OpenMP region");
    let done = project.ok("cc -fopenmp a.c -o a && KERNLIFT_OFFLOAD=always KERNLIFT_LOG=1 ./a");
    assert_eq!(done.says("a team of OpenMP threads").says("ran on the device").stdout, wanted);
}

#[test]
fn an_update_that_is_atomic_among_outer_threads_is_noted() {
    let declarations = "static void add(int *cell) {\n#pragma omp atomic\n*cell += 1;\n}\n// kernlift kernel\n\
                        static void count(int n, int *v) {\nfor (int i = 0; i < n; i++) add(&v[i]);\n}";
    let project = single(declarations, "#pragma omp parallel\ncount(100, v);");
    project.ok("kernlift rewrite a.c").says("enclosing OpenMP region").says("a.c:4:1");
    project.replace("a.c", "\nfor (int i", "\n#pragma omp parallel for\nfor (int i");
    project.replace("a.c", "#pragma omp parallel\n", "");
    project.ok("kernlift rewrite a.c").says("count_kernlift(100, v)");
}

#[test]
fn places_are_those_of_the_file_on_disk() {
    let project = single(&format!("{TWICE}#define PREVIOUS (i - 1)\n"), "twice(100, v);");
    project.ok("kernlift rewrite a.c --write");
    project.replace("a.c", "int main", &format!("{}int main", CHAIN.replace("v[i] = ", "/* é */ v[i] = PREVIOUS + ")));
    let line = project.read("a.c").lines().position(|line| line.contains('é')).unwrap() + 1;
    let report = project.sh("kernlift rewrite a.c --format json").exits(1).json();
    let places = report["diagnostics"][0]["labels"].as_array().unwrap().iter().map(|label| &label["place"]);
    let columns: Vec<_> = places.filter(|place| place["line"] == line).map(|place| place["column"].clone()).collect();
    assert!(
        columns.contains(&17.into()) && (columns.contains(&35.into()) || columns.contains(&46.into())),
        "{report:#}"
    );
}
