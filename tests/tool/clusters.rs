//! Programs under a real `mpirun`, on this machine alone.

use serde_json::Value;

use crate::common::{Project, STRICT, assert_contains};
use crate::simple;

const MPIRUN: &str = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 timeout 300 mpirun --oversubscribe \
                      --mca plm isolated --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo \
                      --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1";
/// A CPU device would otherwise work in the host's memory, and move nothing.
const ON_DEVICE: &str = "KERNLIFT_OFFLOAD=always KERNLIFT_SIZES=share_memory=0 KERNLIFT_STATS=../stats.json";

/// Builds `../before` and `../after`, and checks that the rewrite can be undone.
fn built(file: &str) -> Project {
    let project = Project::from_fixture("projects/halo");
    let original = project.files();
    project.ok(&format!("mpicc {STRICT} {file} -o ../before && kernlift rewrite {file} --cc mpicc --write"));
    project.ok(&format!("mpicc {STRICT} {file} -o ../after && kernlift revert {file} --cc mpicc"));
    assert!(project.files() == original, "revert leaves a difference");
    project
}

/// The sum of one figure over a rank's marks.
fn total(project: &Project, rank: usize, figure: &str) -> u64 {
    let stats: Value = serde_json::from_str(&project.read(&format!("../stats.{rank}.json"))).unwrap();
    stats["kernels"].as_array().unwrap().iter().map(|kernel| kernel[figure].as_u64().unwrap()).sum()
}

fn run_both(project: &Project, ranks: usize, args: &str) {
    let wanted = project.ok(&format!("{MPIRUN} -n {ranks} ../before {args}")).stdout;
    let got = project.ok(&format!("rm -f ../stats.*; {ON_DEVICE} {MPIRUN} -n {ranks} ../after {args}")).stdout;
    assert!(!wanted.is_empty() && got == wanted, "{args}: {got} for {wanted}");
    assert!((0..ranks).all(|rank| total(project, rank, "host_calls") == 0), "{args}");
}

#[test]
fn a_halo_exchange_moves_just_the_halos() {
    let (block, line, steps) = (258 * 258 * 4, 256 * 4, 20);
    let project = built("halo.c");
    for (ranks, args, sides) in [(2, "blocking rows", 2), (2, "persistent columns", 2), (4, "overlapped blocks", 4)] {
        run_both(&project, ranks, args);
        for (rank, figure) in (0..ranks).flat_map(|rank| [(rank, "bytes_to_device"), (rank, "bytes_from_device")]) {
            // Both arrays cross once in each direction, and otherwise one line for each side and step.
            let (moved, halos) = (total(&project, rank, figure), sides * line * steps);
            assert!((block..2 * block + halos + 16 * line).contains(&moved), "{args}: {figure} is {moved}");
        }
    }
}

#[test]
fn collectives_move_only_their_buffers() {
    let project = built("collectives.c");
    run_both(&project, 3, "");
    assert_eq!(total(&project, 1, "device_calls"), 18);
    assert!(total(&project, 1, "bytes_from_device") < 2 * (2 * 4096 * 4));
}

#[test]
fn a_call_on_another_thread_gets_everything() {
    let project = Project::from_fixture("projects/halo");
    project.replace(
        "halo.c",
        "exchange(&around, u);",
        "\n#pragma omp parallel\n#pragma omp single\nexchange(&around, u);",
    );
    let patch = project.ok("kernlift rewrite halo.c --cc mpicc -- -fopenmp").stdout;
    assert!(!patch.contains("kernlift_mpi.h"));
}

#[test]
fn ranks_spread_over_devices_unless_told_otherwise() {
    let project = simple();
    project.ok("kernlift rewrite a.c --write && cc a.c -o ../program");
    let slurm =
        "SLURM_STEP_NUM_TASKS=8 SLURM_STEP_TASKS_PER_NODE='4(x2)' SLURM_PROCID=$((4 + rank)) SLURM_LOCALID=$rank";
    for (rank, choice, device) in [(0, "", "basic"), (3, "", "pthread"), (2, "cpu", "basic"), (0, "1", "pthread")] {
        let devices = format!("POCL_DEVICES='basic pthread' KERNLIFT_PLATFORM=portable KERNLIFT_DEVICE={choice}");
        project
            .ok(&format!("rank={rank}; {slurm} {devices} KERNLIFT_OFFLOAD=always KERNLIFT_STATS=../rank%r ../program"));
        assert_contains(&project.read(&format!("../rank{}", 4 + rank)), &format!("\"device\": \"{device}"));
    }
}
