/* Under KERNLIFT_VERIFY: keeps a call's device results until the original has run, and reports how they compare. */
#include "region.h"

#ifdef KERNLIFT_VERIFY

/* Calls take turns from their start to their comparison, since each may change what another compares. The count of
 * turns is odd during one. */
static int kernlift_turn, kernlift_turns_are_abandoned, kernlift_will_report;
static __thread kernlift_trial *kernlift_latest_trial;
/* Under KERNLIFT_TUNE, most calls commit as in any other build. */
static __thread int kernlift_skips_trials;

/* The original may wait for a thread that makes a marked call, or never come back. So the wait has an end. */
KERNLIFT_LOCAL void kernlift_take_turn(void)
{
    enum { patience_ms = 10000 };
    kernlift_int seen = 0;
    for (double since = 0; !KERNLIFT_GET(kernlift_turns_are_abandoned); kernlift_global.libc.usleep(100)) {
        int turn = KERNLIFT_GET(kernlift_turn);
        if (!(turn & 1) &&
            __atomic_compare_exchange_n(&kernlift_turn, &turn, turn | 1, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return;
        if (turn != seen) {
            seen = turn;
            since = kernlift_now_ms();
        } else if (kernlift_now_ms() - since > patience_ms) {
            KERNLIFT_SET(kernlift_turns_are_abandoned, 1);
        }
    }
}

KERNLIFT_LOCAL void kernlift_report(const kernlift_entry *entry)
{
    const char *path = kernlift_setting("KERNLIFT_VERIFY_REPORT");
    kernlift_verdict *verdict = entry->verification;
    kernlift_text line = {0};
    if (!verdict || verdict->device_calls + verdict->host_calls == 0)
        return;
    kernlift_print(&line, "{\"version\": 1");
    kernlift_json_string(&line, "mark", entry->name);
    kernlift_json_string(&line, "place", entry->place);
    kernlift_json_string(&line, "device", kernlift_global.device_name ? kernlift_global.device_name : "");
    kernlift_print(&line, ", \"device_calls\": %ld, \"host_calls\": %ld", verdict->device_calls, verdict->host_calls);
    kernlift_json_string(&line, "host_reason", verdict->host_reason.count ? verdict->host_reason.at : 0);
    kernlift_json_real(&line, "host_ms", verdict->host_ms);
    kernlift_json_real(&line, "device_ms", verdict->device_ms);
    kernlift_json_real(&line, "worst_error", verdict->worst_error);
    kernlift_json_real(&line, "tolerance", verdict->tolerance);
    kernlift_print(&line, ", \"mismatches\": %ld, \"first_mismatch\": %s}\n", verdict->mismatches,
                   verdict->first_mismatch.count ? verdict->first_mismatch.at : "null");
    if (!path)
        kernlift_global.libc.write(2, line.at, (kernlift_size_t)line.count);
    else if (!kernlift_write_stream(kernlift_global.libc.fopen(path, "a"), &line))
        kernlift_say("cannot write the verification report to %s", path);
    kernlift_free(line.at);
    kernlift_free(verdict->host_reason.at);
    kernlift_free(verdict->first_mismatch.at);
    *verdict = (kernlift_verdict){.calls_ever = verdict->calls_ever, .has_ever_differed = verdict->has_ever_differed};
}

KERNLIFT_LOCAL void kernlift_report_all(void)
{
    if (KERNLIFT_GET(kernlift_global.has_ended))
        return;
    kernlift_mutex_lock(&kernlift_global.device_lock);
    for (const kernlift_entry *entry = kernlift_global.entries; entry; entry = entry->next)
        kernlift_report(entry);
    kernlift_mutex_unlock(&kernlift_global.device_lock);
}

KERNLIFT_INTERNAL void kernlift_open_trial(kernlift_run *run)
{
    if (kernlift_skips_trials || !(run->trial = kernlift_allocate(KERNLIFT_SIZEOF(*run->trial))))
        return;
    if (!kernlift_latest_trial)
        kernlift_take_turn();
    if (!__atomic_exchange_n(&kernlift_will_report, 1, __ATOMIC_RELAXED))
        kernlift_atexit(kernlift_report_all);
    /* A simulator is too slow for all calls of a program. */
    if (run->task.entry->device_calls >= 3 && kernlift_setting("KERNLIFT_VERIFY_FIRST_CALLS"))
        kernlift_decline(&run->task, "its first calls are enough");
    run->trial->run = run;
    run->trial->outer = kernlift_latest_trial;
    kernlift_latest_trial = run->trial;
}

KERNLIFT_INTERNAL void kernlift_record_write(kernlift_run *run, kernlift_record record)
{
    kernlift_trial *trial = run->trial;
    for (kernlift_range rest = record.range;
         trial && run->is_real && kernlift_next_out(&trial->recorded, &rest, &record.range);) {
        (void)KERNLIFT_PUSH(trial->records, record);
        kernlift_add(&trial->recorded, record.range);
    }
}

/* Each starts as the host's memory is now, and each transfer lies within one. */
KERNLIFT_LOCAL int kernlift_make_shadows(kernlift_run *run)
{
    kernlift_trial *trial = run->trial;
    kernlift_set ranges = {0};
    for (kernlift_int i = 0; i < trial->recorded.count; i++)
        kernlift_add_near(&ranges, trial->recorded.at[i], KERNLIFT_NEAR);
    for (kernlift_int i = 0; i < run->ledger.boxes.count; i++)
        kernlift_add_near(&ranges, run->ledger.boxes.at[i].span, KERNLIFT_NEAR);
    for (kernlift_int i = 0; i < ranges.count; i++) {
        kernlift_shadow shadow = {ranges.at[i], kernlift_allocate(kernlift_bytes(ranges.at[i]))};
        if (!shadow.bytes || !KERNLIFT_PUSH(trial->shadows, shadow)) {
            kernlift_free(shadow.bytes);
            break;
        }
        for (kernlift_range rest = shadow.range, piece; kernlift_next_in(&trial->recorded, &rest, &piece);)
            kernlift_move(shadow.bytes + (piece.first - shadow.range.first), (char *)piece.first,
                          kernlift_bytes(piece));
    }
    kernlift_free(ranges.at);
    return kernlift_is_going(&run->task);
}

KERNLIFT_INTERNAL int kernlift_set_results_aside(kernlift_run *run)
{
    kernlift_trial *trial = run->trial;
    int has_begun;
    double start = kernlift_now_ms();
    if (!kernlift_make_shadows(run))
        return 0;
#ifndef KERNLIFT_TUNE
    if (run->ledger.is_resident)
        kernlift_weave_veils(run);
#endif
    trial->device_ms -= kernlift_now_ms() - start;
    trial->has_results = kernlift_download(&run->ledger, KERNLIFT_EVERYWHERE, &trial->shadows, &has_begun);
    trial->device_ms += kernlift_now_ms() - kernlift_global.build_ms;
    return trial->has_results;
}

/* The first calls are reported at once, and later ones ever more rarely, in case the program never exits cleanly. */
KERNLIFT_LOCAL void kernlift_judge(const kernlift_trial *trial, double host_ms)
{
    const kernlift_task *task = &trial->run->task;
    if (!task->entry->verification &&
        !(task->entry->verification = kernlift_allocate(KERNLIFT_SIZEOF(kernlift_verdict))))
        return;
    kernlift_verdict *verdict = task->entry->verification;
    if (trial->has_results) {
        verdict->device_calls++;
        verdict->host_ms += host_ms;
        verdict->device_ms += trial->device_ms;
        kernlift_compare_results(trial, verdict);
    } else if (!verdict->host_calls++) {
        kernlift_print(&verdict->host_reason, "%s", kernlift_string(&task->reason));
    }
    if (trial->false_claim && !verdict->mismatches++) {
        kernlift_print(&verdict->first_mismatch, "{");
        kernlift_json_string(&verdict->first_mismatch, "array", trial->false_claim);
        kernlift_print(&verdict->first_mismatch,
                       ", \"index\": null, \"member\": \"\", \"host\": \"\", \"device\": \"\"}");
    }
    int is_first_difference = verdict->mismatches && !verdict->has_ever_differed;
    verdict->has_ever_differed |= is_first_difference;
    verdict->calls_ever++;
    if (is_first_difference || !(verdict->calls_ever & (verdict->calls_ever - 1)))
        kernlift_report(task->entry);
}

/* Ends this thread's latest trial, if it has one, and gives it. */
KERNLIFT_LOCAL kernlift_trial *kernlift_close_trial(void)
{
    kernlift_trial *trial = kernlift_latest_trial;
    if (trial && !(kernlift_latest_trial = trial->outer))
        KERNLIFT_SET(kernlift_turn, ((KERNLIFT_GET(kernlift_turn) | 1) + 1) & 0xFFFFFF);
    return trial;
}

KERNLIFT_LOCAL void kernlift_free_trial(kernlift_trial *trial)
{
    for (kernlift_int i = 0; i < trial->shadows.count; i++)
        kernlift_free(trial->shadows.at[i].bytes);
    kernlift_free(trial->shadows.at);
    kernlift_free(trial->records.at);
    kernlift_free(trial->recorded.at);
    kernlift_free_run(trial->run);
    kernlift_free(trial);
}

KERNLIFT_ENTRY void kernlift_run_compare(void)
{
    kernlift_trial *trial = kernlift_latest_trial;
    if (!trial || KERNLIFT_GET(kernlift_global.has_ended))
        return;
    int saved_errno = *kernlift_errno();
    double host_ms = kernlift_now_ms() - trial->host_start;
    kernlift_mutex_lock(&kernlift_global.device_lock);
    kernlift_judge(trial, host_ms);
    if (trial->has_results && trial->run->region && kernlift_here.region)
        kernlift_refresh(trial->run);
    kernlift_mutex_unlock(&kernlift_global.device_lock);
    if (trial->run->region && kernlift_here.region)
        kernlift_lower_veils(kernlift_here.region, trial);
    kernlift_free_trial(kernlift_close_trial());
    *kernlift_errno() = saved_errno;
}

#endif
