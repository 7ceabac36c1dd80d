/* OpenCL's programs and kernels. */
#include "api.h"

KERNLIFT_LOCAL const char *kernlift_cl_options(unsigned needs)
{
    return needs & KERNLIFT_NEEDS_ROUNDED_DIVIDE ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                                                 : "-cl-std=CL1.2 -w";
}

KERNLIFT_INTERNAL void kernlift_driver_build_key(unsigned needs, kernlift_text *key)
{
    kernlift_print(key, "%s", kernlift_cl_options(needs));
}

KERNLIFT_LOCAL void kernlift_cl_read_log(kernlift_handle program, kernlift_text *log)
{
    kernlift_size_t bytes = 0;
    kernlift_cl.GetProgramBuildInfo(program, kernlift_cl.device, KERNLIFT_CL_PROGRAM_BUILD_LOG, 0, 0, &bytes);
    char *words = kernlift_allocate((kernlift_int)bytes + 1);
    if (words &&
        !kernlift_cl.GetProgramBuildInfo(program, kernlift_cl.device, KERNLIFT_CL_PROGRAM_BUILD_LOG, bytes, words, 0))
        kernlift_print(log, "%s", words);
    kernlift_free(words);
}

KERNLIFT_LOCAL int kernlift_cl_build(kernlift_handle made, unsigned needs, kernlift_handle *program, kernlift_text *log)
{
    int status = kernlift_cl.BuildProgram(made, 1, &kernlift_cl.device, kernlift_cl_options(needs), 0, 0);
    if (status && log)
        kernlift_cl_read_log(made, log);
    if (status)
        kernlift_cl.ReleaseProgram(made);
    else
        *program = made;
    return status;
}

/* The user's context may have more devices, each with a place in these lists. */
KERNLIFT_LOCAL void kernlift_cl_read_binary(kernlift_handle program, kernlift_text *binary)
{
    kernlift_handle devices[KERNLIFT_MOST_DEVICES] = {0};
    kernlift_int bytes[KERNLIFT_MOST_DEVICES] = {0};
    char *places[KERNLIFT_MOST_DEVICES] = {0};
    int own = 0;
    if (kernlift_cl.GetProgramInfo(program, KERNLIFT_CL_PROGRAM_DEVICES, sizeof devices, devices, 0) ||
        kernlift_cl.GetProgramInfo(program, KERNLIFT_CL_PROGRAM_BINARY_SIZES, sizeof bytes, bytes, 0))
        return;
    while (own < KERNLIFT_MOST_DEVICES && devices[own] != kernlift_cl.device)
        own++;
    if (own == KERNLIFT_MOST_DEVICES || bytes[own] < 1 || !KERNLIFT_RESERVE(*binary, bytes[own] + 1))
        return;
    places[own] = binary->at;
    if (kernlift_cl.GetProgramInfo(program, KERNLIFT_CL_PROGRAM_BINARIES, sizeof places, places, 0) == 0)
        binary->count = bytes[own];
}

KERNLIFT_INTERNAL int kernlift_driver_compile(const char *source, unsigned needs, kernlift_handle *program,
                                              kernlift_text *binary, kernlift_text *log)
{
    int status = 0;
    kernlift_handle made = kernlift_cl.CreateProgramWithSource(kernlift_cl.context, 1, &source, 0, &status);
    if (!status && !(status = kernlift_cl_build(made, needs, program, log)) && binary)
        kernlift_cl_read_binary(made, binary);
    return status;
}

KERNLIFT_INTERNAL int kernlift_driver_restore(const kernlift_text *binary, unsigned needs, kernlift_handle *program)
{
    kernlift_size_t bytes = (kernlift_size_t)binary->count;
    const char *start = binary->at;
    int status = 0;
    kernlift_handle made =
        kernlift_cl.CreateProgramWithBinary(kernlift_cl.context, 1, &kernlift_cl.device, &bytes, &start, 0, &status);
    return status ? status : kernlift_cl_build(made, needs, program, 0);
}

KERNLIFT_INTERNAL void kernlift_driver_drop_program(kernlift_handle program) { kernlift_cl.ReleaseProgram(program); }

KERNLIFT_INTERNAL int kernlift_driver_new_kernel(kernlift_handle program, const char *name, kernlift_handle *kernel,
                                                 kernlift_int *largest_group, kernlift_int *local_bytes)
{
    kernlift_handle device = kernlift_cl.device;
    int status = 0;
    kernlift_handle made = kernlift_cl.CreateKernel(program, name, &status);
    if (status)
        return status;
    if ((status = kernlift_cl.GetKernelWorkGroupInfo(made, device, KERNLIFT_CL_KERNEL_WORK_GROUP_SIZE, 8, largest_group,
                                                     0)) ||
        (status =
             kernlift_cl.GetKernelWorkGroupInfo(made, device, KERNLIFT_CL_KERNEL_LOCAL_MEM_SIZE, 8, local_bytes, 0)))
        kernlift_cl.ReleaseKernel(made);
    else
        *kernel = made;
    return status;
}

KERNLIFT_INTERNAL void kernlift_driver_drop_kernel(kernlift_handle kernel) { kernlift_cl.ReleaseKernel(kernel); }

KERNLIFT_INTERNAL int kernlift_driver_set_argument(kernlift_handle kernel, kernlift_int index, const void *value,
                                                   kernlift_int bytes)
{
    return kernlift_cl.SetKernelArg(kernel, (unsigned)index, (kernlift_size_t)bytes, value);
}
