//! `kernlift cc`, under make, CMake and by hand.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::common::{Project, assert_contains};
use crate::{CHAIN, TWICE, program, single};

fn calls(expected: &[(&str, u64)]) -> BTreeMap<String, u64> {
    expected.iter().map(|&(name, count)| (name.into(), count)).collect()
}

#[test]
fn a_parallel_make_offloads_across_files_and_leaves_the_tree_alone() {
    let project = Project::from_fixture("projects/heat");
    let wanted = project.ok("make > /dev/null && ./heat && rm heat src/*.o").stdout;
    let before = project.files();
    project.ok("make -j4 CFLAGS=-O0 CC='kernlift cc gcc'").says("not offloaded yet");
    assert_eq!(project.run_on_device("./heat"), (wanted, calls(&[("diffuse", 4), ("fill", 3), ("scale", 2)])));

    // Only the helper's own object is out of date for make.
    project.replace("src/material.c", "0.1", "0.2");
    project.ok("make CFLAGS=-O0 CC='kernlift cc gcc'");
    let (output, calls) = project.run_on_device("./heat");
    assert_eq!((output, calls["diffuse"]), (project.ok("cc -Iinclude src/*.c -o ../plain && ../plain").stdout, 4));
    project.replace("src/material.c", "0.2", "0.1");
    project.ok("rm heat src/*.o");
    assert!(project.files() == before);
}

#[test]
fn a_region_spans_files_and_dependency_files_are_the_compilers() {
    let project = Project::from_fixture("projects/orbit");
    let wanted = project.ok("make > /dev/null && ./orbit").stdout;
    let dependencies = project.read("src/gravity.d");
    project.write("kernlift.toml", "kernels = [\"accelerate\", \"advance\"]\n");
    project.ok("make clean && make -j3 CFLAGS=-O0 CC='kernlift cc clang' && rm src/gravity.o && make CFLAGS=-O0 CC='kernlift cc gcc'");
    assert_eq!(project.read("src/gravity.d"), dependencies);
    let (output, made) = project.run_on_device("KERNLIFT_SIZES=share_memory=0 ./orbit");
    assert_eq!((output, made), (wanted, calls(&[("accelerate", 20), ("advance", 20)])));
    let stats: Value = serde_json::from_str(&project.read("../stats.json")).unwrap();
    let sent: u64 =
        stats["kernels"].as_array().unwrap().iter().map(|each| each["bytes_to_device"].as_u64().unwrap()).sum();
    assert!(sent < 2 * 2 * 256 * 12, "{sent} bytes are more than one copy of each array");
}

#[test]
fn cmake_launches_it_for_a_library_and_a_program() {
    let project = Project::from_fixture("projects/photo");
    let build = |folder: &str, options: &str| {
        project.ok(&format!("cmake -B ../{folder} {options} && cmake --build ../{folder} -j3"))
    };
    build("plain", "");
    let (before, wanted) = (project.files(), project.ok("../plain/photo").stdout);
    build("build", "-DCMAKE_C_COMPILER_LAUNCHER='kernlift;cc'").says("CMAKE_C_LINKER_LAUNCHER");
    assert_eq!(project.run_on_device("../build/photo"), (wanted.clone(), calls(&[("blur", 3)])));
    build("build", "-DCMAKE_C_LINKER_LAUNCHER='kernlift;cc' && rm ../build/photo");
    assert_eq!(project.run_on_device("../build/photo"), (wanted, calls(&[("blur", 3), ("main_loop1", 3)])));
    assert!(project.files() == before);
}

#[test]
fn a_region_does_not_reach_into_a_file_that_is_compiled_apart() {
    let other =
        format!("#include <stdio.h>\n{TWICE}void other(int *v) {{ twice(100, v); printf(\"%d\\n\", v[5]); }}\n");
    let body = "for (int t = 0; t < 3; t++) {\n#pragma kernlift data\nfor (int k = 0; k < 2; k++) { twice(100, v); other(v); }\n}";
    let project = Project::new(&[("a.c", &program(&format!("void other(int *v);\n{TWICE}"), body)), ("b.c", &other)]);
    let wanted = project.ok("cc a.c b.c -o ../plain && ../plain").stdout;
    project.ok("kernlift cc --keep-going cc -c a.c b.c && cc a.o b.o -o ../program");
    assert_eq!(project.run_on_device("KERNLIFT_SIZES=share_memory=0 ../program"), (wanted, calls(&[("twice", 12)])));
}

#[test]
fn messages_lines_and_names_are_those_of_the_source() {
    let body = "#ifdef ABSENT\n// kernlift kernel\nfor (int i = 0; i < 9; i++) v[i] = 0;\n#endif\n\
        for (int t = 0; t < 2; t++) {\ntwice(100, v);\nprintf(\"%s:%d %d\\n\", __FILE__, __LINE__, v[3]);\n}\nint unused;";
    let project = Project::new(&[("sub dir/a.c", &program(&TWICE.replace("2 * ", "__LINE__ * "), body))]);
    let line = project.read("sub dir/a.c").lines().position(|line| line.contains("__FILE__")).unwrap() + 1;
    for compiler in ["gcc", "clang"] {
        for (name, flags) in [("'sub dir/a.c'", ""), ("\"$PWD/sub dir/a.c\"", "-fmacro-prefix-map=\"$PWD\"=top")] {
            let command = format!("{compiler} -g -Wall -Wno-unknown-pragmas {flags} {name} -o ../program");
            let plain = project.ok(&format!("{command} && ../program"));
            assert_eq!(project.ok(&format!("kernlift cc {command}")).says("unused").stderr, plain.stderr);
            assert_eq!(project.run_on_device("../program"), (plain.stdout, calls(&[("twice", 2)])));
        }
        let lines = project.ok("readelf --debug-dump=decodedline ../program").stdout;
        assert!(lines.lines().any(|row| row.split_whitespace().take(2).eq(["a.c", &line.to_string()])));
        assert!(!project.read("../program").contains("/kernlift-"), "a scratch folder is named");
    }
}

#[test]
fn a_refusal_fails_the_build_and_leaves_no_object() {
    let project = single(&format!("{CHAIN}{TWICE}"), "chain(100, v); twice(100, v);");
    project.sh("kernlift cc cc -c a.c").exits(1).says("error[K03").says("--> a.c:");
    assert!(!project.path("a.o").exists());
    project.ok("kernlift cc --keep-going cc -c a.c && cc a.o -o program").says("stays on the host");
    assert_eq!(project.run_on_device("./program").1, calls(&[("twice", 1)]));
}

#[test]
fn c89_is_refused_in_one_message_and_analysis_leaves_no_file() {
    let project = Project::new(&[(
        "a.c",
        "/* kernlift kernel */\nvoid f(int n, int *v) { int i; for (i = 0; i < n; i++) v[i] = i; }\n",
    )]);
    project.sh("kernlift cc cc -ansi -c a.c").exits(1).says("build it with -std=c99");
    project.ok("kernlift explain a.c -- --coverage -fstack-usage");
    assert_eq!(project.files().len(), 1);
}

#[test]
fn other_commands_are_the_compilers_alone() {
    let project = single("#include \"a.h\"", "");
    project.write("a.h", "#include <stdlib.h>\n");
    project.write("logged", "#!/bin/sh\necho \"$*\" >> ../commands\nexec cc \"$@\"\n");
    project.ok("chmod +x logged && kernlift cc ./logged -c a.c && kernlift cc ./logged a.o -o program && ./program");
    assert_eq!(project.read("../commands"), "-c a.c\na.o -o program\n");
    project.write("a.h", TWICE);
    assert_eq!(project.ok("kernlift cc cc -E a.c").stdout, project.ok("cc -E a.c").stdout);
    assert_eq!(project.ok("kernlift cc cc --version").stdout, project.ok("cc --version").stdout);
    assert_contains(&project.ok("kernlift cc cc -S a.c && cat a.s").stdout, "kernlift_");
    project.sh("kernlift cc sh -c 'exit 7'").exits(7);
    project.sh("kernlift cc no-such-compiler -c a.c").exits(2).says("cannot run the compiler");
}

#[test]
fn a_tree_that_is_rewritten_in_place_is_compiled_as_it_is() {
    let project = Project::from_fixture("projects/heat");
    project.ok("kernlift rewrite src --write -- -Iinclude && make CFLAGS=-O0 CC='kernlift cc cc'");
    assert_eq!(project.run_on_device("./heat").1["diffuse"], 4);
}

#[test]
fn a_link_does_not_bring_in_an_edit_that_was_never_compiled() {
    let main = program("#include \"a.h\"\nvoid other(int *v);", "other(v); v[0] = VALUE;");
    let other = format!("#include \"a.h\"\n{}void other(int *v) {{ twice(100, v); }}\n", TWICE.replace('2', "VALUE"));
    let project = Project::new(&[("a.c", &main), ("b.c", &other), ("a.h", "#define VALUE 2\n")]);
    let wanted = project.ok("cc a.c b.c -o ../plain && ../plain && kernlift cc cc -c a.c b.c").stdout;
    project.ok("echo '#define VALUE 3' > a.h && touch -d '1 minute' a.h && kernlift cc cc a.o b.o -o program");
    assert_eq!(project.run_on_device("./program"), (wanted, calls(&[("twice", 1)])));
}
