/* CUDA's modules, and the compiler that makes them. NVRTC is large, so it is loaded only when the cache fails. */
#include "api.h"

KERNLIFT_SHARED kernlift_nvrtc kernlift_rtc = {0};

KERNLIFT_LOCAL int kernlift_rtc_open(const char *path)
{
#define KERNLIFT_NVRTC_NAME(result, name, parameters) "nvrtc" #name "\0"
    kernlift_nvrtc functions;
    void *library = kernlift_dlopen(path, KERNLIFT_BIND_NOW);
    if (!library || !kernlift_find_functions(library, KERNLIFT_NVRTC_FUNCTIONS(KERNLIFT_NVRTC_NAME), &functions))
        return 0;
    kernlift_rtc = functions;
    KERNLIFT_LOG("loaded %s", path);
    return 1;
}

/* A driver runs the code of its own major version and of earlier ones. */
KERNLIFT_LOCAL int kernlift_rtc_search(void)
{
    static const char *const folders[] = {"", "/usr/local/cuda/lib64/", "/opt/cuda/lib64/"};
    kernlift_text path = {0};
    for (int major = kernlift_cu.version / 1000; major >= 11; major--) {
        for (int i = 0; i < 3 && !kernlift_rtc.CompileProgram; i++) {
            path.count = 0;
            kernlift_print(&path, "%slibnvrtc.so.%d%s", folders[i], major, major == 11 ? ".2" : "");
            if (path.count)
                kernlift_rtc_open(path.at);
        }
    }
    kernlift_free(path.at);
    return kernlift_rtc.CompileProgram != 0;
}

KERNLIFT_LOCAL int kernlift_rtc_load(kernlift_text *log)
{
    const char *named = kernlift_setting("KERNLIFT_NVRTC");
    if (kernlift_rtc.CompileProgram || (named ? kernlift_rtc_open(named) : kernlift_rtc_search()))
        return 1;
    if (named)
        kernlift_print(log, "KERNLIFT_NVRTC=%s is not NVRTC 11.2 or later", named);
    else
        kernlift_print(
            log,
            "there is no NVRTC for CUDA %d or earlier (libnvrtc.so); install it, or set KERNLIFT_NVRTC to its path",
            kernlift_cu.version / 1000);
    return 0;
}

/* The device's architecture, or the latest before it that the compiler knows. */
KERNLIFT_LOCAL int kernlift_rtc_architecture(void)
{
    enum { most = 256 };
    int known[most] = {0}, count = 0, best = 0;
    if (kernlift_rtc.GetNumSupportedArchs(&count) == 0 && count <= most && kernlift_rtc.GetSupportedArchs(known) == 0)
        for (int i = 0; i < count; i++)
            if (known[i] > best && known[i] <= kernlift_cu.architecture)
                best = known[i];
    return best ? best : kernlift_cu.architecture;
}

/* Fills an empty text from a pair of NVRTC's getters. */
KERNLIFT_LOCAL int kernlift_rtc_read(kernlift_text *text, kernlift_handle program,
                                     int (*size)(kernlift_handle, kernlift_size_t *),
                                     int (*get)(kernlift_handle, char *))
{
    kernlift_size_t bytes = 0;
    if (size(program, &bytes) || !KERNLIFT_RESERVE(*text, (kernlift_int)bytes + 1) || get(program, text->at))
        return 0;
    text->count = (kernlift_int)bytes;
    text->at[bytes] = 0;
    return 1;
}

enum { KERNLIFT_RTC_OPTIONS = 5 };

KERNLIFT_LOCAL const char *const *kernlift_rtc_options(unsigned needs)
{
    static const char *const options[2][KERNLIFT_RTC_OPTIONS] = {
        {"-w", "--ftz=false", "--fmad=false", "--prec-div=true", "--prec-sqrt=true"},
        {"-w", "--ftz=false", "--fmad=true", "--prec-div=false", "--prec-sqrt=false"}};
    return options[!(needs & KERNLIFT_NEEDS_ROUNDED_DIVIDE)];
}

KERNLIFT_INTERNAL void kernlift_driver_build_key(unsigned needs, kernlift_text *key)
{
    for (int i = 0; i < KERNLIFT_RTC_OPTIONS; i++)
        kernlift_print(key, "%s ", kernlift_rtc_options(needs)[i]);
}

/* Gives machine code; or, for a device that is newer than the compiler, PTX for the driver to finish. */
KERNLIFT_LOCAL int kernlift_rtc_compile(const char *source, unsigned needs, kernlift_text *code, kernlift_text *log)
{
    const kernlift_nvrtc *rtc = &kernlift_rtc;
    const char *options[KERNLIFT_RTC_OPTIONS + 1];
    int architecture = kernlift_rtc_architecture(), is_native = architecture == kernlift_cu.architecture, is_built = 0;
    kernlift_handle program = 0;
    kernlift_text choice = {0};
    kernlift_print(&choice, "--gpu-architecture=%s_%d", is_native ? "sm" : "compute", architecture);
    options[0] = kernlift_string(&choice);
    __builtin_memcpy(options + 1, kernlift_rtc_options(needs), sizeof options - sizeof *options);
    if (rtc->CreateProgram(&program, source, "kernels.cu", 0, 0, 0) == 0) {
        if (rtc->CompileProgram(program, KERNLIFT_RTC_OPTIONS + 1, options))
            kernlift_rtc_read(log, program, rtc->GetProgramLogSize, rtc->GetProgramLog);
        else if (is_native)
            is_built = kernlift_rtc_read(code, program, rtc->GetCUBINSize, rtc->GetCUBIN);
        else
            is_built = kernlift_rtc_read(code, program, rtc->GetPTXSize, rtc->GetPTX);
        rtc->DestroyProgram(&program);
    }
    kernlift_free(choice.at);
    return is_built;
}

KERNLIFT_INTERNAL int kernlift_driver_compile(const char *source, unsigned needs, kernlift_handle *program,
                                              kernlift_text *binary, kernlift_text *log)
{
    kernlift_text code = {0};
    int status = !kernlift_rtc_load(log)                            ? KERNLIFT_CU_JIT_COMPILER_NOT_FOUND
                 : !kernlift_rtc_compile(source, needs, &code, log) ? KERNLIFT_CU_INVALID_SOURCE
                                                                    : kernlift_driver_restore(&code, needs, program);
    if (!status && binary)
        KERNLIFT_MOVE_LIST(*binary, code);
    kernlift_free(code.at);
    return status;
}

KERNLIFT_INTERNAL int kernlift_driver_restore(const kernlift_text *binary, unsigned needs, kernlift_handle *program)
{
    kernlift_handle made = 0;
    int status = KERNLIFT_IN_CONTEXT(kernlift_cu.ModuleLoadData(&made, binary->at));
    (void)needs;
    if (!status)
        *program = made;
    return status;
}

KERNLIFT_INTERNAL void kernlift_driver_drop_program(kernlift_handle program)
{
    (void)KERNLIFT_IN_CONTEXT(kernlift_cu.ModuleUnload(program));
}
