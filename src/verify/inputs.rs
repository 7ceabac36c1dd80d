//! For code without a program around it: the C that calls each function on generated inputs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::{Build, Trial};
use crate::forecast::Load;
use crate::ir::{Callee, ExprKind, Function, IntType, StmtKind, Storage, Type, Var, each_expr, each_stmt, free_vars};
use crate::pipeline::{File, Request, Stop, Subject};
use crate::workspace::{self, failed};

const DRIVER: &str = include_str!("driver.c");

/// An input on which the original's behaviour is undefined ends it, and is left out.
const TRAPS: [&str; 2] = [
    "-fsanitize=bounds,vla-bound,signed-integer-overflow,shift-exponent,integer-divide-by-zero,float-cast-overflow",
    "-fsanitize-undefined-trap-on-error",
];
/// Other functions of the files may call what no given file defines.
const DROP_UNUSED: &str = if cfg!(target_os = "macos") { "-Wl,-dead_strip" } else { "-Wl,--gc-sections" };

/// The most work and bytes of one call: on a device, and in a simulator.
const EFFORTS: [(f64, f64); 2] = [(3e7, 4e6), (4e4, 2e4)];
/// Longer sums of `float` differ by more than the tolerance, whatever their order.
const LARGEST_SIZE: u64 = 100_003;
/// Larger sizes would pass the fixed lengths that clauses tend to state.
const LARGEST_CLAIMED_SIZE: u64 = 64;

pub struct Driver {
    /// What to append to each unit.
    stubs: BTreeMap<usize, String>,
    tables: String,
}

impl Driver {
    pub fn new(subjects: &[Subject], seed: u32) -> Driver {
        let (mut shapes, mut stubs) = (Shapes::default(), BTreeMap::<usize, String>::new());
        let (mut declarations, mut rows, mut called) = (BTreeSet::new(), String::new(), HashSet::new());
        for (number, subject) in subjects.iter().enumerate() {
            let function = &subject.function;
            let is_callable =
                function.name != "main" && function.params.iter().all(|param| c_type(&param.ty).is_some());
            if !is_callable || !called.insert(function.span) {
                continue;
            }
            let name = format!("kernlift_subject_{number}");
            *stubs.entry(function.span.unit as usize).or_default() +=
                &stub(&name, subject, &mut shapes, &mut declarations);
            declarations.insert(format!("void {name}(void);\n"));
            let together: Vec<_> = subjects.iter().filter(|other| other.function.span == function.span).collect();
            let [on_device, simulated] = EFFORTS.map(|effort| largest_size(&together, effort));
            let is_exact = u8::from(together.iter().all(|each| each.is_exact));
            let has_claims = u8::from(together.iter().any(|each| each.has_claims));
            _ = writeln!(
                rows,
                "{{\"{}\", {name}, {{{on_device}, {simulated}}}, {is_exact}, {has_claims}}},",
                function.name
            );
        }
        let tables = format!(
            "{}const unsigned long kernlift_seed = {seed};\n\
             const struct shape kernlift_shapes[] = {{{}{{0}}}};\n\
             const struct member kernlift_members[] = {{{}{{0}}}};\n\
             const struct subject kernlift_subjects[] = {{{rows}{{0}}}};\n",
            String::from_iter(declarations),
            shapes.rows.concat(),
            shapes.members.concat(),
        );
        Driver { stubs, tables }
    }

    pub fn add_calls(&self, request: &Request, files: &mut [File]) {
        for (&unit, stubs) in &self.stubs {
            let own = files.iter_mut().filter(|file| file.path == request.sources[unit].path);
            own.filter_map(|file| file.after.as_mut()).for_each(|text| text.extend(format!("\n\n{stubs}").bytes()));
        }
    }

    /// Compiles the driver, and gives a trial that links it.
    pub fn trial(&self, trial: &Trial, request: &Request, scratch: &Path) -> Result<Trial, Stop> {
        let (source, object) = (scratch.join("driver.c"), scratch.join("driver.o"));
        fs::write(&source, format!("{DRIVER}\n{}", self.tables)).map_err(failed(&source))?;
        let mut command = workspace::command(&request.sources[0].compiler);
        command.args(["-std=gnu11", "-O1", "-w", "-c", "-o"]).args([&object, &source]);
        trial.build_step("the generator of inputs", command, str::to_string)?;
        let mut link_flags = vec![object.to_string_lossy().into(), DROP_UNUSED.into()];
        if let Build::Compiler { link_flags: own, .. } = &trial.build {
            link_flags.extend(own.iter().cloned());
        }
        let flags = TRAPS.iter().chain(&["-ffunction-sections", "-fdata-sections"]).map(ToString::to_string).collect();
        Ok(Trial { build: Build::Compiler { link_flags, args: Vec::new() }, flags, is_confined: true, ..trial.clone() })
    }
}

/// The footprints and the work of a function's marks bound its sizes. 0 says that it has none.
fn largest_size(marks: &[&Subject], (work, bytes): (f64, f64)) -> u64 {
    let is_modest = |load: &Load| load.work <= work && load.moved_bytes <= bytes && load.launches <= work / 1e4 + 40.0;
    let sizes = marks.iter().filter(|mark| !mark.growth.is_fixed()).map(|mark| {
        // Round sizes hide mistakes at the edges.
        let size = mark.growth.largest(is_modest).0 + 3;
        size.min(if mark.has_claims { LARGEST_CLAIMED_SIZE } else { LARGEST_SIZE })
    });
    sizes.min().unwrap_or(0)
}

/// A function that fills the subject's arguments and globals, and calls it.
fn stub(name: &str, subject: &Subject, shapes: &mut Shapes, declarations: &mut BTreeSet<String>) -> String {
    let function = &subject.function;
    let (mut locals, mut fills, mut args) = (String::new(), String::new(), Vec::new());
    let mut fill = |place: &str, var: &Var| {
        _ = writeln!(fills, "    kernlift_generate(&{place}, {}, \"{}\");", shapes.of(&var.ty), var.name);
    };
    for (position, param) in function.params.iter().enumerate() {
        let local = format!("kernlift_argument_{position}");
        _ = writeln!(locals, "    {} {local} = {{0}};", c_type(&param.ty).unwrap_or_default());
        fill(&local, param);
        args.push(local);
    }
    for var in globals(function) {
        let bytes = var.ty.size().unwrap_or(0);
        if var.storage == (Storage::Global { external: true }) && bytes > 0 {
            // The unit may not declare it, and the given files may not define it.
            let (alias, symbol) = (format!("kernlift_global_{}", var.name), &var.name);
            let label = if cfg!(target_os = "macos") { format!("_{symbol}") } else { symbol.clone() };
            declarations
                .insert(format!("__attribute__((weak, aligned(64))) char {alias}[{bytes}] __asm__(\"{label}\");\n"));
            declarations.insert(format!("char *const {alias}_at = {alias};\n"));
            _ = writeln!(locals, "    extern char *const {alias}_at;");
            fill(&format!("*{alias}_at"), &var);
        } else if var.span.unit == function.span.unit {
            fill(&var.name, &var);
        }
    }
    format!(
        "extern void kernlift_generate(void *, long, const char *), kernlift_generated(void);\n\
         void {name}(void)\n{{\n{locals}{fills}    kernlift_generated();\n    ({})({});\n}}\n",
        subject.entry,
        args.join(", ")
    )
}

/// A type of the same size that C converts to this one. A record may have no name.
fn c_type(ty: &Type) -> Option<String> {
    let plain = match ty {
        Type::Record(record) => return record.spelling.clone(),
        Type::Pointer(_) => "void *",
        Type::Float(_) if ty.size() == Some(4) => "float",
        Type::Float(_) => "double",
        Type::Int(int) => ["signed char", "short", "int", "long"][int.bytes().ilog2() as usize],
        _ => "int",
    };
    Some(plain.into())
}

/// The variables at file scope that a function and all that it calls could change or read.
fn globals(function: &Function) -> BTreeSet<Var> {
    let (mut found, mut seen, mut waiting) = (BTreeSet::new(), HashSet::new(), vec![function]);
    while let Some(function) = waiting.pop() {
        if seen.insert(std::ptr::from_ref(function)) {
            found.extend(free_vars(&function.body));
            each_stmt(&function.body, &mut |stmt| {
                if let StmtKind::Call { callee: Callee::Defined(helper), .. } = &stmt.kind {
                    waiting.push(helper);
                }
            });
            each_expr(&function.body, &mut |expr| {
                if let ExprKind::Call(helper, _) = &expr.kind {
                    waiting.push(helper);
                }
            });
        }
    }
    found.retain(|var| matches!(var.storage, Storage::Global { .. }) && !var.is_const && var.constant.is_none());
    found
}

/// The driver's tables of types.
#[derive(Default)]
struct Shapes {
    numbers: HashMap<Type, usize>,
    rows: Vec<String>,
    members: Vec<String>,
}

impl Shapes {
    fn of(&mut self, ty: &Type) -> usize {
        if let Some(&number) = self.numbers.get(ty) {
            return number;
        }
        let number = self.rows.len();
        self.numbers.insert(ty.clone(), number);
        self.rows.push(String::new());
        let (kind, part, count) = match ty {
            Type::Int(IntType::Bool) => ("BOOLEAN", 0, 0),
            Type::Int(int) => (if int.is_signed() { "SIGNED" } else { "UNSIGNED" }, 0, 0),
            Type::Void => ("UNSIGNED", 0, 0),
            Type::Float(_) => ("REAL", 0, 0),
            Type::Pointer(pointer) => ("POINTER", self.of(&pointer.target), 0),
            Type::Array(element, length) => ("ARRAY", self.of(element), *length),
            Type::Record(record) => {
                let fields = ty.fields().iter().take(if record.is_union { 1 } else { usize::MAX });
                let rows: Vec<String> = fields
                    .map(|field| format!("{{\"{}\", {}, {}}},\n", field.name, field.offset, self.of(&field.ty)))
                    .collect();
                let first = self.members.len();
                self.members.extend(rows.into_iter().chain(["{0},\n".into()]));
                ("RECORD", first, 0)
            }
            _ => ("OPAQUE", 0, 0),
        };
        self.rows[number] = format!("{{{kind}, {}, {part}, {count}}},\n", ty.size().unwrap_or(1).max(1));
        number
    }
}
