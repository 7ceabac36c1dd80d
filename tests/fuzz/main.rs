//! Runs the fuzz targets on the inputs that once broke them. `scripts/fuzz` searches for more.

#[path = "../common/mod.rs"]
mod common;
mod properties;

use common::Project;

const FOUND: &[&[u8]] = &[
    b"void f(void) {\n#pragma\n;}",
    b"int f(int v) { return v / ------------------------------------------------------------------------ < 1; }",
];

#[test]
fn readers_take_any_bytes() {
    let example = std::fs::read(common::fixture("projects/handwritten/smooth.cl")).unwrap();
    let cut_short = (0..example.len()).step_by(7).map(|end| &example[..end]);
    for input in FOUND.iter().copied().chain(cut_short) {
        properties::ALL.iter().for_each(|(_, property)| property(input));
    }
}

#[test]
fn the_runtime_takes_any_tuning_and_cache_file() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/fuzz");
    Project::new(&[])
        .ok(&format!("CARGO_TARGET_DIR=\"$PWD\" '{script}' runtime -seed=1 -runs=500"))
        .says("Done 500 runs");
}
