/* A libFuzzer target for what the runtime reads: tuning files, cache files and kernel source. */
#include "run.h"

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char key_bytes[] = "a device, a driver and a kernel", binary_bytes[] = "what the driver made of them";
static const kernlift_text key = {key_bytes, sizeof key_bytes - 1, 0}, binary = {binary_bytes, sizeof binary_bytes, 0};

/* The linker puts this in place of the driver, which must never see anything but what it saved. */
int __wrap_kernlift_driver_restore(const kernlift_text *given, unsigned needs, kernlift_handle *program)
{
    assert(!needs && given->count == binary.count && !memcmp(given->at, binary.at, sizeof binary_bytes));
    *program = binary_bytes;
    return 0;
}

static void write_file(const char *name, const char *mode, long at, const void *bytes, size_t size)
{
    FILE *file = fopen(name, mode);
    assert(file && !fseek(file, at, SEEK_SET) && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

static void tuning(const uint8_t *bytes, size_t size)
{
    kernlift_sizes sizes;
    write_file("tuning", "w", 0, bytes, size);
    kernlift_the_tuning.file.count = 0;
    kernlift_the_tuning.body = 0;
    kernlift_default_sizes(&sizes, 0);
    kernlift_override_sizes(&sizes, 0, 0);
    kernlift_override_sizes(&sizes, "device", 0);
    kernlift_settle_calls(&sizes);
    kernlift_override_sizes(&sizes, "device", "kernel");
#define IN_RANGE(name, gpu, cpu, least, most) assert(sizes.name >= (least) && sizes.name <= (most));
    KERNLIFT_SIZE_TABLE(IN_RANGE)
}

/* The bytes replace a good file, and then are written over a part of one. */
static void cache(const uint8_t *bytes, size_t size)
{
    write_file("cached", "w", 0, bytes, size);
    kernlift_load_cached("cached", &key, 0);
    kernlift_save_cached("cached", &key, &binary);
    assert(kernlift_load_cached("cached", &key, 0));
    write_file("cached", "r+", size ? bytes[0] : 0, bytes + (size > 0), size - (size > 0));
    kernlift_load_cached("cached", &key, 0);
}

static void source(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    kernlift_text structure = {0};
    kernlift_append_structure(&structure, text);
    free(structure.at);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    umask(077);
    assert(kernlift_start_process() && !setenv("KERNLIFT_TUNING", "tuning", 1));
    tuning(bytes, size);
    cache(bytes, size);
    source(bytes, size);
    return 0;
}
