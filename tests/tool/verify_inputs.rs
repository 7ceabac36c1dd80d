//! `verify` on files without `main`, and under Oclgrind.

use crate::common::Project;
use crate::{TWICE, simple};

const LIBRARY: &str = "\
typedef struct { int rows, columns; double **cell; } grid;
typedef struct { float x, y; unsigned char kind; } point;
extern float gain;
void elsewhere(void);
void unrelated(void) { elsewhere(); }
static const float weights[3] = {1, 2, 4};
static int bins[64];

// kernlift kernel
static double total(const grid *g)
{
    double sum = 0;
    for (int i = 0; i < g->rows; i++)
        for (int j = 0; j < g->columns; j++)
            sum += g->cell[i][j];
    return sum;
}

// kernlift kernel
void shift(unsigned long n, point by, point *p, const int *from)
{
    for (unsigned long i = 0; i < n; i++)
        p[i].x = (float)from[from[i]] * gain + by.x * weights[p[i].kind];
}

int count(int n, const int *keys)
{
    // kernlift kernel
    for (int i = 0; i < n; i++)
        bins[keys[i]]++;
    return bins[0];
}
";

#[test]
fn functions_get_inputs_of_any_shape() {
    let project = Project::new(&[("a.c", LIBRARY)]);
    let report = project.ok("kernlift verify a.c --format json").json();
    let kernels = report["kernels"].as_array().unwrap();
    assert!(kernels.len() == 3 && kernels.iter().all(|kernel| kernel["device_calls"].as_u64() >= Some(20)), "{report}");
    assert_eq!(project.files().len(), 1);
}

#[test]
fn a_kernel_that_is_wrong_at_one_edge_fails_with_its_input() {
    let project = Project::new(&[("a.c", TWICE)]);
    project.ok("kernlift rewrite a.c --write");
    project.replace("a.kernlift.cl", "2 * ", "(i == 256) + 2 * ");
    project.sh("kernlift verify a.c").exits(1).says("v[256] is").says("the input was n = 257");
}

#[test]
fn a_seed_fixes_the_inputs_also_beside_a_main() {
    let project = simple();
    project.ok("kernlift rewrite a.c --write");
    project.replace("a.kernlift.cl", "2 * ", "(i == 2000) + 2 * ");
    let first = |seed: u32| {
        let done = project.sh(&format!("kernlift verify a.c --generate --seed {seed} --format json")).exits(1);
        done.json()["kernels"][0]["first_mismatch"].clone()
    };
    let once = first(7);
    assert!(once["index"] == 2000 && once == first(7), "{once}");
}

#[test]
fn a_race_fails_although_the_values_are_right() {
    let divides = TWICE.replace("2 * v[i] + i", "2 * v[i] + (int)((float)i / 3.0f)");
    let project = crate::single(&divides, "twice(100, v);");
    project.ok("kernlift rewrite a.c --write && kernlift verify a.c --races").says("Oclgrind finds no data race");
    project.replace("a.kernlift.cl", "2 * ", "0 * *(volatile __global int *)v + 2 * ");
    let report = project.sh("kernlift verify a.c --races --format json").exits(1).json();
    assert_eq!(report["kernels"][0]["ok"], true);
    assert!(report["races"]["findings"][0].as_str().unwrap().contains("data race"), "{report}");
}
