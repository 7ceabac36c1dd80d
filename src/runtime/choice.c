/* Which device to use. */
#include "device.h"

enum { KERNLIFT_MOST_PLATFORMS = 16, KERNLIFT_MOST_DEVICES = 64 };

typedef struct kernlift_candidate {
    kernlift_handle platform, device;
    kernlift_int type, rank; /* rank 0: it cannot run the kernels */
    kernlift_text name;
} kernlift_candidate;

typedef struct kernlift_candidates {
    kernlift_candidate at[KERNLIFT_MOST_DEVICES];
    int count;
} kernlift_candidates;

/* Numbers of 4 and of 8 bytes read alike on a little-endian host. */
KERNLIFT_INTERNAL kernlift_int kernlift_device_number(kernlift_handle device, unsigned property)
{
    kernlift_int value = 0;
    return KERNLIFT_CL(GetDeviceInfo)(device, property, sizeof value, &value, 0) == 0 ? value : 0;
}

KERNLIFT_INTERNAL void kernlift_describe(kernlift_text *text, int (*query)(kernlift_handle, KERNLIFT_QUERY),
                                         kernlift_handle object, unsigned property)
{
    kernlift_size_t bytes = 0;
    char *value = query(object, property, 0, 0, &bytes) == 0 ? kernlift_allocate((kernlift_int)bytes + 1) : 0;
    if (value && query(object, property, bytes, value, 0) == 0)
        kernlift_print(text, "%s", value);
    kernlift_free(value);
}

/* A choice is an index if it is a number below `count`, and otherwise part of a name. */
KERNLIFT_LOCAL int kernlift_is_chosen(const char *choice, int index, int count, const kernlift_text *name)
{
    const char *end = choice;
    kernlift_int number = kernlift_parse_count(&end);
    if (!*end && number >= 0 && (number < count || end - choice < 3))
        return number == index;
    return kernlift_global.libc.strcasestr(kernlift_string(name), choice) != 0;
}

/* A GPU with memory of its own comes first, then another GPU, an accelerator, a CPU; among equals, the larger. */
KERNLIFT_LOCAL kernlift_int kernlift_rank(kernlift_handle device, kernlift_int type)
{
    if (!kernlift_device_number(device, KERNLIFT_CL_DEVICE_AVAILABLE) ||
        !kernlift_device_number(device, KERNLIFT_CL_DEVICE_COMPILER_AVAILABLE) ||
        !kernlift_device_number(device, KERNLIFT_CL_DEVICE_ENDIAN_LITTLE))
        return 0;
    kernlift_int kind = type & KERNLIFT_CL_TYPE_ACCELERATOR ? 2 : 1;
    if (type & KERNLIFT_CL_TYPE_GPU)
        kind = kernlift_device_number(device, KERNLIFT_CL_DEVICE_HOST_UNIFIED_MEMORY) ? 3 : 4;
    return (kind << 32) + kernlift_device_number(device, KERNLIFT_CL_DEVICE_MAX_COMPUTE_UNITS);
}

KERNLIFT_LOCAL void kernlift_list_devices(kernlift_candidates *list, kernlift_handle platform)
{
    kernlift_handle devices[KERNLIFT_MOST_DEVICES];
    unsigned count = 0;
    if (KERNLIFT_CL(GetDeviceIDs)(platform, 0xFFFFFFFF, KERNLIFT_MOST_DEVICES, devices, &count) != 0)
        return;
    for (unsigned i = 0; i < count && list->count < KERNLIFT_MOST_DEVICES; i++) {
        kernlift_candidate *candidate = &list->at[list->count++];
        kernlift_int type = kernlift_device_number(devices[i], KERNLIFT_CL_DEVICE_TYPE);
        *candidate = (kernlift_candidate){platform, devices[i], type, kernlift_rank(devices[i], type), {0}};
        kernlift_describe(&candidate->name, KERNLIFT_CL(GetDeviceInfo), devices[i], KERNLIFT_CL_DEVICE_NAME);
    }
}

KERNLIFT_LOCAL void kernlift_list_candidates(kernlift_candidates *list, const char *choice)
{
    kernlift_handle platforms[KERNLIFT_MOST_PLATFORMS];
    unsigned found = 0;
    if (KERNLIFT_CL(GetPlatformIDs)(KERNLIFT_MOST_PLATFORMS, platforms, &found) != 0)
        return;
    int count = (int)kernlift_min(found, KERNLIFT_MOST_PLATFORMS);
    for (int i = 0; i < count; i++) {
        kernlift_text name = {0};
        kernlift_describe(&name, KERNLIFT_CL(GetPlatformInfo), platforms[i], KERNLIFT_CL_PLATFORM_NAME);
        if (!choice || kernlift_is_chosen(choice, i, count, &name))
            kernlift_list_devices(list, platforms[i]);
        kernlift_free(name.at);
    }
}

/* Reads from the terminal, so that the program keeps its input; without one, it takes a single line of that. */
KERNLIFT_LOCAL const char *kernlift_ask(const kernlift_candidates *list, kernlift_text *answer)
{
    const kernlift_libc *libc = &kernlift_global.libc;
    void *terminal = libc->fopen("/dev/tty", "r");
    for (int i = 0; i < list->count; i++)
        kernlift_say("  %d: %s", i, kernlift_string(&list->at[i].name));
    kernlift_say("which device? (an index or part of a name; nothing for the best)");
    for (char c; libc->read(terminal ? libc->fileno(terminal) : 0, &c, 1) == 1 && c != '\n';)
        if (c != '\r')
            kernlift_append(answer, &c, 1);
    if (terminal)
        libc->fclose(terminal);
    return answer->at;
}

KERNLIFT_LOCAL int kernlift_fits(const kernlift_candidates *list, int index, const char *choice)
{
    if (kernlift_same(choice, "gpu") || kernlift_same(choice, "cpu"))
        return (list->at[index].type & (*choice == 'g' ? KERNLIFT_CL_TYPE_GPU : KERNLIFT_CL_TYPE_CPU)) != 0;
    return kernlift_is_chosen(choice, index, list->count, &list->at[index].name);
}

KERNLIFT_INTERNAL int kernlift_choose_device(kernlift_task *task)
{
    const char *platform = kernlift_setting("KERNLIFT_PLATFORM"), *choice = kernlift_setting("KERNLIFT_DEVICE");
    kernlift_candidates list = {0};
    kernlift_text answer = {0};
    kernlift_int best = 0;
    kernlift_list_candidates(&list, platform);
    if (choice && kernlift_same(choice, "ask"))
        choice = list.count ? kernlift_ask(&list, &answer) : 0;
    for (int i = 0; i < list.count; i++) {
        if (list.at[i].rank > best && (!choice || kernlift_fits(&list, i, choice))) {
            best = list.at[i].rank;
            kernlift_the_device.platform = list.at[i].platform;
            kernlift_the_device.handle = list.at[i].device;
        }
        kernlift_free(list.at[i].name.at);
    }
    if (!best)
        KERNLIFT_TROUBLE(task, "there is no OpenCL device%s%s%s%s", choice ? " for KERNLIFT_DEVICE=" : "",
                         choice ? choice : "", platform ? " on KERNLIFT_PLATFORM=" : "", platform ? platform : "");
    kernlift_free(answer.at);
    return best != 0;
}
