//! The command line, the edits and verification, through the real binary.

#[path = "../common/mod.rs"]
mod common;

mod clusters;
mod commands;
mod conventions;
mod diagnostics;
mod edits;
mod files;
mod frozen;
mod launcher;
mod limits;
mod marks;
mod own;
mod patches;
mod projects;
mod regions;
mod scan;
mod stale;
mod streaming;
mod tune;
mod tutorial;
mod verify;
mod verify_inputs;
mod verify_reports;

use common::Project;

/// A kernel that changes `v`.
const TWICE: &str = "\
#pragma kernlift kernel
static void twice(int n, int *v)
{
    for (int i = 0; i < n; i++)
        v[i] = 2 * v[i] + i;
}
";

/// A kernel that no device can run in parallel.
const CHAIN: &str = "\
#pragma kernlift kernel
void chain(int n, int *v)
{
    for (int i = 1; i < n; i++)
        v[i] = v[i - 1] * v[i - 1] % 7;
}
";

/// A program whose `main` runs `body` on `int v[100]`, and prints a checksum.
fn program(declarations: &str, body: &str) -> String {
    format!(
        "#include <stdio.h>
{declarations}
int main(void)
{{
    int v[100];
    long sum = 0;
    for (int k = 0; k < 100; k++) v[k] = k % 7;
{body}
    for (int k = 0; k < 100; k++) sum += v[k] * (k + 1L);
    printf(\"%ld\\n\", sum);
    return 0;
}}
"
    )
}

fn single(declarations: &str, body: &str) -> Project {
    Project::new(&[("a.c", &program(declarations, body))])
}

fn simple() -> Project {
    single(TWICE, "twice(100, v);")
}
