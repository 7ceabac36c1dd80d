//! Names across scopes, declarations, headers and units.

use kernlift::base::Code;
use kernlift::front::{Translator, Unit};
use kernlift::ir::{Callee, ExprKind, Function, StmtKind, Var, each_expr, each_stmt};

use crate::{preprocess, reasons, units};

fn statics(function: &Function) -> Vec<Var> {
    let mut found = Vec::new();
    each_expr(&function.body, &mut |expr| found.extend(expr.as_var().filter(|var| var.is_static()).cloned()));
    found
}

#[test]
fn units_share_records_globals_and_functions() {
    let header = "typedef struct node { struct node *next; float x; } node; extern int total; extern const int t[];";
    let units = units(&[
        &format!(
            "{header} struct own {{ int a; }}; static int n; void g(node *); void f(node *p, struct own *o) {{ g(p); total = n + t[1]; }}"
        ),
        &format!(
            "{header} struct own {{ long a; }}; static int n; int total; const int t[] = {{ 4, 5 }}; void g(node *p) {{ total = n + t[1]; }} void h(struct own *o) {{}}"
        ),
    ]);
    let translator = Translator::new(&units);
    let [f, g, h] = [(0, "f"), (1, "g"), (1, "h")].map(|(unit, name)| translator.function(unit, name).unwrap());
    assert!(matches!(&f.body[0].kind, StmtKind::Call { callee: Callee::Defined(callee), .. } if *callee == g));
    assert_eq!(f.params[0].ty, g.params[0].ty);
    assert_ne!(f.params[1].ty, h.params[0].ty);
    let is_shared: Vec<bool> = statics(&f).iter().zip(statics(&g)).map(|(a, b)| *a == b).collect();
    assert_eq!(is_shared, [true, false, true]);
    assert!(matches!(&statics(&f)[2].constant.as_ref().unwrap().kind, ExprKind::Aggregate(all) if all.len() == 2));
}

#[test]
fn rival_definitions_are_not_entered() {
    let units =
        units(&["int g(void); int f(void) { return g(); }", "int g(void) { return 1; }", "int g(void) { return 2; }"]);
    assert!(!Translator::new(&units).function(0, "f").unwrap().is_pure);
    assert!(Translator::new(&units[..2]).function(0, "f").unwrap().is_pure);
}

#[test]
fn a_slice_holds_what_is_drawn_on() {
    let units = units(&["typedef float real; typedef int unused; enum { N = 2 }; int x; struct s { real v[N]; };
         enum { K = 3 }; static const int t = K; real g(struct s *p) { return p->v[t]; }
         void f(int x) { g(0); }"]);
    let translator = Translator::new(&units);
    let slice = translator.slice(&translator.function(0, "f").unwrap());
    let positions: Vec<_> = slice.iter().filter_map(|span| units[0].declaration_at(span.start)).collect();
    assert_eq!(positions, [0, 2, 4, 5, 6, 7, 8]);
}

#[test]
fn references_honour_shadowing() {
    let units = units(&["int g(int), h(int); struct s { int g; };
         void f(int h, struct s v) { g(h + v.g); { int (*g)(int) = 0; g(1); { int g(int); (g)(2); } } int (*p)(int) = g; }
         int (*table[])(int) = { h };"]);
    let translator = Translator::new(&units);
    let found = |position| {
        let references = translator.calls_in(0, position).into_iter();
        references.map(|found| (units[0].string(found.token).into_owned(), found.is_call)).collect::<Vec<_>>()
    };
    assert_eq!(found(2), [("g".into(), true), ("g".into(), true), ("g".into(), false)]);
    assert_eq!(found(3), [("h".into(), false)]);
}

#[test]
fn clauses_are_typed_in_the_scope_of_their_mark() {
    let units = units(&["typedef long big; void f(int n, float a[][n]) { { short n = 1; for (int i = 0;;); } }"]);
    let translator = Translator::new(&units);
    let function = translator.function(0, "f").unwrap();
    let repeat = (0..).find(|&token| units[0].text(token) == b"for").unwrap();
    let at = |token, text: &str| translator.expression_at(0, "f", token, text.as_bytes());
    assert_eq!(at(0, "n").unwrap().as_var(), Some(&function.params[0]));
    assert_eq!(at(repeat, "(big)n").unwrap().without_casts().ty.size(), Some(2));
    for text in ["i", "n++", "n +", "", "n; n", "n;} void g(void) { n", "int n"] {
        assert_eq!(at(repeat, text).unwrap_err().code, Code::BadMark, "{text}");
    }
    let extent = translator.extent_at(0, "f", 0, [b"a", b"0", b"2"]).unwrap();
    assert!(extent.length.mentions(&function.params[0]));
}

#[test]
fn system_headers_serve_under_each_standard() {
    let headers = "assert complex ctype errno fenv float inttypes limits locale math pthread setjmp signal stdarg \
                   stdatomic stdbool stddef stdint stdio stdlib string sys/stat sys/time time unistd wchar";
    let includes: String = headers.split_whitespace().map(|name| format!("#include <{name}.h>\n")).collect();
    let source = includes
        + "float hot(const float *x, size_t n) { return isnan(x[0]) || signbit(x[1]) ? FLT_MAX : expf(x[n % INT8_MAX]); }
           int f(float *x, const char *format, ...) {
               va_list list; jmp_buf back; struct stat info; pthread_t thread = pthread_self(); atomic_int count = 0;
               va_start(list, format); int n = va_arg(list, int); va_end(list);
               if (setjmp(back) || stat(format, &info) || isdigit(*format)) return errno;
               atomic_fetch_add(&count, 1); signal(SIGINT, SIG_IGN);
               memset(x, 0, n); memcpy(x, x + n, n);
               printf(\"%\" PRId64 \" %f\", (int64_t)info.st_size, creal(cexp(I * hot(x, n))));
               return EXIT_SUCCESS; }";
    for compiler in ["gcc", "clang"] {
        for standard in ["-std=c99", "-std=gnu11", "-std=c2x"] {
            let units = [Unit::new(0, preprocess(compiler, &[standard, "-O2", "-D_FORTIFY_SOURCE=2"], &source))];
            let translator = Translator::new(&units);
            assert_eq!(reasons(&translator.function(0, "hot").unwrap()), [""; 0]);
            let mut called = Vec::new();
            each_stmt(&translator.function(0, "f").unwrap().body, &mut |stmt| {
                if let StmtKind::Call { callee: Callee::External(name), args, .. } = &stmt.kind {
                    called.push((name.clone(), args.len()));
                }
            });
            assert!(called.contains(&("memset".into(), 3)) && called.contains(&("memcpy".into(), 3)), "{called:?}");
            assert!(called.iter().any(|(name, _)| name == "printf"), "{called:?}");
        }
    }
}
