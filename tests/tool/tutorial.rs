//! Runs the commands of `docs/tutorial.md`, and looks for the output that it shows.

use crate::common::Project;

#[test]
fn each_command_prints_what_the_tutorial_shows() {
    let project = Project::from_fixture("projects/orbit");
    let text = include_str!("../../docs/tutorial.md").replace("16384", "2048");
    let blocks = text.split("```console").skip(1).filter_map(|block| block.split("```").next());
    let steps: Vec<&str> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(steps.len() > 10);
    for step in steps {
        let mut lines = step.lines();
        let done = project.ok(lines.next().unwrap());
        let output = done.stdout + &done.stderr;
        for shown in lines {
            let matches = |line: &str| {
                shown.split("...").try_fold(line, |rest, part| Some(rest.split_once(part.trim())?.1)).is_some()
            };
            assert!(output.lines().any(matches), "{shown:?} is missing from:\n{output}");
        }
    }
}
