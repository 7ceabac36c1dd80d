//! Drives the C runtime on a real OpenCL device, through the scenarios in `tests/runtime`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use kernlift::base::Target;
use kernlift::runtime;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const SCENARIOS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runtime");
const RUNTIME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/runtime");
const STRICT: [&str; 6] = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"];
const ADDRESS: &str = "-fsanitize=address,undefined";

/// The path of a GPU, with sizes so small that little data takes each of its branches.
const COPYING: &str = "share_memory=0,staged_kb=4,copy_chunk_kb=16,copy_threads=3,most_groups=100,thin_ratio=4";

static PLAIN: LazyLock<PathBuf> = LazyLock::new(|| build("plain", &[ADDRESS]));

fn c_files(folder: &str) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "c"))
}

fn runtime_files() -> impl Iterator<Item = PathBuf> {
    c_files(RUNTIME).chain(c_files(concat!(env!("CARGO_MANIFEST_DIR"), "/src/runtime/opencl")))
}

fn build(name: &str, flags: &[&str]) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("runtime-{name}"));
    let sources = runtime_files().chain(c_files(SCENARIOS).filter(|path| !path.ends_with("hostile.c")));
    let mut cc = Command::new("gcc");
    cc.args(["-g", "-O1", "-fno-sanitize-recover=all", "-Wall", "-Wextra", "-Werror", "-I", RUNTIME]).args(flags);
    assert_eq!(succeed(cc.args(sources).arg("-lm").arg("-o").arg(&program)).1, "");
    program
}

/// The exit status, standard output and standard error.
fn run(command: &mut Command) -> (Option<i32>, String, String) {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    (output.status.code(), text(&output.stdout), text(&output.stderr))
}

fn succeed(command: &mut Command) -> (String, String) {
    let (status, output, errors) = run(command);
    assert_eq!(status, Some(0), "{command:?}\n{errors}");
    (output, errors)
}

fn scenario(program: &Path, names: &str) -> Command {
    let mut command = Command::new(program);
    command.args(names.split_whitespace()).envs([
        ("KERNLIFT_OFFLOAD", "always"),
        ("KERNLIFT_KERNEL_DIR", SCENARIOS),
        ("KERNLIFT_CACHE", "off"),
        // PoCL's compiler replaces the signal stack, and keeps memory to the end.
        ("ASAN_OPTIONS", "use_sigaltstack=0"),
        ("LSAN_OPTIONS", &format!("suppressions='{SCENARIOS}/driver_leaks.txt':print_suppressions=0")),
    ]);
    command
}

fn log_of(command: &mut Command) -> String {
    succeed(command.env("KERNLIFT_LOG", "1")).1
}

/// On a device that shares the host's memory and on one that does not, without a word.
fn pass_both_ways(names: &str) {
    for sizes in ["share_memory=1", COPYING] {
        assert_eq!(succeed(scenario(&PLAIN, names).env("KERNLIFT_SIZES", sizes)).1, "");
    }
}

fn only_line(errors: &str) -> &str {
    assert_eq!(errors.lines().count(), 1, "{errors}");
    errors
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn kernel_folder(edit: impl Fn(String) -> String) -> TempDir {
    let folder = tempdir().unwrap();
    let source = fs::read_to_string(format!("{SCENARIOS}/kernels.cl")).unwrap();
    fs::write(folder.path().join("kernels.cl"), edit(source)).unwrap();
    folder
}

#[test]
fn arithmetic_boxes_and_cache_keys() {
    succeed(&mut scenario(&PLAIN, "arithmetic boxes structure"));
}

#[test]
fn arrays() {
    pass_both_ways("axpy overlaps page_edges time_loop thin_box wavefront steering grids large");
}

#[test]
#[ignore = "needs 9 GB, in one buffer of the device"]
fn an_array_of_more_than_two_billion_elements() {
    succeed(&mut scenario(&PLAIN, "huge"));
}

#[test]
fn probes_and_rows() {
    pass_both_ways("gather_scatter rows deep_rows written_table growing_windows");
}

#[test]
fn threads_forks_and_rounding() {
    pass_both_ways("threads forked rounding");
}

#[test]
fn random_calls_match_a_model() {
    pass_both_ways("random_calls");
}

#[test]
fn random_regions_match_a_model() {
    pass_both_ways("random_regions");
}

#[test]
fn a_region_keeps_arrays_on_the_device() {
    let copying = |names, more| {
        let mut command = scenario(&PLAIN, names);
        command.env("KERNLIFT_SIZES", format!("{COPYING},{more}"));
        command
    };
    assert_eq!(succeed(&mut copying("resident_loop element_by_element", "")).1, "");
    assert_eq!(succeed(&mut copying("eviction", "resident_mb=3")).1, "");
    assert_eq!(succeed(&mut copying("eviction_order", "device_kb=4400")).1, "");
    assert_eq!(succeed(&mut copying("crowded_device", "")).1, "");
    assert_eq!(succeed(&mut copying("ways_out", "")).0, "2\n");
    let (status, output, errors) = run(&mut copying("lost_results", ""));
    assert_eq!((status, output.as_str()), (Some(1), ""));
    assert!(only_line(&errors).contains("the region at lost.c:1 cannot go on"));
}

#[test]
fn a_region_probes_only_when_the_indices_change() {
    pass_both_ways("kept_probes kept_rows");
}

#[test]
fn auto_weighs_a_region_as_a_whole() {
    let sizes = "share_memory=0,startup_us=100000,link_mb_s=1200,host_op_ps=333,parallel_items=16,item_percent=100";
    for name in ["region_estimates", "late_start"] {
        let mut command = scenario(&PLAIN, name);
        assert_eq!(succeed(command.env("KERNLIFT_OFFLOAD", "auto").env("KERNLIFT_SIZES", sizes)).1, "");
    }
}

#[test]
fn threads_do_not_race() {
    let program = build("threads", &["-fsanitize=thread"]);
    for sizes in ["share_memory=1", COPYING] {
        let mut command = scenario(&program, "own_arrays");
        succeed(command.env("KERNLIFT_SIZES", sizes).env("TSAN_OPTIONS", "ignore_noninstrumented_modules=1"));
    }
}

#[test]
fn shared_memory_is_written_in_place_only_when_nothing_can_fail() {
    let log_with_sharing = |name| log_of(scenario(&PLAIN, name).env("KERNLIFT_DEVICE", "cpu"));
    let log = log_with_sharing("axpy");
    assert!(log.contains("ran on the device, in place") && !log.contains("bytes to the device"), "{log}");
    assert!(log_with_sharing("gather_scatter").contains("in place"));
    assert!(!log_with_sharing("rows").contains("in place"));
}

#[test]
fn statistics_count_calls_and_bytes() {
    let folder = tempdir().unwrap();
    let mut command = scenario(&PLAIN, "axpy");
    succeed(command.current_dir(&folder).env("KERNLIFT_STATS", "stats.json").env("KERNLIFT_SIZES", COPYING));
    let stats = read_json(&folder.path().join("stats.json"));
    assert_ne!(stats["device"].as_str().unwrap(), "");
    let entry = &stats["kernels"][0];
    assert_eq!(entry["place"], "a \"b\"\\café.c:1");
    let counts = ["device_calls", "host_calls", "launches", "max_work_items", "bytes_from_device"];
    assert_eq!(counts.map(|name| entry[name].as_u64().unwrap()), [2, 1, 2, 1024, 7996]);
    // A short gap between two arrays goes up with them.
    assert!((11996..11996 + 8192).contains(&entry["bytes_to_device"].as_u64().unwrap()));
    assert!(entry["kernel_ms"].as_f64().unwrap() > 0.0);
}

#[test]
fn never_loads_no_driver() {
    let (_, errors) = succeed(scenario(&PLAIN, "fallback no_driver").env("KERNLIFT_OFFLOAD", "never"));
    assert_eq!(errors, "");
}

#[test]
fn auto_weighs_the_device_against_the_host() {
    let sizes = "startup_us=1000000,host_op_ps=333,parallel_items=16,item_percent=100,launch_ns=20000,wait_ns=30000";
    let mut command = scenario(&PLAIN, "estimates");
    command.env("KERNLIFT_OFFLOAD", "auto").env("KERNLIFT_SIZES", sizes);
    assert_eq!(succeed(&mut command).1, "");
    assert!(log_of(&mut command).contains("estimated 299.700 ms on the host"));
}

#[test]
fn a_missing_device_is_one_line_or_a_stop() {
    let empty = tempdir().unwrap();
    for (variable, value) in [
        ("OCL_ICD_VENDORS", empty.path().to_str().unwrap()),
        ("KERNLIFT_DEVICE", "no such device"),
        ("KERNLIFT_PLATFORM", "17"),
    ] {
        let mut command = scenario(&PLAIN, "fallback");
        command.env_remove("OCL_ICD_FILENAMES").env(variable, value);
        let (status, _, errors) = run(&mut command);
        assert_eq!(status, Some(1));
        assert!(only_line(&errors).contains("KERNLIFT_OFFLOAD is always, but there is no OpenCL device"));
        let (_, errors) = succeed(command.env("KERNLIFT_OFFLOAD", "auto").env("KERNLIFT_SIZES", "parallel_items=64"));
        assert!(only_line(&errors).contains("runs on the host: there is no OpenCL device"));
    }
}

#[test]
fn a_device_is_chosen_by_index_or_name() {
    let log = log_of(scenario(&PLAIN, "axpy").env("KERNLIFT_DEVICE", "0").env("KERNLIFT_PLATFORM", "0"));
    let name = log.split_once("started ").unwrap().1.split_once(" in ").unwrap().0;
    assert!(log_of(scenario(&PLAIN, "axpy").env("KERNLIFT_DEVICE", name[1..].to_uppercase())).contains(name));
}

#[test]
fn a_kernel_file_is_used_only_with_its_key() {
    let saved_on_windows = kernel_folder(|source| format!("\u{feff}{}", source.trim_end().replace('\n', "\r\n")));
    succeed(scenario(&PLAIN, "axpy").env("KERNLIFT_KERNEL_DIR", saved_on_windows.path()));

    // The compiled-in copy does not build, and the file in the working directory must not stand in for it.
    let stale = kernel_folder(|source| source.replace("interface 5ce0", "interface 5ce1"));
    let (_, errors) =
        succeed(scenario(&PLAIN, "fallback").env("KERNLIFT_KERNEL_DIR", stale.path()).current_dir(SCENARIOS));
    let said: Vec<_> = errors.lines().filter(|line| line.starts_with("kernlift: ")).collect();
    assert!(
        matches!(said[..], [line] if line.contains("does not build") && line.contains("compiled_in_copy")),
        "{errors}"
    );

    let renamed = kernel_folder(|source| source.replace("axpy", "other"));
    let (_, errors) = succeed(scenario(&PLAIN, "fallback").env("KERNLIFT_KERNEL_DIR", renamed.path()));
    assert!(only_line(&errors).contains("has no usable kernel axpy"));
}

#[test]
fn the_cache_keeps_only_sound_binaries() {
    const AXPY: &str = "/* interface 5ce0 */
        kernel void axpy(long n, int a, global int *x, long x_at, global int *y, long y_at) {
            long i = get_global_id(0);
            if (i < n) (y + y_at / 4)[i] += a * (x + x_at / 4)[i];
        }";
    let home = tempdir().unwrap();
    let cache = home.path().join("a new/folder");
    let is_cached = |edit: fn(String) -> String| {
        let kernels = kernel_folder(|_| edit(AXPY.to_owned()));
        let mut command = scenario(&PLAIN, "axpy");
        log_of(command.env("KERNLIFT_CACHE", &cache).env("KERNLIFT_KERNEL_DIR", kernels.path()))
            .contains("from the cache")
    };
    assert!(!is_cached(|source| source));
    assert!(is_cached(|source| source
        .replace("long i =", "/* new */ long k =")
        .replace("[i]", "[k]")
        .replace("i <", "k <")));

    let files: Vec<_> = fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path()).collect();
    let [file] = &files[..] else { panic!("{files:?}") };
    let mut bytes = fs::read(file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    for damaged in [&bytes[..], &bytes[..bytes.len() / 2], &[]] {
        fs::write(file, damaged).unwrap();
        assert!(!is_cached(|source| source));
    }
    assert!(is_cached(|source| source));
    assert!(!is_cached(|source| source.replace("i < n", "n > i")));
    fs::set_permissions(&cache, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(!is_cached(|source| source));
}

#[test]
fn sizes_come_from_the_tuning_file_and_the_environment() {
    let folder = tempdir().unwrap();
    let tuning = folder.path().join("tuning");
    fs::write(&tuning, "\u{feff}kernlift tuning 1\r\n# a, b\r\ngroup=16\r\n[another device]\r\ngroup=8").unwrap();
    let log_with =
        |sizes| log_of(scenario(&PLAIN, "axpy").env("KERNLIFT_TUNING", &tuning).env("KERNLIFT_SIZES", sizes));
    assert!(log_with("bump.group=2").contains("groups of 16 x 1 x 1"));
    let log = log_with("axpy.group=4,group=0,grop=1");
    assert!(log.contains("groups of 4 x 1 x 1"));
    assert_eq!(log.matches("ignoring `").count(), 2, "{log}");
}

/// How many of the driver's faults the program survives, and how many stop it.
fn inject_faults(variables: &[(&str, &str)]) -> (u32, u32) {
    let (mut first, mut stops, mut survivals) = (1, 0, 0);
    loop {
        let mut command = scenario(&PLAIN, "faults");
        command.envs(variables.iter().copied()).env("KERNLIFT_SIZES", COPYING);
        let (status, output, errors) = run(command.env("FAULT", first.to_string()));
        let last: u32 = output.lines().last().unwrap().parse().unwrap();
        survivals += last - first;
        if status == Some(0) {
            return (survivals, stops);
        }
        assert!(status == Some(1) && errors.contains("cannot go on, since"), "{errors}");
        (first, stops) = (last + 1, stops + 1);
    }
}

#[test]
fn a_driver_fault_leaves_all_results_or_none_or_stops() {
    for (variables, most_stops) in [(&[][..], 10), (&[("REGION", "1")], 20)] {
        let (survivals, stops) = inject_faults(variables);
        assert!(survivals > 10 && (1..most_stops).contains(&stops), "{survivals} survivals, {stops} stops");
    }
}

#[test]
fn verification_reports_each_mark() {
    let folder = tempdir().unwrap();
    let program = build("verify", &[ADDRESS, "-DKERNLIFT_VERIFY"]);
    let report = |sizes: &str, tolerance: &str| -> Vec<Value> {
        let path = folder.path().join(format!("report{}{tolerance}", sizes.len()));
        let mut command = scenario(&program, "verified stale_copy");
        command.env("KERNLIFT_SIZES", sizes).env("KERNLIFT_VERIFY_TOLERANCE", tolerance);
        succeed(command.env("KERNLIFT_VERIFY_REPORT", &path));
        fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let total = |lines: &[Value], mark: &str, field: &str| -> f64 {
        lines.iter().filter(|line| line["mark"] == mark).map(|line| line[field].as_f64().unwrap()).sum()
    };
    for lines in [report("", ""), report(COPYING, "")] {
        let first_mismatch =
            |mark: &str| lines.iter().rfind(|line| line["mark"] == mark).unwrap()["first_mismatch"].clone();
        assert_eq!(total(&lines, "equal", "device_calls"), 3.0);
        let marks = ["equal", "close", "nested", "inexact", "far", "stored", "scenario"];
        assert_eq!(marks.map(|mark| total(&lines, mark, "mismatches")), [0.0, 0.0, 0.0, 8.0, 1.0, 1.0, 1.0]);
        assert_eq!(["told", "untold"].map(|mark| total(&lines, mark, "mismatches")), [0.0, 1.0]);
        assert_eq!(first_mismatch("refuted")["array"], "iterations are independent");
        assert!((0.9e-5..1.1e-5).contains(&total(&lines, "close", "worst_error")));
        let mismatch = |array, index, member, host, device| json!({"array": array, "index": index, "member": member, "host": host, "device": device});
        assert_eq!(first_mismatch("far"), mismatch("items", 9, "w[1]", "4.75", "4.5"));
        assert_eq!(first_mismatch("stored"), mismatch("count", 0, "", "-3", "10"));
        assert_eq!(first_mismatch("scenario"), mismatch("out", 2, "", "1", "0"));
        assert!(lines.iter().any(|line| line["host_reason"] == "y overlaps x" && line["host_calls"] == 1));
    }
    assert_eq!(total(&report("", "2.5e-6"), "close", "mismatches"), 6.0);
    assert_eq!(total(&report("", "0.1"), "far", "mismatches"), 0.0);
}

#[test]
fn each_file_compiles_alone_without_a_warning() {
    for compiler in ["gcc", "clang"] {
        let mut cc = Command::new(compiler);
        succeed(cc.args(["-std=c99", "-fsyntax-only", "-DKERNLIFT_VERIFY"]).args(STRICT).args(runtime_files()));
    }
}

#[test]
fn the_joined_header_survives_any_user_name() {
    let folder = tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    assert!(runtime::text(Target::OpenCl).starts_with(runtime::SIGNATURE));
    write(runtime::FILE_NAME, runtime::text(Target::OpenCl));
    let keywords = ["if", "else", "include", "defined", "char", "long", "int", "struct", "typedef"];
    let words: BTreeSet<_> = runtime::text(Target::OpenCl)
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic()) && !keywords.contains(word))
        .filter(|word| !word.to_lowercase().starts_with("kernlift_"))
        .collect();
    let for_each = |line: fn(&str) -> String| -> String {
        ["#pragma GCC system_header\n".to_owned()].into_iter().chain(words.iter().map(|word| line(word))).collect()
    };
    write("macros.h", &for_each(|word| format!("#undef {word}\n#define {word} 12345\n")));
    write("no_macros.h", &for_each(|word| format!("#undef {word}\n")));

    for (compiler, flags) in [("gcc", ["-std=c99", "-O2"]), ("clang", ["-std=c2x", "-O2"])] {
        let cc = || {
            let mut cc = Command::new(compiler);
            cc.current_dir(&folder).args(flags).args(STRICT).arg("-I.");
            cc
        };
        let source = format!("{SCENARIOS}/hostile.c");
        assert_eq!(succeed(cc().args(["-c", &source, "-o", "first.o"])).1, "");
        assert_eq!(succeed(cc().args(["-DSECOND", &source, "first.o", "-o", "hostile"])).1, "");

        let stats = folder.path().join("stats.json");
        let program = || scenario(&folder.path().join("hostile"), "");
        assert_eq!(succeed(program().env("KERNLIFT_STATS", &stats)).0, "2 16\n");
        assert_eq!(read_json(&stats)["kernels"][0]["device_calls"], 2);
        assert_eq!(succeed(program().env_remove("KERNLIFT_OFFLOAD")), ("0 16\n".to_owned(), String::new()));

        let symbols = succeed(Command::new("nm").current_dir(&folder).args(["--defined-only", "-g", "first.o"])).0;
        let mut names = symbols.lines().filter_map(|line| line.split(' ').next_back());
        assert!(
            names.all(|name| name.starts_with("kernlift_") || ["first", "time", "qsort", "getuid"].contains(&name))
        );
    }
}
