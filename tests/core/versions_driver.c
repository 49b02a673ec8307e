// A driver that has every function in every version. Each keeps its first six arguments.
#include <stdint.h>
#include <string.h>

uint64_t arrived[6];

static int keep(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f) {
    memcpy(arrived, (uint64_t[]){a, b, c, d, e, f}, sizeof arrived);
    return 0;
}

static int of_the_future(void) {
    return 0;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                        void *status) {
    (void)name, (void)flags, (void)status;
    *function = version >= 99000 ? (void *)of_the_future : (void *)keep;
    return 0;
}
