//! How long the tool itself takes: in an editor, and to rewrite a file. `cargo bench --bench latency` prints both.

#[path = "../tests/editor/client.rs"]
mod client;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use client::{Editor, everything};

const ROUNDS: usize = 31;
const HEADERS: [&str; 8] = ["assert", "math", "stdint", "stdio", "stdlib", "string", "time", "unistd"];

const FILLER: &str = r#"
double partNUMBER(int n, const double *x, double *y)
{
    double total = 0;
    for (int i = 0; i < n; i++) {
        y[i] = sqrt(x[i]) * NUMBER + y[i];
        if (y[i] > NUMBER)
            total += y[i];
    }
    if (total < 0) {
        fprintf(stderr, "part NUMBER: %f\n", total);
        exit(1);
    }
    char name[32];
    snprintf(name, sizeof name, "p%d", n);
    while (n > 1 && strlen(name) > 2)
        n /= 2;
    return total + n;
}

"#;

const MARKED: &str = "
// kernlift kernel
void smooth(int n, const float *a, float *b)
{
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            b[i * n + j] = 0.25f * (a[(i - 1) * n + j] + a[(i + 1) * n + j] + a[i * n + j - 1] + a[i * n + j + 1]);
}
";

fn main() {
    editor();
    println!();
    rewrites();
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// The least, the median and the 90th percentile.
fn spread(mut times: Vec<f64>) -> [f64; 3] {
    times.sort_by(f64::total_cmp);
    [0, 5, 9].map(|tenths| times[times.len() * tenths / 10])
}

/// Each edit brings a dependence into the marked function or takes it out, and the diagnostics must follow.
fn editor() {
    let includes: String = HEADERS.iter().map(|name| format!("#include <{name}.h>\n")).collect();
    let filler: String = (0..250).map(|number| FILLER.replace("NUMBER", &number.to_string())).collect();
    let (folder, text) = (tempfile::tempdir().unwrap(), includes + &filler + MARKED);
    std::fs::write(folder.path().join("big.c"), &text).unwrap();
    let mut editor = Editor::start(folder.path(), everything());
    editor.open("big.c");
    editor.diagnostics("big.c");

    let (mut diagnostics, mut actions) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let is_refused = round % 2 == 0;
        let edited = if is_refused { text.replace("a[i * n + j + 1]", "b[(int)a[j]]") } else { text.clone() };
        diagnostics.push(milliseconds(|| {
            editor.set_text("big.c", &edited);
            assert_eq!(editor.diagnostics("big.c").iter().any(|it| it["code"] == "K0303"), is_refused);
        }));
        // Straight after an edit, while its analysis runs.
        editor.set_text("big.c", &(edited + "\n"));
        actions.push(milliseconds(|| _ = editor.action("big.c", "part200", "Offload to GPU")));
        editor.diagnostics("big.c");
    }
    println!("| in a file of {} lines | least ms | median ms | 90% ms |", text.lines().count());
    println!("| --- | ---: | ---: | ---: |");
    for (name, times) in [("from an edit to its diagnostics", diagnostics), ("the list of actions", actions)] {
        let [least, median, most] = spread(times);
        println!("| {name} | {least:.0} | {median:.0} | {most:.0} |");
    }
}

fn rewrites() {
    println!(
        "| program | `kernlift rewrite` ms | `cc -O2 -c` ms | the same, rewritten |\n| --- | ---: | ---: | ---: |"
    );
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("bench/programs/*.c");
    let mut columns: [Vec<f64>; 3] = Default::default();
    for path in glob::glob(&programs.to_string_lossy()).unwrap().flatten() {
        let (name, folder) = (path.file_name().unwrap().to_str().unwrap(), path.parent().unwrap());
        let (kernlift, copy) = (env!("CARGO_BIN_EXE_kernlift"), tempfile::tempdir().unwrap());
        let time = |folder: &Path, program: &str, args: &[&str], rounds| {
            let mut command = Command::new(program);
            command.args(args).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
            spread((0..rounds).map(|_| milliseconds(|| assert!(command.status().unwrap().success()))).collect())[1]
        };
        time(folder, kernlift, &["rewrite", name, "-o", copy.path().to_str().unwrap()], 1);
        let compile = ["-O2", "-c", name, "-o", "/dev/null"];
        let row = [
            time(folder, kernlift, &["rewrite", name], 7),
            time(folder, "cc", &compile, 7),
            time(copy.path(), "cc", &compile, 3),
        ];
        println!("| {name} | {:.0} | {:.0} | {:.0} |", row[0], row[1], row[2]);
        columns.iter_mut().zip(row).for_each(|(column, time)| column.push(time));
    }
    let [rewrite, original, rewritten] = columns.map(|column| spread(column)[1]);
    println!("| median | {rewrite:.0} | {original:.0} | {rewritten:.0} |");
}
