//! Wraps a random body in a function that declares what it uses, and describes that function to the driver.

use crate::grammar::{Grammar, Variables, is_real};

const TYPES: [(&str, &str); 11] = [
    ("T", "$type"),
    ("Ta", "$like"),
    ("Tb", "$like"),
    ("Tc", "$like"),
    ("Td", "$like"),
    ("Tr", "$like"),
    ("Tq", "$like"),
    ("Tn", "$size"),
    ("Tm", "$counter"),
    ("Ts", "$stride"),
    ("Tk", "$stride"),
];

/// The name, its declaration, and what `driver.h` calls its contents.
const ARRAYS: [(&str, &str, &str); 13] = [
    ("a", "const @Ta *a", "NUMBERS(@Ta)"),
    ("b", "const @Tb *b", "NUMBERS(@Tb)"),
    ("c", "@Tc *c", "NUMBERS(@Tc)"),
    ("d", "@Td *d", "NUMBERS(@Td)"),
    ("ix", "const int *ix", "{INDICES, sizeof(int)}"),
    ("off", "const int *off", "{OFFSETS, sizeof(int)}"),
    ("rec", "struct record *rec", "{RECORDS, sizeof(struct record)}"),
    ("grid", "@T grid[][m + 2]", "NUMBERS(@T)"),
    ("fixed", "@T (*fixed)[70]", "NUMBERS(@T)"),
    ("mat", "unsigned *mat", "NUMBERS(unsigned)"),
    ("sq", "unsigned sq[][m + 98]", "NUMBERS(unsigned)"),
    ("wholes", "unsigned long *wholes", "NUMBERS(unsigned long)"),
    ("reals", "double *reals", "NUMBERS(double)"),
];

/// The name, its declaration, and the value that shows how it ends.
const LOCALS: [(&str, &str, &str); 12] = [
    ("r", "@Tr r = $small;", "r"),
    ("q", "@Tq q = $small;", "q"),
    ("last", "@T last = 9;", "last"),
    ("k", "@Tk k = $small - 1;", "k"),
    ("at", "int at = 0;", "at"),
    ("flag", "_Bool flag = 0;", "flag"),
    ("seen", "long seen = 0;", "seen"),
    ("width", "int width = 2;", "width"),
    ("spare", "@Ta spare[8] = {0};", ""),
    ("to", "@Tc *to = c;", "to - c"),
    ("other", "@Tc *other = c + 2 * n + 9;", ""),
    ("from", "const @Ta *from = a;", "from - a"),
];

/// What stands before the function, and what its caller does before and after the call.
const GLOBALS: [(&str, &str, &str, &str); 8] = [
    ("fetch@id", "static @Ta fetch@id(const @Ta *from, long at) { return from[at]; }", "", ""),
    ("store@id", "static void store@id(@Tc *to, @Tc value) { *to = value; }", "", ""),
    (
        "row_sum@id",
        "static @Ta row_sum@id(const @Ta *p, int n) { @Ta s = 0; while (n-- > 0) s += *p++; return s; }",
        "",
        "",
    ),
    ("fill@id", "static void fill@id(@Tc *p, long n, @Tc v) { for (long i = 0; i < n; i++) p[i] = v; }", "", ""),
    ("total@id", "static @Tr total@id;", "total@id = 2;", "keep(call, total@id);"),
    ("shared@id", "static @T *shared@id;", "shared@id = @data;", ""),
    (
        "table@id",
        "static @T table@id[64];",
        "for (int i = 0; i < 64; i++) table@id[i] = i % 5;",
        "for (int i = 0; i < 64; i++) keep(call, table@id[i]);",
    ),
    ("view", "struct view@id { @T *data; @Tr sum; };", "struct view@id view = {@data, 1};", "keep(call, view.sum);"),
];

/// Longer bodies are nearly always refused.
const LONGEST_BODY: usize = 900;

pub struct Function {
    pub seed: u64,
    pub text: String,
}

fn mentions(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
}

fn indented(body: &str) -> String {
    let mut depth = 1;
    let line = |line: &str| {
        depth -= usize::from(line.starts_with('}'));
        let text = format!("{}{line}\n", "    ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
        text
    };
    body.lines().map(str::trim).filter(|line| !line.is_empty()).map(line).collect()
}

impl Function {
    pub fn new(seed: u64) -> Function {
        let mut grammar = Grammar::new(seed);
        let marks_loops = grammar.random.u8(..4) == 0;
        let mark = if marks_loops { "\n// kernlift kernel\n" } else { "\n" };
        let mut variables = Variables::from([("id".into(), seed.to_string()), ("mark".into(), mark.into())]);
        for (name, rule) in TYPES {
            variables.insert(name.into(), grammar.expand(rule, &variables));
        }
        let mut bodies = std::iter::repeat_with(|| grammar.expand("$body", &variables));
        let mut body = bodies.find(|body| body.len() < LONGEST_BODY).unwrap();

        let mut result = ("void", "");
        for (at, (name, declaration, end)) in LOCALS.into_iter().enumerate() {
            if !mentions(&body, name) {
                continue;
            }
            let ty = declaration.strip_prefix('@').and_then(|rest| variables.get(rest.split(' ').next()?));
            let array = if ty.is_some_and(|ty| is_real(ty)) && end == name { "reals" } else { "wholes" };
            body = format!("{declaration}\n{body}\n");
            match name {
                "r" if grammar.random.bool() => {
                    (body, result) = (body.replace("return;", "return r;"), ("@Tr", "\nreturn r;"));
                }
                _ if !end.is_empty() => body += &format!("{array}[{at}] = {end};"),
                _ => {}
            }
        }

        let mut params = vec!["@Tn n", "@Tm m", "@Ts s", "int t", "@T x"];
        let mut args = ["n", "m", "s", "t", "x"].map(|name| format!("call->{name}")).to_vec();
        let mut arrays = Vec::new();
        let mut array = |contents: &'static str| {
            arrays.push(contents);
            format!("call->arrays[{}]", arrays.len() - 1)
        };
        for (_, param, contents) in ARRAYS.into_iter().filter(|(name, ..)| mentions(&body, name)) {
            params.push(param);
            args.push(array(contents));
        }
        if mentions(&body, "rows") {
            array("NUMBERS(@T)");
            params.push("@T **rows");
            args.push(array("{ROWS, sizeof(void *)}"));
        }
        let (mut globals, mut before, mut after) = (String::new(), String::new(), String::new());
        for (name, global, first, last) in GLOBALS {
            if mentions(&body, &grammar.expand(name, &variables)) {
                globals += &format!("{global}\n");
                before +=
                    &first.replace("@data", &if first.contains("@data") { array("NUMBERS(@T)") } else { "".into() });
                after += last;
            }
        }
        // kernlift takes a pointer that is not null, and whose target a loop may assign, to have a target.
        for cell in ["c[0]", "d[0]", "rec[0].count"] {
            let name = cell.split('[').next().unwrap();
            // A subscript with a cast may be a constant 0.
            let places =
                ["[0]", "->", "[(unsigned char)"].map(|rest| [format!(" {name}{rest}"), format!("\n{name}{rest}")]);
            if places.iter().flatten().any(|place| body.contains(place)) {
                before += &format!("\nif ({name}) {cell} += 0;");
            }
        }
        if mentions(&body, "view") {
            params.push("struct view@id *view");
            args.push("&view".into());
        }

        arrays.push("{END, 0}");
        let mut locals = String::new();
        for (param, arg) in params.iter().zip(&mut args).filter(|(_, arg)| arg.starts_with("call->")) {
            let name = param.rsplit([' ', '*']).next().filter(|name| name.chars().all(char::is_alphabetic));
            if let Some(name) = name {
                locals += &format!("{param} = {};\n", std::mem::replace(arg, name.into()));
                variables.insert(format!("has_{name}"), String::new());
            }
        }
        let (params, args, arrays) = (params.join(", "), args.join(", "), arrays.join(", "));
        let call = if result.0 == "void" { format!("f@id({args});") } else { format!("keep(call, f@id({args}));") };
        variables.insert("call".into(), grammar.expand(&call, &variables));
        let calls = indented(&grammar.expand(&format!("{locals}{before}\n$calls\n{after}"), &variables));
        let text = format!(
            "{globals}{mark}static {result} f@id({params})\n{{\n{body}}}\n\
             static void call@id(struct call *call)\n{{\n{calls}}}\n\
             #define CASE@id {{@id, call@id, {{{arrays}}}}}\n",
            mark = if marks_loops { "" } else { "// kernlift kernel\n" },
            result = result.0,
            body = indented(&(body + result.1)),
        );
        Function { seed, text: grammar.expand(&text, &variables) }
    }
}

pub fn program(functions: &[Function]) -> String {
    let texts: Vec<&str> = functions.iter().map(|function| function.text.as_str()).collect();
    let cases: String = functions.iter().map(|function| format!("CASE{}, ", function.seed)).collect();
    format!("#include \"driver.h\"\n\n{}\nconst struct function FUNCTIONS[] = {{{cases}{{0}}}};\n", texts.join("\n"))
}
