/* Whole files. */
#include "process.h"

enum { KERNLIFT_LARGEST_FILE = 1 << 28, KERNLIFT_OTHERS_WRITE = 022 };

KERNLIFT_LOCAL int kernlift_is_private_stream(void *stream)
{
    const kernlift_libc *libc = &kernlift_global.libc;
    kernlift_file_status status = {0};
    return libc->fstat(libc->fileno(stream), &status) == 0 && status.owner == libc->geteuid() &&
           !(status.mode & KERNLIFT_OTHERS_WRITE);
}

KERNLIFT_INTERNAL int kernlift_is_private(const char *path)
{
    void *stream = kernlift_global.libc.fopen(path, "r");
    if (!stream)
        return 0;
    int is_private = kernlift_is_private_stream(stream);
    kernlift_global.libc.fclose(stream);
    return is_private;
}

KERNLIFT_INTERNAL int kernlift_read_file(const char *path, int must_be_private, kernlift_text *text)
{
    const kernlift_libc *libc = &kernlift_global.libc;
    void *stream = libc->fopen(path, "r");
    long count = -1;
    if (!stream)
        return 0;
    if (!must_be_private || kernlift_is_private_stream(stream))
        while (text->count < KERNLIFT_LARGEST_FILE && KERNLIFT_RESERVE(*text, text->count + 4096) &&
               (count = libc->read(libc->fileno(stream), text->at + text->count,
                                   (kernlift_size_t)(text->room - text->count - 1))) > 0)
            text->at[text->count += count] = 0;
    libc->fclose(stream);
    return count == 0;
}

KERNLIFT_INTERNAL int kernlift_write_stream(void *stream, const kernlift_text *text)
{
    if (!stream)
        return 0;
    kernlift_size_t count = kernlift_global.libc.fwrite(kernlift_string(text), 1, (kernlift_size_t)text->count, stream);
    return kernlift_global.libc.fclose(stream) == 0 && count == (kernlift_size_t)text->count;
}

KERNLIFT_INTERNAL void kernlift_executable_folder(kernlift_text *folder)
{
    char path[4096];
#ifdef __APPLE__
    unsigned room = sizeof path;
    kernlift_int length = kernlift_executable_path(path, &room) == 0 && *path == '/' ? kernlift_length(path) : 0;
#else
    kernlift_int length = kernlift_max(0, kernlift_global.libc.readlink("/proc/self/exe", path, sizeof path));
#endif
    while (length > 0 && path[length - 1] != '/')
        length--;
    kernlift_append(folder, path, length);
}
