/* The books of each mark, and the KERNLIFT_STATS file. */
#include "process.h"

/* The names are copied, since a library with marks may be unloaded before the program ends. */
KERNLIFT_LOCAL kernlift_entry *kernlift_new_entry(const kernlift_mark *mark)
{
    kernlift_int name_bytes = kernlift_length(mark->name) + 1, place_bytes = kernlift_length(mark->place) + 1;
    kernlift_entry *entry = kernlift_allocate(KERNLIFT_SIZEOF(*entry) + name_bytes + place_bytes);
    if (!entry)
        return 0;
    char *names = (char *)(entry + 1);
    kernlift_move(names, mark->name, name_bytes);
    kernlift_move(names + name_bytes, mark->place, place_bytes);
    entry->name = names;
    entry->place = names + name_bytes;
    return entry;
}

KERNLIFT_INTERNAL kernlift_entry *kernlift_entry_of(kernlift_mark *mark)
{
    kernlift_entry *entry = KERNLIFT_GET(mark->state), **link = &kernlift_global.entries;
    if (entry)
        return entry;
    kernlift_entry *fresh = kernlift_new_entry(mark);
    if (!fresh)
        return 0;
    while (!__atomic_compare_exchange_n(link, &entry, fresh, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        if (kernlift_same(entry->name, mark->name) && kernlift_same(entry->place, mark->place)) {
            kernlift_free(fresh);
            fresh = entry;
            break;
        }
        link = &entry->next;
        entry = 0;
    }
    KERNLIFT_SET(mark->state, fresh);
    return fresh;
}

KERNLIFT_INTERNAL void kernlift_write_stats(void)
{
    const kernlift_process *process = &kernlift_global;
    kernlift_text json = {0};
    if (!process->stats_file)
        return;
    kernlift_print(&json, "{\"version\": 1");
    kernlift_json_string(&json, "device", process->device_name);
    kernlift_json_real(&json, "startup_ms", process->startup_ms);
    kernlift_json_real(&json, "build_ms", process->build_ms);
    kernlift_print(&json, ",\n \"kernels\": [");
    for (const kernlift_entry *entry = process->entries; entry; entry = entry->next) {
        kernlift_print(&json, "\n  {");
        kernlift_json_string(&json, "name", entry->name);
        kernlift_json_string(&json, "place", entry->place);
        kernlift_print(&json,
                       ", \"device_calls\": %ld, \"host_calls\": %ld, \"launches\": %ld, \"max_work_items\": %ld"
                       ", \"bytes_to_device\": %ld, \"bytes_from_device\": %ld",
                       entry->device_calls, entry->host_calls, entry->launches, entry->max_work_items,
                       entry->bytes_to_device, entry->bytes_from_device);
        kernlift_print(&json, ", \"empty_calls\": %ld", entry->empty_calls);
        kernlift_json_real(&json, "kernel_ms", entry->kernel_ms);
        kernlift_json_real(&json, "transfer_ms", entry->transfer_ms);
        kernlift_print(&json, entry->next ? "}," : "}");
    }
    kernlift_print(&json, "]}\n");
    if (!kernlift_write_stream(process->libc.fopen(process->stats_file, "w"), &json))
        kernlift_say("cannot write the statistics to %s", process->stats_file);
    kernlift_free(json.at);
}
