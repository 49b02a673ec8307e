// What the driver takes from the host: stderr, and memory that is never refused.
#pragma once

#include <stddef.h>
#include <stdint.h>

void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Aborts if the result of an allocation is null.
void *or_abort(void *memory) __attribute__((returns_nonnull));
// Zeroed.
void *allocate(size_t size) __attribute__((returns_nonnull));
void *duplicate(const void *data, size_t size) __attribute__((returns_nonnull));

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}
