/* The named sizes, and the user's overrides. */
#include "run.h"

typedef struct kernlift_size_row {
    const char *name;
    kernlift_int offset, usual[2], least, most;
} kernlift_size_row;

#define KERNLIFT_SIZE_ROW(name, gpu, cpu, least, most)                                                                 \
    {#name, __builtin_offsetof(kernlift_sizes, name), {gpu, cpu}, least, most},
#define KERNLIFT_SIZE_ROWS(table) {table(KERNLIFT_SIZE_ROW){0, 0, {0, 0}, 0, 0}}
static const kernlift_size_row kernlift_size_rows[] = KERNLIFT_SIZE_ROWS(KERNLIFT_SIZE_TABLE);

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

/* PoCL miscompiles some kernels whose work-items meet at barriers, and no size may change a result. */
KERNLIFT_LOCAL void kernlift_avoid_barriers(kernlift_sizes *sizes)
{
    if (sizes->barriers)
        return;
    sizes->team = sizes->lanes = 1;
    sizes->tile = sizes->pairs = sizes->sweeps = sizes->turn = 0;
}

KERNLIFT_INTERNAL void kernlift_apply_entries(kernlift_sizes *sizes, const char *entries)
{
    kernlift_apply_line(sizes, entries, "", 0);
    kernlift_avoid_barriers(sizes);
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
    kernlift_avoid_barriers(sizes);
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

KERNLIFT_LOCAL void kernlift_print_rows(kernlift_text *json, const kernlift_sizes *sizes, const kernlift_size_row *rows,
                                       const char *is_transfer)
{
    for (const kernlift_size_row *row = rows; row->name; row++)
        kernlift_print(json, "%s{\"name\": \"%s\", \"is_transfer\": %s, \"value\": %ld, \"least\": %ld, \"most\": %ld}",
                       row == rows ? "" : ", ", row->name, is_transfer, kernlift_size_named(sizes, row->name),
                       row->least, row->most);
}

KERNLIFT_INTERNAL void kernlift_list_sizes(kernlift_text *json, const kernlift_sizes *sizes)
{
    static const kernlift_size_row launches[] = KERNLIFT_SIZE_ROWS(KERNLIFT_LAUNCH_SIZES);
    static const kernlift_size_row transfers[] = KERNLIFT_SIZE_ROWS(KERNLIFT_TRANSFER_SIZES);
    kernlift_print(json, "[");
    kernlift_print_rows(json, sizes, launches, "false");
    kernlift_print(json, ", ");
    kernlift_print_rows(json, sizes, transfers, "true");
    kernlift_print(json, "]");
}
