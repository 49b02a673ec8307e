// Storage for the shim's small records, and uthash set up to match.
#pragma once

#include <stddef.h>

// Zeroed and never null: a process that cannot get a few bytes is stopped with a message.
// Sizes that the job controls, such as a module's, use malloc and cope with failure.
__attribute__((returns_nonnull, malloc)) void *table_allocate(size_t size);
_Noreturn void table_out_of_memory(void);

#define uthash_fatal(message) table_out_of_memory()
#define utarray_oom() table_out_of_memory()
#define utstring_oom() table_out_of_memory()
#ifdef __clang_analyzer__ // it cannot follow a hash over the bytes of a struct
#define HASH_FUNCTION(key, length, hash) ((hash) = (length))
#endif
#include <utarray.h>
#include <uthash.h>
#include <utlist.h>
#include <utstring.h>

// The element whose key field holds the bytes of the variable `wanted`. If the table has none, one
// that is otherwise zero is added.
#define TABLE_OBTAIN(table, field, wanted)                                                         \
    __extension__({                                                                                \
        __typeof__(table) element_;                                                                \
        _Static_assert(sizeof element_->field == sizeof(wanted), "not this table's key");          \
        HASH_FIND(hh, table, &(wanted), sizeof(wanted), element_);                                 \
        if (!element_) {                                                                           \
            element_ = table_allocate(sizeof *element_);                                           \
            memcpy(&element_->field, &(wanted), sizeof(wanted));                                   \
            HASH_ADD(hh, table, field, sizeof(wanted), element_);                                  \
        }                                                                                          \
        element_;                                                                                  \
    })

// Empties a hash table whose elements each came from one allocation, and frees them.
#define TABLE_FREE_ALL(table)                                                                      \
    do {                                                                                           \
        __typeof__(table) element_ = (table), next_;                                               \
        HASH_CLEAR(hh, table);                                                                     \
        for (; element_; element_ = next_) {                                                       \
            next_ = element_->hh.next;                                                             \
            free(element_);                                                                        \
        }                                                                                          \
    } while (0)
