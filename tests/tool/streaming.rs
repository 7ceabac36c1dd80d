//! What the runtime decides and spends for a rewritten program: pieces, probes, samples and memory.

use crate::common::Project;
use crate::{TWICE, single};

const SUM: &str = "
#pragma kernlift kernel
static long total(int n, const int *v)
{
    long sum = 0;
    for (int i = 0; i < n; i++)
        sum += v[i];
    return sum;
}
";

fn built(declarations: &str, body: &str) -> Project {
    let project = single(declarations, body);
    project.ok("cc -O1 a.c -o ../original -lm && kernlift rewrite a.c --write && cc -O1 a.c -o ../program -lm");
    project
}

/// The log of a run that prints what the original prints.
fn log_of(project: &Project, variables: &str) -> String {
    let done = project.ok(&format!("KERNLIFT_LOG=1 {variables} ../program"));
    assert_eq!(done.stdout, project.ok("../original").stdout);
    done.stderr
}

/// The milliseconds that each call is estimated to take on the host.
fn host_estimates<const CALLS: usize>(kernels: &str, body: &str) -> [f64; CALLS] {
    let log = log_of(&built(kernels, body), "KERNLIFT_SIZES=startup_us=100000000,host_op_ps=200");
    let estimate = |line: &str| line.split_once(": estimated ")?.1.split_once(" ms on the host")?.0.parse().ok();
    log.lines().filter_map(estimate).collect::<Vec<_>>().try_into().unwrap_or_else(|_| panic!("{log}"))
}

#[test]
fn a_large_array_takes_little_more_host_memory_than_a_small_one() {
    let headers = format!("#include <stdlib.h>\n#include <string.h>\n#include <sys/resource.h>\n{TWICE}{SUM}");
    let body = r#"int n = 1 << 26, *large = malloc(n * sizeof *large);
        struct rusage before, after;
        memset(large, 1, n * sizeof *large);
        twice(1 << 16, large);
        sum = total(1 << 16, large);
        getrusage(RUSAGE_SELF, &before);
        twice(n, large);
        sum = total(n, large);
        getrusage(RUSAGE_SELF, &after);
        printf("%d\n", after.ru_maxrss - before.ru_maxrss < 64 << 10);"#;
    let project = built(&headers, body);
    // A CPU device's own memory is the host's too.
    let log = log_of(&project, "KERNLIFT_OFFLOAD=always KERNLIFT_SIZES=share_memory=0,staged_kb=2048,device_kb=40000");
    assert_eq!((log.matches("iterations go in").count(), log.matches("ran on the device").count()), (2, 4), "{log}");
}

#[test]
fn an_array_that_is_too_large_and_has_no_pieces_stays_on_the_host() {
    let gather = "#pragma kernlift kernel
        static void mirror(int n, const int *in, int *out) { for (int i = 0; i < n; i++) out[i] = in[i] + in[n - 1 - i]; }
        static int in[1 << 20] = {1}, out[1 << 20];";
    let project = built(gather, "mirror(1 << 20, in, out);\nsum = out[0] + out[(1 << 20) - 1];");
    for sizes in ["share_memory=0,device_kb=3000", "buffer_kb=3000"] {
        let log = log_of(&project, &format!("KERNLIFT_OFFLOAD=always KERNLIFT_SIZES={sizes}"));
        assert!(log.contains("runs on the host") && log.contains("exceed the device's"), "{log}");
    }
}

#[test]
fn a_region_needs_no_probe_within_what_it_holds() {
    let clip = "#pragma kernlift kernel
        static void clip(int n, const int *on, int *v) { for (int i = 0; i < n; i++) if (on[i] && v[i] > 9) v[i] %= 9; }
        static const int on[100] = {[7] = 1, [20] = 1};";
    let body = "for (int t = 0; t < 20; t++) {\ntwice(100, v);\nclip(100, on, v);\n}";
    let log = log_of(&built(&format!("{TWICE}{clip}"), body), "KERNLIFT_OFFLOAD=always KERNLIFT_SIZES=share_memory=0");
    assert!(log.matches("launched clip_kernel,").count() == 20 && !log.contains("_probe"), "{log}");
}

#[test]
fn a_sample_weighs_loops_that_end_by_themselves() {
    let kernels = "static int steps(double x, double end) { int count = 0; for (; x < end; count++) x = x * 1.001 + 1; return count; }
        #pragma kernlift kernel
        static void grow(int n, double end, int *out) { for (int i = 0; i < n; i++) out[i] = steps(i % 3, end); }
        #pragma kernlift kernel
        static void search(int n, int limit, int *out) {
            for (int i = 0; i < n; i++) { int k = 0; for (; k < limit; k++) if (k * k > i % 9) break; out[i] = k; }
        }
        static int out[20000];";
    let body =
        "grow(20000, 3, out);\nputs(\"\");\ngrow(20000, 2000, out);\nsearch(20000, 1000000, out);\nsum = out[8];";
    let [short, long, early] = host_estimates(kernels, body);
    assert!(short < 1.0 && (10.0..200.0).contains(&long) && early < 1.0, "{short} {long} {early}");
}

#[test]
fn a_result_that_steers_counts_no_more_rounds_than_its_loop_has() {
    let kernels = "#pragma kernlift kernel
        static void settle(int n, int rounds, double *v) {
            for (int round = 0; round < rounds; round++) {
                double sum = 0;
                for (int i = 0; i < n; i++) sum += v[i] = v[i] / 2 + 1;
                if (sum < 0) break;
            }
        }
        #pragma kernlift kernel
        static int pick(int n, int rounds, int *v) {
            for (int round = 0; round < rounds; round++)
                for (int i = 0; i < n; i++) v[i] = v[i] / 2 + i;
            return v[v[1] % n];
        }
        static double u[100000];
        static int w[100000];";
    let body = "settle(100000, 2, u);\nputs(\"\");\nsettle(100000, 20, u);\nputs(\"\");\nsum = pick(100000, 20, w);";
    let [two, twenty, picked] = host_estimates(kernels, body);
    assert!((9.0..11.0).contains(&(twenty / two)) && picked < 2.0 * twenty, "{two} {twenty} {picked}");
}

#[test]
fn rows_with_counts_of_their_own_are_weighed_by_those() {
    let kernels = "#pragma kernlift kernel
        static void add(int n, const int *count, const double *v, double *out) {
            for (int i = 0; i < n; i++) for (int k = 0; k < count[i]; k++) out[i] += v[k];
        }
        static int few[10000], many[10000];
        static double u[400], out[10000];";
    let body = "for (int i = 0; i < 10000; i++) { few[i] = 20; many[i] = 400; }
        add(10000, few, u, out);\nputs(\"\");\nadd(10000, many, u, out);";
    let [few, many] = host_estimates(kernels, body);
    assert!(many > 10.0 * few, "{few} {many}");
}

#[test]
fn verify_catches_a_read_of_a_stale_copy() {
    let peek = format!("{TWICE}static void peek(const int *v) {{ printf(\"%d\\n\", v[3]); }}");
    let body = "#pragma kernlift data untouched_by(peek)\nfor (int t = 0; t < 3; t++) {\ntwice(100, v);\npeek(v);\n}";
    single(&peek, body).sh("kernlift verify a.c").exits(1).says("FAILED");
    single(&peek, &body.replace(" untouched_by(peek)", "")).ok("kernlift verify a.c").says("PASSED");
}
