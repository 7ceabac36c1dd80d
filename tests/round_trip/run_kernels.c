/* Usage: run_kernels FILE.cl INPUTS KERNEL... Prints what each kernel stores for the inputs 0, 1, ... */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static void check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", what, status);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    static char text[1 << 20];
    static cl_long results[64];
    const char *source = text;
    FILE *file = argc > 2 ? fopen(argv[1], "r") : NULL;
    check(!file || !fread(text, 1, sizeof text - 1, file) || fclose(file), "reading the kernels");
    size_t inputs = strtoul(argv[2], NULL, 10);

    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof results, NULL, &status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    status = clBuildProgram(program, 1, &device, "-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt", NULL, NULL);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL);
    check(status, text);

    for (int k = 3; k < argc; k++) {
        cl_kernel kernel = clCreateKernel(program, argv[k], &status);
        check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), argv[k]);
        check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &inputs, NULL, 0, NULL, NULL), argv[k]);
        check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof results, results, 0, NULL, NULL), argv[k]);
        for (size_t n = 0; n < inputs; n++)
            printf("%s(%zu) = %ld\n", argv[k], n, (long)results[n]);
    }
    return 0;
}
