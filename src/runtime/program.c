/* From a kernel file to kernels. */
#include "device.h"

/* A kernel file is built in parts, so that a program pays only for the large variants that it launches. */
typedef struct kernlift_built {
    struct kernlift_built *next;
    kernlift_text part;     /* the lines before the file, which select it */
    kernlift_handle handle; /* null if the build failed, which is not tried again */
    kernlift_text failure;
} kernlift_built;

typedef struct kernlift_loaded {
    kernlift_text source;
    int can_align; /* it is generated, and has kernels that gain from aligned arrays */
    kernlift_built *parts;
    kernlift_kernel *kernels;
    struct kernlift_loaded *next; /* among the device's programs, while it has parts */
} kernlift_loaded;

KERNLIFT_LOCAL int kernlift_has_interface(const char *source, const char *interface_key)
{
    kernlift_text ending = {0};
    kernlift_print(&ending, "interface %s */", interface_key);
    const char *found = ending.count ? __builtin_strstr(source, ending.at) : 0;
    kernlift_free(ending.at);
    return found && found < source + __builtin_strcspn(source, "\n");
}

KERNLIFT_LOCAL int kernlift_read_kernel_file(kernlift_text *source, const kernlift_program *program, const char *folder)
{
    kernlift_text path = {0};
    if (folder)
        kernlift_print(&path, "%s/", folder);
    else
        kernlift_executable_folder(&path);
    int is_usable = path.count > 0;
    kernlift_print(&path, "%s", program->file);
    is_usable = is_usable && kernlift_read_file(path.at, 0, source);
    if (is_usable) {
        is_usable = kernlift_has_interface(kernlift_string(source), program->interface_key);
        KERNLIFT_LOG(is_usable ? "loaded %s" : "ignoring %s: its interface key is not this program's", path.at);
    }
    if (!is_usable)
        source->count = 0;
    kernlift_free(path.at);
    return is_usable;
}

KERNLIFT_LOCAL void kernlift_read_source(kernlift_text *source, const kernlift_program *program)
{
    const char *folder = kernlift_setting("KERNLIFT_KERNEL_DIR");
    if (program->interface_key && !kernlift_global.is_privileged &&
        ((folder && kernlift_read_kernel_file(source, program, folder)) ||
         kernlift_read_kernel_file(source, program, 0)))
        return;
    for (const char *const *line = program->lines; *line; line++)
        kernlift_print(source, "%s\n", *line);
}

/* The line of the compiler's log that says most. All of it goes to the runtime's log. */
KERNLIFT_LOCAL void kernlift_explain_build(kernlift_text *failure, const char *log)
{
    const char *line = __builtin_strstr(log, "error");
    for (line = line ? line : log; line > log && line[-1] != '\n';)
        line--;
    kernlift_print(failure, ": %.*s", (int)__builtin_strcspn(line, "\r\n"), line);
    KERNLIFT_LOG("the device's compiler says:\n%s", log);
}

KERNLIFT_LOCAL void kernlift_compile(kernlift_built *built, const kernlift_program *program, const char *source,
                                     kernlift_text *binary)
{
    kernlift_text log = {0};
    int status = kernlift_driver_compile(source, program->needs, &built->handle, binary, &log);
    if (status)
        kernlift_print(&built->failure, "%s does not build (%s error %d)", program->file, kernlift_driver_name(),
                       status);
    if (status && log.count)
        kernlift_explain_build(&built->failure, log.at);
    kernlift_free(log.at);
}

KERNLIFT_LOCAL void kernlift_build(kernlift_task *task, kernlift_built *built, const kernlift_program *program,
                                   const char *whole)
{
    const kernlift_device *device = &kernlift_the_device;
    unsigned lacking = program->needs & ~device->facts.abilities;
    kernlift_text file = {0}, key = {0}, path = {0}, binary = {0};
    if (lacking) {
        kernlift_print(&built->failure, "%s needs %s, which %s lacks", program->file,
                       lacking & KERNLIFT_NEEDS_DOUBLE            ? "double precision"
                       : lacking & KERNLIFT_NEEDS_WIDE_ATOMICS    ? "64-bit atomics"
                       : lacking & KERNLIFT_NEEDS_FLOAT_DENORMALS ? "float denormals"
                                                                  : "correctly rounded float division",
                       device->facts.name);
        return;
    }
    double start = kernlift_now_ms();
    kernlift_print(&file, "%s%s", kernlift_string(&built->part), whole);
    const char *source = kernlift_string(&file);
    kernlift_print(&key, "%s\n%s\n", device->facts.name, device->facts.version);
    kernlift_driver_build_key(program->needs, &key);
    kernlift_print(&key, "\n");
    kernlift_int prefix = key.count;
    kernlift_append_structure(&key, source);
    /* The key does not cover other files. */
    int may_cache = kernlift_is_going(task) && !__builtin_strstr(key.at + prefix, "#include") &&
                    !__builtin_strstr(key.at + prefix, "# include") && kernlift_cache_path(&path, &key);
    int is_cached = may_cache && (built->handle = kernlift_load_cached(path.at, &key, program->needs)) != 0;
    if (!is_cached && kernlift_is_going(task))
        kernlift_compile(built, program, source, may_cache ? &binary : 0);
    if (built->handle && binary.count)
        kernlift_save_cached(path.at, &key, &binary);
    double elapsed = kernlift_now_ms() - start;
    kernlift_global.build_ms += elapsed;
    if (built->handle)
        KERNLIFT_LOG("built %s from %s in %.1f ms", program->file, is_cached ? "the cache" : "source", elapsed);
    kernlift_free(file.at);
    kernlift_free(key.at);
    kernlift_free(path.at);
    kernlift_free(binary.at);
}

KERNLIFT_LOCAL int kernlift_has_part(const char *source, const char *name)
{
    kernlift_text test = {0};
    kernlift_print(&test, "defined(KERNLIFT_PART_%s)", name);
    int is_found = test.count && __builtin_strstr(source, test.at);
    kernlift_free(test.at);
    return is_found;
}

/* A kernel is in the part that has its name, or the end of its name as in `f_kernel2_strips`, or else in `plain`. */
KERNLIFT_LOCAL void kernlift_select_part(kernlift_text *lines, const char *source, const char *name)
{
    if (!__builtin_strstr(source, "defined(KERNLIFT_PART)"))
        return;
    if (!kernlift_has_part(source, name)) {
        for (const char *found; (found = __builtin_strstr(name, "_kernel"));)
            name = found + sizeof "_kernel" - 1;
        name += __builtin_strspn(name, "0123456789");
        name = *name == '_' && kernlift_has_part(source, name + 1) ? name + 1 : "plain";
    }
    kernlift_print(lines, "#define KERNLIFT_PART\n#define KERNLIFT_PART_%s\n", name);
}

/* PoCL's own versions of these take up to three times as long as the C library's, which the builtins reach. */
KERNLIFT_LOCAL void kernlift_use_host_library(kernlift_text *lines)
{
    static const char *const names[] = {"exp", "exp2", "log", "log2", "log10", "sin", "cos", 0};
    for (const char *const *name = names; *name; name++) {
        kernlift_print(lines, "#undef %s\n#define %s(x) __builtin_choose_expr(sizeof(x) == 4, ", *name, *name);
        kernlift_print(lines, "__builtin_%sf(x), __builtin_%s(x))\n", *name, *name);
    }
}

/* Intel's compiler for CPUs reorders floating-point sums when it vectorises a loop. */
KERNLIFT_LOCAL void kernlift_keep_sums_in_order(kernlift_text *lines)
{
    if (kernlift_same(kernlift_the_device.facts.platform_name, "Intel(R) OpenCL"))
        kernlift_print(lines, "#define for _Pragma(\"clang loop vectorize(disable)\") for\n");
}

KERNLIFT_LOCAL kernlift_built *kernlift_part_with(kernlift_task *task, kernlift_program *program, const char *name,
                                                  int is_aligned)
{
    kernlift_loaded *loaded = program->state;
    const char *source = kernlift_skip_bom(kernlift_string(&loaded->source));
    kernlift_text part = {0};
    kernlift_built *built = loaded->parts;
    kernlift_select_part(&part, source, name);
    if (is_aligned)
        kernlift_print(&part, "#define KERNLIFT_ALIGNED\n");
    if (program->interface_key && kernlift_the_device.sizes.is_cpu && kernlift_the_device.facts.is_familiar)
        kernlift_use_host_library(&part);
    if (program->interface_key && kernlift_the_device.sizes.is_cpu)
        kernlift_keep_sums_in_order(&part);
    if (part.count)
        kernlift_print(&part, "#line 1\n");
    while (built && !kernlift_same(kernlift_string(&built->part), kernlift_string(&part)))
        built = built->next;
    if (built || !(built = kernlift_allocate(KERNLIFT_SIZEOF(*built)))) {
        kernlift_free(part.at);
    } else {
        built->part = part;
        if (!(built->next = loaded->parts)) {
            loaded->next = kernlift_the_device.programs;
            kernlift_the_device.programs = loaded;
        }
        kernlift_program wanted = *program;
        wanted.needs &= ~(unsigned)(KERNLIFT_NEEDS_A_DEVICE | KERNLIFT_PREFERS_ROUNDED_DIVIDE);
        if (program->needs & KERNLIFT_PREFERS_ROUNDED_DIVIDE)
            wanted.needs |= kernlift_the_device.facts.abilities & KERNLIFT_NEEDS_ROUNDED_DIVIDE;
        kernlift_build(task, loaded->parts = built, &wanted, source);
    }
    if (!kernlift_is_going(task))
        return 0;
    if (!built->handle)
        KERNLIFT_TROUBLE(task, "%s", built->failure.count ? built->failure.at : "the kernels could not be built");
    return built->handle ? built : 0;
}

KERNLIFT_LOCAL kernlift_kernel *kernlift_new_kernel(kernlift_task *task, kernlift_program *program, const char *name,
                                                    int is_aligned)
{
    const kernlift_device *device = &kernlift_the_device;
    const kernlift_built *built = kernlift_part_with(task, program, name, is_aligned);
    kernlift_loaded *loaded = program->state;
    if (!built)
        return 0;
    kernlift_handle handle = 0;
    kernlift_int largest_group = 1, local_bytes = 0;
    int status = kernlift_driver_new_kernel(built->handle, name, &handle, &largest_group, &local_bytes);
    if (status) {
        KERNLIFT_TROUBLE(task, "%s has no usable kernel %s (%s error %d)", program->file, name, kernlift_driver_name(),
                         status);
        return 0;
    }
    kernlift_kernel *kernel = kernlift_allocate(KERNLIFT_SIZEOF(*kernel) + kernlift_length(name) + 1);
    if (!kernel) {
        kernlift_driver_drop_kernel(handle);
        kernlift_is_going(task);
        return 0;
    }
    kernlift_move(kernel + 1, name, kernlift_length(name));
    kernel->name = (const char *)(kernel + 1);
    kernel->handle = handle;
    kernel->is_aligned = is_aligned;
    kernel->largest_group = kernlift_max(1, largest_group);
    kernel->free_local_bytes = device->facts.local_bytes - local_bytes;
    kernel->next = loaded->kernels;
    return loaded->kernels = kernel;
}

KERNLIFT_INTERNAL kernlift_kernel *kernlift_find_kernel(kernlift_task *task, kernlift_program *program,
                                                        const char *name, int may_align)
{
    kernlift_loaded *loaded = program->state;
    if (!loaded && (loaded = program->state = kernlift_allocate(KERNLIFT_SIZEOF(*loaded)))) {
        kernlift_read_source(&loaded->source, program);
        loaded->can_align =
            program->interface_key && __builtin_strstr(kernlift_string(&loaded->source), "KERNLIFT_ALIGNED");
    }
    if (!kernlift_is_going(task))
        return 0;
    const kernlift_sizes *base = task->sizes ? task->sizes : &kernlift_the_device.sizes;
    kernlift_kernel *kernel = loaded->kernels;
    int is_aligned = may_align && loaded->can_align && base->aligned;
    while (kernel && (kernel->is_aligned != is_aligned || !kernlift_same(kernel->name, name)))
        kernel = kernel->next;
    if ((kernel || (kernel = kernlift_new_kernel(task, program, name, is_aligned))) && kernel->base != base) {
        kernel->sizes = *(kernel->base = base);
        kernlift_override_sizes(&kernel->sizes, kernlift_the_device.facts.name, name);
    }
    return kernel;
}

KERNLIFT_INTERNAL void kernlift_drop_programs(void)
{
    for (kernlift_loaded *loaded; (loaded = kernlift_the_device.programs);) {
        kernlift_the_device.programs = loaded->next;
        for (kernlift_kernel *kernel; (kernel = loaded->kernels); kernlift_free(kernel)) {
            loaded->kernels = kernel->next;
            kernlift_driver_drop_kernel(kernel->handle);
            kernlift_free(kernel->parameters.at);
        }
        for (kernlift_built *built; (built = loaded->parts); kernlift_free(built)) {
            loaded->parts = built->next;
            if (built->handle)
                kernlift_driver_drop_program(built->handle);
            kernlift_free(built->part.at);
            kernlift_free(built->failure.at);
        }
    }
}
