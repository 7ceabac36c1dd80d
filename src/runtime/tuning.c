/* The tuning file: where it is, and which of its lines is for a call. */
#include "run.h"

/* Shared by all copies of the runtime. The text is set once, before any call; the list is used under the device lock.
 */
KERNLIFT_SHARED kernlift_tuning kernlift_the_tuning = {0};

#define KERNLIFT_TUNING_FILE "kernlift.tuning"

/* Beside the executable, or in a folder above it. There it may not be this program's, so it must be the user's own. */
KERNLIFT_LOCAL int kernlift_find_tuning(kernlift_text *path, kernlift_text *file)
{
    kernlift_executable_folder(path);
    for (kernlift_int end = path->count, own = end; end > 0; end--) {
        if (path->at[end - 1] != '/')
            continue;
        path->count = end;
        kernlift_print(path, KERNLIFT_TUNING_FILE);
        if (kernlift_global.libc.access(path->at, 0) != 0)
            continue;
        if (kernlift_read_file(path->at, end < own, file))
            return 1;
        KERNLIFT_LOG("not using %s: it is unreadable, or another user can write it", path->at);
        file->count = 0;
    }
    return 0;
}

KERNLIFT_INTERNAL void kernlift_read_tuning(void)
{
    const char *named = kernlift_setting("KERNLIFT_TUNING");
    kernlift_text path = {0}, *file = &kernlift_the_tuning.file;
    if (named ? !kernlift_same(named, "off") : !kernlift_global.is_privileged && kernlift_find_tuning(&path, file)) {
        const char *text = !named || kernlift_read_file(named, 0, file) ? kernlift_skip_bom(kernlift_string(file)) : "";
        const char *body = text + __builtin_strcspn(text, "\r\n"), *name = named ? named : path.at;
        if (kernlift_spells(text, body, "kernlift tuning 1") || kernlift_spells(text, body, "kernlift tuning 2")) {
            kernlift_the_tuning.body = body;
            KERNLIFT_LOG("sizes come from %s", name);
        } else {
            kernlift_say("ignoring %s: it is not a readable file that starts with `kernlift tuning 2`", name);
        }
    }
    kernlift_free(path.at);
}

KERNLIFT_LOCAL int kernlift_parse_figure(const char **cursor, const char *label, double *figure)
{
    if (__builtin_strncmp(*cursor, label, (kernlift_size_t)kernlift_length(label)) != 0)
        return 0;
    *cursor += kernlift_length(label);
    return (*figure = (double)kernlift_parse_count(cursor)) >= 0;
}

KERNLIFT_INTERNAL int kernlift_parse_call(const char *line, kernlift_tuned *tuned)
{
    const char *cursor = tuned->mark = line + kernlift_length(KERNLIFT_CALL_LINE);
    cursor = tuned->mark_end = cursor + __builtin_strcspn(cursor, " \r\n");
    if (!kernlift_parse_figure(&cursor, " work=", &tuned->shape.work) ||
        !kernlift_parse_figure(&cursor, " read=", &tuned->shape.read) ||
        !kernlift_parse_figure(&cursor, " written=", &tuned->shape.written) || *cursor != ':')
        return 0;
    tuned->entries = cursor + 1;
    return 1;
}

KERNLIFT_INTERNAL void kernlift_note_shape(kernlift_run *run)
{
    kernlift_shape *shape = &run->tally.shape;
    double bytes[2] = {0, 0};
    /* What a probe finds is known to some rehearsals only. */
    for (kernlift_int i = 0; i < run->nest.array_count; i++) {
        const kernlift_window *window = &run->nest.windows.at[i];
        if (!window->array->probed_how && !window->array->table && !kernlift_is_empty(window->range))
            bytes[window->is_written != 0] += (double)kernlift_bytes(window->range);
    }
    shape->work += run->nest.work;
    shape->read = kernlift_greater(shape->read, bytes[0]);
    shape->written = kernlift_greater(shape->written, bytes[1]);
}

KERNLIFT_LOCAL double kernlift_ratio(double a, double b) { return a > b ? (a + 1) / (b + 1) : (b + 1) / (a + 1); }

KERNLIFT_INTERNAL void kernlift_choose_tuned(kernlift_run *run, kernlift_shape shape)
{
    const kernlift_tuned *nearest = 0;
    double least = 4;
    run->forecast.shape = shape;
    for (kernlift_int i = 0; i < kernlift_the_tuning.calls.count; i++) {
        const kernlift_tuned *each = &kernlift_the_tuning.calls.at[i];
        double bytes = kernlift_greater(kernlift_ratio(shape.read, each->shape.read),
                                        kernlift_ratio(shape.written, each->shape.written));
        double distance = kernlift_greater(bytes, kernlift_ratio(shape.work, each->shape.work));
        if (distance <= least && kernlift_spells(each->mark, each->mark_end, run->mark->name)) {
            nearest = each;
            least = distance;
        }
    }
    run->sizes = run->task.sizes = nearest ? &nearest->sizes : &kernlift_the_device.sizes;
    if (nearest)
        KERNLIFT_LOG("%s: tuned with%.*s", run->mark->name, (int)__builtin_strcspn(nearest->entries, "\r\n"),
                     nearest->entries);
}
