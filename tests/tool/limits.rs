//! Input past a limit is refused with its reason, under a cap on memory and processor time.

use crate::common::{Done, Project, assert_contains};

fn capped(project: &Project, command: &str) -> Done {
    project.sh(&format!("ulimit -t 60; ulimit -d 3000000; RAYON_NUM_THREADS=2 kernlift {command}"))
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| line(at) + "\n").collect()
}

fn marked(before: &str, body: &str) -> Project {
    let text = format!(
        "{before}\n// kernlift kernel\nvoid f(int n, int *x) {{ for (int i = 0; i < n; i++) {{\n{body}\n}} }}\n"
    );
    Project::new(&[("a.c", &text)])
}

fn globals(count: usize) -> String {
    lines(count, |at| format!("int a{at}[99];"))
}

#[test]
fn code_past_each_limit_is_refused() {
    let tree = |first: &str, next: &dyn Fn(usize) -> String| format!("{first}\n{}", lines(60, next));
    let pure = tree("static int h0(int p) { return p + 1; }", &|at| {
        format!("static int h{}(int p) {{ return h{at}(p) * h{at}(p + 1); }}", at + 1)
    });
    let storing = tree("static void h0(int *p) { ++*p; }", &|at| {
        format!("static void h{}(int *p) {{ h{at}(p); h{at}(p); }}", at + 1)
    });
    let cases = [
        (marked("", &format!("x[i] = {}i{};", "(".repeat(5000), ")".repeat(5000))), "K0206"),
        (marked("", &format!("{}x[i] = 1;{}", "{".repeat(5000), "}".repeat(5000))), "K0206"),
        (marked("", &format!("x[i] = i{};", " ^ i".repeat(20_000))), "K0206"),
        (marked("", &lines(5000, |at| format!("x[5000 * i + {at}] = i;"))), "more than 4000 subscripts"),
        (marked("", &lines(700, |at| format!("if (i == {at}) x[i] = {at};"))), "more than 600 branches"),
        (marked(&globals(501), &lines(501, |at| format!("a{at}[i] = i;"))), "more than 500 variables"),
        (marked(&pure, "x[i] = h60(i);"), "more than 1000000 operations"),
        (marked(&storing, "h60(x + i);"), "too large to copy"),
    ];
    for (project, reason) in cases {
        capped(&project, "rewrite a.c").exits(1).says(reason);
        capped(&project, "scan a.c").exits(0).says("blocked");
    }
}

#[test]
fn a_kernel_past_a_gpus_limits_is_refused_and_one_past_opencls_stands_alone() {
    let arrays = |count| marked(&globals(count), &lines(count, |at| format!("a{at}[i] = i;")));
    capped(&arrays(260), "rewrite a.c").exits(1).says("more than 4000 bytes of arguments");
    assert_contains(&capped(&arrays(70), "rewrite a.c").exits(0).stdout, "defined(KERNLIFT_PART_f_kernel)");
    let sums = lines(9, |at| format!("static long s{at};"));
    let scans = marked(&sums, &lines(9, |at| format!("s{at} += i % {};\nx[9 * i + {at}] = s{at};", at + 2)));
    capped(&scans, "rewrite a.c").exits(1).says("bytes of local memory");
}

#[test]
fn a_function_with_too_many_marked_loops_is_refused() {
    let loops = lines(257, |_| "// kernlift kernel\nwhile (*x) x++;".into());
    let project = Project::new(&[("a.c", &format!("void f(int *x) {{\n{loops}}}\n"))]);
    capped(&project, "rewrite a.c").exits(1).says("more than 256 marked loops");
}

#[test]
fn a_file_past_the_limit_is_refused_before_it_is_read() {
    let project = Project::new(&[]);
    std::fs::File::create(project.path("a.c")).unwrap().set_len(8 << 30).unwrap();
    capped(&project, "rewrite a.c").exits(1).says("larger than 64 MB");
    let twice = |at: usize| format!("#define M{} M{at} M{at}", at + 1);
    project.write("a.c", format!("#define M0 \"{}\"\n{}char *text = M12;\n", "a".repeat(60_000), lines(12, twice)));
    capped(&project, "scan a.c").exits(1).says("expands to more than 128 MB");
}

/// Clamps make a case for each way that they can fall, which once multiplied into minutes.
#[test]
fn many_clamps_leave_the_analysis_within_its_effort() {
    let clamp = |name: &str| {
        format!("int {name} = {name}0 + t; if ({name} < 0) {name} = 0; if ({name} >= w) {name} = w - 1;\n")
    };
    let text = format!(
        "// kernlift kernel\nvoid frame(float *v, int w, int n, int a0, int b0, int c0, int d0) {{ for (int t = 0; t < n; t++) {{\n{}\
         for (int i = a; i <= b; i++) {{ v[i + c * w] = 1; v[i + d * w + w * w] = 2; }}\n\
         for (int i = c; i <= d; i++) {{ v[a + i * w] = 3; v[b + i * w + w * w] = 4; }}\n}} }}\n",
        ["a", "b", "c", "d"].map(clamp).concat()
    );
    capped(&Project::new(&[("a.c", &text)]), "explain a.c").exits(0).says("parallel");
}

/// A question for each pair of stores would use up the effort.
#[test]
fn stores_that_lie_equally_far_apart_share_their_questions() {
    let project = marked("", &lines(400, |at| format!("x[{at} * n + i] = i;")));
    let done = capped(&project, "explain a.c").exits(0).says("parallel");
    assert!(!done.stderr.contains("K0206"), "{}", done.stderr);
}
