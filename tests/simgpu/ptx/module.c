#include "module.h"

#include "decoder.h"

#include <stdio.h>

enum { MAX_BLOCK_THREADS = 1024 };

const Function *ptx_find_function(const PtxModule *module, Token name) {
    Function *function;
    HASH_FIND(hh, module->functions, name.text, name.length, function);
    return function;
}

Variable *ptx_find_variable(const PtxModule *module, Token name) {
    Variable *variable;
    HASH_FIND(hh, module->variables, name.text, name.length, variable);
    return variable;
}

// A prototype and the definition that follows it share one entry.
static Function *declare_function(PtxModule *module, Token name) {
    Function *function = (Function *)ptx_find_function(module, name);
    if (function) return function;
    function = ptx_allocate(1, sizeof *function);
    function->name = memcpy(ptx_allocate(name.length + 1, 1), name.text, name.length);
    function->index = HASH_COUNT(module->functions);
    HASH_ADD_KEYPTR(hh, module->functions, function->name, name.length, function);
    return function;
}

// tuning = (directive (N ("," N)*)? | ".pragma" string ";")*. Returns the limits on a block.
static PtxKernelInfo parse_tuning(Lexer *lexer) {
    PtxKernelInfo limits = {.max_threads = MAX_BLOCK_THREADS};
    while (lex_at_directive(lexer)) {
        Token directive = ptx_lex_take(lexer);
        if (token_is(directive, ".pragma")) ptx_lex_skip_past(lexer, ";");
        uint32_t block[3] = {1, 1, 1};
        for (int axis = 0; axis < 3 && (lex_at_number(lexer) || lex_accept(lexer, ",")); axis++)
            block[axis] = ptx_lex_number(lexer, U32);
        bool required = token_is(directive, ".reqntid");
        if (required) memcpy(limits.required_block, block, sizeof block);
        if (required || token_is(directive, ".maxntid"))
            limits.max_threads = block[0] * block[1] * block[2];
    }
    return limits;
}

static void add_kernel(PtxModule *module, Function *function, PtxKernelInfo limits,
                       Failure *failure) {
    PtxKernel *kernel = ptx_allocate(1, sizeof *kernel);
    *kernel = (PtxKernel){.module = module, .function = function, .params = ARRAY_OF(PtxParam)};
    function->kernel = kernel;
    append(&module->kernels, (const void *)&kernel);
    PtxKernelInfo *info = &kernel->info;
    *info = limits;
    info->name = function->name;
    info->target = module->target;
    Lexer lexer = ptx_lex_at(module->text, function->parameters, failure);
    for (Declaration next; ptx_next_parameter(&lexer, !info->param_count, &next);) {
        PtxParam param = {align_up(info->param_bytes, next.alignment), next.size};
        info->param_count = append(&kernel->params, &param) + 1;
        info->param_bytes = param.offset + param.size;
    }
    info->params = ITEMS(PtxParam, kernel->params);
}

static const char *skip_parameters(Lexer *lexer) {
    const char *start = lexer->token.text;
    if (lex_accept(lexer, "(")) ptx_lex_skip_past(lexer, ")");
    return start;
}

// function = parameters? name parameters? tuning (";" | block)
static void index_function(PtxModule *module, Lexer *lexer, bool is_kernel) {
    const char *results = token_is(lexer->token, "(") ? skip_parameters(lexer) : NULL;
    Function *function = declare_function(module, ptx_lex_name(lexer));
    const char *parameters = skip_parameters(lexer);
    PtxKernelInfo limits = parse_tuning(lexer);
    if (!function->body) {
        function->results = results;
        function->parameters = parameters;
    }
    if (lex_accept(lexer, ";")) return;
    if (function->body) ptx_lex_fail(lexer, "%s is defined twice", function->name);
    function->body = lexer->token.text;
    ptx_lex_skip_block(lexer);
    if (is_kernel) add_kernel(module, function, limits, lexer->failure);
}

// The size of `name[] = {...}`.
static uint64_t initializer_bytes(Lexer lexer, Type type) {
    uint64_t elements = 1;
    while (!token_is(lexer.token, ";")) elements += token_is(ptx_lex_take(&lexer), ",");
    return elements * bytes_of(type);
}

// variable = declaration ("=" initializer)? ";"
static void index_variable(PtxModule *module, Lexer *lexer, bool external) {
    Declaration declaration = ptx_parse_declaration(lexer);
    const char *initializer = lex_accept(lexer, "=") ? lexer->token.text : NULL;
    if (initializer && !declaration.size)
        declaration.size = initializer_bytes(*lexer, declaration.type);
    if (initializer) *lexer = ptx_lex_at(module->text, strchrnul(initializer, ';'), lexer->failure);
    ptx_lex_expect(lexer, ";");
    Variable *variable = ptx_find_variable(module, declaration.name);
    if (variable && external) return;
    if (!variable) {
        variable = ptx_allocate(1, sizeof *variable);
        HASH_ADD_KEYPTR(hh, module->variables, declaration.name.text, declaration.name.length,
                        variable);
    }
    variable->declaration = declaration;
    variable->external = external;
    variable->initializer = initializer;
}

static void parse_target(PtxModule *module, Lexer *lexer) {
    do {
        Token name = ptx_lex_name(lexer);
        if (strncmp(name.text, "sm_", 3) == 0) module->target = strtoul(name.text + 3, NULL, 10);
    } while (lex_accept(lexer, ","));
}

static void index_statement(PtxModule *module, Lexer *lexer) {
    bool external = lex_accept(lexer, ".extern");
    if (lex_accept(lexer, ".visible") || lex_accept(lexer, ".weak") || lex_accept(lexer, ".common"))
        return;
    if (lex_accept(lexer, ".entry")) {
        index_function(module, lexer, true);
    } else if (lex_accept(lexer, ".func")) {
        index_function(module, lexer, false);
    } else if (lex_accept(lexer, ".target")) {
        parse_target(module, lexer);
    } else if (lex_accept(lexer, ".address_size")) {
        ptx_lex_expect(lexer, "64");
    } else if (lex_accept(lexer, ".pragma")) {
        ptx_lex_skip_past(lexer, ";");
    } else if (token_is(lexer->token, ".file")) {
        ptx_lex_skip_line(lexer);
    } else if (lex_accept(lexer, ".section")) {
        ptx_lex_take(lexer);
        ptx_lex_skip_block(lexer);
    } else {
        index_variable(module, lexer, external);
    }
}

static bool index_module(PtxModule *module, Failure *failure) {
    if (setjmp(failure->jump)) return false;
    Lexer lexer = ptx_lex_at(module->text, module->text, failure);
    ptx_lex_expect(&lexer, ".version");
    ptx_lex_take(&lexer);
    while (lexer.token.length) index_statement(module, &lexer);
    return true;
}

PtxModule *ptx_load(char *text, const PtxMemory *memory, PtxError *error) {
    PtxModule *module = ptx_allocate(1, sizeof *module);
    *module = (PtxModule){.text = text, .memory = *memory, .kernels = ARRAY_OF(PtxKernel *)};
    Failure failure;
    if (index_module(module, &failure)) return module;
    *error = failure.error;
    ptx_unload(module);
    return NULL;
}

static void free_function(Function *function) {
    PtxKernel *kernel = function->kernel;
    if (kernel) {
        ptx_free_program(kernel->program);
        utarray_done(&kernel->params);
        free(kernel->error);
        free(kernel);
    }
    free(function->name);
    free(function);
}

void ptx_unload(PtxModule *module) {
    FREE_TABLE(module->functions, free_function);
    for (const Variable *variable = module->variables; variable; variable = variable->hh.next)
        if (variable->address) module->memory.release(module->memory.context, variable->address);
    FREE_TABLE(module->variables, free);
    utarray_done(&module->kernels);
    free(module->text);
    free(module);
}

size_t ptx_kernel_count(const PtxModule *module) {
    return LENGTH(module->kernels);
}

PtxKernel *ptx_kernel_at(PtxModule *module, size_t index) {
    return index < LENGTH(module->kernels) ? ITEMS(PtxKernel *, module->kernels)[index] : NULL;
}

PtxKernel *ptx_kernel(PtxModule *module, const char *name) {
    const Function *function = ptx_find_function(module, (Token){name, strlen(name)});
    return function ? function->kernel : NULL;
}

static void decode_once(PtxKernel *kernel) {
    if (kernel->decoded) return;
    kernel->decoded = true;
    PtxError reason;
    kernel->program = ptx_decode(kernel, &reason);
    if (kernel->program) {
        kernel->info.static_shared_bytes = kernel->program->shared_bytes;
        kernel->info.local_bytes = kernel->program->local_bytes;
        return;
    }
    kernel->error = ptx_allocate(1, sizeof *kernel->error);
    snprintf(kernel->error->text, sizeof kernel->error->text, "%.200s, in kernel %.290s",
             reason.text, kernel->info.name);
}

const Program *ptx_program(PtxKernel *kernel, PtxError *error) {
    decode_once(kernel);
    if (!kernel->program) *error = *kernel->error;
    return kernel->program;
}

const PtxKernelInfo *ptx_kernel_info(PtxKernel *kernel) {
    decode_once(kernel); // only the body tells how much shared and local memory it takes
    return &kernel->info;
}
