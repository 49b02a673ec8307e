#include "list.h"

#include <stdlib.h>
#include <string.h>

#include "host.h"

void list_insert(List *list, size_t index, void *item) {
    size_t count = list->count++;
    if ((count & (count - 1)) == 0) // the capacity is at least the next power of two
        list->items = or_abort(realloc(list->items, (count ? 2 * count : 1) * sizeof item));
    memmove(list->items + index + 1, list->items + index, (count - index) * sizeof item);
    list->items[index] = item;
}

void list_append(List *list, void *item) {
    list_insert(list, list->count, item);
}

static size_t list_index(const List *list, const void *item) {
    size_t index = 0;
    while (index < list->count && list->items[index] != item) index++;
    return index;
}

bool list_has(const List *list, const void *item) {
    return list_index(list, item) < list->count;
}

void list_merge(List *list, const List *other) {
    foreach (void, item, *other)
        if (!list_has(list, item)) list_append(list, item);
}

void list_remove(List *list, const void *item) {
    size_t index = list_index(list, item);
    if (index == list->count) return;
    memmove(list->items + index, list->items + index + 1, (--list->count - index) * sizeof item);
}

void list_clear(List *list) {
    free(list->items);
    *list = (List){0};
}
