/* Under KERNLIFT_TUNE: offers each call to `kernlift tune`, which may have it repeated with other sizes. Nothing is
 * committed meanwhile, and each attempt's results are compared with those of the first.
 *
 * The folder KERNLIFT_TUNER holds two pipes. The program writes lines of JSON to `said`, and reads from `told`:
 *
 *     go, stop      run the call as usual; end the program
 *     hold          list the sizes, and wait for attempts
 *     try SIZES     make one, and time its launches
 *     send SIZES    make one, and time all of it */
#include "region.h"

#if defined(KERNLIFT_TUNE) && defined(KERNLIFT_VERIFY)

typedef struct kernlift_session {
    const kernlift_call *call; /* null between sessions */
    char order[1024];
    kernlift_trial *reference;
    kernlift_sizes usual, *tried;
    const char *stats_file;
    double earlier_ms;
} kernlift_session;

static __thread kernlift_session kernlift_the_session;

/* Sets `path` to a name in the tuner's folder. */
#define KERNLIFT_IN_TUNER(path, name)                                                                                  \
    (kernlift_print(&(path), "%s/%s", kernlift_setting("KERNLIFT_TUNER"), name), (path).at)

KERNLIFT_LOCAL int kernlift_is_order(const char *word)
{
    return __builtin_strncmp(kernlift_the_session.order, word, (kernlift_size_t)kernlift_length(word)) == 0;
}

/* Frees the line, and waits for the next order. */
KERNLIFT_LOCAL void kernlift_ask_tuner(kernlift_text *line)
{
    const kernlift_libc *libc = &kernlift_global.libc;
    char *order = kernlift_the_session.order, *last = order + sizeof kernlift_the_session.order - 1;
    kernlift_text said = {0}, told = {0};
    kernlift_print(line, "\n");
    void *pipe = libc->fopen(KERNLIFT_IN_TUNER(told, "told"), "r");
    if (!pipe || !kernlift_write_stream(libc->fopen(KERNLIFT_IN_TUNER(said, "said"), "a"), line))
        kernlift_stop();
    while (order < last && libc->read(libc->fileno(pipe), order, 1) == 1 && *order != '\n')
        order++;
    *order = 0;
    libc->fclose(pipe);
    kernlift_free(said.at);
    kernlift_free(told.at);
    kernlift_free(line->at);
}

/* One call of all threads and processes talks to the tuner at a time. The others run as usual. */
KERNLIFT_LOCAL int kernlift_hold_tuner(int holds)
{
    kernlift_text path = {0};
    const char *lock = KERNLIFT_IN_TUNER(path, "busy");
    int status = holds ? kernlift_global.libc.mkdir(lock, 0700) : kernlift_global.libc.remove(lock);
    kernlift_free(path.at);
    return status == 0;
}

KERNLIFT_LOCAL long kernlift_figure(double value) { return value < 999999999999999 ? (long)value : 999999999999999; }

/* Whether the tuner wants attempts at this call. */
KERNLIFT_LOCAL int kernlift_offer(const kernlift_run *run)
{
    const kernlift_shape shape = run->forecast.shape;
    kernlift_text line = {0}, sizes = {0};
    if (!kernlift_hold_tuner(1))
        return 0;
    kernlift_print(&line, "{\"offer\": {");
    kernlift_json_string(&line, "mark", run->mark->name);
    kernlift_json_string(&line, "device", kernlift_global.device_name);
    kernlift_print(&line, ", \"is_cpu\": %s, \"work\": %ld, \"read\": %ld, \"written\": %ld}}",
                   run->sizes->is_cpu ? "true" : "false", kernlift_figure(shape.work), kernlift_figure(shape.read),
                   kernlift_figure(shape.written));
    kernlift_ask_tuner(&line);
    if (kernlift_is_order("hold")) {
        kernlift_print(&sizes, "{\"sizes\": ");
        kernlift_list_sizes(&sizes, run->sizes);
        kernlift_print(&sizes, "}");
        kernlift_ask_tuner(&sizes);
    }
    if (kernlift_is_order("try") || kernlift_is_order("send"))
        return 1;
    kernlift_hold_tuner(0);
    if (kernlift_is_order("stop"))
        kernlift_stop();
    return 0;
}

/* Pinned memory is cut to the sizes. */
KERNLIFT_LOCAL void kernlift_set_device_sizes(const kernlift_sizes *sizes)
{
    if (sizes->copy_chunk_kb != kernlift_the_device.sizes.copy_chunk_kb ||
        sizes->copy_threads != kernlift_the_device.sizes.copy_threads)
        kernlift_dismiss_porters();
    kernlift_the_device.sizes = *sizes;
}

KERNLIFT_LOCAL double kernlift_launches_ms(const kernlift_entry *entry)
{
    return entry->kernel_ms + (double)entry->launches * (double)kernlift_the_device.sizes.launch_ns * 1e-6;
}

KERNLIFT_LOCAL void kernlift_begin_candidate(kernlift_session *session, kernlift_entry *entry)
{
    kernlift_device *device = &kernlift_the_device;
    kernlift_task task = {.entry = entry};
    /* A kernel knows its sizes by their address, so those of earlier candidates stay allocated. */
    if (!(session->tried = kernlift_allocate(KERNLIFT_SIZEOF(*session->tried))))
        kernlift_stop();
    *session->tried = session->usual;
    kernlift_apply_entries(session->tried, session->order + __builtin_strcspn(session->order, " "));
    kernlift_mutex_lock(&kernlift_global.device_lock);
    kernlift_set_device_sizes(kernlift_is_order("send") ? session->tried : &session->usual);
    /* An element that a candidate fails to write must not hold an earlier attempt's result. */
    for (kernlift_int i = 0; i < device->pool.count; i++)
        kernlift_driver_clear(device->queue, device->pool.at[i].buffer, device->pool.at[i].bytes & -4);
    kernlift_finish(&task);
    /* Statistics make transfers wait for each other. */
    kernlift_global.stats_file = kernlift_is_order("send") ? 0 : session->stats_file;
    session->earlier_ms = kernlift_launches_ms(entry);
    kernlift_mutex_unlock(&kernlift_global.device_lock);
    kernlift_free(task.reason.at);
}

/* Exchanges a trial's results with the program's memory. */
KERNLIFT_LOCAL void kernlift_swap_results(const kernlift_trial *trial)
{
    char held[4096];
    for (kernlift_int i = 0; i < trial->recorded.count; i++) {
        kernlift_range range = trial->recorded.at[i];
        kernlift_int shift = kernlift_shift(&trial->shadows, range.first);
        for (kernlift_int at = range.first, bytes; at < range.end; at += bytes) {
            bytes = kernlift_min(KERNLIFT_SIZEOF(held), range.end - at);
            /* Memory that may be written need not be writable. */
            if (__builtin_memcmp((char *)at, (char *)(at + shift), (kernlift_size_t)bytes) == 0)
                continue;
            kernlift_move(held, (char *)at, bytes);
            kernlift_move((char *)at, (char *)(at + shift), bytes);
            kernlift_move((char *)(at + shift), held, bytes);
        }
    }
}

KERNLIFT_LOCAL int kernlift_matches_reference(const kernlift_trial *trial, const kernlift_trial *reference)
{
    kernlift_verdict verdict = {0};
    kernlift_swap_results(reference);
    kernlift_compare_results(trial, &verdict);
    kernlift_swap_results(reference);
    kernlift_free(verdict.first_mismatch.at);
    return !verdict.mismatches && !kernlift_total_out(&reference->recorded, &trial->recorded);
}

/* Reports the attempt, and waits for the next order. */
KERNLIFT_LOCAL void kernlift_end_candidate(kernlift_session *session, kernlift_call *call)
{
    kernlift_run *run = call->state;
    kernlift_text line = {0};
    kernlift_commit(call);
    kernlift_trial *trial = kernlift_close_trial();
    if (!trial)
        kernlift_stop();
    kernlift_mutex_lock(&kernlift_global.device_lock);
    kernlift_finish(&run->task);
    double launches_ms = kernlift_launches_ms(run->task.entry) - session->earlier_ms;
    kernlift_mutex_unlock(&kernlift_global.device_lock);
    kernlift_print(&line, "{");
    if (!trial->has_results)
        kernlift_json_string(&line, "rejected", kernlift_string(&run->task.reason));
    else if (session->reference && !kernlift_matches_reference(trial, session->reference))
        kernlift_json_string(&line, "rejected", "the results differ from those of the first attempt");
    else
        kernlift_json_real(&line, "took", kernlift_is_order("send") ? trial->device_ms : launches_ms);
    kernlift_print(&line, "}");
    if (!session->reference && trial->has_results)
        session->reference = trial;
    else
        kernlift_free_trial(trial);
    kernlift_ask_tuner(&line);
}

KERNLIFT_LOCAL void kernlift_end_session(kernlift_session *session)
{
    kernlift_mutex_lock(&kernlift_global.device_lock);
    kernlift_set_device_sizes(&session->usual);
    kernlift_global.stats_file = session->stats_file;
    kernlift_mutex_unlock(&kernlift_global.device_lock);
    if (session->reference)
        kernlift_free_trial(session->reference);
    session->reference = 0;
    session->call = 0;
    kernlift_hold_tuner(0);
}

KERNLIFT_ENTRY int kernlift_tuning_attempt(kernlift_call *call)
{
    kernlift_session *session = &kernlift_the_session;
    for (;; kernlift_begin(call, call->mark)) {
        kernlift_skips_trials = session->call != call;
        int has_another = kernlift_attempt(call);
        kernlift_run *run = call->state;
        if (!run || (has_another && !run->is_real))
            return has_another;
        kernlift_entry *entry = run->task.entry;
        if (session->call == call && has_another) {
            run->sizes = run->task.sizes = session->tried;
            return 1;
        }
        if (session->call == call) {
            kernlift_end_candidate(session, call);
        } else if (has_another && kernlift_offer(run)) {
            session->call = call;
            session->usual = kernlift_the_device.sizes;
            session->stats_file = kernlift_global.stats_file;
            kernlift_decline(&run->task, "the tuner repeats it");
            kernlift_commit(call);
        } else {
            return has_another;
        }
        if (kernlift_is_order("go"))
            kernlift_end_session(session);
        else
            kernlift_begin_candidate(session, entry);
    }
}

/* For the launchers, which follow. They leave out the tests of the user's claims, which would count in the times. */
#define kernlift_attempt kernlift_tuning_attempt
#define kernlift_verifying() 0

#endif
