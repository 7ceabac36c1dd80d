//! C to IR, normalised, and back to host C and OpenCL C: each case must give what the original gives.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use kernlift::base::Options;
use kernlift::emit::{print_device, print_host};
use kernlift::front::{Translator, Unit};
use kernlift::ir::{
    Expr, Function, Linkage, Module, Routine, RoutineKind, Space, Stmt, StmtKind, Type, Var, each_stmt,
};
use kernlift::normalise;

const INPUTS: &str = "12";
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/round_trip");

fn output(folder: &Path, program: &str, args: &[&str]) -> String {
    let output = Command::new(program).current_dir(folder).args(args).output().unwrap();
    assert!(output.status.success(), "{program} {args:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The normalised functions of the form `long NAME(int n)`.
fn cases(file: &str) -> Vec<Function> {
    let units = [Unit::new(0, output(FOLDER.as_ref(), "cc", &["-E", "-dD", file]).into_bytes())];
    let translator = Translator::new(&units);
    let source = std::fs::read_to_string(Path::new(FOLDER).join(file)).unwrap();
    let names = source.lines().filter_map(|line| line.strip_prefix("long ")?.split_once("(int n)"));
    names.map(|(name, _)| normalise::function(&translator.function(0, name).unwrap()).unwrap()).collect()
}

fn routine(name: String, kind: RoutineKind, case: &Function) -> Routine {
    let (result, params, body) = (case.result.clone(), case.params.clone(), case.body.clone());
    Routine { name, kind, summary: String::new(), span: case.span, result, params, body }
}

/// A program that prints each case's results, by the function with this prefix.
fn program(file: &str, cases: &[Function], prefix: &str) -> String {
    // As a system header the original draws no warning, so that any is the copy's.
    let mut text = format!("#include <{file}>\n#include <stdio.h>\n#include \"copies.h\"\nint main(void)\n{{\n");
    for Function { name, .. } in cases {
        let print = format!("printf(\"{name}(%d) = %ld\\n\", n, {prefix}{name}(n));");
        writeln!(text, "for (int n = 0; n < {INPUTS}; n++) {{ {print} }}").unwrap();
    }
    text + "return 0;\n}\n"
}

fn assert_same(actual: &str, expected: &str) {
    assert_eq!(actual.lines().count(), expected.lines().count());
    actual.lines().zip(expected.lines()).for_each(|(actual, expected)| assert_eq!(actual, expected));
}

fn round_trip(file: &str, cases: &[Function]) {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let write = |name: &str, text: &str| std::fs::write(folder.join(name), text).unwrap();
    let run = |compiler: &str, source: &str, args: &[&str]| {
        let flags =
            "-std=c99 -O1 -Wall -Wextra -Wpedantic -Werror -fsanitize=undefined -fsanitize-undefined-trap-on-error";
        let library = if source.ends_with("run_kernels.c") { "-lOpenCL" } else { "-lm" };
        let rest = ["-ffp-contract=off", "-isystem", FOLDER, source, "-o", "program", library];
        output(folder, compiler, &flags.split(' ').chain(rest).collect::<Vec<_>>());
        output(folder, folder.join("program").to_str().unwrap(), args)
    };

    let copies =
        cases.iter().map(|case| routine(format!("copy_{}", case.name), RoutineKind::Host(Linkage::Static), case));
    let host = print_host(&[&Module { routines: copies.collect(), ..Module::default() }], &|_| file.into());
    println!("{}", host.text);
    write("copies.h", &host.text);
    write("original.c", &program(file, cases, ""));
    write("copy.c", &program(file, cases, "copy_"));
    let expected = run("gcc", "original.c", &[]);
    for compiler in ["gcc", "clang"] {
        assert_same(&run(compiler, "copy.c", &[]), &expected);
    }

    let portable = cases.iter().filter(|case| !case.name.contains("_host_"));
    let device = print_device(&[&kernels(portable.clone())], &Options::default(), &|_| file.into());
    println!("{}", device.text);
    write("kernels.cl", &device.text);
    output(folder, "clang", &["-cl-std=CL1.2", "-fsyntax-only", "-Xclang", "-finclude-default-header", "kernels.cl"]);
    let args: Vec<&str> = ["kernels.cl", INPUTS].into_iter().chain(portable.map(|case| case.name.as_str())).collect();
    let expected: Vec<_> = expected.lines().filter(|line| !line.contains("_host_")).collect();
    assert_same(&run("gcc", &format!("{FOLDER}/run_kernels.c"), &args), &expected.join("\n"));
}

/// For each case, a kernel that stores its result for each work-item's number.
fn kernels<'a>(cases: impl Iterator<Item = &'a Function>) -> Module {
    let mut module = Module::default();
    for case in cases {
        assert_eq!(normalise::device_obstacle(&case.body), None, "{}", case.name);
        let name = format!("{}_of", case.name);
        let results = Var::temporary("results", Type::LONG.pointer_in(Space::Global, false));
        let (n, result) =
            (Expr::intrinsic("global_id", vec![0.into()], Type::INT), Var::temporary("result", Type::LONG));
        let callee = kernlift::ir::Callee::External(name.clone());
        let body = vec![
            StmtKind::Declare(result.clone(), None).into(),
            StmtKind::Call { result: Some(result.clone()), callee, args: vec![n.clone()] }.into(),
            Stmt::assign(results.get().index(n), &result),
        ];
        let kernel = routine(case.name.clone(), RoutineKind::Kernel, case);
        module.routines.push(routine(name, RoutineKind::Host(Linkage::Static), case));
        module.routines.push(Routine { result: Type::Void, params: vec![results], body, ..kernel });
    }
    module
}

#[test]
fn loops_are_counted_and_keep_their_values() {
    let cases = cases("loops.c");
    for case in &cases {
        let mut others = 0;
        each_stmt(&case.body, &mut |stmt| others += i32::from(matches!(stmt.kind, StmtKind::Loop(_))));
        assert_eq!(others, i32::from(case.name.starts_with("uncounted_")), "{}", case.name);
    }
    round_trip("loops.c", &cases);
}

#[test]
fn helpers_and_block_copies_keep_their_values() {
    round_trip("helpers.c", &cases("helpers.c"));
}

#[test]
fn spelling_keeps_the_meaning_of_c() {
    round_trip("spelling.c", &cases("spelling.c"));
}
