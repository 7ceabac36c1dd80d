/* Finds a mark's sources, and keeps code that was made from an earlier version of them from running. */
#include "origin.h"

enum { KERNLIFT_UNCHECKED, KERNLIFT_CURRENT, KERNLIFT_OUTDATED };

KERNLIFT_SHARED int kernlift_has_told_of_edit = 0;

/* The length of a path up to and with its last slash. */
KERNLIFT_LOCAL int kernlift_folder_length(const char *path, kernlift_int length)
{
    while (length > 0 && path[length - 1] != '/')
        length--;
    return (int)length;
}

KERNLIFT_LOCAL int kernlift_read_beside(const kernlift_text *header, const char *name, kernlift_text *text)
{
    kernlift_text path = {0};
    kernlift_print(&path, "%.*s%s", kernlift_folder_length(header->at, header->count), kernlift_string(header), name);
    text->count = 0;
    int is_read = kernlift_read_file(kernlift_string(&path), 0, text);
    kernlift_free(path.at);
    return is_read;
}

/* Another project may have files of the same names, but hardly with the same mark. */
KERNLIFT_LOCAL int kernlift_is_header_of(const kernlift_mark *mark, const kernlift_text *header)
{
    kernlift_text text = {0}, name = {0};
    kernlift_print(&name, " %s_kernlift_origin ", mark->name);
    int is_it = kernlift_read_file(kernlift_string(header), 0, &text) &&
                __builtin_strstr(kernlift_string(&text), kernlift_string(&name)) &&
                kernlift_read_beside(header, mark->origin->home->source, &text);
    kernlift_free(text.at);
    kernlift_free(name.at);
    return is_it;
}

/* Tries a relative name in the folder of `start`, and in each one above it. */
KERNLIFT_LOCAL int kernlift_search_upwards(const kernlift_mark *mark, const char *start, const char *name,
                                           kernlift_text *header)
{
    int length = *name == '/' ? 0 : kernlift_folder_length(start, kernlift_length(start));
    for (; length > 0; length = kernlift_folder_length(start, length - 1)) {
        header->count = 0;
        kernlift_print(header, "%.*s%s", length, start, name);
        if (kernlift_is_header_of(mark, header))
            return 1;
    }
    return 0;
}

/* The compiler may have known the generated header by a relative name only, and the tree may have moved. */
KERNLIFT_LOCAL int kernlift_find_header(const kernlift_mark *mark, kernlift_text *header)
{
    enum { chosen, library, executable, working, starts };
    const kernlift_home *home = mark->origin->home;
    const char *folder = kernlift_setting("KERNLIFT_SOURCE_DIR"), *owner[4] = {0};
    kernlift_text start[starts] = {{0}};
    char path[4096];
    if (kernlift_global.is_privileged || (folder && kernlift_same(folder, "off")))
        return 0;
    kernlift_print(header, "%s", home->header);
    if (!folder && *home->header == '/' && kernlift_is_header_of(mark, header))
        return 1;
    if (folder)
        kernlift_print(&start[chosen], "%s/", folder);
    if (kernlift_global.libc.dladdr(home, owner) && owner[0] && *owner[0] == '/')
        kernlift_print(&start[library], "%s", owner[0]);
    kernlift_executable_folder(&start[executable]);
    if (kernlift_global.libc.getcwd(path, sizeof path))
        kernlift_print(&start[working], "%s/", path);
    int is_found = 0;
    for (int i = 0; i < starts; i++) {
        is_found = is_found || kernlift_search_upwards(mark, kernlift_string(&start[i]), home->header, header) ||
                   kernlift_search_upwards(mark, kernlift_string(&start[i]), home->header_in_project, header);
        kernlift_free(start[i].at);
    }
    return is_found;
}

/* The first source that has changed, or null. A header may be missing because another build makes it elsewhere. */
KERNLIFT_LOCAL const kernlift_source *kernlift_changed_source(const kernlift_mark *mark, const kernlift_origin *origin)
{
    kernlift_text header = {0}, text = {0};
    const kernlift_source *source = origin->sources;
    int is_found = kernlift_find_header(mark, &header);
    if (!is_found)
        KERNLIFT_LOG("%s: %s is not at hand, so it is taken to be unchanged", mark->name, origin->home->source);
    for (; is_found && source->path; source++)
        if (kernlift_read_beside(&header, source->path, &text)
                ? !kernlift_still_holds(&text, origin, source)
                : kernlift_same(source->path + kernlift_max(0, kernlift_length(source->path) - 2), ".c"))
            break;
    kernlift_free(header.at);
    kernlift_free(text.at);
    return is_found && source->path ? source : 0;
}

KERNLIFT_LOCAL int kernlift_is_outdated(kernlift_run *run, kernlift_origin *origin)
{
    if (KERNLIFT_GET(origin->state) != KERNLIFT_UNCHECKED)
        return KERNLIFT_GET(origin->state) == KERNLIFT_OUTDATED;
    const kernlift_source *changed = kernlift_changed_source(run->mark, origin);
    if (!kernlift_is_going(&run->task))
        return 1;
    KERNLIFT_SET(origin->state, changed ? KERNLIFT_OUTDATED : KERNLIFT_CURRENT);
    if (changed && !__atomic_exchange_n(&kernlift_has_told_of_edit, 1, __ATOMIC_RELAXED)) {
        const char *name = changed->path + kernlift_folder_length(changed->path, kernlift_length(changed->path));
        int is_mark = origin == run->mark->origin;
        kernlift_say("%s has changed and the generated code is stale, so %s runs on the host%s; "
                     "run `kernlift rewrite --write` and rebuild",
                     name, is_mark ? run->mark->name : "a changed kernel",
                     is_mark ? "" : " and no array stays on the device");
    }
    return changed != 0;
}

KERNLIFT_INTERNAL int kernlift_is_current(kernlift_run *run)
{
    kernlift_origin *origin = run->mark->origin;
    if (origin && kernlift_is_outdated(run, origin))
        return kernlift_decline(&run->task, "its source has changed");
    if (!origin || !run->region || !origin->regions || !kernlift_is_outdated(run, origin->regions))
        return 1;
    /* The notices may miss what the host now touches, so this thread's regions never hold anything again. */
    kernlift_host_writes_all();
    kernlift_suspend();
    run->region = 0;
    return 0;
}
