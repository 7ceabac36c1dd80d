//! A patch, `--write` and `-o` give the same bytes.

use crate::common::Project;
use crate::{TWICE, program};

#[test]
fn patches_apply_with_git_and_patch() {
    let clean =
        program(TWICE, "twice(100, v); /* @ \r */\n// kernlift kernel\nfor (int i = 0; i < 100; i++) v[i] += i;");
    let odd = format!("\u{feff}{}", clean.replace('\n', "\r\n").trim_end());
    let odd: Vec<u8> = odd.bytes().map(|byte| if byte == b'@' { 0xE9 } else { byte }).collect();
    for (name, text) in [("a.c", clean.as_bytes()), ("sub dir/größe 1.c", &odd)] {
        let fresh = || {
            let project = Project::new(&[]);
            project.write(name, text);
            project
        };
        let written = fresh();
        written.ok(&format!("kernlift rewrite '{name}' --write"));
        for apply in ["git apply", "patch -p1 -i"] {
            let project = fresh();
            project.ok(&format!("kernlift rewrite '{name}' > ../patch"));
            assert!(project.files() == fresh().files(), "printing a patch changes nothing");
            assert!(!project.read("../patch").starts_with("--- /dev/null"), "the user's file comes first");
            project.ok(&format!("{apply} ../patch"));
            assert!(project.files() == written.files(), "{apply} gives other bytes for {name}");

            project.ok(&format!(
                "sed -i 's/kernlift kernel//' '{name}' && kernlift rewrite '{name}' > ../patch && {apply} ../patch"
            ));
            assert_eq!(Vec::from_iter(project.files().into_keys()), [name]);
        }
    }
}

#[test]
fn an_output_folder_builds_with_the_original_flags() {
    let project = Project::from_fixture("projects/heat");
    let before = project.files();
    let wanted = project.ok("cc -Iinclude src/*.c -o ../original && ../original").stdout;
    project.ok("kernlift rewrite src -o ../out -- -Iinclude && cd ../out && cc -Iinclude src/*.c -o ../program -lm");
    assert!(project.files() == before);
    let (output, calls) = project.run_on_device("../program");
    assert_eq!((output, calls["diffuse"]), (wanted, 4));
}

#[test]
fn a_file_outside_the_working_directory_keeps_its_name() {
    let project = Project::new(&[("far/a.c", &program(TWICE, "twice(100, v);")), ("near/empty", "")]);
    project.ok("cd near && kernlift rewrite \"$PWD/../far/a.c\" -o out && cc -fsyntax-only out/a.c");
    project.ok("cd near && kernlift rewrite ../far/a.c").says("--- a/a.c").says("the patch applies in");
}
