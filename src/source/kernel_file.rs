//! Gives a kernel that the user wrote the parameters that the runtime passes.
//!
//! An array lies somewhere in a buffer, so each global pointer becomes a buffer and a position. The user's own
//! declaration moves to the top of the body. No line moves.

use super::Written;
use crate::base::Edit;
use crate::front::lexer::{Lexeme, Lexer, TokenKind};
use crate::ir::{Signature, Space};

/// Parts of the names by which a kernel can tell the shape of its launch.
const GROUP_WORDS: &[&str] =
    &["barrier", "get_local_", "get_group_", "get_num_groups", "get_global_size", "work_group", "sub_group"];

/// Whether a word of the text, its macros included, passes a test.
pub fn has_word(text: &str, test: impl Fn(&str) -> bool) -> bool {
    let mut lexemes = Lexer::fragment(text.as_bytes(), 0..text.len()).filter(|each| each.kind != TokenKind::Comment);
    lexemes.any(|lexeme| test(&String::from_utf8_lossy(&lexeme.text(text.as_bytes()))))
}

fn is_group_word(word: &str) -> bool {
    GROUP_WORDS.iter().any(|part| word.contains(part))
}

/// Whether the kernel, or anything that it names, may depend on its group. `unit` is the text after the preprocessor.
pub fn uses_groups(text: &str, unit: &crate::front::Unit, kernel: &str) -> bool {
    // A device may take another branch than the host's preprocessor did.
    let written = Written::new(text.into());
    let mut groups = written.groups.iter().filter(|group| !group.holds_only_pragmas);
    if groups.any(|group| has_word(&String::from_utf8_lossy(&written.text[group.range.clone()]), is_group_word)) {
        return true;
    }
    let (mut names, mut entered) = (vec![kernel.as_bytes()], Vec::new());
    while let Some(name) = names.pop() {
        let defines = |at: &u32| unit.text(*at) == name && unit.text(at + 1) == b"(";
        for at in (0..unit.tokens.len() as u32).filter(defines) {
            let Some(span) = unit.holder(at).map(|holder| holder.span) else { continue };
            let is_inside_body = (span.start..at).any(|token| unit.text(token) == b"{");
            if is_inside_body || entered.contains(&span) {
                continue;
            }
            entered.push(span);
            if (span.start..span.end).any(|token| is_group_word(&unit.string(token))) {
                return true;
            }
            names.extend((span.start..span.end).filter(|&at| unit.text(at + 1) == b"(").map(|at| unit.text(at)));
        }
    }
    false
}

/// With `guarded` dimensions, the kernel also takes their lengths, and work-items beyond them return.
pub fn adapt(text: &str, kernel: &Signature, guarded: usize) -> Result<String, &'static str> {
    const BY_MACRO: &str = "its name, a parameter or its body's brace comes from a macro or an `#if` group";
    let written = Written::new(text.into());
    let code: Vec<Lexeme> = written.code().collect();
    let words: Vec<String> = code.iter().map(|&lexeme| written.string(lexeme)).collect();
    let mut edits = Vec::new();
    for name in
        (0..words.len()).filter(|&at| words[at] == kernel.name && words.get(at + 1).is_some_and(|next| next == "("))
    {
        let close = name + 1 + super::marks::closing(&words[name + 1..]).ok_or(BY_MACRO)?;
        let mut body = close + 1;
        while words.get(body).is_some_and(|word| word == "__attribute__") {
            body += 2 + super::marks::closing(&words[body + 1..]).ok_or(BY_MACRO)?;
        }
        if words.get(body).is_none_or(|word| word != "{") {
            return Err("it is also declared or called elsewhere in its file");
        }
        let inside = &words[name + 2..close];
        let params =
            if inside.is_empty() || inside == ["void"] { Vec::new() } else { super::marks::split(inside, ",") };
        let range = code[name + 1].end..code[close].start;
        if params.len() != kernel.params.len()
            || written.within(range.clone()).iter().any(|each| each.kind == TokenKind::Directive)
        {
            return Err(BY_MACRO);
        }
        let (mut passed, mut prologue) = (Vec::new(), String::new());
        for (declaration, param) in params.into_iter().zip(&kernel.params) {
            let Some(pointer) = param.ty.as_pointer().filter(|pointer| pointer.space == Space::Global) else {
                passed.push(declaration.join(" "));
                continue;
            };
            let (name, restrict) = (&param.name, if param.spelling.contains("restrict") { "restrict " } else { "" });
            let space = if pointer.is_const { "__global const" } else { "__global" };
            passed.push(format!(
                "{space} uchar *{restrict}kernlift_{name}, long kernlift_{name}_base, int kernlift_{name}_is_given"
            ));
            let local = as_pointer(declaration, name).ok_or(BY_MACRO)?;
            prologue += &format!(
                " {local} = kernlift_{name}_is_given ? ({space} void *)(kernlift_{name} + kernlift_{name}_base) : 0;"
            );
        }
        for dimension in 0..guarded {
            passed.push(format!("long kernlift_range{dimension}"));
            prologue += &format!(" if (get_global_id({dimension}) >= kernlift_range{dimension}) return;");
        }
        let lines = "\n".repeat(text[range.clone()].matches('\n').count());
        edits.push(Edit { range, text: (passed.join(", ") + &lines).into() });
        edits.push(Edit::insert(code[body].end, prologue));
    }
    if edits.is_empty() {
        return Err(BY_MACRO);
    }
    Ok(String::from_utf8_lossy(&Edit::apply(&edits, text.as_bytes())).into())
}

/// A parameter's declaration as a local's: `a[][4]` becomes `(*a)[4]`.
fn as_pointer(declaration: &[String], name: &str) -> Option<String> {
    let at = declaration.iter().rposition(|word| word == name)?;
    let (before, after) = (declaration[..at].join(" "), &declaration[at + 1..]);
    if after.first().is_none_or(|word| word != "[") {
        return Some(declaration.join(" "));
    }
    Some(format!("{before} (*{name}){}", after[super::marks::closing(after)? + 1..].join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Parameter, Type};

    #[test]
    fn groups_count_in_helpers_and_in_any_branch() {
        let uses = |text: &str, seen: &str| uses_groups(text, &crate::front::Unit::new(0, seen.into()), "k");
        let both = "void wait(void) { barrier(1); }\nkernel void other(void) { wait(); }\nkernel void k(void) { }";
        assert!(!uses(both, both) && uses(both, &both.replace("{ }", "{ wait(); }")));
        assert!(uses("kernel void k(void) {\n#ifdef cl_nv_x\nbarrier(1);\n#endif\n}", "kernel void k(void) { }"));
    }

    #[test]
    fn pointers_become_buffers_and_no_line_moves() {
        let param = |name: &str, ty| Parameter { name: name.into(), ty, spelling: String::new() };
        let params = vec![param("n", Type::INT), param("a", Type::FLOAT.pointer_in(Space::Global, false))];
        let kernel = Signature { name: "k".into(), params };
        let adapted = adapt("kernel void k(int n, // why\n global float a[][4])\n{\nend }", &kernel, 1).unwrap();
        assert_eq!(adapted.lines().nth(3), Some("end }"));
        assert!(adapted.contains("{ global float (*a)[ 4 ] = kernlift_a_is_given ? "), "{adapted}");
        assert!(adapt("kernel void k(BOTH) {}", &kernel, 0).is_err());
    }
}
