//! The names that an OpenCL C compiler may claim. Built-in functions count, since drivers make macros of them.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::dialect::is_c_keyword;

const WORDS: &str = "\
    global local constant private generic kernel read_only write_only read_write uniform pipe complex imaginary \
    vec_step kernel_exec main size_t ptrdiff_t intptr_t uintptr_t sampler_t event_t queue_t ndrange_t clk_event_t \
    reserve_id_t kernel_enqueue_flags_t clk_profiling_info dev_image_t dev_sampler_t \
    NULL MAXFLOAT HUGE_VAL HUGE_VALF INFINITY NAN CHAR_BIT CHAR_MAX CHAR_MIN SCHAR_MAX SCHAR_MIN UCHAR_MAX SHRT_MAX \
    SHRT_MIN USHRT_MAX INT_MAX INT_MIN UINT_MAX LONG_MAX LONG_MIN ULONG_MAX MAX_WORK_DIM INTTYPE \
    acos acosh acospi asin asinh asinpi atan atan2 atanh atanpi atan2pi cbrt ceil copysign cos cosh cospi erfc erf \
    exp exp2 exp10 expm1 fabs fdim floor fma fmax fmin fmod fract frexp hypot ilogb ldexp lgamma lgamma_r log log2 \
    log10 log1p logb mad maxmag minmag modf nan nextafter pow pown powr remainder remquo rint rootn round rsqrt sin \
    sincos sinh sinpi sqrt tan tanh tanpi tgamma trunc \
    half_cos half_divide half_exp half_exp2 half_exp10 half_log half_log2 half_log10 half_powr half_recip half_rsqrt \
    half_sin half_sqrt half_tan \
    abs abs_diff add_sat hadd rhadd clamp clz ctz mad_hi mad_sat max min mul_hi rotate sub_sat upsample popcount \
    mad24 mul24 degrees mix radians step smoothstep sign cross dot distance length normalize fast_distance \
    fast_length fast_normalize isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isfinite \
    isinf isnan isnormal isordered isunordered signbit any all bitselect select shuffle shuffle2 printf barrier \
    mem_fence read_mem_fence write_mem_fence wait_group_events prefetch to_global to_local to_private get_fence \
    get_work_dim get_default_queue read_pipe write_pipe enqueue_kernel enqueue_marker retain_event release_event \
    create_user_event is_valid_event is_valid_reserve_id set_user_event_status capture_event_profiling_info \
    bit_reverse dot_acc_sat";

/// C++'s keywords, which a front end that serves both languages may claim.
const CPLUSPLUS: &str = "\
    and and_eq bitand bitor catch char8_t char16_t char32_t class co_await co_return co_yield compl concept \
    const_cast consteval constinit decltype delete dynamic_cast explicit export friend mutable namespace new noexcept \
    not not_eq operator or or_eq private protected public reinterpret_cast requires static_cast template this throw \
    try typeid typename using virtual wchar_t xor xor_eq";

const PREFIXES: &str = "\
    __ _cl cl_ CL_ CLK_ cles_ FLT_ DBL_ HALF_ FP_ M_ ATOMIC_ POCL_ pocl_ LLVM_ CLANG_ IMG_ kernlift_ \
    convert_ as_ atom_ atomic_ memory_order memory_scope native_ vload vstore async_work_group work_group_ sub_group_ \
    get_global_ get_local_ get_group_ get_num_ get_enqueued_ get_image_ get_sub_group_ get_max_sub_group_ get_kernel_ \
    get_pipe_ read_image write_image image1d_ image2d_ image3d_ ndrange_ reserve_read_ reserve_write_ commit_read_ \
    commit_write_ bitfield_ intel_ amd_ arm_";

const SCALARS: &str = "bool char uchar short ushort int uint long ulong ulonglong half float double quad";

pub fn is_reserved(name: &str) -> bool {
    static WORD_SET: LazyLock<HashSet<&str>> = LazyLock::new(|| WORDS.split(' ').chain(CPLUSPLUS.split(' ')).collect());
    static PREFIX_LIST: LazyLock<Vec<&str>> = LazyLock::new(|| PREFIXES.split(' ').collect());
    is_c_keyword(name)
        || WORD_SET.contains(name)
        || PREFIX_LIST.iter().any(|prefix| name.starts_with(prefix))
        || name.strip_prefix('_').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
        || SCALARS.split(' ').filter_map(|scalar| name.strip_prefix(scalar)).any(is_shape)
}

/// What follows the element type in the name of a scalar, a vector or a matrix.
fn is_shape(suffix: &str) -> bool {
    suffix.split('x').all(|length| length.bytes().all(|byte| byte.is_ascii_digit()))
}
