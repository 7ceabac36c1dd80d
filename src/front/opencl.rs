//! Reads the signatures in a preprocessed OpenCL file, and compares its types with C's.
//!
//! Without its address spaces, and with typedefs for the built-in types, a kernel's head is C.

use std::fmt::Write;

use super::{Translator, Unit};
use crate::ir::{IntType, Parameter, Signature, Space, Type};

/// What must stand before a kernel file for a C preprocessor and [`signatures`].
pub fn prelude() -> String {
    let mut text = String::from(
        "#define __OPENCL_VERSION__ 120\n#define __OPENCL_C_VERSION__ 120\n#define CL_VERSION_1_0 100\n\
         #define CL_VERSION_1_1 110\n#define CL_VERSION_1_2 120\n#define cl_khr_fp64 1\n\
         typedef unsigned char uchar; typedef unsigned short ushort, half; typedef unsigned uint;\n\
         typedef unsigned long ulong;\n",
    );
    let scalars = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];
    for (scalar, lanes) in scalars.iter().flat_map(|scalar| [2u32, 3, 4, 8, 16].map(|lanes| (scalar, lanes))) {
        let stored = lanes.next_power_of_two();
        let member = format!("_Alignas({stored} * sizeof({scalar})) {scalar} lanes[{stored}]");
        _ = writeln!(text, "typedef struct {{ {member}; }} {scalar}{lanes};");
    }
    text
}

fn space_of(word: &[u8]) -> Option<Space> {
    match word.strip_prefix(b"__").unwrap_or(word) {
        b"global" => Some(Space::Global),
        b"local" => Some(Space::Local),
        b"constant" => Some(Space::Constant),
        b"private" => Some(Space::Private),
        _ => None,
    }
}

fn is_kernel(word: &[u8]) -> bool {
    matches!(word, b"kernel" | b"__kernel")
}

/// The kernels that the unit defines. The error names one whose head cannot be read.
pub fn signatures(unit: &Unit) -> Vec<Result<Signature, String>> {
    let tokens = 0..unit.tokens.len() as u32;
    let mut bytes = unit.bytes.clone();
    let mut blank = |first: u32, last: u32| {
        let range = unit.tokens[first as usize].start..unit.tokens[last as usize].end;
        bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    };
    let mut kernels = Vec::new();
    let (mut at, mut head) = (0, 0);
    while at < tokens.end {
        let is_body = unit.text(at) == b"{" && at > 0 && unit.text(at - 1) == b")" && unit.partner(at) > at;
        if is_body && let Some(name) = kernel_name(unit, head..at) {
            kernels.push(name);
            (at + 1 < unit.partner(at)).then(|| blank(at + 1, unit.partner(at) - 1));
        }
        let ends = is_body || unit.text(at) == b";";
        at = unit.after(at);
        head = if ends { at } else { head };
    }
    let is_foreign = |word: &[u8]| is_kernel(word) || space_of(word).is_some();
    tokens.filter(|&token| is_foreign(unit.text(token))).for_each(|token| blank(token, token));
    let plain = [Unit::new(0, bytes)];
    let translator = Translator::new(&plain);
    kernels.into_iter().map(|name| signature(unit, &translator, name).ok_or(unit.string(name).into())).collect()
}

fn kernel_name(unit: &Unit, head: std::ops::Range<u32>) -> Option<u32> {
    let outer = std::iter::successors(Some(head.start), |&at| Some(unit.after(at))).take_while(|&at| at < head.end);
    let is_name = |&at: &u32| unit.is_word(at) && unit.text(at + 1) == b"(" && !unit.text(at).starts_with(b"__attr");
    outer.clone().find(is_name).filter(|_| outer.clone().any(|at| is_kernel(unit.text(at))))
}

fn signature(unit: &Unit, translator: &Translator, name: u32) -> Option<Signature> {
    let function = translator.function(0, &unit.string(name)).ok()?;
    let (mut at, close) = (name + 2, unit.partner(name + 1));
    let mut params = Vec::new();
    for var in &function.params {
        let first = at;
        while at < close && unit.text(at) != b"," {
            at = unit.after(at);
        }
        let space = (first..at).find_map(|token| space_of(unit.text(token))).unwrap_or_default();
        let ty = match var.ty.as_pointer() {
            Some(pointer) => pointer.target.clone().pointer_in(space, pointer.is_const),
            None => var.ty.clone(),
        };
        let words: Vec<_> = (first..at).map(|token| unit.string(token)).collect();
        params.push(Parameter { name: var.name.clone(), ty, spelling: words.join(" ").replace("* ", "*") });
        at += 1;
    }
    Some(Signature { name: function.name.clone(), params })
}

/// A run of numbers of one kind: its offset, whether they are floating and signed, their size, and their count.
type Run = (u64, (bool, bool, u64), u64);

/// Past this many runs, types count as different.
const MOST_RUNS: usize = 4096;

/// `None` if it holds what a host and a device do not lay out alike.
fn runs(ty: &Type, offset: u64, found: &mut Vec<Run>) -> Option<()> {
    let (inner, size) = (ty.innermost(), ty.innermost().size().filter(|size| *size > 0)?);
    let count = ty.size()? / size;
    let kind = match inner {
        // The signs of bytes are too often left to chance to be compared.
        Type::Int(int) => (false, int.is_signed() && size > 1, size),
        Type::Float(_) => (true, true, size),
        Type::Record(_) if found.len() < MOST_RUNS && count < MOST_RUNS as u64 => {
            let members = (0..count).flat_map(|at| inner.fields().iter().map(move |field| (at, field)));
            return members
                .into_iter()
                .try_for_each(|(at, field)| runs(&field.ty, offset + at * size + field.offset, found));
        }
        _ => return None,
    };
    match found.last_mut() {
        Some((first, same, length)) if *same == kind && *first + *length * size == offset => *length += count,
        _ => found.push((offset, kind, count)),
    }
    Some(())
}

fn runs_of(ty: &Type) -> Option<Vec<Run>> {
    let mut found = Vec::new();
    runs(ty, 0, &mut found).map(|()| found)
}

/// Whether a kernel's type has the same numbers in the same places as C's.
pub fn is_same(kernel: &Type, host: &Type) -> bool {
    let is_unportable = |ty: &Type| matches!(ty, Type::Int(IntType::Bool | IntType::LongLong | IntType::ULongLong));
    !kernel.holds(&is_unportable)
        && kernel.size() == host.size()
        && runs_of(kernel).is_some_and(|own| Some(own) == runs_of(host))
}

/// Whether arrays of both types are the same numbers, as `float4`, `float[3]` and `float` are.
pub fn is_same_array(kernel: &Type, host: &Type) -> bool {
    let only_kind = |ty: &Type| match runs_of(ty)?[..] {
        [(0, kind, count)] if Some(kind.2 * count) == ty.size() => Some(kind),
        _ => None,
    };
    let is_long_long = |ty: &Type| matches!(ty, Type::Int(IntType::LongLong | IntType::ULongLong));
    is_same(kernel, host)
        || !kernel.holds(&is_long_long) && only_kind(kernel).is_some_and(|kind| Some(kind) == only_kind(host))
}
