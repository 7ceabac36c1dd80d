/* Prints a JSON line for each device. The runtime comes before this text, so the order and the choice are its own. */

static void print_device(const kernlift_candidate *device, int is_chosen)
{
    kernlift_text line = {0};
    kernlift_print(&line, "{");
    kernlift_json_string(&line, "name", device->name);
    kernlift_json_string(&line, "platform", device->platform_name);
    kernlift_json_string(&line, "version", device->version);
    kernlift_json_string(&line, "kind",
                         device->kind == KERNLIFT_GPU   ? "gpu"
                         : device->kind == KERNLIFT_CPU ? "cpu"
                                                        : "other");
    kernlift_print(&line, ", \"compute_units\": %ld, \"memory_bytes\": %ld, \"double\": %s, \"chosen\": %s}\n",
                   device->units, device->memory_bytes, device->abilities & KERNLIFT_NEEDS_DOUBLE ? "true" : "false",
                   is_chosen ? "true" : "false");
    kernlift_global.libc.write(1, line.at, (kernlift_size_t)line.count);
}

int main(void)
{
    kernlift_task task = {0};
    kernlift_candidates list = {0};
    if (!kernlift_start_process())
        return 1;
    const kernlift_candidate *chosen = kernlift_choose_device(&task, &list);
    for (int i = 0; i < list.count; i++)
        print_device(&list.at[i], &list.at[i] == chosen);
    if (task.has_failed)
        kernlift_say("%s", kernlift_string(&task.reason));
    return 0;
}
