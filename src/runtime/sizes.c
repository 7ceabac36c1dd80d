/* The named sizes, and the user's overrides. */
#include "run.h"

typedef struct kernlift_size_row {
    const char *name;
    kernlift_int offset, usual[2], least, most;
} kernlift_size_row;

#define KERNLIFT_SIZE_ROW(name, gpu, cpu, least, most)                                                                 \
    {#name, __builtin_offsetof(kernlift_sizes, name), {gpu, cpu}, least, most},
static const kernlift_size_row kernlift_size_rows[] = {KERNLIFT_SIZE_TABLE(KERNLIFT_SIZE_ROW){0, 0, {0, 0}, 0, 0}};

KERNLIFT_LOCAL void kernlift_put_size(kernlift_sizes *sizes, const kernlift_size_row *row, kernlift_int value)
{
    __builtin_memcpy((char *)sizes + row->offset, &value, sizeof value);
}

KERNLIFT_INTERNAL void kernlift_default_sizes(kernlift_sizes *sizes, int is_cpu)
{
    for (const kernlift_size_row *row = kernlift_size_rows; row->name; row++)
        kernlift_put_size(sizes, row, row->usual[is_cpu]);
    sizes->is_cpu = is_cpu;
    sizes->units = is_cpu ? kernlift_global.cores : 128;
    if (is_cpu) {
        sizes->parallel_items = kernlift_global.cores;
        /* Each launch wakes every core, and a start-up also loads the GPU's driver. */
        sizes->launch_ns = kernlift_max(sizes->launch_ns, 5000 * kernlift_global.cores);
        sizes->wait_ns = kernlift_max(sizes->wait_ns, sizes->launch_ns);
        sizes->startup_us *= 1 + kernlift_global.has_gpu_node;
    }
    if (kernlift_global.has_server_cores) {
        sizes->host_op_ps = 250;
        sizes->host_cache_mb_s = 24000;
    }
    const char *cache = kernlift_setting("KERNLIFT_CACHE");
    if (cache && kernlift_same(cache, "off"))
        sizes->startup_us += is_cpu ? 800000 : 300000;
}

KERNLIFT_INTERNAL kernlift_int kernlift_size_named(const kernlift_sizes *sizes, const char *name)
{
    kernlift_int value = 0;
    for (const kernlift_size_row *row = kernlift_size_rows; row->name; row++)
        if (*row->name == *name && kernlift_same(row->name, name))
            __builtin_memcpy(&value, (const char *)sizes + row->offset, sizeof value);
    return value;
}

KERNLIFT_INTERNAL int kernlift_spells(const char *start, const char *end, const char *word)
{
    return word && kernlift_length(word) == end - start &&
           __builtin_memcmp(start, word, (kernlift_size_t)(end - start)) == 0;
}

/* `entry` is NAME=VALUE or KERNEL.NAME=VALUE, and each applies only when `kernel` is null, or that one. */
KERNLIFT_LOCAL int kernlift_apply_size(kernlift_sizes *sizes, const char *entry, const char *end, const char *kernel)
{
    const char *name = entry, *equals = entry;
    for (; equals < end && *equals != '='; equals++)
        if (*equals == '.')
            name = equals + 1;
    const char *digits = equals + (equals < end);
    kernlift_int value = kernlift_parse_count(&digits);
    for (const kernlift_size_row *row = kernlift_size_rows; row->name; row++) {
        if (!kernlift_spells(name, equals, row->name) || digits != end || value < row->least || value > row->most)
            continue;
        if (name == entry ? !kernel : kernlift_spells(entry, name - 1, kernel))
            kernlift_put_size(sizes, row, value);
        return 1;
    }
    return 0;
}

/* Without a device, this is the first reading, which says what is wrong. */
KERNLIFT_LOCAL void kernlift_apply_line(kernlift_sizes *sizes, const char *text, const char *device, const char *kernel)
{
    for (const char *end; *(text += __builtin_strspn(text, ", \t")) && !__builtin_strchr("#\r\n", *text); text = end) {
        end = text + __builtin_strcspn(text, ", \t\r\n");
        if (!kernlift_apply_size(sizes, text, end, kernel) && !device)
            kernlift_say("ignoring `%.*s`: it is not a known size with a value in its range", (int)(end - text), text);
    }
}

KERNLIFT_INTERNAL void kernlift_apply_entries(kernlift_sizes *sizes, const char *entries)
{
    kernlift_apply_line(sizes, entries, "", 0);
}

KERNLIFT_LOCAL void kernlift_apply_sizes(kernlift_sizes *sizes, const char *text, const char *device,
                                         const char *kernel)
{
    kernlift_sizes unused, *target = sizes;
    for (const char *end; text && *(text += __builtin_strspn(text, " \t\r\n")); text = end) {
        kernlift_tuned call;
        int is_call = __builtin_strncmp(text, KERNLIFT_CALL_LINE, sizeof KERNLIFT_CALL_LINE - 1) == 0;
        end = text + __builtin_strcspn(text, "\r\n");
        if (*text == '[')
            target = end[-1] == ']' && kernlift_spells(text + 1, end - 1, device) ? sizes : &unused;
        else if (!is_call || !kernlift_parse_call(text, &call))
            kernlift_apply_line(is_call ? &unused : target, text, device, kernel);
        else if (!device)
            kernlift_apply_line(&unused, call.entries, 0, 0);
        else if (target == sizes && !kernel)
            (void)KERNLIFT_PUSH(kernlift_the_tuning.calls, call);
    }
}

KERNLIFT_INTERNAL void kernlift_override_sizes(kernlift_sizes *sizes, const char *device, const char *kernel)
{
    if (!device)
        kernlift_read_tuning();
    if (!kernel)
        kernlift_the_tuning.calls.count = 0;
    kernlift_apply_sizes(sizes, kernlift_the_tuning.body, device, kernel);
    kernlift_apply_sizes(sizes, kernlift_setting("KERNLIFT_SIZES"), device, kernel);
}

KERNLIFT_INTERNAL void kernlift_settle_calls(const kernlift_sizes *sizes)
{
    const char *overrides = kernlift_setting("KERNLIFT_SIZES");
    for (kernlift_int i = 0; i < kernlift_the_tuning.calls.count; i++) {
        kernlift_tuned *call = &kernlift_the_tuning.calls.at[i];
        call->sizes = *sizes;
        kernlift_apply_entries(&call->sizes, call->entries);
        kernlift_apply_entries(&call->sizes, overrides ? overrides : "");
        call->sizes.share_memory = sizes->share_memory;
    }
}

#define KERNLIFT_POSITION(name) (__builtin_offsetof(kernlift_sizes, name) / sizeof(kernlift_int))

KERNLIFT_INTERNAL void kernlift_list_sizes(kernlift_text *json, const kernlift_sizes *sizes)
{
    /* The table starts with the sizes of launches, and has those of transfers before those of the estimate. */
    enum {
        launch = KERNLIFT_POSITION(share_memory),
        transfer = KERNLIFT_POSITION(piece_kb),
        all = KERNLIFT_POSITION(host_op_ps)
    };
    for (int i = 0; i < all; i = i + 1 == launch ? transfer : i + 1) {
        const kernlift_size_row *row = &kernlift_size_rows[i];
        kernlift_print(json,
                       "%s{\"name\": \"%s\", \"is_transfer\": %s, \"value\": %ld, \"least\": %ld, \"most\": %ld}",
                       i ? ", " : "[", row->name, i < launch ? "false" : "true", kernlift_size_named(sizes, row->name),
                       row->least, row->most);
    }
    kernlift_print(json, "]");
}

/* Shared by all copies of the runtime. The text is set once, before any call;
 * the list is used under the device lock. */
KERNLIFT_SHARED kernlift_tuning kernlift_the_tuning = {0};

#define KERNLIFT_TUNING_FILE "kernlift.tuning"

/* Beside the executable, or in a folder above it. There it may not be this
 * program's, so it must be the user's own. */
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
            kernlift_say("ignoring %s: it is not a readable file that starts with "
                         "`kernlift tuning 2`",
                         name);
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
