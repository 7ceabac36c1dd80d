/* Why a call goes back to the host. */
#include "device.h"

KERNLIFT_INTERNAL int kernlift_decline(kernlift_task *task, const char *format, ...)
{
    __builtin_va_list values;
    int is_heard = task->is_troubled || kernlift_global.logs;
#ifdef KERNLIFT_VERIFY
    is_heard = 1;
#endif
    if (!task->has_failed && is_heard) {
        __builtin_va_start(values, format);
        kernlift_print_list(&task->reason, format, values);
        __builtin_va_end(values);
    }
    task->has_failed = 1;
    return 0;
}

KERNLIFT_INTERNAL int kernlift_ok(kernlift_task *task, int status, const char *action)
{
    return status == 0 || KERNLIFT_TROUBLE(task, "%s failed with %s error %d%s", action, kernlift_driver_name(), status,
                                           kernlift_driver_lacks_memory(status) ? " (out of memory or resources)" : "");
}

KERNLIFT_INTERNAL int kernlift_is_going(kernlift_task *task)
{
    if (task->failed_allocations != KERNLIFT_GET(kernlift_failed_allocations))
        return KERNLIFT_TROUBLE(task, "the host is out of memory");
    return !task->has_failed;
}
