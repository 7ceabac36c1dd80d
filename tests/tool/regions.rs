//! Regions across files, their edits, and how they meet `verify`. `fixtures/kernels/residency` has the hard statements.

use serde_json::Value;

use crate::common::{Project, assert_contains, fixture};
use crate::{TWICE, program, single};

const HEADER: &str = "\
struct field;
struct field *create(int n);
void advance(struct field *field);
int corner(const struct field *field);
void twice(int n, int *v);
";

const FIELD: &str = "\
#include <stdlib.h>
#include \"field.h\"
struct field { int n, *cells; };
struct field *create(int n)
{
    struct field *field = malloc(sizeof *field);
    *field = (struct field){n, calloc((size_t)n, sizeof(int))};
    return field;
}
void advance(struct field *field)
{
    twice(field->n, field->cells);
    field->cells[1] %= 3;
}
int corner(const struct field *field) { return field->cells[field->n - 1]; }
";

const MAIN: &str = "\
#include <stdio.h>
#include \"field.h\"
int main(void)
{
    struct field *field = create(10000);
    for (int t = 0; t < 12; t++) {
        advance(field);
        printf(\"%d\\n\", corner(field));
    }
    return 0;
}
";

fn three_files(main: &str) -> Project {
    let kernel = format!("#include \"../field.h\"\n{}", TWICE.replace("static ", ""));
    Project::new(&[("main.c", main), ("field.c", FIELD), ("field.h", HEADER), ("math/twice.c", &kernel)])
}

/// The program's output with copies forced, and the bytes that cross.
fn run_with_copies(project: &Project) -> (String, u64) {
    let (output, _) = project.run_on_device("KERNLIFT_SIZES=share_memory=0 ../program");
    let stats: Value = serde_json::from_str(&project.read("../stats.json")).unwrap();
    let bytes = |kernel: &Value| ["bytes_to_device", "bytes_from_device"].map(|way| kernel[way].as_u64().unwrap());
    (output, stats["kernels"].as_array().unwrap().iter().flat_map(bytes).sum())
}

#[test]
fn a_region_reaches_through_files_and_opaque_structs() {
    let project = three_files(MAIN);
    project.round_trip("main.c field.c math/twice.c", "", "", &[("twice", 12)]);
    let (output, bytes) = run_with_copies(&project);
    assert_eq!(output, project.ok("KERNLIFT_OFFLOAD=never ../program").stdout);
    assert!(bytes < 90_000, "{bytes} bytes cross");
    assert_contains(&project.read("main.c"), "#include \"math/kernlift_runtime.h\" /* kernlift */\n");
    // A file without a launcher compiles none of the runtime's entries.
    project.ok("cc -c main.c -o ../main.o && nm ../main.o | grep ' w kernlift_run_leave'");
    project.ok("kernlift verify main.c field.c math/twice.c").says("PASSED");
}

#[test]
fn a_file_that_is_not_given_runs_outside_the_region() {
    let main =
        MAIN.replace("        advance(field);\n", "        advance(field);\n        if (t % 4 == 0) unseen(field);\n");
    let project = three_files(&main.replace("int main", "void unseen(struct field *);\nint main"));
    let unseen = "#include <stdio.h>\nstruct field { int n, *cells; };\nvoid advance(struct field *);\n\
                  void unseen(struct field *field) { advance(field); printf(\"%d\\n\", field->cells[7]); }\n";
    project.write("unseen.c", unseen);
    let build = "cc *.c math/twice.c -o ../program";
    let wanted = project.ok(&format!("{build} && ../program")).stdout;
    project.ok(&format!("kernlift rewrite main.c field.c math/twice.c --write && {build}"));
    assert_contains(&project.read("main.c"), "kernlift_enter");
    assert_eq!(run_with_copies(&project).0, wanted);
}

#[test]
fn every_fixture_is_undone_byte_for_byte_with_any_line_breaks() {
    for (line_break, indent) in [("\n", "    "), ("\r\n", "\t")] {
        let project = Project::new(&[]);
        for name in ["stir.h", "elements.c", "headers.c", "ways_out.c", "lifetimes.c", "simulation.c"] {
            let text = std::fs::read_to_string(fixture("kernels/residency").join(name)).unwrap();
            project.write(name, text.trim_end().replace('\n', line_break).replace("    ", indent));
        }
        let before = project.files();
        for name in before.keys().filter(|name| name.ends_with(".c")) {
            project.ok(&format!("kernlift rewrite {name} --write"));
            assert_contains(&project.read(name), "kernlift_enter");
            project.ok(&format!("kernlift revert {name}"));
        }
        assert!(project.files() == before);
    }
}

#[test]
fn statements_on_one_line_keep_their_order_and_branches() {
    let body = "for(int t=0;t<4;t++){twice(100,v);if(t==1)v[t]=3;else sum+=v[2];/* kernlift kernel */\
                for(int i=0;i<100;i++)v[i]%=9;v[5]++;}sum++;while(v[3]<500)twice(100,v);sum++;";
    let project = single(TWICE, body);
    project.round_trip("a.c", "", "-Wno-misleading-indentation", &[("twice", 11), ("main_loop1", 4)]);
    assert_eq!(run_with_copies(&project).0, project.ok("KERNLIFT_OFFLOAD=never ../program").stdout);
}

#[test]
fn no_statement_goes_before_a_declaration_where_that_warns() {
    let body = "for (int t = 0; t < 3; t++) {\nint first = v[1];\nint second = v[2];\ntwice(100, v);\nsum += first + second;\n}";
    let project = single(TWICE, body);
    project.round_trip("a.c", "", "-Wdeclaration-after-statement", &[("twice", 3)]);
    assert_eq!(run_with_copies(&project).0, project.ok("KERNLIFT_OFFLOAD=never ../program").stdout);
}

#[test]
fn host_code_that_a_flag_would_change_is_frozen() {
    let project = single(TWICE, "for (int t = 0; t < 3; t++) {\ntwice(100, v);\n#ifdef TRACE\nsum += v[1];\n#endif\n}");
    project.ok("kernlift rewrite a.c --write");
    project.sh("cc -DTRACE -c a.c -o ../a.o").exits(1).says("TRACE was undefined");
    project.ok("kernlift rewrite a.c --write --no-regions && cc -DTRACE -c a.c -o ../a.o");
    assert!(!project.read("a.c").contains("kernlift_enter"));
}

#[test]
fn verify_catches_a_false_promise() {
    let poke = format!("{TWICE}static void poke(int *v) {{ v[3] = 1; }}");
    let body = "#pragma kernlift data untouched_by(poke)\nfor (int t = 0; t < 3; t++) {\ntwice(100, v);\npoke(v);\n}";
    single(&poke, body).sh("kernlift verify a.c").exits(1).says("v[3]");
    single(&poke, &body.replace(" untouched_by(poke)", "")).ok("kernlift verify a.c").says("PASSED");
}

#[test]
fn data_marks_are_checked_and_explained() {
    let marked = |clause: &str| single(TWICE, &format!("#pragma kernlift data {clause}\n{{ twice(100, v); v[0]++; }}"));
    marked("copy(v)").sh("kernlift rewrite a.c").exits(1).says("untouched_by");
    let report = marked("").ok("kernlift explain a.c --format json").json();
    assert_eq!(report["regions"][0]["notes"][0]["text"], "one element comes back: the host writes `v[0]`");
    single(TWICE, "twice(100, v);\n#pragma kernlift data\nsum++;").ok("kernlift rewrite a.c").says("runs no kernel");
    let outside = program(&format!("{TWICE}#pragma kernlift data\nint x;"), "twice(100, v);");
    Project::new(&[("a.c", &outside)]).sh("kernlift rewrite a.c").exits(1).says("before no statement");
}
