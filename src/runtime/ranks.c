/* This process's place among the ranks of an MPI job, as its launcher tells it. */
#include "process.h"

/* Each row names the rank and the job's size, and the same on this node. mpirun's come before Slurm's, which it may
 * inherit. Slurm lists the tasks of each node, the fullest first. */
static const char *const kernlift_launchers[][4] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"}};

/* The cores that this process is bound to. */
KERNLIFT_LOCAL kernlift_int kernlift_bound_cores(void)
{
    int (*get_affinity)(int, kernlift_size_t, void *) = 0;
    unsigned long mask[64] = {0};
    kernlift_int count = 0;
    if (!kernlift_find_functions(KERNLIFT_ANY_LIBRARY, "sched_getaffinity\0", &get_affinity) ||
        get_affinity(0, sizeof mask, mask) != 0)
        return KERNLIFT_INT_MAX;
    for (kernlift_size_t i = 0; i < sizeof mask / sizeof *mask; i++)
        count += __builtin_popcountl(mask[i]);
    return count;
}

KERNLIFT_INTERNAL void kernlift_find_rank(kernlift_process *process)
{
    process->ranks = process->local_ranks = 1;
    for (kernlift_size_t i = 0; i < sizeof kernlift_launchers / sizeof *kernlift_launchers; i++) {
        kernlift_int value[4];
        for (int k = 0; k < 4; k++) {
            const char *text = kernlift_setting(kernlift_launchers[i][k]);
            value[k] = text ? kernlift_parse_count(&text) : -1;
        }
        if (value[0] < 0 || value[1] < 1 || value[2] < 0 || value[3] < 1)
            continue;
        process->is_rank = 1;
        process->rank = value[0];
        process->ranks = value[1];
        process->local_rank = value[2];
        process->local_ranks = value[3];
        process->cores = kernlift_max(1, kernlift_min(process->cores / process->local_ranks, kernlift_bound_cores()));
        return;
    }
}

KERNLIFT_INTERNAL void kernlift_print_own_file(kernlift_text *path, const char *name)
{
    const kernlift_process *process = &kernlift_global;
    const char *place = __builtin_strstr(name, "%r"), *dot = __builtin_strrchr(name, '.');
    int has_extension = dot && dot > name && dot[-1] != '/' && !__builtin_strchr(dot, '/');
    if (place)
        kernlift_print(path, "%.*s%ld%s", (int)(place - name), name, process->rank, place + 2);
    else if (process->ranks == 1 || (__builtin_strstr(name, "/dev/") == name && !__builtin_strstr(name, "/shm/")))
        kernlift_print(path, "%s", name);
    else if (has_extension)
        kernlift_print(path, "%.*s.%ld%s", (int)(dot - name), name, process->rank, dot);
    else
        kernlift_print(path, "%s.%ld", name, process->rank);
}
