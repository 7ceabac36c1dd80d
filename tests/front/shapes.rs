//! The form of what one function translates to.

use kernlift::base::Code;
use kernlift::front::{Translator, Unit};
use kernlift::ir::{Callee, Expr, Stmt, StmtKind, each_stmt};

use crate::{preprocess, reasons, translate, units};

fn outline(stmts: &[Stmt]) -> String {
    let list = |all: &[Expr]| all.iter().map(Expr::to_string).collect::<Vec<_>>().join(", ");
    let one = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Declare(var, None) => format!("let {};", var.name),
        StmtKind::Declare(var, Some(value)) => format!("let {} = {value};", var.name),
        StmtKind::DeclareArray(var, count) => format!("let {}[{count}];", var.name),
        StmtKind::Assign(place, value) => format!("{place} = {value};"),
        StmtKind::Call { result, callee, args } => {
            let name = match callee {
                Callee::Defined(function) => &function.name,
                Callee::External(name) => name,
            };
            format!(
                "{}{name}({});",
                result.as_ref().map_or(String::new(), |var| format!("{} = ", var.name)),
                list(args)
            )
        }
        StmtKind::If(condition, yes, _) => format!("if ({condition}) {{ {} }}", outline(yes)),
        StmtKind::Loop(repeat) => format!("loop ({}) {{ {} }}", list(repeat.test.as_slice()), outline(&repeat.body)),
        StmtKind::Assert(condition) => format!("assert({condition});"),
        StmtKind::Break => "break;".into(),
        other => format!("{other:?}"),
    };
    stmts.iter().map(one).collect::<Vec<_>>().join(" ")
}

#[test]
fn effects_need_few_temporaries() {
    let cases = [
        ("out[k++] = x;", "out[k] = x; k = k + 1;"),
        ("out[0] = out[1] = x;", "out[1] = x; out[0] = x;"),
        ("int y = g(k++);", "let y; y = g(k); k = k + 1;"),
        ("while (k-- > 0) x++;", "loop () { let old_k = k; k = k - 1; if (!(old_k > 0)) { break; } x = x + 1; }"),
        ("x && g(1);", "if (x) { g(1); }"),
    ];
    for (body, expected) in cases {
        let function = translate(&format!("int g(int); void f(int *out, int k, int x) {{ {body} }}"));
        assert_eq!(outline(&function.body), expected);
    }
}

#[test]
fn variable_lengths_scale_subscripts() {
    let function = translate(
        "typedef float real;
         void f(int n, int m, const real in[static n][m + 1], real(* restrict image)[160], char*const*names)
         { real local[n][2]; image[1][2] = in[n - 1][3]; }",
    );
    let spellings: Vec<_> = function.params[2..].iter().map(|param| param.spelling.clone().unwrap()).collect();
    assert_eq!(spellings, ["const real in[static n][m + 1]", "real (*restrict image)[160]", "char *const *names"]);
    assert_eq!(outline(&function.body), "let local[n]; image[1][2] = in[(long)(n - 1) * (m + 1) + 3];");
}

#[test]
fn statements_span_their_source() {
    let units = units(&["void f(int n) { __extension__ int a = 1, b; for (a = 0; a < n; a++) if (a) b = a++ ; }"]);
    let function = Translator::new(&units).function(0, "f").unwrap();
    let mut texts = Vec::new();
    each_stmt(&function.body, &mut |stmt| {
        texts.push((stmt.span.start..stmt.span.end).map(|token| units[0].string(token)).collect::<String>());
    });
    let (declaration, repeat) = ("__extension__inta=1,b;", "for(a=0;a<n;a++)if(a)b=a++;");
    assert_eq!(texts, [declaration, declaration, repeat, repeat, repeat, "if(a)b=a++;", "b=a++;", "b=a++;", repeat]);
}

#[test]
fn each_librarys_assert_is_recognised() {
    let mac = "#define assert(e) (__builtin_expect(!(e), 0) ? __assert_rtn(__func__, \"\", 1, #e) : (void)0)";
    let musl = "#define assert(x) ((void)((x) || (__assert_fail(#x, \"\", 1, __func__), 0)))";
    for header in ["#include <assert.h>", mac, musl] {
        for standard in ["-std=c99", "-std=gnu11"] {
            let source = format!("{header}\nvoid f(int n) {{ assert(n > 0); }}");
            let units = [Unit::new(0, preprocess("gcc", &[standard], &source))];
            let function = Translator::new(&units).function(0, "f").unwrap();
            let body = if let StmtKind::Block(None, inner) = &function.body[0].kind { inner } else { &function.body };
            assert_eq!(outline(body), "assert(n > 0);");
        }
    }
}

#[test]
fn host_only_code_keeps_its_operands_and_says_why() {
    let cases = [
        ("volatile int v = x;", "volatile int"),
        ("long double l = 2; int y = l * x;", "long double"),
        ("_Complex double z = x;", "double complex"),
        ("_Atomic int count = 0; count += x;", "_Atomic int"),
        ("struct { int bit : 1; } s; s.bit = x;", "a bit-field"),
        ("typedef int four __attribute__((vector_size(16))); four v = { x }; v[1] = x;", "a vector type"),
        ("__int128 wide = x;", "__int128"),
        ("int (*call)(int) = 0; call(x);", "`call` is called through a pointer"),
        ("__asm__ volatile(\"\" : \"+r\"(x));", "inline assembly"),
        ("again: if (x--) goto again;", "`goto again` jumps backwards"),
        ("long address = (long)&x;", "between a pointer and an integer"),
        ("f(x);", "`f` is recursive"),
        ("struct __attribute__((ms_struct)) odd { int a; } s = { 1 }; s.a = x;", "whose layout kernlift cannot tell"),
    ];
    for (body, reason) in cases {
        let function = translate(&format!("void f(int x) {{ {body} }}"));
        assert!(reasons(&function).iter().any(|found| found.contains(reason)), "{body}: {:?}", reasons(&function));
        assert!(function.body.iter().any(|stmt| stmt.mentions(&function.params[0])), "{body}");
        assert!(!function.is_pure);
        assert_eq!(function.has_goto, body.contains("goto"));
    }
}

#[test]
fn purity_follows_what_a_function_touches() {
    let cases = [
        ("static const int t[] = { 1, 2 }; int f(int i) { int own[2] = { t[i] }; return own[0]; }", true),
        ("int t[2]; int f(int i) { return t[i]; }", false),
        ("int f(int *p) { return 0; }", false),
        ("int f(int i) { static int calls; return calls++; }", false),
        ("double sqrt(double); double f(double x) { return sqrt(x); }", true),
        ("int sqrt(int); int f(int x) { return sqrt(x); }", false),
        ("int seed; double sqrt(double x) { return seed; } double f(double x) { return sqrt(x); }", false),
        ("__attribute__((weak)) int g(void) { return 1; } int f(void) { return g(); }", false),
    ];
    for (source, is_pure) in cases {
        assert_eq!(translate(source).is_pure, is_pure, "{source}");
    }
}

#[test]
fn c23_is_read() {
    let source = "#define __STDC_VERSION__ 202311L
        enum small : unsigned char { ONE = 1 };
        [[nodiscard]] void f([[maybe_unused]] int *p, int) {
            constexpr int n = 1'000; bool b = true; p = nullptr; static_assert(n > 0);
            label: int size = sizeof(enum small[alignof(bool) + sizeof(typeof(b)[n])]); end: }";
    let function = Translator::new(&[Unit::new(0, source.into())]).function(0, "f").unwrap();
    assert_eq!(outline(&function.body), "let n = 1000; let b = 1; p = 0; let size = 1001;");
}

#[test]
fn other_targets_are_refused() {
    for definition in ["__SIZEOF_LONG__ 4", "__FLT_EVAL_METHOD__ 2", "__BYTE_ORDER__ __ORDER_BIG_ENDIAN__"] {
        let units = [Unit::new(0, format!("#define {definition}\nvoid f(void) {{}}").into())];
        assert_eq!(Translator::new(&units).function(0, "f").unwrap_err().code, Code::UnsupportedType);
    }
}

#[test]
fn nesting_is_translated_up_to_a_limit_and_refused_past_it() {
    let shapes = [
        ("x + ", ""),
        ("(", ")"),
        ("if (x) x++; else ", ""),
        ("{", ";}"),
        ("x = ", ""),
        ("(int)", ""),
        ("x ? x : ", ""),
    ];
    let check = move || {
        for (open, close) in shapes {
            let code = |depth: usize| {
                let source = format!("void f(int x) {{ {} x {}; }}", open.repeat(depth), close.repeat(depth));
                Translator::new(&[Unit::new(0, source.into())]).function(0, "f").err().map(|error| error.code)
            };
            assert_eq!((code(250), code(1400).filter(|&code| code != Code::TooLarge)), (None, None), "{open}");
            assert_eq!(code(100_000), Some(Code::TooLarge), "{open}");
        }
        let chain: String = (1..5000).map(|n| format!("int f{n}(void) {{ return f{}(); }}", n - 1)).collect();
        assert!(!Translator::new(&[Unit::new(0, chain.into())]).function(0, "f4999").unwrap().is_pure);
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn damaged_input_gives_errors_and_no_panic() {
    let source = "typedef struct __attribute__((packed)) s { enum e : int { A } a[2]; union { int b : 3; }; } t;
        static const t table[] = { [1].a = { A }, 2 };
        int f(int n, t v[n][n]) { switch (n) { case 1: goto out; } v[0]->b += table[n--].a[1] ?: 'x' * 0x1p3;
        out: return ({ _Alignas(8) char s[] = \"s\"; sizeof s; }) + __builtin_offsetof(t, a[1]); }";
    let whole = Unit::new(0, source.into());
    assert!(Translator::new(std::slice::from_ref(&whole)).function(0, "f").is_ok());
    let mut failures = 0;
    for token in &whole.tokens {
        let (before, after) = (&source[..token.start], &source[token.end..]);
        let replaced = ["", "(", "}", "n", "t", "1.5", "*", "void"].map(|other| format!("{before} {other} {after}"));
        for damaged in replaced.into_iter().chain([before.into()]) {
            let units = [Unit::new(0, damaged.into())];
            let translator = Translator::new(&units);
            (0..units[0].declarations.len()).for_each(|position| drop(translator.calls_in(0, position)));
            failures += usize::from(translator.function(0, "f").map(|function| translator.slice(&function)).is_err());
        }
    }
    assert!(failures > whole.tokens.len());
}
