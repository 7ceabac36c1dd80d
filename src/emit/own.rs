//! The program of a mark whose kernels the user wrote. It is built apart, so that its names meet no others.

use super::{comment, quoted};
use crate::base::FloatMode;
use crate::ir::OwnProgram;
use crate::source::kernel_file::has_word;

/// The name of its `kernlift_program`.
pub fn object(mark: &str) -> String {
    format!("{mark}_kernlift_own_program")
}

pub fn definition(mark: &str, program: &OwnProgram, float_mode: FloatMode) -> String {
    let is_rounded = float_mode != FloatMode::Fast;
    let has = |start: &str| has_word(&program.text, |word| word.starts_with(start));
    let needs = [
        (program.needs_device, "KERNLIFT_NEEDS_A_DEVICE"),
        (is_rounded && has("float") && (has("/") || has("sqrt")), "KERNLIFT_PREFERS_ROUNDED_DIVIDE"),
    ];
    let needs: Vec<&str> = needs.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, name)| name).collect();
    let contraction = format!("#pragma OPENCL FP_CONTRACT {}", if is_rounded { "OFF" } else { "ON" });
    let lines = [contraction.as_str()].into_iter().chain(program.text.trim_end().lines());
    format!(
        "{}\nstatic const char *const {mark}_kernlift_own_lines[] = {{\n{}    0\n}};\n\
         static kernlift_program {} = {{{}, 0, {mark}_kernlift_own_lines, {}, 0}};\n",
        comment(&format!("{}, as it was when kernlift last ran.", program.file), 0),
        lines.map(|line| format!("    {},\n", quoted(line))).collect::<String>(),
        object(mark),
        quoted(&program.file),
        if needs.is_empty() { "0".into() } else { needs.join(" | ") },
    )
}
