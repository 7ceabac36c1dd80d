//! Several files, with make, CMake and a compilation database.

use crate::common::{Project, assert_contains};
use crate::{TWICE, program};

const CALLS: [(&str, u64); 3] = [("diffuse", 4), ("fill", 3), ("scale", 2)];

#[test]
fn kernels_in_sources_and_headers_serve_the_whole_project() {
    let project = Project::from_fixture("projects/heat");
    project.round_trip("src/*.c", "", "-Iinclude", &CALLS);
    project.ok("make");
    assert_eq!(project.run_on_device("./heat 1").1["diffuse"], 2);
    project.sh("make -B CPPFLAGS='-Iinclude -DCONDUCTIVITY=0.3'").exits(2).says("rerun kernlift");
}

#[test]
fn a_database_gives_each_file_its_flags() {
    let project = Project::from_fixture("projects/heat");
    let wanted = project.ok("cmake -B build > /dev/null && cmake --build build > /dev/null && build/heat").stdout;
    project.ok("kernlift rewrite -p build | git apply && cmake --build build && kernlift check -p build");
    assert_eq!(project.run_on_device("build/heat"), (wanted, CALLS.map(|(name, count)| (name.into(), count)).into()));
    assert_contains(&project.read("src/grid.kernlift.cl"), "0.2");
}

#[test]
fn verify_builds_a_copy_with_make_or_cmake() {
    let project = Project::from_fixture("projects/heat");
    project.ok("make && cmake -B build");
    let before = project.files();
    project.ok("kernlift verify --build make --run './heat 1' -- -Iinclude").says("PASSED");
    project
        .ok("kernlift verify -p build --build 'cmake -B build && cmake --build build' --run build/heat")
        .says("PASSED");
    assert!(project.files() == before);
}

#[test]
fn a_header_that_expands_differently_is_refused() {
    let header = TWICE.replace("static", "static inline").replace('2', "FACTOR");
    let user =
        |factor| format!("#define FACTOR {factor}\n#include \"k.h\"\nvoid use{factor}(int *v) {{ twice(9, v); }}\n");
    let project = Project::new(&[("k.h", &header), ("a.c", &user(2)), ("b.c", &user(3))]);
    project.sh("kernlift rewrite a.c b.c").exits(1).says("expands differently in a.c and b.c");
}

#[test]
fn a_function_of_the_same_name_elsewhere_keeps_its_calls() {
    let other = "static void twice(int n, int *v) { v[n] = 1; }\nvoid other(int *v) { twice(3, v); }\n";
    let main = program(&format!("void other(int *v);\n{}", TWICE.replace("static ", "")), "twice(100, v); other(v);");
    let project = Project::new(&[("a.c", &main), ("b.c", other)]);
    project.round_trip("a.c b.c", "", "", &[("twice", 1)]);
    assert_eq!(project.read("b.c"), other);
}

#[test]
fn the_runtime_stays_while_another_file_needs_it() {
    let text = program(TWICE, "twice(100, v);");
    let project = Project::new(&[("one/a.c", &text), ("two/b.c", &text)]);
    project.ok(
        "kernlift rewrite . --write && kernlift check one/a.c && kernlift revert one/a.c && cc -fsyntax-only two/b.c",
    );
    project.ok("kernlift revert two");
    assert_eq!(project.files().len(), 2);
}
