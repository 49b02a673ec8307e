// A module's index: where each function and variable stands in its text.
#pragma once

#include "declaration.h"

#include <uthash.h>

// Empties a hash table, and calls `release` with each of its items.
#define FREE_TABLE(table, release)                                                                 \
    do {                                                                                           \
        __typeof__(table) item = (table), next;                                                    \
        HASH_CLEAR(hh, table);                                                                     \
        for (; item; item = next) {                                                                \
            next = item->hh.next;                                                                  \
            release(item);                                                                         \
        }                                                                                          \
    } while (0)

typedef struct Function {
    char *name;
    uint32_t index;
    PtxKernel *kernel;                       // null for a .func
    const char *results, *parameters, *body; // in the text; results and body may be null
    UT_hash_handle hh;
} Function;

typedef struct {
    Declaration declaration;
    bool external;
    const char *initializer;
    uint64_t address; // zero until first used
    UT_hash_handle hh;
} Variable;

struct PtxKernel {
    PtxModule *module;
    const Function *function;
    PtxKernelInfo info;
    UT_array params;
    bool decoded;
    Program *program; // null if decoding failed
    PtxError *error;  // and then, why
};

struct PtxModule {
    char *text;
    PtxMemory memory;
    uint32_t target;
    Function *functions;
    Variable *variables;
    UT_array kernels; // of PtxKernel *
};

const Function *ptx_find_function(const PtxModule *module, Token name);
Variable *ptx_find_variable(const PtxModule *module, Token name);
// Allocates and initialises a global or constant variable the first time it is asked for.
uint64_t ptx_variable_address(PtxModule *module, Variable *variable, Failure *failure);
// Decodes the kernel if that has not been tried yet.
const Program *ptx_program(PtxKernel *kernel, PtxError *error);

static inline uint64_t function_address(const Function *function) {
    return FUNCTION_WINDOW + 16ULL * function->index;
}
