//! Random marked functions, rewritten and compared with the originals. `scripts/differential` describes the long run.

mod function;
mod grammar;
mod program;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use function::Function;
use program::{Device, Failure, Program, Tally};

/// Functions that share one build of the runtime and the kernels.
const BATCH: u64 = 40;

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("differential").join(name)
}

fn functions(seeds: Range<u64>) -> Vec<Function> {
    seeds.map(Function::new).collect()
}

/// Halves the functions until each failure belongs to one.
fn check(name: &str, functions: &[Function], tally: &mut Tally) -> Vec<Failure> {
    let device = if env::var_os("KERNLIFT_TEST_OCLGRIND").is_some() { Device::RaceDetector } else { Device::Default };
    let program = Program::new(folder(name), functions);
    match program.rewrite().and_then(|marks| program.build().map(|warnings| (marks, warnings))).and_then(
        |(marks, warnings)| {
            let failures = program.run(device, tally)?;
            tally.marks += marks.all;
            tally.accepted += marks.accepted;
            Ok(warnings.into_iter().chain(failures).collect())
        },
    ) {
        Ok(failures) => failures,
        Err(what) if functions.len() == 1 => vec![Failure { seed: functions[0].seed, what }],
        Err(what) => {
            let (first, second) = functions.split_at(functions.len() / 2);
            let found: Vec<_> = [first, second].into_iter().flat_map(|half| check(name, half, tally)).collect();
            if found.is_empty() { vec![Failure { seed: functions[0].seed, what }] } else { found }
        }
    }
}

/// Leaves each function that fails in a program of its own.
fn check_all(name: &str, seeds: Range<u64>) -> Tally {
    let (mut tally, mut failed) = (Tally::default(), 0);
    for first in seeds.clone().step_by(BATCH as usize) {
        for Failure { seed, what } in check(name, &functions(first..seeds.end.min(first + BATCH)), &mut tally) {
            let alone = Program::new(folder(&format!("failures/{seed}")), &functions(seed..seed + 1));
            fs::write(alone.folder.join("failure.txt"), &what).unwrap();
            let doubt = if alone.passes_on_simulator(&what) { "; Oclgrind gives the right result" } else { "" };
            println!("{}: {what}{doubt}", alone.folder.display());
            failed += 1;
        }
        println!("to seed {}: {tally}; {failed} failures", seeds.end.min(first + BATCH));
    }
    assert_eq!(failed, 0);
    tally
}

#[test]
fn random_functions_keep_their_results() {
    let tally = check_all("quick", 0..BATCH);
    assert!(3 * tally.accepted > tally.marks && tally.device_calls > tally.host_calls, "{tally}");
}

#[test]
fn planted_faults_are_caught() {
    let text = "// kernlift kernel\nstatic void f1(int n, const int *a, int *c)\n{\n\
                for (int i = 0; i < n; i++)\nc[i] = a[i] + 12345;\n}\n\
                static void call1(struct call *call) { f1(call->n, call->arrays[0], call->arrays[1]); }\n\
                #define CASE1 {1, call1, {NUMBERS(int), NUMBERS(int)}}\n";
    let plants = [
        ("+ 12345", "+ 12345 + (i == 6)", "WRONG"),
        ("READ, 0, 1, (kernlift_axis[]){{n, 1}}", "READ, 0, 1, (kernlift_axis[]){{n + 1, 1}}", "FAULT"),
    ];
    for (right, wrong, symptom) in plants {
        let program = Program::new(folder("planted"), &[Function { seed: 1, text: text.into() }]);
        program.rewrite().unwrap();
        let header = program.folder.join("out/functions.kernlift.h");
        let code = fs::read_to_string(&header).unwrap();
        assert!(code.contains(right), "{code}");
        fs::write(header, code.replace(right, wrong)).unwrap();
        program.build().unwrap();
        let failures = program.run(Device::Default, &mut Tally::default()).unwrap();
        assert!(failures.iter().any(|failure| failure.what.contains(symptom)), "{wrong}: {failures:?}");
    }
}

#[test]
#[ignore = "scripts/differential runs it"]
fn long_run() {
    let number = |name| env::var(name).unwrap().parse::<u64>().unwrap();
    let seeds = number("KERNLIFT_TEST_FIRST")..number("KERNLIFT_TEST_FIRST") + number("KERNLIFT_TEST_COUNT");
    let Some(export) = env::var_os("KERNLIFT_TEST_EXPORT") else {
        check_all(&format!("from{}", seeds.start), seeds);
        return;
    };
    for first in seeds.clone().step_by(BATCH as usize) {
        let program = Program::new(folder("export"), &functions(first..seeds.end.min(first + BATCH)));
        program.rewrite().and_then(|_| program.build()).unwrap();
        program.export(Path::new(&export), first);
    }
}
