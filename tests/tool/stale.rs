//! An edit followed by a plain build never runs what was generated from the earlier code.

mod fingerprints;

use crate::common::{Project, assert_contains};

const PARAMETERS: &str = "\
#ifndef PARAMETERS_H
#define PARAMETERS_H
#define LIMIT 9
#define MIX(a, b) ((a) + (b))
enum { STRIDE = 2 };
typedef short small;
struct cell { int first, second; };
static const int weights[] = {1, 2, 3};
static const char letters[] = \"ab\";
static inline int clip(int x) { return x > LIMIT ? LIMIT : x; }
int bend(int x);
#endif
";

const HELPER: &str = "\
#include \"parameters.h\"
#if 1
int bend(int x) { return x + 4; }
#else
int bend(int x) { return x * 4; }
#endif
";

const MAIN: &str = "\
#include <stdio.h>
#include \"parameters.h\"

// kernlift kernel
static void work(int n, int *v, const struct cell *c)
{
    for (int i = 0; i < n; i++)
        v[i] = MIX(clip(v[i]), bend(i)) * STRIDE + (small)(i * 9) + weights[i % 3] + c[i].first + letters[i % 2];
}

int main(void)
{
    static int v[100];
    static struct cell c[100];
    long sum = 0;
    for (int k = 0; k < 100; k++)
        v[k] = k, c[k].first = k, c[k].second = 1;
    work(100, v, c);
    for (int k = 0; k < 100; k++)
        sum += v[k] * (k + 1L);
    printf(\"sum %ld\\n\", sum);
    return 0;
}
";

/// Changes of the form (file, old, new).
type Edits<'a> = &'a [(&'a str, &'a str, &'a str)];

/// The project as it is written, and a rewritten copy.
struct Twins {
    plain: Project,
    rewritten: Project,
}

impl Twins {
    fn new(files: &[(&str, &str)]) -> Twins {
        let twins = Twins { plain: Project::new(files), rewritten: Project::new(files) };
        twins.rewritten.ok("kernlift rewrite . --write && cc *.c -o program -lm");
        twins
    }

    fn work() -> Twins {
        Twins::new(&[("main.c", MAIN), ("helper.c", HELPER), ("parameters.h", PARAMETERS)])
    }

    /// Makes the edits in both, and holds the rewritten program to the plain one. Gives what `inspect` finds then.
    fn after<T>(&self, edits: Edits, inspect: impl Fn(&Project) -> T) -> T {
        let both = [&self.plain, &self.rewritten];
        let saved = both.map(Project::files);
        for project in both {
            edits.iter().for_each(|(file, old, new)| project.replace(file, old, new));
            project.ok("cc *.c -o program -lm");
        }
        let output = self.rewritten.ok(&format!("{COPYING} KERNLIFT_OFFLOAD=always ./program")).stdout;
        assert_eq!(output, self.plain.ok("./program").stdout, "after {edits:?}");
        let found = inspect(&self.rewritten);
        for (project, files) in both.into_iter().zip(saved) {
            files.iter().for_each(|(name, text)| project.write(name, text));
        }
        found
    }
}

/// A CPU device works in the host's memory, which would hide a missing copy.
const COPYING: &str = "KERNLIFT_SIZES=share_memory=0";

/// The lines on standard error, and the number of calls on the device.
fn run(project: &Project, program: &str) -> (Vec<String>, u64) {
    let said = project.ok(&format!("export {COPYING} KERNLIFT_OFFLOAD=always; {program}")).stderr;
    (said.lines().map(String::from).collect(), project.run_on_device(program).1.values().sum())
}

#[track_caller]
fn assert_stale(project: &Project, program: &str, file: &str) {
    let (said, calls) = run(project, program);
    assert_eq!((said.len(), calls), (1, 0), "{said:?}");
    assert_contains(&said[0], &format!("{file} has changed"));
}

#[test]
fn an_edit_to_anything_behind_a_kernel_runs_the_host() {
    let twins = Twins::work();
    for edit in [
        ("main.c", "i * 9", "i * 8"),
        ("parameters.h", "\"ab\"", "\"ba\""),
        ("main.c", "// kernlift kernel", "#define bend(x) (x)\n// kernlift kernel"),
        ("helper.c", "x + 4", "x - 4"),
        ("helper.c", "#if 1", "#if 0"),
        ("parameters.h", "x > LIMIT", "x < LIMIT"),
        ("parameters.h", "(a) + (b)", "(a) - (b)"),
        ("parameters.h", "int first,", "unsigned char first, rest[3]; int"),
        ("parameters.h", "{1, 2, 3}", "{1, 2, 4}"),
    ] {
        twins.after(&[edit], |project| {
            assert_stale(project, "./program", edit.0);
            project.sh("kernlift check .").exits(1);
        });
    }
}

#[test]
fn a_changed_constant_or_type_stops_the_build() {
    let project = Twins::work().rewritten;
    for (old, new) in [
        ("LIMIT 9", "LIMIT 8"),
        ("int first, second", "int second, first"),
        ("STRIDE = 2", "STRIDE = 3"),
        ("typedef short", "typedef unsigned short"),
    ] {
        project.write("parameters.h", PARAMETERS.replace(old, new));
        project.sh("cc -fsyntax-only main.c").exits(1).says("rerun kernlift");
    }
}

#[test]
fn comments_layout_and_other_code_are_no_edit() {
    let edits = [
        ("main.c", "// kernlift kernel", "static int other(int n) { return n; }\n\n/* Why. */\n// kernlift kernel"),
        ("main.c", "i < n; i++)", "i<n; /* ; } */ i\\\n++) // it's so"),
        ("main.c", "\"sum %ld\\n\", sum", "\"total %ld\\n\", sum + other(1)"),
        ("main.c", "#include <stdio.h>", "\u{feff}#include <stdlib.h>\n#include <stdio.h>"),
        ("helper.c", "\n", "\r\n"),
        ("helper.c", "x * 4", "x * 5"),
        ("parameters.h", "int bend", "#define UNUSED 1\ntypedef long large;\nint bend"),
    ];
    Twins::work().after(&edits, |project| {
        assert_eq!(run(project, "./program"), (Vec::new(), 1));
        project.ok("kernlift check .").says("current");
    });
}

#[test]
fn the_sources_are_found_from_the_program_or_the_working_directory() {
    let project = Project::new(&[("src/main.c", MAIN), ("src/helper.c", HELPER), ("src/parameters.h", PARAMETERS)]);
    project.ok("kernlift rewrite src --write && mkdir bin ../away && cd src && cc *.c -o ../bin/program -lm");
    project.ok("cc \"$PWD\"/src/*.c -o ../away/absolute -lm && cp bin/program ../away");
    project.replace("src/helper.c", "x + 4", "x - 4");
    let chosen = "env -C / KERNLIFT_SOURCE_DIR=\"$PWD\" \"$PWD/../away/program\"";
    let stats = "KERNLIFT_STATS=\"$PWD/../stats.json\"";
    let elsewhere = |program: &str| format!("env -C / {stats} \"$PWD/{program}\"");
    for program in [&elsewhere("bin/program"), &elsewhere("../away/absolute"), "../away/program"] {
        assert_stale(&project, program, "helper.c");
    }
    project.ok(&format!("KERNLIFT_OFFLOAD=always {chosen}")).says("helper.c has changed");

    assert_eq!(run(&project, "KERNLIFT_SOURCE_DIR=off bin/program"), (Vec::new(), 1));
    project.ok("rm -r src");
    assert_eq!(run(&project, "bin/program"), (Vec::new(), 1));
}

#[test]
fn a_call_that_stays_on_the_host_reads_no_source() {
    let project = Twins::work().rewritten;
    // Opening a pipe that nobody writes never returns.
    project.ok("rm helper.c && mkfifo helper.c && timeout 60 ./program && KERNLIFT_LOG=1 timeout 60 ./program");
}

#[test]
fn a_marked_loop_rests_on_its_variables_and_not_on_its_function() {
    let main = "#include <stdio.h>\nint main(void)\n{\n    const int factor = 3;\n    int n = 90;\n    int last = 0;\n    \
        static int v[100];\n    // kernlift kernel\n    for (int i = 0; i < n; i++) {\n        last = i * factor;\n        \
        v[i] = last + 1;\n    }\n    printf(\"%d\\n\", v[80]);\n    return 0;\n}\n";
    let twins = Twins::new(&[("a.c", main)]);
    for edit in [("a.c", "factor = 3", "factor = 4"), ("a.c", "v[80]);", "last);"), ("a.c", "last + 1", "last + 2")] {
        twins.after(&[edit], |project| assert_stale(project, "./program", "a.c"));
    }
    let harmless = [("a.c", "n = 90", "n = 100"), ("a.c", "v[80]);", "v[99]);\n    puts(\"done\");")];
    assert_eq!(twins.after(&harmless, |project| run(project, "./program")), (Vec::new(), 1));
}

#[test]
fn an_edit_that_outdates_a_region_copies_arrays_in_every_call() {
    let main = "#include <stdio.h>\n// kernlift kernel\nstatic void step(int n, int *v)\n{\n    \
        for (int i = 0; i < n; i++)\n        v[i] += i;\n}\nvoid show(int t);\nint v[100], spare[100];\nint main(void)\n{\n    \
        int *seen = spare;\n    int steps = 4;\n    for (int t = 0; t < steps; t++) {\n        step(100, v);\n        \
        show(t);\n        printf(\"%d\\n\", seen[7]);\n    }\n    printf(\"end %d\\n\", v[9]);\n    return 0;\n}\n";
    let show = "#include <stdio.h>\nextern int v[100];\nvoid show(int t) { printf(\"%d\\n\", t); }\n";
    let twins = Twins::new(&[("a.c", main), ("show.c", show)]);
    assert_contains(&twins.rewritten.read("a.c"), "kernlift_enter");
    for edit in [("a.c", "seen[7]", "v[7]"), ("show.c", ", t)", ", v[t])"), ("a.c", "seen = spare", "seen = v")] {
        let (said, calls) = twins.after(&[edit], |project| run(project, "./program"));
        assert_eq!((said.len(), calls), (1, 4), "{said:?}");
        assert_contains(&said[0], "no array stays on the device");
    }
    let harmless = [("a.c", "steps = 4", "steps = 5"), ("a.c", "v[9]", "v[8] + v[2]"), ("show.c", "%d", "round %d")];
    twins.after(&harmless, |project| {
        assert_eq!(run(project, "./program"), (Vec::new(), 5));
        project.ok("kernlift check .");
    });
}

#[test]
fn the_files_of_a_region_are_rewritten_together() {
    let project = Project::from_fixture("projects/orbit");
    project.ok("kernlift rewrite src --kernel accelerate,advance --write -- -Iinclude");
    let before = project.files();
    let alone = "kernlift rewrite src/gravity.c --kernel accelerate,advance --write -- -Iinclude";
    project.sh(alone).exits(2).says("main.c keeps these kernels' arrays on the device");
    assert!(project.files() == before);
}

#[test]
fn an_edit_to_a_written_kernel_or_its_clauses_runs_the_host() {
    let function = "// kernlift kernel source(\"k.cl\", twice) range(n)\n\
        static void twice(int n, int *v) { for (int i = 0; i < n; i++) v[i] *= 2; }";
    let kernel = "#include \"k.inc\"\n__kernel void twice(int n, __global int *v) { v[get_global_id(0)] *= TWO; }\n";
    let main = crate::program(function, "twice(100, v);");
    let twins = Twins::new(&[("a.c", &main), ("k.cl", kernel), ("k.inc", "#define TWO 2\n")]);
    assert_eq!(run(&twins.rewritten, "./program"), (Vec::new(), 1));
    for edit in [("k.cl", "*=", "+="), ("k.inc", "2", "3"), ("a.c", "range(n)", "range(n - 1)")] {
        twins.after(&[edit], |project| assert_stale(project, "./program", edit.0));
    }
}
