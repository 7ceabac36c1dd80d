/* OpenCL's library, devices and context. */
#include "api.h"

KERNLIFT_SHARED kernlift_opencl kernlift_cl = {0};

KERNLIFT_INTERNAL const char *kernlift_driver_name(void) { return "OpenCL"; }

KERNLIFT_INTERNAL int kernlift_driver_lacks_memory(int status)
{
    enum { no_memory_for_object = -4, no_resources = -5, no_host_memory = -6 };
    return status == no_memory_for_object || status == no_resources || status == no_host_memory;
}

/* A driver that the program has linked or preloaded comes first. */
KERNLIFT_INTERNAL const char *kernlift_driver_load(void)
{
#define KERNLIFT_OPENCL_NAME(result, name, parameters) "cl" #name "\0"
    const char *names = KERNLIFT_OPENCL_FUNCTIONS(KERNLIFT_OPENCL_NAME);
    if (kernlift_find_functions(KERNLIFT_ANY_LIBRARY, names, &kernlift_cl))
        return 0;
    void *library = kernlift_dlopen(KERNLIFT_OPENCL, KERNLIFT_BIND_NOW);
    if (library && kernlift_find_functions(library, names, &kernlift_cl))
        return 0;
    return "there is no OpenCL 1.2 driver (" KERNLIFT_OPENCL ")";
}

/* Numbers of 4 and of 8 bytes read alike on a little-endian host. */
KERNLIFT_LOCAL kernlift_int kernlift_cl_number(kernlift_handle device, unsigned property)
{
    kernlift_int value = 0;
    return kernlift_cl.GetDeviceInfo(device, property, sizeof value, &value, 0) == 0 ? value : 0;
}

/* Appends a string property, from clGetDeviceInfo or clGetPlatformInfo. */
KERNLIFT_LOCAL void kernlift_cl_string(kernlift_text *text, int (*query)(kernlift_handle, KERNLIFT_QUERY),
                                       kernlift_handle object, unsigned property)
{
    kernlift_size_t bytes = 0;
    char *value = query(object, property, 0, 0, &bytes) == 0 ? kernlift_allocate((kernlift_int)bytes + 1) : 0;
    if (value && query(object, property, bytes, value, 0) == 0)
        kernlift_print(text, "%s", value);
    kernlift_free(value);
}

/* Moves as much of the text as fits into zeroed room. */
KERNLIFT_LOCAL void kernlift_cl_keep(char *room, kernlift_int bytes, kernlift_text *text)
{
    kernlift_move(room, text->at, kernlift_min(text->count, bytes - 1));
    kernlift_free(text->at);
    *text = (kernlift_text){0};
}

KERNLIFT_LOCAL unsigned kernlift_cl_abilities(kernlift_handle device)
{
    kernlift_text extensions = {0};
    kernlift_int single = kernlift_cl_number(device, KERNLIFT_CL_DEVICE_SINGLE_FP_CONFIG);
    unsigned abilities = 0;
    kernlift_cl_string(&extensions, kernlift_cl.GetDeviceInfo, device, KERNLIFT_CL_DEVICE_EXTENSIONS);
    if (kernlift_cl_number(device, KERNLIFT_CL_DEVICE_DOUBLE_FP_CONFIG))
        abilities |= KERNLIFT_NEEDS_DOUBLE;
    if (__builtin_strstr(kernlift_string(&extensions), "cl_khr_int64_base_atomics") &&
        __builtin_strstr(kernlift_string(&extensions), "cl_khr_int64_extended_atomics"))
        abilities |= KERNLIFT_NEEDS_WIDE_ATOMICS;
    /* An embedded profile may also lack infinities, or round towards zero. */
    if ((single & KERNLIFT_CL_FP_AS_IN_C) == KERNLIFT_CL_FP_AS_IN_C)
        abilities |= KERNLIFT_NEEDS_FLOAT_DENORMALS;
    if (single & KERNLIFT_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
        abilities |= KERNLIFT_NEEDS_ROUNDED_DIVIDE;
    kernlift_free(extensions.at);
    return abilities;
}

KERNLIFT_LOCAL kernlift_candidate kernlift_cl_describe(kernlift_handle device)
{
    kernlift_int type = kernlift_cl_number(device, KERNLIFT_CL_DEVICE_TYPE), widest[16] = {0};
    kernlift_text text = {0};
    kernlift_candidate candidate = {
        .platform = (kernlift_handle)kernlift_cl_number(device, KERNLIFT_CL_DEVICE_PLATFORM),
        .device = device,
        .kind = type & KERNLIFT_CL_TYPE_GPU           ? KERNLIFT_GPU
                : type & KERNLIFT_CL_TYPE_ACCELERATOR ? KERNLIFT_ACCELERATOR
                                                      : KERNLIFT_CPU,
        .is_usable =
            kernlift_cl_number(device, KERNLIFT_CL_DEVICE_AVAILABLE) &&
            kernlift_cl_number(device, KERNLIFT_CL_DEVICE_COMPILER_AVAILABLE) &&
            kernlift_cl_number(device, KERNLIFT_CL_DEVICE_ENDIAN_LITTLE) &&
            !kernlift_cl.GetDeviceInfo(device, KERNLIFT_CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof widest, widest, 0),
        .is_unified = kernlift_cl_number(device, KERNLIFT_CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
        .abilities = kernlift_cl_abilities(device),
        .units = kernlift_max(1, kernlift_cl_number(device, KERNLIFT_CL_DEVICE_MAX_COMPUTE_UNITS)),
        .memory_bytes = kernlift_cl_number(device, KERNLIFT_CL_DEVICE_GLOBAL_MEM_SIZE),
        .largest_buffer = kernlift_cl_number(device, KERNLIFT_CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .local_bytes = kernlift_cl_number(device, KERNLIFT_CL_DEVICE_LOCAL_MEM_SIZE)};
    for (int d = 0; d < 3; d++)
        candidate.widest_group[d] = kernlift_max(1, widest[d]);
    kernlift_cl_string(&text, kernlift_cl.GetDeviceInfo, device, KERNLIFT_CL_DEVICE_NAME);
    kernlift_cl_keep(candidate.name, sizeof candidate.name, &text);
    kernlift_cl_string(&text, kernlift_cl.GetPlatformInfo, candidate.platform, KERNLIFT_CL_PLATFORM_NAME);
    kernlift_cl_keep(candidate.platform_name, sizeof candidate.platform_name, &text);
    candidate.is_familiar = kernlift_same(candidate.platform_name,
                                          candidate.kind == KERNLIFT_CPU ? "Portable Computing Language" : "NVIDIA CUDA");
    kernlift_cl_string(&text, kernlift_cl.GetDeviceInfo, device, KERNLIFT_CL_DEVICE_VERSION);
    /* The loader has every function, but an older driver's table ends before some. */
    candidate.is_usable &= text.count >= 10 && __builtin_memcmp(text.at, "OpenCL 1.2", 10) >= 0;
    kernlift_print(&text, ", driver ");
    kernlift_cl_string(&text, kernlift_cl.GetDeviceInfo, device, KERNLIFT_CL_DRIVER_VERSION);
    kernlift_cl_keep(candidate.version, sizeof candidate.version, &text);
    return candidate;
}

/* mpirun asks OpenCL for its devices, and Khronos's loader then cuts OCL_ICD_FILENAMES short in the environment that
 * the ranks inherit. So a rank asks the GPUs' drivers itself. The loader serves any driver's handles. */
KERNLIFT_LOCAL int kernlift_cl_add_lost_platforms(kernlift_handle *platforms, int count, int most)
{
    const char *name = "libnvidia-opencl.so.1\0libamdocl64.so\0";
    for (; *name && count < most; name += kernlift_length(name) + 1) {
        void *(*find)(const char *) = 0, *library = kernlift_dlopen(name, KERNLIFT_BIND_NOW);
        int (*list)(unsigned, kernlift_handle *, unsigned *) = 0, at = 0;
        if (!library || !kernlift_find_functions(library, "clGetExtensionFunctionAddress\0", &find))
            continue;
        void *function = find("clIcdGetPlatformIDsKHR");
        __builtin_memcpy(&list, &function, sizeof list);
        platforms[count] = 0;
        if (!list || list(1, &platforms[count], 0) != 0 || !platforms[count])
            continue;
        while (platforms[at] != platforms[count])
            at++;
        count += at == count;
    }
    return count;
}

KERNLIFT_INTERNAL void kernlift_driver_list(kernlift_candidates *list,
                                            int (*is_wanted)(int index, int count, const char *platform))
{
    enum { most_platforms = 16 };
    kernlift_handle platforms[most_platforms], devices[KERNLIFT_MOST_DEVICES];
    unsigned found = 0;
    int count =
        kernlift_cl.GetPlatformIDs(most_platforms, platforms, &found) ? 0 : (int)kernlift_min(found, most_platforms);
    if (kernlift_global.is_rank && kernlift_setting("OCL_ICD_FILENAMES"))
        count = kernlift_cl_add_lost_platforms(platforms, count, most_platforms);
    for (int i = 0; i < count; i++) {
        kernlift_text name = {0};
        kernlift_cl_string(&name, kernlift_cl.GetPlatformInfo, platforms[i], KERNLIFT_CL_PLATFORM_NAME);
        if (is_wanted(i, count, kernlift_string(&name)) &&
            kernlift_cl.GetDeviceIDs(platforms[i], 0xFFFFFFFF, KERNLIFT_MOST_DEVICES, devices, &found) == 0)
            for (int k = 0; k < kernlift_min(found, KERNLIFT_MOST_DEVICES); k++)
                (void)KERNLIFT_PUSH(*list, kernlift_cl_describe(devices[k]));
        kernlift_free(name.at);
    }
}

KERNLIFT_INTERNAL int kernlift_driver_open(const kernlift_candidate *device, int is_timed, kernlift_handle *queue)
{
    long properties[] = {KERNLIFT_CL_CONTEXT_PLATFORM, (long)device->platform, 0};
    int status = 0;
    kernlift_cl.device = device->device;
    kernlift_cl.context = kernlift_cl.CreateContext(properties, 1, &device->device, 0, 0, &status);
    if (!status && (status = kernlift_driver_new_queue(is_timed, queue)))
        kernlift_driver_close();
    kernlift_cl.watched_queue = status || device->is_familiar ? 0 : *queue;
    return status;
}

KERNLIFT_INTERNAL int kernlift_driver_adopt(kernlift_handle queue, kernlift_candidate *device)
{
    enum { invalid_queue_properties = -35 };
    unsigned long properties = 0;
    int status = kernlift_cl.GetCommandQueueInfo(queue, KERNLIFT_CL_QUEUE_PROPERTIES, 8, &properties, 0);
    if (status ||
        (status = kernlift_cl.GetCommandQueueInfo(queue, KERNLIFT_CL_QUEUE_CONTEXT, 8, &kernlift_cl.context, 0)) ||
        (status = kernlift_cl.GetCommandQueueInfo(queue, KERNLIFT_CL_QUEUE_DEVICE, 8, &kernlift_cl.device, 0)))
        return status;
    if (properties & KERNLIFT_CL_QUEUE_OUT_OF_ORDER)
        return invalid_queue_properties;
    if (!(status = kernlift_cl.RetainContext(kernlift_cl.context)) && (status = kernlift_cl.RetainCommandQueue(queue)))
        kernlift_driver_close();
    if (!status)
        *device = kernlift_cl_describe(kernlift_cl.device);
    kernlift_cl.watched_queue = status || device->is_familiar ? 0 : queue;
    return status;
}

KERNLIFT_INTERNAL void kernlift_driver_close(void)
{
    kernlift_cl.ReleaseContext(kernlift_cl.context);
    kernlift_free(kernlift_cl.watched.at);
    __builtin_memset(&kernlift_cl.watched, 0, sizeof kernlift_cl.watched);
    kernlift_cl.context = kernlift_cl.watched_queue = 0;
}
