/* Which device to use. */
#include "device.h"

/* A choice is an index if it is a number below `count`, and otherwise part of a name. */
KERNLIFT_LOCAL int kernlift_is_chosen(const char *choice, int index, int count, const char *name)
{
    const char *end = choice;
    kernlift_int number = kernlift_parse_count(&end);
    if (!*end && number >= 0 && (number < count || end - choice < 3))
        return number == index;
    return kernlift_global.libc.strcasestr(name, choice) != 0;
}

/* A GPU with memory of its own comes first, then another GPU, an accelerator, a CPU; among equals, the larger. */
KERNLIFT_LOCAL kernlift_int kernlift_rank(const kernlift_candidate *device)
{
    kernlift_int kind = device->kind + (device->kind == KERNLIFT_GPU && !device->is_unified);
    return (kind << 32) + device->units;
}

KERNLIFT_LOCAL int kernlift_is_chosen_platform(int index, int count, const char *name)
{
    const char *choice = kernlift_setting("KERNLIFT_PLATFORM");
    return !choice || kernlift_is_chosen(choice, index, count, name);
}

/* Reads from the terminal, so that the program keeps its input; without one, it takes a single line of that. */
KERNLIFT_LOCAL const char *kernlift_ask(const kernlift_candidates *list, kernlift_text *answer)
{
    const kernlift_libc *libc = &kernlift_global.libc;
    void *terminal = libc->fopen("/dev/tty", "r");
    for (int i = 0; i < list->count; i++)
        kernlift_say("  %d: %s", i, list->at[i].name);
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
        return list->at[index].kind == (*choice == 'g' ? KERNLIFT_GPU : KERNLIFT_CPU);
    return kernlift_is_chosen(choice, index, (int)list->count, list->at[index].name);
}

/* A node's ranks take turns among the devices that fit, and are of the best one's kind and platform. */
KERNLIFT_LOCAL const kernlift_candidate *kernlift_for_this_rank(const kernlift_candidates *list, const char *choice,
                                                                const kernlift_candidate *best)
{
    const kernlift_process *process = &kernlift_global;
    const kernlift_candidate *peers[KERNLIFT_MOST_DEVICES];
    kernlift_int count = 0;
    for (int i = 0; i < list->count && count < KERNLIFT_MOST_DEVICES; i++) {
        const kernlift_candidate *each = &list->at[i];
        if (each->is_usable && (!choice || kernlift_fits(list, i, choice)) && each->platform == best->platform &&
            kernlift_rank(each) >> 32 == kernlift_rank(best) >> 32)
            peers[count++] = each;
    }
    kernlift_the_device.sharers = kernlift_divide_up(process->local_ranks, count);
    return process->local_ranks > 1 ? peers[process->local_rank % count] : best;
}

KERNLIFT_INTERNAL const kernlift_candidate *kernlift_choose_device(kernlift_task *task, kernlift_candidates *list)
{
    const char *platform = kernlift_setting("KERNLIFT_PLATFORM"), *choice = kernlift_setting("KERNLIFT_DEVICE");
    const char *missing = kernlift_driver_load();
    const kernlift_candidate *best = 0;
    kernlift_text answer = {0};
    if (missing) {
        KERNLIFT_TROUBLE(task, "%s", missing);
        return 0;
    }
    kernlift_driver_list(list, kernlift_is_chosen_platform);
    if (choice && kernlift_same(choice, "ask"))
        choice = list->count ? kernlift_ask(list, &answer) : 0;
    for (int i = 0; i < list->count; i++)
        if (list->at[i].is_usable && (!choice || kernlift_fits(list, i, choice)) &&
            (!best || kernlift_rank(&list->at[i]) > kernlift_rank(best)))
            best = &list->at[i];
    if (best)
        best = kernlift_for_this_rank(list, choice, best);
    else
        KERNLIFT_TROUBLE(task, "there is no %s device%s%s%s%s", kernlift_driver_name(),
                         choice ? " for KERNLIFT_DEVICE=" : "", choice ? choice : "",
                         platform ? " on KERNLIFT_PLATFORM=" : "", platform ? platform : "");
    kernlift_free(answer.at);
    return best;
}
