/* The named sizes, and the user's overrides. */
#include "process.h"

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
    if (is_cpu)
        sizes->parallel_items = kernlift_global.cores;
}

KERNLIFT_INTERNAL kernlift_int kernlift_size_named(const kernlift_sizes *sizes, const char *name)
{
    kernlift_int value = 0;
    for (const kernlift_size_row *row = kernlift_size_rows; row->name; row++)
        if (*row->name == *name && kernlift_same(row->name, name))
            __builtin_memcpy(&value, (const char *)sizes + row->offset, sizeof value);
    return value;
}

KERNLIFT_LOCAL int kernlift_spells(const char *start, const char *end, const char *word)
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

KERNLIFT_LOCAL void kernlift_apply_sizes(kernlift_sizes *sizes, const char *text, const char *device,
                                         const char *kernel)
{
    kernlift_sizes unused, *target = sizes;
    for (const char *end; *text; text = end + (*end != 0)) {
        int takes_line = *text == '#' || *text == '[';
        end = text + __builtin_strcspn(text, takes_line ? "\r\n" : ", \t\r\n");
        if (*text == '[')
            target = end[-1] == ']' && kernlift_spells(text + 1, end - 1, device) ? sizes : &unused;
        /* Without a device, this is the first reading. */
        else if (!takes_line && end > text && !kernlift_apply_size(target, text, end, kernel) && !device)
            kernlift_say("ignoring `%.*s`: it is not a known size with a value in its range", (int)(end - text), text);
    }
}

KERNLIFT_INTERNAL void kernlift_override_sizes(kernlift_sizes *sizes, const char *device, const char *kernel)
{
    const char *path = kernlift_setting("KERNLIFT_TUNING"), *overrides = kernlift_setting("KERNLIFT_SIZES");
    if (path) {
        kernlift_text file = {0};
        const char *text = kernlift_read_file(path, 0, &file) ? kernlift_skip_bom(kernlift_string(&file)) : "";
        const char *body = text + __builtin_strcspn(text, "\r\n");
        if (kernlift_spells(text, body, "kernlift tuning 1"))
            kernlift_apply_sizes(sizes, body, device, kernel);
        else if (!device)
            kernlift_say("ignoring %s: it is not a readable file that starts with `kernlift tuning 1`", path);
        kernlift_free(file.at);
    }
    if (overrides)
        kernlift_apply_sizes(sizes, overrides, device, kernel);
}
