//! The runtime's description of a kernel file, with the copy that is compiled in.

use super::{comment, quoted};
use crate::base::FloatMode;
use crate::ir::OwnProgram;
use crate::source::kernel_file::has_word;

/// `STEM_lines`.
pub fn lines<'a>(stem: &str, remark: &str, lines: impl Iterator<Item = &'a str>) -> String {
    let lines: String = lines.map(|line| format!("    {},\n", quoted(line))).collect();
    format!("{}\nstatic const char *const {stem}_lines[] = {{\n{lines}    0\n}};\n", comment(remark, 0))
}

/// `STEM_program`. Without an interface key, no file on disk can replace its lines.
pub fn definition(stem: &str, file: &str, key: Option<&str>, needs: &[(bool, &str)]) -> String {
    let needs = Vec::from_iter(needs.iter().filter(|(is_needed, _)| *is_needed).map(|(_, name)| *name));
    let needs = if needs.is_empty() { "0".into() } else { needs.join(" | ") };
    let (file, key) = (quoted(file), key.map_or("0".into(), quoted));
    format!("static kernlift_program {stem}_program = {{\n    {file}, {key}, {stem}_lines,\n    {needs}, 0\n}};\n")
}

/// Both, for kernels that the user wrote. They are built apart, so that their names meet no others.
pub fn own(stem: &str, program: &OwnProgram, float_mode: FloatMode) -> String {
    let is_rounded = float_mode != FloatMode::Fast;
    let has = |start: &str| has_word(&program.text, |word| word.starts_with(start));
    let needs = [
        (program.needs_device, "KERNLIFT_NEEDS_A_DEVICE"),
        (is_rounded && has("float") && (has("/") || has("sqrt")), "KERNLIFT_PREFERS_ROUNDED_DIVIDE"),
    ];
    let contraction = format!("#pragma OPENCL FP_CONTRACT {}", if is_rounded { "OFF" } else { "ON" });
    let text = [contraction.as_str()].into_iter().chain(program.text.trim_end().lines());
    let remark = format!("{}, as it was when kernlift last ran.", program.file);
    lines(stem, &remark, text) + &definition(stem, &program.file, None, &needs)
}
