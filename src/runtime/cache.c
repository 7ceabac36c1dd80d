/* Program binaries on disk. A file is a header, the whole key, and the binary; its name is a hash of the key. */
#include "device.h"

#define KERNLIFT_CACHE_FORMAT "kernlift cache 1"

typedef struct kernlift_cache_header {
    char format[sizeof KERNLIFT_CACHE_FORMAT + 7];
    kernlift_int key_bytes;
    unsigned long checksum; /* of all that follows */
} kernlift_cache_header;

KERNLIFT_LOCAL kernlift_cache_header kernlift_header_for(const kernlift_text *key, const kernlift_text *file)
{
    const kernlift_int start = KERNLIFT_SIZEOF(kernlift_cache_header);
    return (kernlift_cache_header){KERNLIFT_CACHE_FORMAT, key->count,
                                   kernlift_hash(file->at + start, file->count - start)};
}

KERNLIFT_INTERNAL int kernlift_cache_path(kernlift_text *path, const kernlift_text *key)
{
    const char *folder = kernlift_setting("KERNLIFT_CACHE"), *caches = kernlift_setting("XDG_CACHE_HOME");
    const char *home = kernlift_setting("HOME");
    if (folder && !kernlift_same(folder, "off"))
        kernlift_print(path, "%s/", folder);
    else if (!folder && caches && *caches == '/')
        kernlift_print(path, "%s/kernlift/", caches);
    else if (!folder && home)
        kernlift_print(path, "%s/.cache/kernlift/", home);
    if (!path->count)
        return 0;
    for (char *c = path->at + 1; *c; c++) {
        if (*c != '/')
            continue;
        *c = 0;
        kernlift_global.libc.mkdir(path->at, 0700);
        *c = '/';
    }
    if (!kernlift_is_private(path->at)) {
        KERNLIFT_LOG("not using the cache %s: it is missing, or another user can write it", path->at);
        return 0;
    }
    kernlift_print(path, "%016lx.bin", kernlift_hash(key->at, key->count));
    return 1;
}

KERNLIFT_INTERNAL kernlift_handle kernlift_load_cached(const char *path, const kernlift_text *key, unsigned needs)
{
    const kernlift_int start = KERNLIFT_SIZEOF(kernlift_cache_header) + key->count;
    kernlift_text file = {0};
    kernlift_handle program = 0;
    if (kernlift_read_file(path, 1, &file) && file.count > start) {
        kernlift_cache_header header = kernlift_header_for(key, &file);
        if (__builtin_memcmp(file.at, &header, sizeof header) == 0 &&
            __builtin_memcmp(file.at + sizeof header, key->at, (kernlift_size_t)key->count) == 0) {
            /* A driver may need its binary aligned. */
            KERNLIFT_SPLICE(file, 0, start, 0);
            file.at[file.count] = 0;
            kernlift_driver_restore(&file, needs, &program);
        }
    }
    kernlift_free(file.at);
    return program;
}

/* A reader sees a whole file or none. */
KERNLIFT_INTERNAL void kernlift_save_cached(const char *path, const kernlift_text *key, const kernlift_text *binary)
{
    const kernlift_libc *libc = &kernlift_global.libc;
    kernlift_cache_header header = {{0}, 0, 0};
    kernlift_text draft = {0}, file = {0};
    if (KERNLIFT_RESERVE(file, KERNLIFT_SIZEOF(header) + key->count + binary->count + 1)) {
        kernlift_append(&file, &header, sizeof header);
        kernlift_append(&file, key->at, key->count);
        kernlift_append(&file, binary->at, binary->count);
        header = kernlift_header_for(key, &file);
        __builtin_memcpy(file.at, &header, sizeof header);
        kernlift_print(&draft, "%s.XXXXXX", path);
        int descriptor = draft.count ? libc->mkstemp(draft.at) : -1;
        if (descriptor >= 0 &&
            (!kernlift_write_stream(libc->fdopen(descriptor, "w"), &file) || libc->rename(draft.at, path) != 0))
            libc->remove(draft.at);
    }
    kernlift_free(draft.at);
    kernlift_free(file.at);
}
