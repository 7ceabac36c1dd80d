//! `scan` finds, ranks and marks code in a project without marks.

use serde_json::Value;

use crate::common::{Project, assert_contains};

const KERNELS: &str = "\
void copy(int n, const float *x, float *y)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i];
}

void product(int first, int n, const double *a, const double *b, double *c)
{
    for (int i = first; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void tiny(float *v) { for (int i = 0; i < 3; i++) v[i] *= 2; }

void mix(int n, const int *to, int *v)
{
    for (int i = 0; i < n; i++)
        v[to[i]] = v[to[i]] * 3 + i;
}

void look_up(int n, int *keys, const int *table, int *out)
{
    for (int i = 0; i < n; i++) {
        for (int k = 1; k < 4; k++)
            keys[4 * i + k] += keys[4 * i + k - 1];
        out[i] = table[keys[4 * i + 3]];
    }
}

void chain(int n, int *v)
{
    for (int i = 1; i < n; i++)
        v[i] = v[i - 1] * v[i - 1] % 7;
}

int plain(int x) { do { x++; } while (0); return x; }
";

/// `render` takes most of the time, in a helper that is not inlined; the estimate prefers `unused`.
const PROGRAM: &str = "\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) static double wave(double x) { return sin(x) + cos(3 * x) + sin(5 * x); }
static void render(int n, double *v) { for (int i = 0; i < n; i++) v[i] += wave(i * 1e-3); }
void unused(int n, const double *x, double *y)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            y[i] += x[j] / (1 + x[i]);
}
int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 1;
    double *v = calloc(n, sizeof *v);
    for (int round = 0; round < 40; round++) {
        render(n, v);
        printf(\"%g\\n\", v[n / 2]);
    }
    return 0;
}
";

fn candidates(project: &Project, options: &str) -> Vec<Value> {
    project.ok(&format!("kernlift scan --format json {options}")).json()["candidates"].as_array().unwrap().clone()
}

#[test]
fn code_is_ranked_as_ready_ready_with_a_clause_or_blocked() {
    let project = Project::new(&[("src/a.c", KERNELS)]);
    let found = candidates(&project, "");
    let order: Vec<_> =
        found.iter().map(|each| format!("{} {}", each["function"], each["state"]).replace('"', "")).collect();
    assert_eq!(order, ["product ready", "copy ready", "tiny ready", "mix clause", "look_up clause", "chain blocked"]);
    assert_eq!((&found[3]["clause"], &found[4]["clause"]), (&"independent".into(), &"extent(table[0:LENGTH])".into()));
    assert_eq!((&found[5]["obstacle"]["code"], &found[5]["obstacle"]["place"]["line"]), (&"K0303".into(), &35.into()));

    let per_byte = |at: usize| found[at]["work_per_byte"].as_f64().unwrap();
    assert!(per_byte(0) > 20.0 && per_byte(1) < 0.5, "{found:?}");
    let sizes =
        ["resident", "with_transfers", "with_start"].map(|burden| found[0]["break_even"][burden].as_u64().unwrap());
    assert!(sizes.is_sorted() && sizes[0] >= 10 && sizes[1] < sizes[2] && sizes[2] <= 5000, "{sizes:?}");
    assert_eq!(
        found[2]["break_even"],
        serde_json::json!({"fixed": true, "resident": null, "with_transfers": null, "with_start": null})
    );

    let text =
        project.ok("kernlift scan src").says("3 ready, 2 ready with a clause, 1 blocked").says("not at its size");
    text.says("ready with `independent`").says("blocked, K0303 at line 35").says("from n = ");
}

#[test]
fn marks_are_added_once_and_all_of_them_offload() {
    let project = Project::new(&[("a.c", &KERNELS.replace('\n', "\r\n"))]);
    let before = project.files();
    project.ok("kernlift scan --mark --top 1 >../patch");
    assert!(project.files() == before);
    project.ok("patch --binary -p1 <../patch && kernlift rewrite a.c --write");
    project.ok("kernlift scan --mark --write").says("marked copy (a.c:1)");
    project.ok("kernlift scan --mark --write").says("nothing more");
    project.ok("kernlift scan").says("marked; ready");
    let kernels = project.ok("kernlift explain a.c --format json").json()["kernels"].clone();
    assert_eq!(
        (&kernels[0]["name"], &kernels[1]["name"], &kernels[2]),
        (&"copy".into(), &"product".into(), &Value::Null)
    );
    project.ok("kernlift revert a.c");
    assert_eq!(project.read("a.c").replace("/* kernlift kernel */\r\n", "").as_bytes(), before["a.c"]);
}

#[test]
fn loops_amid_other_code_are_listed_by_themselves() {
    let text = "#include <stdio.h>\n\
        #define CLEAR(v, n) { v[0] = 1; for (int z = 1; z < n; z++) v[z] = 0; }\n\
        void run(int n, float *v, float *w) {\n\
            for (int t = 0; t < 9; t++) {\n\
                for (int i = 0; i < n; i++) w[i] = v[i] + t;\n\
                for (int i = 0; i < n; i++) printf(\"%f\", w[i]);\n\
            }\n\
            CLEAR(v, n)\n\
        }\n";
    let found = candidates(&Project::new(&[("a.c", text)]), "");
    let row = |each: &Value| {
        format!("{} {} {}", each["kind"], each["place"]["line"], each["obstacle"]["code"]).replace('"', "")
    };
    assert_eq!(Vec::from_iter(found.iter().map(row)), ["loop 5 null", "loop 6 K0204", "loop 8 K0103"]);
}

#[test]
fn neither_a_loop_that_only_calls_nor_a_helper_of_marked_code_gets_a_mark() {
    let text = "static float dot(int n, const float *a, const float *x) { float s = 0; for (int j = 0; j < n; j++) s += a[j] * x[j]; return s; }\n\
        void apply(int n, const float *a, const float *x, float *y) { for (int i = 0; i < n; i++) y[i] = dot(n, a + i * n, x); }\n\
        void power(int n, const float *a, float *x, float *y) { for (int t = 0; t < 20; t++) { apply(n, a, x, y); apply(n, a, y, x); } }\n";
    Project::new(&[("a.c", text)]).ok("kernlift scan --mark --write").says("marked apply (a.c:2)\n");
}

#[test]
fn a_file_that_lacks_its_flags_is_skipped() {
    let project = Project::new(&[
        ("a.c", KERNELS),
        ("b.c", "#include \"far.h\"\n"),
        ("inc/far.h", &KERNELS.replace("void ", "static void far_")),
    ]);
    project.ok("kernlift scan").says("skipped b.c").says("far.h").says("3 ready");
    project.ok("kernlift scan -- -Iinc").says("inc/far.h:7").says("6 ready");
    project.sh("kernlift scan b.c").exits(1).says("far.h");
}

#[test]
fn a_measured_run_decides_the_order_and_the_marks() {
    let project = Project::new(&[("a.c", PROGRAM), ("Makefile", "sim: a.c\n\t$(CC) -O2 a.c -o sim -lm\n")]);
    assert_eq!(candidates(&project, "")[0]["function"], "unused");
    project.ok("make && cc -g -O2 a.c -o debug -lm");
    for options in ["--args 200000", "--build make --run './sim 200000'", "--run 'sh -c \"./debug 200000\"'"] {
        let found = candidates(&project, options);
        let share = |name: &str| found.iter().find(|each| each["function"] == name).unwrap()["share"].as_f64().unwrap();
        assert!(share("render") > 0.7 && share("unused") == 0.0, "{options}: {found:?}");
    }
    project.ok("kernlift scan --run './sim 200000'").says("build with -g");
    project.sh("kernlift scan --run ./missing").exits(1).says("exit status 127");
    project.ok("kernlift scan --args 200000 --mark --write");
    assert_contains(&project.read("a.c"), "/* kernlift kernel */\nstatic void render");
    assert_eq!(project.read("a.c").matches("kernlift").count(), 1);
}
