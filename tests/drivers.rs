//! A rewritten program on drivers that fail, on lesser devices and with hostile caches, under sanitizers.
//! The CUDA target runs here on a driver for the host.

mod common;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use common::{Done, Project, STRICT, assert_contains};
use rayon::prelude::*;

const DRIVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/drivers");
const LEAKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runtime/driver_leaks.txt");
const PROGRAM: &str = include_str!("drivers/program.c");
const CUDA_DRIVER: &str = "LD_LIBRARY_PATH=.";
const MARKS: usize = 4;
/// The path of a GPU, with sizes so small that little data takes each of its branches.
const COPYING: &str =
    "share_memory=0,staged_kb=8,copy_chunk_kb=8,copy_threads=2,barriers=1,team=64,groups_per_unit=1,thin_ratio=4";

struct Built {
    project: Project,
    wanted: String,
    /// Variables that load the test driver.
    driver: &'static str,
}

static OPENCL: LazyLock<Built> = LazyLock::new(|| Built::new("--target opencl", "LD_PRELOAD=./opencl.so"));
static CUDA: LazyLock<Built> = LazyLock::new(|| Built::new("--target cuda", CUDA_DRIVER));

fn with_drivers() -> Project {
    let project = Project::new(&[("a.c", PROGRAM)]);
    let cc = format!("cc -Wall -Wextra -Werror -shared -fPIC -DTHREADS='\"{DRIVERS}/threads.hpp\"'");
    project.ok(&format!("{cc} '{DRIVERS}/opencl.c' -o opencl.so && {cc} '{DRIVERS}/cuda.c' -o libcuda.so.1"));
    project.ok("ln -s libcuda.so.1 libnvrtc.so.12 && kernlift api > kernlift_api.h");
    project
}

impl Built {
    fn new(options: &str, driver: &'static str) -> Built {
        let project = with_drivers();
        let wanted = project.ok(&format!("cc {STRICT} a.c -o original && ./original")).stdout;
        project.ok(&format!("kernlift rewrite a.c {options} --write"));
        project.ok(&format!("cc {STRICT} -g -fsanitize=address,undefined -fno-sanitize-recover=all a.c -o program"));
        let built = Built { project, wanted, driver };
        assert_eq!(built.marks_on_device("").0, MARKS);
        built
    }

    fn command(&self, variables: &str) -> String {
        format!(
            "env {} ASAN_OPTIONS=use_sigaltstack=0:intercept_tls_get_addr=0:verify_asan_link_order=0 \
             LSAN_OPTIONS=\"suppressions='{LEAKS}':print_suppressions=0\" \
             KERNLIFT_OFFLOAD=always KERNLIFT_SIZES={COPYING} {variables} ./program",
            self.driver
        )
    }

    fn run(&self, variables: &str) -> Done {
        self.project.sh(&self.command(variables))
    }

    /// Of a run that gives the right answer. Also gives the log.
    #[track_caller]
    fn marks_on_device(&self, variables: &str) -> (usize, String) {
        let done = self.run(&format!("KERNLIFT_LOG=1 {variables}")).exits(0);
        assert_eq!(done.stdout, self.wanted, "{}", done.stderr);
        let marks = done.stderr.lines().filter_map(|line| Some(line.split_once(" ran on the device")?.0));
        (marks.collect::<BTreeSet<_>>().len(), done.stderr)
    }

    /// Gives the function that failed, and whether the program stopped.
    fn fail_call(&self, call: u32, variables: &str) -> (String, bool) {
        let report = tempfile::NamedTempFile::new().unwrap();
        let done = self.run(&format!("FAULT={call} REPORT='{}' {variables}", report.path().display()));
        let report = std::fs::read_to_string(report).unwrap();
        let case = format!("call {call} ({report}) with {variables}: {done:?}");
        let [_, function, objects] = report.split(' ').collect::<Vec<_>>()[..] else { panic!("{case}") };
        let said: Vec<_> = done.stderr.lines().filter(|line| !line.contains("fully support makecontext")).collect();
        assert!(said.len() <= 2 && said.iter().all(|line| line.starts_with("kernlift: ")), "{case}");
        let has_stopped = done.stderr.contains("cannot go on") || done.stderr.contains("is always, but");
        if has_stopped {
            assert!(done.status == Some(1) && self.wanted.starts_with(&done.stdout), "{case}");
        } else {
            assert!(done.status == Some(0) && done.stdout == self.wanted && objects == "0", "{case}");
        }
        (function.into(), has_stopped)
    }

    /// Fails every `step`th call of a run, and gives the functions that this reached.
    fn fail_calls(&self, variables: &str, step: usize) -> BTreeSet<String> {
        let report = tempfile::NamedTempFile::new().unwrap();
        self.marks_on_device(&format!("REPORT='{}' {variables}", report.path().display()));
        let calls: u32 = std::fs::read_to_string(report).unwrap().split(' ').next().unwrap().parse().unwrap();
        let chosen: Vec<u32> = (1..=calls).step_by(step).collect();
        let results: Vec<_> = chosen.par_iter().map(|&call| self.fail_call(call, variables)).collect();
        let stops = results.iter().filter(|(_, has_stopped)| *has_stopped).count();
        println!("{variables}: {} faults, {stops} stops", results.len());
        assert!(stops < results.len());
        results.into_iter().map(|(function, _)| function).collect()
    }
}

#[test]
fn each_opencl_call_fails_in_turn() {
    let failed = OPENCL.fail_calls("", 1);
    for function in ["clCreateContext", "clBuildProgram", "clEnqueueMapBuffer", "clEnqueueNDRangeKernel", "clFinish"] {
        assert!(failed.contains(function), "{failed:?}");
    }
}

#[test]
fn each_cuda_call_fails_in_turn() {
    let failed = CUDA.fail_calls("KERNLIFT_STATS=/dev/null", 1);
    for function in ["cuInit", "cuModuleLoadData", "cuMemHostAlloc", "cuLaunchKernel", "cuEventRecord"] {
        assert!(failed.contains(function), "{failed:?}");
    }
}

/// The other tests find their kernels in the cache.
#[test]
fn the_compilers_calls_fail() {
    let opencl = ["clCreateProgramWithSource", "clBuildProgram", "clGetProgramInfo"].map(|name| (&*OPENCL, name));
    let cuda = ["nvrtcCreateProgram", "nvrtcCompileProgram", "nvrtcGetCUBIN"].map(|name| (&*CUDA, name));
    for (built, function) in opencl.into_iter().chain(cuda) {
        let variables = format!("FAULT_IN={function} KERNLIFT_CACHE={function}");
        assert_eq!(built.fail_call(0, &variables), (function.into(), false));
    }
}

#[test]
fn a_device_is_lost_for_good() {
    OPENCL.fail_calls("FAULT_LASTS=1", 9);
    CUDA.fail_calls("FAULT_LASTS=1", 5);
}

#[test]
fn a_call_fails_between_pieces() {
    let built = Built::new("--target cuda --no-regions", CUDA_DRIVER);
    let pieces = format!("KERNLIFT_SIZES={COPYING},piece_kb=4,piece_items=1");
    assert_contains(&built.marks_on_device(&pieces).1, "pieces");
    built.fail_calls(&pieces, 1);
}

#[test]
fn a_lesser_device_runs_what_it_can() {
    let (marks, log) = OPENCL.marks_on_device("DEVICE_0x1032=0");
    assert_eq!(marks, 0);
    assert_contains(&log, "needs double precision");
    let (marks, log) = OPENCL.marks_on_device("DEVICE_0x1010=32768");
    assert!((1..MARKS).contains(&marks), "{log}");
    assert_contains(&log, "largest buffer");

    // PoCL miscompiles barriers, so Oclgrind has the groups.
    let oclgrind =
        "OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so KERNLIFT_CACHE=off LSAN_OPTIONS=detect_leaks=0";
    for sharing in [0, 1] {
        let device = format!("{oclgrind} KERNLIFT_SIZES=tile=2,team=256,share_memory={sharing}");
        for (limit, least_marks) in
            [("DEVICE_0x11B0=4 DEVICE_0x1005=2", MARKS), ("DEVICE_0x1023=1024", 1), ("DEVICE_0x1023=32768", MARKS)]
        {
            let (marks, log) = OPENCL.marks_on_device(&format!("{device} {limit}"));
            assert!(marks >= least_marks && !log.contains("launching"), "{log}");
        }
    }
}

#[test]
fn an_unfamiliar_driver_is_trusted_only_as_far_as_the_specification_goes() {
    let sizes = "KERNLIFT_SIZES=staged_kb=8,copy_chunk_kb=8,copy_threads=4";
    assert_contains(&OPENCL.marks_on_device(sizes).1, "in place");
    let (marks, log) = OPENCL.marks_on_device(&format!("STRANGER=1 {sizes}"));
    assert!(marks == MARKS && !log.contains("in place"), "{log}");
    OPENCL.fail_calls("STRANGER=1 KERNLIFT_STATS=/dev/null", 13);

    // Intel's compiler gets each loop with a pragma.
    let (marks, log) = OPENCL.marks_on_device("STRANGER='Intel(R) OpenCL'");
    assert!(marks == MARKS && log.contains("a.kernlift.cl from source"), "{log}");

    let done = OPENCL.run("STRANGER=1 LOST_KERNELS=1");
    assert_contains(&done.stderr, "failed with OpenCL error");
    assert!(OPENCL.wanted.starts_with(&done.stdout), "{done:?}");
}

#[test]
fn a_static_program_says_why_it_runs_on_the_host() {
    let eager = "KERNLIFT_SIZES=startup_us=0,host_op_ps=100000000";
    let done = OPENCL
        .project
        .ok(&format!("cc -static a.c -o static 2>/dev/null && KERNLIFT_STATS=/dev/null {eager} ./static"));
    assert_eq!(done.stdout, OPENCL.wanted);
    assert!(done.stderr.lines().count() == 1 && done.stderr.contains("statically linked"), "{done:?}");
}

#[test]
fn a_hostile_cache_costs_only_time() {
    let is_cached = |folder: &str| {
        let (marks, log) = OPENCL.marks_on_device(&format!("KERNLIFT_CACHE={folder}"));
        assert_eq!(marks, MARKS);
        log.contains("from the cache")
    };
    let project = &OPENCL.project;
    let each = format!("{} > out$n 2>&1", OPENCL.command("KERNLIFT_CACHE=crowded"));
    project.ok(&format!("for n in $(seq 16); do {each} & done; wait"));
    (1..=16).for_each(|n| assert_eq!(project.read(&format!("out{n}")), OPENCL.wanted));
    assert_eq!(project.ok("find crowded -type f ! -name '*.bin'").stdout, "");
    assert!(is_cached("crowded"));

    for (name, damage) in [
        ("truncated", "truncate -s -1 $f"),
        ("foreign", "sed -i '1s/kernlift cache /other    cache /' $f"),
        ("folders", "rm $f && mkdir $f"),
        ("writable", "chmod g+w $f"),
        ("open", "chmod o+w ."),
    ] {
        project.ok(&format!("cp -a crowded {name} && cd {name} && for f in *; do {damage}; done"));
        assert!(!is_cached(name), "{name}");
    }
    project.ok("cp -a crowded fixed && chmod -R a-w fixed && mkdir -m 500 empty");
    assert!(is_cached("fixed") && !is_cached("empty") && !is_cached("a.c/below"));
    project.ok("chmod -R u+w fixed");
}

#[test]
fn copying_threads_do_not_race() {
    CUDA.project.ok(&format!("cc {STRICT} -g -fsanitize=thread a.c -o threads"));
    let command = CUDA.command("KERNLIFT_SIZES=staged_kb=1,copy_chunk_kb=1,copy_threads=4");
    assert_eq!(CUDA.project.ok(&command.replace("./program", "./threads")).stdout, CUDA.wanted);
}

#[test]
fn cuda_needs_its_compiler_only_once() {
    let (marks, log) = CUDA.marks_on_device("KERNLIFT_NVRTC=absent.so");
    assert!(marks == MARKS && log.contains("started Test GPU"), "{log}");
    let (marks, log) = CUDA.marks_on_device("KERNLIFT_NVRTC=absent.so KERNLIFT_CACHE=off");
    assert_eq!(marks, 0);
    assert_contains(&log, "KERNLIFT_NVRTC=absent.so is not NVRTC");
}

#[test]
fn commands_work_with_cuda() {
    let project = with_drivers();
    let before = project.files();
    project.ok("kernlift rewrite a.c --write && kernlift rewrite a.c --target cuda --write");
    assert!(!project.files().contains_key("a.kernlift.cl"));
    let runtime = project.read("kernlift_runtime.h");
    assert!(runtime.contains("LaunchKernel") && !runtime.contains("EnqueueNDRangeKernel"));
    project.ok("kernlift check a.c --target cuda");
    project.sh("kernlift check a.c --target opencl").exits(1);
    project.ok("LD_LIBRARY_PATH=. kernlift devices --target cuda").says("* 0  Test GPU");

    let verify = "LD_LIBRARY_PATH=$PWD kernlift verify a.c --target cuda";
    project.ok(verify).says("Test GPU");
    let kernels = project.read("a.kernlift.cu");
    project.replace("a.kernlift.cu", "-= 5", "-= 6");
    project.sh(verify).exits(1).says("a.kernlift.cu as it is on disk");
    project.write("a.kernlift.cu", kernels);
    project.ok("kernlift revert a.c");
    assert!(project.files() == before);
}
