use std::collections::BTreeSet;

use super::*;
use crate::base::Code;
use crate::emit::print_host;
use crate::front::{Translator, Unit};
use crate::ir::{Linkage, Module, Routine, RoutineKind, Var};

/// The function `f` of the first source, normalised. The last source is translated first.
fn normal(sources: &[&str]) -> Function {
    let units: Vec<_> = (0..).zip(sources).map(|(index, text)| Unit::new(index, text.as_bytes().to_vec())).collect();
    let translator = Translator::new(&units);
    let _ = translator.function(units.len() as u32 - 1, "helper");
    function(&translator.function(0, "f").unwrap()).unwrap()
}

/// The host text, on one line.
fn printed(function: Function) -> String {
    let Function { name, result, params, body, span, .. } = function;
    let kind = RoutineKind::Host(Linkage::Static);
    let routines = vec![Routine { name, kind, summary: String::new(), span, result, params, body }];
    let text = print_host(&[&Module { routines, ..Module::default() }], &|_| String::new()).text;
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "{text}");
}

fn sliced(body: &str) -> String {
    let mut function = normal(&[&format!("void f(int n, int *a, int *b) {{ {body} }}")]);
    remove_dead_code(&mut function.body, &BTreeSet::new());
    let text = printed(function);
    text[text.find('{').unwrap()..].replace("(void)n; ", "").replace("(void)a; ", "").replace("(void)b; ", "")
}

fn names(vars: BTreeSet<Var>) -> String {
    vars.iter().map(|var| var.name.as_str()).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_slice_drops_loops_that_feed_only_themselves() {
    let body = "int s = 0, k = 5; k = n; while (s < 9) { s += b[s]; if (s == 3) break; } a[k] = 1;";
    assert_eq!(sliced(body), "{ int k; k = n; a[k] = 1; }");
    assert_eq!(sliced("int k = n; for (;;) if (*b) break; a[k] = 1;"), "{ int k = n; a[k] = 1; }");
}

#[test]
fn a_slice_keeps_only_the_jumps_that_skip_something_kept() {
    let body = "int s = 0; for (int i = 0; i < n; i++) { if (b[i] == 1) continue; a[i] = 1; if (b[i] == 2) break; \
                if (b[i] == 3) continue; s++; }";
    let slice = "{ for (int i = 0; i < n; i++) { if (b[i] == 1) continue; a[i] = 1; if (b[i] == 2) break; } }";
    assert_eq!(sliced(body), slice);
    assert_eq!(sliced("if (n) return; int s = *b;"), "{ if (n) return; }");
}

#[test]
fn a_slice_follows_values_around_loops_and_through_addresses() {
    let body = "int x = 0, y = 1, z = 2; for (int i = 0; i < n; i++) { a[x] = 0; x = y; y = z; }";
    assert_holds(&sliced(body), "int z = 2; for (int i = 0; i < n; i++) { a[x] = 0; x = y; y = z; }");
    assert_eq!(sliced("int x, *p = &x; x = n; *a = *p;"), "{ int x; int *p = &x; x = n; *a = *p; }");
}

#[test]
fn liveness_follows_jumps_and_parts() {
    let function = normal(&["int g; int f(int n) { int x = 0, y = 0, z = 0, w = 0, t[2]; \
        do { if (n) goto out; x = y; t[0] = g; } while (x < z); y = 1; n = t[1] + y; out: return n + w; }"]);
    let mut looped = None;
    crate::ir::each_stmt(&function.body, &mut |stmt| looped = looped.or(stmt.is_loop().then_some(stmt)));
    let looped = looped.unwrap();
    assert_eq!(names(liveness::Liveness::of(&function).after(looped)), "g n t w");
    assert_eq!(names(liveness::exposed_reads(std::slice::from_ref(looped))), "g n y z");
    assert_eq!(names(liveness::assigned(std::slice::from_ref(looped))), "t x");
}

#[test]
fn obstacles_name_their_cause() {
    let prelude = "int rand(void), mystery(int); struct node { int *p; }; \
        static int draw(void) { return rand(); } static int twice(void) { return draw() + draw(); } \
        static int count(void) { static int calls; return calls++; } \
        static int sum(int n) { int t[n]; t[0] = n; return t[0]; }";
    for (body, code, words) in [
        ("*a = twice();", Code::HostCall, "`twice` cannot run on a device: `rand` draws"),
        ("*a = count();", Code::HostCall, "`calls` keeps its value"),
        ("*a = mystery(1);", Code::HostCall, "`mystery` has no body"),
        ("*a = sum(*a);", Code::UnsupportedConstruct, "the length of `t`"),
        ("*a = (long)a & 3;", Code::UnsupportedConstruct, "between a pointer and an integer"),
        ("s->p = a;", Code::UnknownPointer, "`s->p` is set to a pointer"),
        ("s[0] = s[1];", Code::UnknownPointer, "copied as a whole"),
        ("long double x = *a; *a = x;", Code::UnsupportedType, "long double"),
    ] {
        let function = normal(&[&format!("{prelude} void f(int *a, struct node *s) {{ {body} }}")]);
        let obstacle = device_obstacle(&function.body).unwrap();
        assert_eq!(obstacle.code, code, "{body}");
        assert_holds(&obstacle.message, words);
    }
    let function = normal(&[&format!("{prelude} void f(struct node *s) {{ struct node n = s[1]; *n.p = 1; }}")]);
    assert_eq!(device_obstacle(&function.body), None);
}

#[test]
fn helpers_that_double_at_each_level_stay_calls() {
    let levels = (1..40).map(|level| format!("void h{level}(int *a) {{ h{0}(a); h{0}(a); }}", level - 1));
    let source = format!("void h0(int *a) {{ ++*a; }} {} void f(int *a) {{ h39(a); }}", levels.collect::<String>());
    let search = move || device_obstacle(&normal(&[&source]).body).unwrap().code;
    assert_eq!(std::thread::Builder::new().stack_size(1 << 26).spawn(search).unwrap().join().unwrap(), Code::TooLarge);
}

#[test]
fn host_text_names_shared_records_and_copies_what_is_private() {
    let shared = "struct pair { double x, y; }; double helper(struct pair *p);";
    let other = "static const double table[2] = {1, 2}; double scale[4]; static double half(double x) { return x / 2; } \
                 double helper(struct pair *p) { return half(p->x) * table[p->y > 0] * scale[1]; }";
    let own = "double f(struct pair *p) { struct pair q = *p; return helper(&q); }";
    let text = printed(normal(&[&format!("{shared} {own}"), &format!("{shared} {other}")]));
    assert_holds(&text, "struct pair q = *p;");
    assert_holds(&text, "static const double kernlift_copy_of_table[2] = {1.0, 2.0}; extern double scale[];");
    assert_holds(&text, "kernlift_copy_of_half(q.x) * kernlift_copy_of_table[q.y > 0.0] * scale[1]");
}

#[test]
fn rows_of_a_run_time_length_keep_their_c_type_in_calls_only() {
    let source = "int puts(const char *); void show(int n, float a[n][n]) { puts(0); } \
                  void f(int n, float a[n][n]) { a[1][2] = 0; show(n, a); }";
    let text = printed(normal(&[source]));
    assert_holds(&text, "f(int n, float a[n][n])");
    assert_holds(&text, "((float *)a)[");
    assert_holds(&text, "show(n, a);");
}
