/* Prints a JSON line for each device. The runtime comes before this text, so the order and the choice are its own. */

static void print_device(const kernlift_candidate *candidate, int is_chosen)
{
    kernlift_handle device = candidate->device;
    kernlift_text line = {0}, platform = {0}, version = {0};
    kernlift_describe(&platform, KERNLIFT_CL(GetPlatformInfo), candidate->platform, KERNLIFT_CL_PLATFORM_NAME);
    kernlift_describe(&version, KERNLIFT_CL(GetDeviceInfo), device, KERNLIFT_CL_DEVICE_VERSION);
    const char *kind = candidate->type & KERNLIFT_CL_TYPE_GPU   ? "gpu"
                       : candidate->type & KERNLIFT_CL_TYPE_CPU ? "cpu"
                                                                : "other";
    kernlift_print(&line, "{");
    kernlift_json_string(&line, "name", kernlift_string(&candidate->name));
    kernlift_json_string(&line, "platform", kernlift_string(&platform));
    kernlift_json_string(&line, "version", kernlift_string(&version));
    kernlift_json_string(&line, "kind", kind);
    kernlift_print(&line, ", \"compute_units\": %ld, \"memory_bytes\": %ld, \"double\": %s, \"chosen\": %s}\n",
                   kernlift_device_number(device, KERNLIFT_CL_DEVICE_MAX_COMPUTE_UNITS),
                   kernlift_device_number(device, KERNLIFT_CL_DEVICE_GLOBAL_MEM_SIZE),
                   kernlift_abilities(device) & KERNLIFT_NEEDS_DOUBLE ? "true" : "false", is_chosen ? "true" : "false");
    kernlift_global.libc.write(1, line.at, (kernlift_size_t)line.count);
}

int main(void)
{
    kernlift_task task = {0};
    kernlift_candidates list = {0};
    if (!kernlift_start_process())
        return 1;
    if (kernlift_load_driver(&task)) {
        int has_choice = kernlift_choose_device(&task);
        kernlift_list_candidates(&list, kernlift_setting("KERNLIFT_PLATFORM"));
        for (int i = 0; i < list.count; i++)
            print_device(&list.at[i], has_choice && list.at[i].device == kernlift_the_device.handle);
    }
    if (task.has_failed)
        kernlift_say("%s", kernlift_string(&task.reason));
    return 0;
}
