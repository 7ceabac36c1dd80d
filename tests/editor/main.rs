//! The language server, through the real binary: with a scripted client, and in Neovim.

#[path = "../common/mod.rs"]
mod common;

mod actions;
mod client;
mod live;
mod neovim;
mod protocol;

use client::{Editor, everything};
use common::Project;

const MAIN: &str = "\
#include <stdio.h>
#include \"scale.h\"

int main(void)
{
    static int v[100];
    long sum = 0;
    for (int k = 0; k < 100; k++)
        v[k] = k % 7;
    /* größe */ scale(100, v);
    for (int k = 0; k < 100; k++)
        sum += v[k];
    printf(\"%ld\\n\", sum);
    return 0;
}
";

const SCALE: &str = "\
#include \"scale.h\"

void scale(int n, int *v)
{
    for (int i = 0; i < n; i++)
        v[i] = FACTOR * v[i] + i;
}
";

const HEADER: &str = "#ifndef FACTOR\n#define FACTOR 2\n#endif\nvoid scale(int n, int *v);\n";

/// The mark that an action adds to these files, which have no `//` comment.
const MARKED: &str = "/* kernlift kernel */\nvoid scale";

/// A program of two files, beside another that has nothing to do with it and does not compile.
fn project() -> Project {
    let other = "int main(void) { return missing; }\n";
    Project::new(&[("main.c", MAIN), ("scale.c", SCALE), ("scale.h", HEADER), ("other.c", other)])
}

fn editing(project: &Project, name: &str) -> Editor {
    let mut editor = Editor::start(&project.path(""), everything());
    editor.open(name);
    editor
}
