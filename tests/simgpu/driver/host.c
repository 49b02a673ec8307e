#include "host.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void complain(const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simgpu: %s\n", text);
}

void *or_abort(void *memory) {
    if (memory) return memory;
    complain("the host is out of memory");
    abort();
}

void *allocate(size_t size) {
    return or_abort(calloc(1, size ? size : 1));
}

void *duplicate(const void *data, size_t size) {
    return memcpy(allocate(size), data, size);
}
