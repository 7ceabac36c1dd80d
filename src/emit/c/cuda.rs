//! The spelling table of CUDA C++, as NVRTC compiles it.

use super::dialect::{Dialect, ILOGB, OPENCL};
use super::opencl_names;
use crate::ir::{Space, math};

/// The last parameter of a kernel that asks for global ids. `runtime/cuda/kernels.c` passes it.
pub const OFFSET: &str = "kernlift_offset";

pub const CUDA: Dialect = Dialect {
    int: |int| match (int.bytes(), int.is_signed()) {
        (1, true) => "signed char",
        (1, false) => "unsigned char",
        (8, true) => "long",
        (8, false) => "unsigned long",
        _ => int.c_name(),
    },
    space: |space| if space == Space::Constant { "const " } else { "" },
    infinity: ["__INFINITY__", "(double)__INFINITY__"],
    nan: ["__NAN__", "(double)__NAN__"],
    table_numbers: &[],
    is_reserved,
    function_prefix: "static __device__ ",
    kernel_prefix: "extern \"C\" __global__ ",
    // Constant memory is small, and slow unless a warp's threads read the same element.
    table_prefix: "static __device__ const ",
    group_prefix: "__shared__ ",
    math_prefix: Some(""),
    math: &[
        ("abs", "($T)labs($0)"),
        ("abs:4", "abs($0)"),
        ILOGB,
        ("llround", "lround($0)"),
        ("llrint", "lrint($0)"),
        ("isnan", "($T)isnan($0)"),
        ("isinf", "($T)isinf($0)"),
        ("isinf_sign", "(isinf($0) ? (@0 < 0 ? -1 : 1) : 0)"),
        ("isfinite", "($T)isfinite($0)"),
        ("isnormal", "($T)(isfinite($0) && fabs($0) >= 0x1p-1022)"),
        ("isnormal:4", "($T)(isfinite($0) && fabsf($0) >= 0x1p-126f)"),
        ("signbit", "($T)signbit($0)"),
        ("isgreater", "($T)(@0 > @1)"),
        ("isgreaterequal", "($T)(@0 >= @1)"),
        ("isless", "($T)(@0 < @1)"),
        ("islessequal", "($T)(@0 <= @1)"),
        ("islessgreater", "($T)(@0 < @1 || @0 > @1)"),
        ("isunordered", "($T)(isnan($0) || isnan($1))"),
        ("popcount", "__popcll($0)"),
        ("popcount:4", "__popc($0)"),
        ("clz", "__clzll($0)"),
        ("clz:4", "__clz($0)"),
        ("ctz", "__clzll(__brevll($0))"),
        ("ctz:4", "__clz(__brev($0))"),
    ],
    intrinsics: &[
        ("global_id", "($T)(kernlift_offset.$D + (long)blockIdx.$D * blockDim.$D + threadIdx.$D)"),
        ("local_id", "($T)threadIdx.$D"),
        ("group_id", "($T)blockIdx.$D"),
        ("local_size", "($T)blockDim.$D"),
        ("global_size", "($T)((long)gridDim.$D * blockDim.$D)"),
        ("group_count", "($T)gridDim.$D"),
        ("barrier", "__syncthreads()"),
        ("global_barrier", "__syncthreads()"),
        ("bits", "kernlift_bits<$T>(($A)@0)"),
        ("atomic_add", "atomicAdd($0, $1)"),
        ("atomic_xchg", "atomicExch($0, $1)"),
        ("atomic_cmpxchg", "atomicCAS($0, $1, $2)"),
        ("atomic_min", "atomicMin($0, $1)"),
        ("atomic_max", "atomicMax($0, $1)"),
        ("atomic_and", "atomicAnd($0, $1)"),
        ("atomic_or", "atomicOr($0, $1)"),
        ("atomic_xor", "atomicXor($0, $1)"),
        // CUDA's 64-bit atomics take `long long`.
        ("atomic_add:8", "($T)atomicAdd((unsigned long long *)@0, $1)"),
        ("atomic_xchg:8", "($T)atomicExch((unsigned long long *)@0, $1)"),
        ("atomic_cmpxchg:8", "($T)atomicCAS((unsigned long long *)@0, $1, $2)"),
        ("atomic_min:8", "($T)atomicMin(kernlift_wide($0), $1)"),
        ("atomic_max:8", "($T)atomicMax(kernlift_wide($0), $1)"),
        ("atomic_and:8", "($T)atomicAnd((unsigned long long *)@0, $1)"),
        ("atomic_or:8", "($T)atomicOr((unsigned long long *)@0, $1)"),
        ("atomic_xor:8", "($T)atomicXor((unsigned long long *)@0, $1)"),
    ],
    wide_atomics: &[],
    support: &[
        include_str!("../support/add.cu"),
        include_str!("../support/aligned.cu"),
        include_str!("../support/bits.cu"),
        include_str!("../support/literal.cu"),
        include_str!("../support/wide.cu"),
    ],
    support_spellings: &[
        ("__global ", ""),
        ("__local ", ""),
        ("uchar", "unsigned char"),
        ("uint", "unsigned"),
        ("unsigned2", "uint2"),
        ("unsigned4", "uint4"),
        ("ulong", "unsigned long"),
        ("as_long", "(long)"),
        ("(long4)", "make_long4"),
        ("LONG_MAX", "0x7fffffffffffffff"),
        ("LONG_MIN", "~0x7fffffffffffffff"),
        ("atom_min(", "atomicMin((long long *)"),
        ("atom_max(", "atomicMax((long long *)"),
    ],
    is_cplusplus: true,
    ..OPENCL
};

/// NVRTC's own macros, and those of its names that the printer uses.
const WORDS: &str = "\
    threadIdx blockIdx blockDim gridDim warpSize dim3 labs llabs memcpy assert offsetof va_start va_arg va_end \
    va_copy va_list linux unix std";

/// The kernels have a namespace, so a name of the user's may hide one of CUDA's that they do not use. They avoid
/// OpenCL's names as well, which keeps the two dialects alike.
fn is_reserved(name: &str) -> bool {
    let is_library = |name| math::find(name).is_some();
    opencl_names::is_reserved(name)
        || WORDS.split(' ').any(|word| word == name)
        || ["atomic", "cuda", "CUDA", "CU_", "NV_", "make_long"].iter().any(|prefix| name.starts_with(prefix))
        || is_library(name)
        || name.strip_suffix('f').is_some_and(is_library)
}
