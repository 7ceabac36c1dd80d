/* The iterations that a launcher tries on the host, to weigh loops that their own results end. */
#include "run.h"

KERNLIFT_ENTRY kernlift_int kernlift_run_samples(void *state, kernlift_int iterations)
{
    enum { fewest = 8, most = 256, share = 256 };
    kernlift_run *run = state;
    kernlift_entry *entry = run->task.entry;
    if (run->is_real || run->forecast.has_guessed || kernlift_global.mode != KERNLIFT_MODE_AUTO ||
        !kernlift_is_going(&run->task) || iterations < fewest * share)
        return 0;
    kernlift_int samples = kernlift_min(iterations / share, most);
    run->nest.samples = (double)samples;
    run->nest.sampled_from = (double)iterations;
    /* A trial could take longer than the device takes for all iterations. */
    if (KERNLIFT_GET(entry->was_on_device) && KERNLIFT_GET(entry->iteration_work)) {
        run->nest.work = (double)KERNLIFT_GET(entry->iteration_work) * (double)iterations;
        return 0;
    }
    return samples;
}

KERNLIFT_ENTRY void kernlift_run_sampled(void *state, double work)
{
    kernlift_run *run = state;
    work /= run->nest.samples;
    KERNLIFT_SET(run->task.entry->iteration_work, (kernlift_int)work);
    run->nest.work = work * run->nest.sampled_from;
}
