// A growing array of pointers; all zeros is the empty one.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void **items;
    size_t count;
} List;

void list_insert(List *list, size_t index, void *item);
void list_append(List *list, void *item);
bool list_has(const List *list, const void *item);
// Appends the items of `other` that the list lacks.
void list_merge(List *list, const List *other);
void list_remove(List *list, const void *item);
void list_clear(List *list);

// Named so that clang-format lays it out as a loop.
#define foreach(type, item, list)                                                                  \
    for (type **item##_at = (type **)(list).items, *item;                                          \
         item##_at != (type **)(list).items + (list).count && (item = *item##_at, true);           \
         item##_at++)
