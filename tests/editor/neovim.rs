//! The whole way in a real editor, with the set-up that users get.

use super::common::STRICT;
use super::project;

#[test]
fn neovim_offloads_a_function_that_then_runs_on_the_device() {
    let (project, root) = (project(), env!("CARGO_MANIFEST_DIR"));
    let build = format!("cc {STRICT} main.c scale.c -o ../program");
    let wanted = project.ok(&format!("{build} && ../program")).stdout;
    project.ok(&format!(
        "HOME=$PWD/.. XDG_CACHE_HOME= XDG_STATE_HOME= REPOSITORY='{root}' \
         nvim --headless --clean -n scale.c -c 'luafile $REPOSITORY/tests/editor/offload.lua' < /dev/null"
    ));
    project.ok(&format!("kernlift check main.c scale.c && {build}"));
    assert_eq!(project.run_on_device("../program"), (wanted, [("scale".into(), 1)].into()));
}
