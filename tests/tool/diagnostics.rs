//! `explain CODE` prints the page of `docs/diagnostics.md`, and each page's example gives its code.

use kernlift::base::Code;

use crate::common::Project;

#[test]
fn each_code_has_a_page_whose_example_gives_it() {
    for code in Code::ALL {
        let project = Project::new(&[]);
        let page = project.ok(&format!("kernlift explain {code}")).says(&format!("{code}: {}", code.title())).stdout;
        let example = page.split("```").nth(1).and_then(|block| block.strip_prefix("c\n")).expect("an example");
        let options = example.lines().find_map(|line| line.strip_prefix("// with ")).unwrap_or_default();
        let command = example.lines().find_map(|line| line.strip_prefix("// found by ")).unwrap_or("explain");
        project.write("a.c", example);
        project.sh(&format!("kernlift {command} a.c {options}")).says(&format!("[{code}]"));
    }
}

#[test]
fn an_unknown_code_is_wrong_usage() {
    Project::new(&[]).sh("kernlift explain K9999").exits(2).says("no diagnostic code K9999");
}
