/* The runtime's own kernels, built only when one is needed. */
#include "device.h"

static const char *const kernlift_helper_lines[] = {
    "#ifdef __CUDACC__",
    "#define __kernel extern \"C\" __global__",
    "#define __global",
    "#define OFFSET , long3 first",
    "#define ITEM (first.x + (long)blockIdx.x * blockDim.x + threadIdx.x)",
    "#else",
    "#define OFFSET",
    "#define ITEM (long)get_global_id(0)",
    "#endif",
    "",
    "/* One bit for each grain of bytes that differs. Both offsets are multiples of 8. */",
    "__kernel void changes(__global unsigned char *mask, __global const unsigned long *now,",
    "                      __global const unsigned long *before, long now_offset, long before_offset, long words,",
    "                      long grain OFFSET)",
    "{",
    "    long item = ITEM;",
    "    int bits = 8 * (int)grain, bit = 0;",
    "    unsigned found = 0;",
    "    if (item * grain >= words)",
    "        return;",
    "    for (long w = item * grain; w < min((item + 1) * grain, words); w++) {",
    "        unsigned long difference = now[now_offset / 8 + w] ^ before[before_offset / 8 + w];",
    "        for (int shift = 0; shift < 64; shift += bits)",
    "            found |= (unsigned)(difference >> shift << (64 - bits) != 0) << bit++;",
    "    }",
    "    mask[item] = (unsigned char)found;",
    "}",
    "",
    "/* Packs the runs of a box, one after another. */",
    "__kernel void gather(__global unsigned char *packed, __global const unsigned char *buffer, long offset,",
    "                     long bytes, long run, long count0, long stride0, long count1, long stride1, long count2,",
    "                     long stride2, long stride3 OFFSET)",
    "{",
    "    long item = ITEM, i0 = item / run, i1 = i0 / count0, i2 = i1 / count1, i3 = i2 / count2;",
    "    if (item < bytes)",
    "        packed[item] = buffer[offset + item % run + i0 % count0 * stride0 + i1 % count1 * stride1 +",
    "                              i2 % count2 * stride2 + i3 * stride3];",
    "}",
    "",
    "/* Puts the parcels of a bundle in their places, each by several items. */",
    "__kernel void spread(__global unsigned char *buffer, __global const long *bundle, long count, long lanes OFFSET)",
    "{",
    "    long item = ITEM;",
    "    __global const long *entry = bundle + 3 * (item / lanes);",
    "    for (long at = item % lanes; item / lanes < count && at < entry[2]; at += lanes)",
    "        buffer[entry[0] + at] = ((__global const unsigned char *)bundle)[entry[1] + at];",
    "}",
    "",
    "/* Packs or unpacks the bytes of a box that lie from `low` up to `high`. */",
    "__kernel void sift(__global unsigned char *packed, __global unsigned char *buffer, long low, long high,",
    "                   long unpacks, long offset, long bytes, long run, long count0, long stride0, long count1,",
    "                   long stride1, long count2, long stride2 OFFSET)",
    "{",
    "    long item = ITEM, i0 = item / run, i1 = i0 / count0, i2 = i1 / count1;",
    "    long at = offset + item % run + i0 % count0 * stride0 + i1 % count1 * stride1 + i2 % count2 * stride2;",
    "    if (item >= bytes || at < low || at >= high)",
    "        return;",
    "    if (unpacks)",
    "        buffer[at] = packed[item];",
    "    else",
    "        packed[item] = buffer[at];",
    "}",
    0};

static kernlift_program kernlift_helper_program = {"the runtime's program", 0, kernlift_helper_lines, 0, 0};

KERNLIFT_INTERNAL int kernlift_run_helper(kernlift_task *task, const char *name, kernlift_int items, int buffers,
                                          const kernlift_handle *buffer, int numbers, const kernlift_int *number)
{
    kernlift_kernel *kernel = kernlift_find_kernel(task, &kernlift_helper_program, name, 0);
    kernlift_int index = 0;
    if (!kernel)
        return 0;
    for (int i = 0; i < buffers + numbers; i++)
        if (!kernlift_set_parameter(task, kernel, &index,
                                    i < buffers ? (const void *)&buffer[i] : (const void *)&number[i - buffers], 8))
            return 0;
    kernlift_int size = kernlift_min(kernel->largest_group, kernlift_the_device.facts.widest_group[0]);
    kernlift_int group[3] = {kernlift_min(size, kernel->sizes.group), 1, 1};
    kernlift_int groups[3] = {kernlift_divide_up(items, group[0]), 1, 1};
    return kernlift_enqueue(task, kernel, 1, groups, group);
}
