/* The course of a call: rehearsal, decision, real attempt, commit. */
#include "origin.h"
#include "region.h"

KERNLIFT_LOCAL void kernlift_clear_forecast(kernlift_forecast *forecast)
{
    kernlift_free(forecast->windows.at);
    kernlift_free(forecast->uploads.at);
    kernlift_free(forecast->changes.at);
    kernlift_free(forecast->unknown.at);
    kernlift_free(forecast->questions.at);
    kernlift_free(forecast->kernels.at);
    *forecast = (kernlift_forecast){0};
}

KERNLIFT_INTERNAL void kernlift_free_run(kernlift_run *run)
{
    for (kernlift_int i = 0; i < run->nest.arrays.count; i++)
        kernlift_free(run->nest.arrays.at[i]);
    kernlift_free(run->nest.arrays.at);
    kernlift_free(run->nest.windows.at);
    kernlift_free(run->nest.accesses.at);
    kernlift_free(run->nest.coincidences.at);
    kernlift_free(run->task.reason.at);
    kernlift_forget_findings(&run->own_findings, KERNLIFT_EVERYWHERE);
    kernlift_free(run->own_findings.at);
    kernlift_clear_forecast(&run->forecast);
    kernlift_close_ledger(&run->ledger);
    kernlift_free(run);
}

KERNLIFT_LOCAL int kernlift_rehearse(kernlift_run *run)
{
    kernlift_clear_forecast(&run->forecast);
    kernlift_close_ledger(&run->ledger);
    kernlift_forget_findings(&run->own_findings, KERNLIFT_EVERYWHERE);
    run->findings = run->region ? &run->region->findings : &run->own_findings;
    run->ledger.is_rehearsal = 1;
    run->is_foreseen = 0;
    run->tally = (kernlift_tally){0};
    run->sizes = KERNLIFT_GET(kernlift_global.sizes);
    return 1;
}

KERNLIFT_LOCAL int kernlift_open_run(kernlift_call *call)
{
    kernlift_entry *entry = kernlift_start_process() ? kernlift_entry_of(call->mark) : 0;
    kernlift_run *run = entry ? kernlift_allocate(KERNLIFT_SIZEOF(*run)) : 0;
    if (!run) {
        kernlift_host_writes_all();
        return 0;
    }
    call->state = run;
    run->mark = call->mark;
    run->task.entry = entry;
    run->task.failed_allocations = KERNLIFT_GET(kernlift_failed_allocations);
    run->ledger.task = &run->task;
#ifdef KERNLIFT_VERIFY
    kernlift_open_trial(run);
#endif
    if (kernlift_global.mode == KERNLIFT_MODE_NEVER)
        return kernlift_decline(&run->task, "KERNLIFT_OFFLOAD is never");
    if (KERNLIFT_GET(kernlift_global.has_no_device))
        return kernlift_decline(&run->task, "there is no device");
    run->region = kernlift_open_region();
#ifdef KERNLIFT_VERIFY
    if (run->region)
        kernlift_lift_veils(run->region);
#endif
    return kernlift_rehearse(run);
}

KERNLIFT_LOCAL int kernlift_rounds_to_nearest(void)
{
    volatile double one = 1, tiny = 0x1p-60;
    volatile double above = one + tiny, below = one - tiny;
    return !(above > one) && !(below < one);
}

/* The porters pin their memory while the program builds. The wait for them is the last part of the start-up. */
KERNLIFT_LOCAL int kernlift_find_kernels(kernlift_run *run)
{
    int is_hiring = run->sizes->staged_kb < run->sizes->buffer_kb && kernlift_hire_porters();
    for (kernlift_int i = 0; i < run->forecast.kernels.count && !run->task.has_failed; i++) {
        const kernlift_kernel *kernel =
            kernlift_find_kernel(&run->task, run->mark->program, run->forecast.kernels.at[i], 1);
        /* Unless the launcher has another kernel for the job, the call ends on the host. */
        if (kernel && kernel->free_local_bytes < 0)
            run->forecast.may_fail_midway = 1, run->may_commit_early = 0;
    }
    if (is_hiring) {
        double start = kernlift_now_ms();
        kernlift_muster_porters();
        kernlift_global.startup_ms += kernlift_now_ms() - start;
    }
    return kernlift_is_going(&run->task);
}

/* Makes the mirrors and does the uploads that the rehearsal foresaw, each in one piece. */
KERNLIFT_LOCAL int kernlift_prepare(kernlift_run *run)
{
    kernlift_forecast *forecast = &run->forecast;
    kernlift_ledger *ledger = &run->ledger;
    run->sizes = &kernlift_the_device.sizes;
    run->memory_kb = kernlift_the_device.sizes.device_kb;
    run->is_crowded = run->region && run->region->ledger.mirrors.count;
    forecast->unsure_bytes = (double)kernlift_total(&ledger->maybe);
    kernlift_divide_call(run);
    kernlift_add_all(&ledger->written, &ledger->stored);
    forecast->uploads = ledger->missing;
    forecast->changes = ledger->written;
    forecast->work = run->tally.work;
    ledger->missing = ledger->written = (kernlift_set){0};
    kernlift_close_ledger(ledger);
    kernlift_choose_tuned(run, run->tally.shape);
    run->tally = (kernlift_tally){0};
    run->is_real = 1;
    if (!kernlift_find_kernels(run))
        return 0;
#ifdef KERNLIFT_VERIFY
    if (run->trial)
        run->trial->device_ms = kernlift_global.build_ms - kernlift_now_ms();
#endif
    ledger->is_in_place = kernlift_works_in_place(run) && (!run->goes_in_pieces || run->may_commit_early);
    if (run->goes_in_pieces)
        return 1;
    /* Verification keeps copies on any device, so that a stale one shows. */
    if (run->region && (!run->sizes->share_memory || kernlift_verifying()))
        kernlift_lend_ledger(run);
    if (!kernlift_is_going(&run->task))
        return 0;
    for (kernlift_int i = 0; i < forecast->windows.count; i++)
        if (!kernlift_cover(ledger, forecast->windows.at[i],
                            kernlift_meets(&forecast->changes, forecast->windows.at[i])))
            return 0;
    for (kernlift_int i = 0; i < forecast->uploads.count; i++)
        kernlift_need(ledger, forecast->uploads.at[i]);
    return kernlift_upload(ledger);
}

KERNLIFT_LOCAL void kernlift_unlock_device(kernlift_run *run)
{
    run->holds_device = 0;
    /* Accounts know a device by its own sizes. */
    if (run->is_real)
        run->sizes = &kernlift_the_device.sizes;
    kernlift_restore_handlers();
    if (kernlift_here.region)
        kernlift_here.region->is_busy = 0;
    kernlift_mutex_unlock(&kernlift_global.device_lock);
}

/* Returns whether another attempt follows. */
KERNLIFT_LOCAL int kernlift_decide(kernlift_run *run)
{
    kernlift_process *process = &kernlift_global;
    if (!kernlift_is_going(&run->task))
        return 0;
    run->is_foreseen = !run->forecast.is_late;
    if (!run->tally.launches && !run->forecast.was_steered) {
        KERNLIFT_ADD(run->task.entry->empty_calls, 1);
        run->is_empty = 1;
        return kernlift_decline(&run->task, "there is nothing to launch");
    }
    int weighs = process->mode == KERNLIFT_MODE_AUTO && !(run->mark->program->needs & KERNLIFT_NEEDS_A_DEVICE);
    if (weighs && !kernlift_is_worthwhile(run))
        return 0;
    if (!kernlift_is_current(run))
        return !run->task.has_failed && kernlift_rehearse(run);
    if (!kernlift_rounds_to_nearest())
        return kernlift_decline(&run->task, "the host does not round to nearest");
    kernlift_mutex_lock(&process->device_lock);
    run->holds_device = 1;
    kernlift_note_handlers();
    if (kernlift_here.region)
        kernlift_here.region->is_busy = 1;
    if (!kernlift_start_device(&run->task)) {
        if (process->mode == KERNLIFT_MODE_ALWAYS && run->task.is_troubled) {
            kernlift_say("KERNLIFT_OFFLOAD is always, but %s", kernlift_string(&run->task.reason));
            kernlift_stop();
        }
        return 0;
    }
    if (!weighs || run->sizes == process->sizes)
        return kernlift_prepare(run);
    /* The estimate was for an assumed device. */
    kernlift_unlock_device(run);
    return kernlift_rehearse(run);
}

KERNLIFT_LOCAL int kernlift_leave_device(kernlift_run *run);

/* A call that ran out of device memory starts again once its region has given up all, or if the device has turned out
 * to have less than it said. */
KERNLIFT_LOCAL int kernlift_try_again(kernlift_run *run)
{
    kernlift_task *task = &run->task;
    if (!task->is_short_of_memory || !(run->is_crowded || kernlift_the_device.sizes.device_kb < run->memory_kb))
        return 0;
    KERNLIFT_LOG("%s starts again: %s", run->mark->name, kernlift_string(&task->reason));
    kernlift_leave_device(run);
    task->has_failed = task->is_troubled = task->is_short_of_memory = 0;
    task->reason.count = 0;
    run->is_real = run->goes_in_pieces = run->may_commit_early = 0;
    return kernlift_rehearse(run);
}

KERNLIFT_ENTRY int kernlift_run_attempt(kernlift_call *call)
{
    kernlift_run *run = call->state;
    int has_another;
    if (run) {
        kernlift_run_release(run);
        has_another = (!run->is_real && kernlift_decide(run)) || kernlift_try_again(run);
    } else if (kernlift_allow_glances()) {
        call->step = KERNLIFT_STEP_GLANCING;
        return 1;
    } else {
        int saved_errno = *kernlift_errno();
        has_another = kernlift_open_run(call);
        if ((run = call->state))
            run->saved_errno = saved_errno;
        *kernlift_errno() = saved_errno;
    }
    if (!has_another)
        call->step = KERNLIFT_STEP_HOST;
    return has_another;
}

KERNLIFT_LOCAL int kernlift_deliver(kernlift_run *run)
{
    const kernlift_shadows none = {0};
#ifdef KERNLIFT_VERIFY
    if (run->trial)
        return kernlift_set_results_aside(run);
#endif
    return run->ledger.is_resident || kernlift_download(&run->ledger, KERNLIFT_EVERYWHERE, &none, &run->has_committed);
}

KERNLIFT_INTERNAL void kernlift_stop_midway(const kernlift_run *run)
{
    kernlift_say("%s (%s) cannot go on, since its results are partly written: %s", run->mark->name, run->mark->place,
                 run->task.reason.count ? run->task.reason.at : "a check failed");
    kernlift_stop();
}

KERNLIFT_ENTRY void kernlift_run_without_device(const kernlift_mark *mark, const char *reason)
{
    if (!kernlift_global.libc.exit)
        __builtin_abort();
    kernlift_say("%s (%s) has only a kernel, which cannot run: %s", mark->name, mark->place, reason);
    kernlift_stop();
}

KERNLIFT_LOCAL int kernlift_leave_device(kernlift_run *run)
{
    int is_done = run->is_real && kernlift_is_going(&run->task) && kernlift_deliver(run);
    /* Queued commands may still read the user's memory. */
    if (run->is_real && !is_done)
        kernlift_finish(&run->task);
    if (!is_done && run->has_committed)
        kernlift_stop_midway(run);
    if (run->ledger.is_resident)
        (is_done ? kernlift_keep_results : kernlift_undo_call)(run);
    kernlift_drop_mirrors(&run->ledger);
    if (run->task.is_troubled)
        kernlift_shrink_pool(0);
    run->task.entry->device_calls += is_done;
    kernlift_unlock_device(run);
    return is_done;
}

KERNLIFT_ENTRY int kernlift_run_commit(void *state)
{
    kernlift_run *run = state;
    const kernlift_mark *mark = run->mark;
    int saved_errno = run->saved_errno;
    kernlift_run_release(run);
    int is_done = run->holds_device && kernlift_leave_device(run);
    kernlift_learn(run);
    KERNLIFT_SET(run->task.entry->was_on_device, is_done);
    if (run->region)
        kernlift_settle_call(run, is_done);
    if (!is_done && !run->is_empty && mark->program->needs & KERNLIFT_NEEDS_A_DEVICE)
        kernlift_run_without_device(mark, kernlift_string(&run->task.reason));
    if (!is_done && kernlift_global.stats_file)
        KERNLIFT_ADD(run->task.entry->host_calls, 1);
    if (is_done)
        KERNLIFT_LOG("%s (%s) ran on the device%s", mark->name, mark->place,
                     run->ledger.is_in_place ? ", in place" : "");
    else if (kernlift_global.logs ||
             (run->task.is_troubled && !__atomic_exchange_n(&kernlift_global.has_warned, 1, __ATOMIC_RELAXED)))
        kernlift_say("%s (%s) runs on the host: %s", mark->name, mark->place, kernlift_string(&run->task.reason));
#ifdef KERNLIFT_VERIFY
    is_done &= !run->trial;
    if (run->trial)
        run->trial->host_start = kernlift_now_ms();
    else
#endif
        kernlift_free_run(run);
    *kernlift_errno() = saved_errno;
    return is_done;
}
