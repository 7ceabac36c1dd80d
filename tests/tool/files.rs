//! Files as people save and name them, and writes that go wrong.

use std::os::unix::fs::PermissionsExt;

use bstr::ByteSlice;

use crate::common::{Project, assert_contains};
use crate::{TWICE, program, simple};

/// A function, a loop and a region, with `@` where a test may put other letters.
fn sample() -> String {
    let body = "    for (int t = 0; t < 2; t++) { // @\n        twice(100, v);\n        // kernlift kernel\n        \
        for (int i = 0; i < 100; i++)\n            v[i] += weight; /* @ */\n        printf(\"@ %d\\n\", v[3]);\n    }";
    program(&format!("static const int weight = 3;\n{TWICE}"), body)
}

/// Holds the file to all that a clean one does, and gives its kernels without their first line.
#[track_caller]
fn assert_works(name: &str, text: &[u8]) -> String {
    let fresh = || {
        let project = Project::new(&[]);
        project.write(name, text);
        project
    };
    let (project, quoted) = (fresh(), shlex::try_quote(&format!("./{name}")).unwrap().into_owned());
    let wanted = project.ok(&format!("cc -w {quoted} -o ../program && ../program")).stdout;
    project.ok(&format!("kernlift rewrite {quoted} > ../patch && kernlift rewrite {quoted} --write && kernlift check"));
    for apply in ["git apply", "patch --binary -p1 -i"] {
        let patched = fresh();
        patched.write("../patch", std::fs::read(project.path("../patch")).unwrap());
        patched.ok(&format!("{apply} ../patch"));
        assert!(patched.files() == project.files(), "{apply} gives other bytes for {name:?}");
    }
    project.ok(&format!("clang -w -fsyntax-only {quoted} && cc -w {quoted} -o ../program"));
    let (output, calls) = project.run_on_device("../program");
    assert_eq!((&output, calls.values().sum::<u64>()), (&wanted, 4), "{name:?}");
    let kernels = project.files().into_iter().find(|(name, _)| name.ends_with(".cl")).unwrap().1;

    let rewritten = std::fs::read(project.path(name)).unwrap();
    project.write(name, rewritten.replace("+ i;", "- i;"));
    project.ok("KERNLIFT_OFFLOAD=always ../program").says("has changed");
    project.write(name, rewritten);
    project.ok("kernlift revert");
    assert!(project.files() == fresh().files(), "revert leaves a difference in {name:?}");

    project.ok(&format!("kernlift cc cc -w {quoted} -o ../program"));
    assert_eq!(project.run_on_device("../program"), (wanted, calls));
    kernels.split_once_str("\n").unwrap().1.to_str_lossy().into()
}

#[test]
fn each_way_of_saving_gives_the_same_kernels() {
    let clean = sample().into_bytes();
    let wanted = assert_works("a.c", &clean);
    let windows = [b"\xEF\xBB\xBF", clean.replace("\n", "\r\n").replace("@", b"gr\xF6\xDFe").trim_ascii_end()].concat();
    for text in [windows, clean.replace("    ", "\t").replace("\n}\n", "\n} \x0c\n").replace("@", "größe")] {
        assert_eq!(assert_works("a.c", &text), wanted);
    }
}

#[test]
fn splices_and_names_beyond_ascii_are_read_as_the_compiler_does() {
    let spliced = sample()
        .replace("twice(", "twi\\\nce(")
        .replace("kernlift kernel", "kernlift \\\nkernel")
        .replace("    for", "    f\\\nor");
    assert_works("a.c", spliced.as_bytes());
    assert_works(
        "a.c",
        sample()
            .replace("twice", "größer")
            .replace("weight", "δ$")
            .replace("v[", "\\u00e4[")
            .replace("v)", "\\u00e4)")
            .as_bytes(),
    );
}

#[test]
fn a_name_stays_text_in_c_patches_and_commands() {
    for name in ["it's \"a\" dir*/größe $(false) `x`; %s%n\\.c", "-a */ ??/b\t#.c"] {
        assert_works(name, sample().as_bytes());
    }
}

#[test]
fn a_name_in_latin_1_is_rewritten_and_watched() {
    let project = simple();
    let done = project.ok("f=$(printf 'caf\\351.c'); mv a.c $f && kernlift rewrite $f | git apply && cc $f -o program && \
        KERNLIFT_OFFLOAD=always KERNLIFT_LOG=1 ./program && sed -i 's/2 \\*/3 */' $f && KERNLIFT_OFFLOAD=always ./program");
    done.says("ran on the device").says("has changed");
}

#[test]
fn permissions_stay_and_a_link_stays_a_link() {
    let project =
        Project::new(&[("real/b.c", &program("#include \"k.h\"", "twice(100, v);")), ("real/kernel.h", TWICE)]);
    project.ok("mkdir src && ln -s ../real/b.c src/a.c && ln -s ../real/kernel.h src/k.h && chmod 440 real/b.c && chmod 755 real/kernel.h");
    let before = project.files();
    project.ok("cd src && kernlift rewrite a.c -o ../../out && cc ../../out/a.c -o ../../copy");
    project.ok("kernlift rewrite src/a.c | patch --dry-run -p1 && kernlift rewrite src/a.c --write");
    project.ok("test -L src/a.c && test -L src/k.h && cc src/a.c -o ../program");
    for program in ["../program", "../copy"] {
        assert_eq!(project.run_on_device(program).1["twice"], 1);
    }
    project.ok("kernlift revert src/a.c");
    let mode = |name| project.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("real/b.c"), mode("real/kernel.h")], [0o440, 0o755]);
    assert!(project.files() == before);
}

#[test]
fn a_linked_folder_is_followed() {
    let project =
        Project::new(&[("lib/a.c", &program("#include <own/k.h>", "twice(100, v);")), ("headers/k.h", TWICE)]);
    project.ok("mkdir include && ln -s ../headers include/own && ln -s lib src");
    project.round_trip("src/a.c", "", "-Iinclude", &[("twice", 1)]);
}

/// Counts the steps that write the project's files. At the chosen one it kills the process, or reports a full disk.
const SABOTEUR: &str = include_str!("saboteur.c");

#[test]
fn a_full_disk_or_a_kill_at_any_step_loses_no_source() {
    let done = simple();
    done.ok("kernlift rewrite a.c --write");
    let project = simple();
    let before = project.files();
    project.write("../saboteur.c", SABOTEUR);
    project.ok("cc -Wall -Wextra -Werror -shared -fPIC ../saboteur.c -o ../saboteur.so");
    for fault in ["full", "kill"] {
        let failures = (0..).take_while(|step| {
            let run = project
                .sh(&format!("FAULT={fault} STEP={step} LD_PRELOAD=../saboteur.so kernlift rewrite a.c --write"));
            let source = &project.files()["a.c"];
            assert!(*source == before["a.c"] || project.files() == done.files(), "{fault} at step {step}");
            if fault == "full" && run.status != Some(0) {
                assert_contains(&run.stderr, "No space left");
                assert!(project.files().keys().all(|name| done.files().contains_key(name)), "a temporary file stays");
            }
            project.ok("kernlift rewrite a.c --write");
            assert!(project.files() == done.files(), "a second run does not mend {fault} at step {step}");
            project.ok("kernlift revert");
            run.status != Some(0)
        });
        assert!(failures.count() >= 8, "each of the four files is synced and renamed");
    }
}
