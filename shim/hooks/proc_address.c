// The third route: look-ups by cuGetProcAddress, through which every CUDA runtime reaches the
// driver.
#include <string.h>

#include "base/text.h"
#include "hooks/gaps.h"
#include "hooks/hook.h"

// Whether a call of this name would need a hook: it writes memory, gives or takes it, begins a
// capture, or puts work into a graph.
static bool may_matter(const char *name) {
    static const char *const parts[] = {
        "Memcpy",       "Cpy",           "Memset",     "cuMemAlloc",
        "cuMemFree",    "cuStreamBegin", "cuGraphAdd", "cuGraphInstantiate",
        "NodeSetParams"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i])) return true;
    return false;
}

static void *intercept(const Hook *hook, const char *name, void *found, bool is_known_form) {
    if (hook && is_known_form) return hook_wrap(hook, found);
    if (!hook && (is_known_form || !may_matter(name))) return gaps_watch_if_launch(name, found);
    return gaps_watch(name, "Its form in this CUDA version is newer than this release of detshim.",
                      found);
}

// A form is known if the same look-up gives it at the newest version that was checked, or at a
// later hook's own. The runtime's first look-up passes a null `function`.
#define LOOK_UP(as_asked, at_known)                                                                \
    CUresult result = as_asked;                                                                    \
    if (result != CUDA_SUCCESS || !name || !function || !*function) return result;                 \
    const Hook *hook =                                                                             \
        hook_by_lookup(name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);      \
    int known = hook && hook->since > CUDA_VERSION_CHECKED ? hook->since : CUDA_VERSION_CHECKED;   \
    void *form = version > known ? NULL : *function;                                               \
    if (!form) at_known;                                                                           \
    *function = intercept(hook, name, *function, form == *function);                               \
    return result

DRIVER_HOOK(cuGetProcAddress_v2, "cuGetProcAddress", 12000, (const char *, name),
            (void **, function), (int, version), (cuuint64_t, flags),
            (CUdriverProcAddressQueryResult *, status)) {
    LOOK_UP(real(name, function, version, flags, status), real(name, &form, known, flags, NULL));
}

DRIVER_HOOK(cuGetProcAddress, "cuGetProcAddress", 11030, (const char *, name), (void **, function),
            (int, version), (cuuint64_t, flags)) {
    LOOK_UP(real(name, function, version, flags), real(name, &form, known, flags));
}
