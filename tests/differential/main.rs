//! Random marked functions, rewritten and compared with the originals. `scripts/differential` describes the long run.

mod function;
mod grammar;
mod program;
mod shrink;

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
    let outcome = program.rewrite().and_then(|marks| {
        let failures = match env::var_os("KERNLIFT_TEST_SYNTAX") {
            Some(_) => program.check_kernels().map(|()| Vec::new())?,
            None => program.build()?.into_iter().chain(program.run(device, tally)?).collect(),
        };
        tally.marks += marks.all;
        tally.accepted += marks.accepted;
        Ok(failures)
    });
    match outcome {
        Ok(failures) => failures,
        Err(what) if functions.len() == 1 => vec![Failure { seed: functions[0].seed, what }],
        Err(what) => {
            let (first, second) = functions.split_at(functions.len() / 2);
            let found: Vec<_> = [first, second].into_iter().flat_map(|half| check(name, half, tally)).collect();
            if found.is_empty() { vec![Failure { seed: functions[0].seed, what }] } else { found }
        }
    }
}

/// Leaves each function that fails, shrunk, in a program of its own.
fn check_all(name: &str, seeds: Range<u64>) -> Tally {
    let (mut tally, mut failed) = (Tally::default(), 0);
    for first in seeds.clone().step_by(BATCH as usize) {
        for Failure { seed, what } in check(name, &functions(first..seeds.end.min(first + BATCH)), &mut tally) {
            if Program::new(folder(name), &[Function::new(seed)]).fails_by_pocls_barriers(&what) {
                println!("PoCL's own fault: {what}");
                continue;
            }
            let recheck = |variants: &[Function]| check(&format!("{name}-shrinking"), variants, &mut Tally::default());
            let shrunk = shrink::shrink(Function::new(seed), &what, recheck);
            let alone = Program::new(folder(&format!("failures/{seed}")), &[shrunk]);
            fs::write(alone.folder.join("whole.c"), Function::new(seed).text).unwrap();
            fs::write(alone.folder.join("failure.txt"), &what).unwrap();
            println!("{}: {what}", alone.folder.display());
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

fn marked(seed: u64, body: &str, calls: &str) -> Function {
    let text = format!(
        "// kernlift kernel\nstatic void f{seed}(int n, const int *a, int *c)\n{{\n{body}}}\n\
         static void call{seed}(struct call *call)\n{{\nint n = call->n, *a = call->arrays[0], *c = call->arrays[1];\n{calls}\n}}\n\
         #define CASE{seed} {{{seed}, call{seed}, {{NUMBERS(int), NUMBERS(int)}}}}\n"
    );
    Function { seed, text }
}

/// Checks the functions after each `right` in the rewritten program has become its `wrong`.
fn check_planted(name: &str, functions: &[Function], plants: &[(&str, &str)]) -> Vec<Failure> {
    let program = Program::new(folder(name), functions);
    program.rewrite().unwrap();
    for path in ["out/functions.kernlift.h", "out/functions.c"].map(|name| program.folder.join(name)) {
        let Ok(code) = fs::read_to_string(&path) else { continue };
        fs::write(path, plants.iter().fold(code, |code, (right, wrong)| code.replace(right, wrong))).unwrap();
    }
    program.build().unwrap();
    program.run(Device::Default, &mut Tally::default()).unwrap()
}

#[test]
fn planted_faults_are_caught() {
    let each = |statement: &str| format!("for (int i = 0; i < n; i++)\n{statement};\n");
    let between = "for (int t = 0; t < 3; t++) {\nf4(n, a, c);\nif (n > 1)\nkeep(call, c[1]);\n}";
    // A wrong element, a copy that is too long, one that is missing, a missing notice, and a missing overlap check.
    let cases = [
        (marked(1, &each("c[i] = a[i] + 12345"), "f1(n, a, c);"), "+ 12345", "+ 12345 + (i == 6)", "WRONG"),
        (marked(2, &each("c[i] = a[2 * i]"), "f2(n, a, c);"), "{{n, 2}}", "{{n + 1, 2}}", "FAULT"),
        (marked(3, &each("c[3 * i] = a[i]"), "f3(n, a, c);"), "{{n, 3}}", "{{n - 1, 3}}", "WRONG"),
        (marked(4, &each("c[i] += a[i] + 1"), between), "kernlift_host_reads(&c[1], sizeof c[1]);", "", "WRONG"),
        (
            marked(5, &each("c[i] = a[n - 1 - i] + 1"), "if (n > 0 && a)\nf5(n, a, a);\n(void)c;"),
            "f5_kernlift_attempt(&call, n, a, c)",
            "f5_kernlift_attempt(&call, n, n > 0 ? memcpy(alloca(4 * n), a, 4 * n) : a, c)",
            "WRONG",
        ),
    ];
    let plants: Vec<_> = cases.iter().map(|(_, right, wrong, _)| (*right, *wrong)).collect();
    let symptoms = cases.each_ref().map(|(function, .., symptom)| (function.seed, *symptom));
    let failures = check_planted("planted", &cases.map(|(function, ..)| function), &plants);
    for (seed, symptom) in symptoms {
        assert!(
            failures.iter().any(|failure| failure.seed == seed && failure.what.contains(symptom)),
            "{seed}: {failures:?}"
        );
    }
}

#[test]
fn a_missed_dependence_is_caught() {
    let mut function = marked(
        BATCH,
        "for (int i = 0; i < n; i++)\nc[a[i] & 1] = c[a[i] & 1] / 2 + i;\n",
        &format!("f{BATCH}(n, a, c);"),
    );
    function.text = function.text.replace("kernlift kernel", "kernlift kernel independent");
    let failures = check("dependent", &[function], &mut Tally::default());
    assert!(failures.iter().any(|failure| failure.what.contains("WRONG")), "{failures:?}");
}

#[test]
fn a_failure_is_shrunk() {
    let body =
        "for (int i = 0; i < n; i++) {\n c[i] = a[i] + 12345;\n if (a[i] > 2) {\n c[i] *= 3;\n }\n c[i] ^= 5;\n}\n";
    let check = |variants: &[Function]| check_planted("shrinking", variants, &[("i] + 12345;\",", "i] + 12344;\",")]);
    let shrunk = shrink::shrink(marked(7, body, "f7(n, a, c);"), "WRONG", check);
    assert!(shrunk.text.contains("{\n c[i] = a[i] + 12345;\n}\n"), "{}", shrunk.text);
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
        let marks = program.rewrite().unwrap();
        program.build().unwrap();
        println!("from seed {first}: {} of {} marks accepted", marks.accepted, marks.all);
        program.export(Path::new(&export), first);
    }
}
