//! `tune` searches with the program's own calls, and the program picks the result up.

use crate::common::{Project, assert_contains};
use crate::{TWICE, program};

/// Two shapes of one mark, whose effect must reach the program once only.
fn project() -> Project {
    let body =
        "static int big[50000];\ntwice(100, v); twice(90, v); twice(50000, big);\nif (big[49999] != 49999) return 9;";
    Project::new(&[("a.c", &program(TWICE, body))])
}

#[test]
fn a_faster_size_is_found_and_saved_and_a_wrong_one_is_rejected() {
    let project = project();
    project.write("kernlift.tuning", "kernlift tuning 1\n# mine\ncopy_threads=2\n[another device]\ngroup=8\n");
    project.ok("kernlift rewrite a.c --write");
    // Groups of 128 are fastest by far, but for those of 256, which skip the work.
    let slow = "if (get_local_size(0) == 256) return;\n\
                volatile int spin = get_local_size(0) == 128 ? 0 : 200; while (spin) spin = spin - 1;\n";
    project.replace("a.kernlift.cl", "v[i] = ", &format!("{slow}v[i] = "));
    let report = project.ok("kernlift tune a.c --budget 600 --format json").json();
    let [small, large] = &report["classes"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((&small["calls"], &large["calls"], &large["shape"]["written"]), (&2.into(), &1.into(), &200_000.into()));
    assert_eq!(large["sizes"]["group"], 128, "{report}");
    assert!(large["rejected"].as_array().unwrap().iter().any(|each| each["sizes"]["group"] == 256), "{report}");

    let saved = project.read("kernlift.tuning");
    assert!(saved.starts_with("kernlift tuning 2\n# mine\ncopy_threads=2\n[another device]\ngroup=8\n["), "{saved}");
    project
        .ok("mkdir out && cc -O1 a.c -o out/a && cd / && KERNLIFT_OFFLOAD=always KERNLIFT_LOG=1 \"$OLDPWD/out/a\"")
        .says("groups of 128 x");
}

#[test]
fn a_line_serves_its_mark_device_and_shape_only() {
    let project = project();
    project.ok("kernlift rewrite a.c --write && mkdir out && cc a.c -o out/a");
    let line = |mark: &str, bytes: u32, group: u32| {
        format!("call {mark} work={} read=0 written={bytes}: group={group}\n", bytes / 2)
    };
    let others = format!("{}[another device]\n{}", line("other", 400, 4), line("twice", 400, 4));
    project.write(
        "kernlift.tuning",
        format!("kernlift tuning 2\r\n{}{}{others}", line("twice", 700_000, 2), line("twice", 210_000, 32)),
    );
    project.ok("chmod 644 kernlift.tuning");
    let groups = |setting: &str| {
        let log = project.ok(&format!("KERNLIFT_OFFLOAD=always KERNLIFT_LOG=1 {setting} out/a")).stderr;
        Vec::from_iter(log.split("groups of ").skip(1).map(|rest| rest.split(' ').next().unwrap().to_string()))
    };
    let usual = groups("KERNLIFT_TUNING=off");
    assert_eq!(groups(""), [&usual[0], &usual[1], "32"]);
    assert_eq!(groups("KERNLIFT_SIZES=group=16")[2], "16");
    project.ok("chmod 666 kernlift.tuning");
    assert_eq!(groups(""), usual);
}

#[test]
fn nothing_is_saved_over_another_file_or_without_a_call() {
    let project = Project::new(&[("a.c", &program(TWICE, "if (v[0]) twice(100, v);")), ("notes", "mine\n")]);
    project.sh("kernlift tune a.c -o notes").exits(2).says("no tuning file");
    assert_contains(&project.sh("kernlift tune a.c").exits(1).stderr, "no call reached a device");
    assert!(!project.path("kernlift.tuning").exists());
}
