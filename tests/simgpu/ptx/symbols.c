#include "decoder.h"
#include "opcodes.h"

enum { MAX_REGISTERS = 1 << 24, MAX_FRAME_BYTES = 1 << 24 };

static Scope *innermost(Decoder *decoder) {
    return &ITEMS(Scope, decoder->scopes)[LENGTH(decoder->scopes) - 1];
}

static Symbol *find(Symbol *table, Token name) {
    Symbol *symbol;
    HASH_FIND(hh, table, name.text, name.length, symbol);
    return symbol;
}

static Symbol *insert(Symbol **table, Token name, Symbol symbol) {
    Symbol *copy = ptx_allocate(1, sizeof *copy);
    *copy = symbol;
    HASH_ADD_KEYPTR(hh, *table, name.text, name.length, copy);
    return copy;
}

static void drop_scope(Decoder *decoder) {
    Scope *scope = innermost(decoder);
    FREE_TABLE(scope->names, free);
    FREE_TABLE(scope->ranges, free);
    utarray_pop_back(&decoder->scopes);
}

void ptx_open_scope(Decoder *decoder) {
    append(&decoder->scopes, &(Scope){.first_fixup = LENGTH(decoder->fixups)});
}

void ptx_close_scope(Decoder *decoder) {
    const Scope *scope = innermost(decoder);
    Program *program = decoder->program;
    Fixup *fixups = ITEMS(Fixup, decoder->fixups);
    uint32_t open = scope->first_fixup;
    for (uint32_t i = open; i < LENGTH(decoder->fixups); i++) {
        const Symbol *label = find(scope->names, fixups[i].label);
        if (!label || label->kind != LABEL_NAME) {
            fixups[open++] = fixups[i];
            continue;
        }
        uint32_t target = label->value;
        append(&decoder->boundaries, &target);
        if (fixups[i].in_jumps)
            ITEMS(uint32_t, program->jumps)[fixups[i].index] = target;
        else
            ITEMS(Instruction, program->code)[fixups[i].index].target = target;
    }
    while (LENGTH(decoder->fixups) > open) utarray_pop_back(&decoder->fixups);
    drop_scope(decoder);
}

void ptx_forget_names(Decoder *decoder) {
    while (LENGTH(decoder->scopes)) drop_scope(decoder);
    FREE_TABLE(decoder->constants, free);
}

Symbol *ptx_define(Decoder *decoder, Token name, Symbol symbol) {
    Scope *scope = innermost(decoder);
    return insert(symbol.range ? &scope->ranges : &scope->names, name, symbol);
}

static Symbol new_registers(Decoder *decoder, uint32_t range) {
    if (range > (uint32_t)(MAX_REGISTERS - decoder->next_register - 1))
        ptx_lex_fail(&decoder->lexer, "too many registers");
    Symbol symbol = {.kind = REGISTER_NAME, .value = decoder->next_register, .range = range};
    decoder->next_register += range ? range : 1;
    return symbol;
}

static Symbol new_storage(Decoder *decoder, const Declaration *declaration) {
    Space space = declaration->space == PARAM ? LOCAL : declaration->space;
    Program *program = decoder->program;
    uint32_t *used = space == SHARED ? &program->shared_bytes : &program->local_bytes;
    uint64_t address = align_up(*used, declaration->alignment);
    if ((space != SHARED && space != LOCAL) || address + declaration->size > MAX_FRAME_BYTES)
        ptx_lex_fail(&decoder->lexer, "cannot place '%.*s'", SPELLING(declaration->name));
    *used = address + declaration->size;
    return (Symbol){
        .kind = ADDRESS_NAME, .space = space, .value = address, .size = declaration->size};
}

// A function's variable moves with the stack, so its name stands for a register with its address.
static Symbol new_stack_variable(Decoder *decoder, const Declaration *declaration) {
    Routine *routine = current_routine(decoder);
    uint64_t offset = align_up(routine->variable_bytes, declaration->alignment);
    if (offset + declaration->size > MAX_FRAME_BYTES)
        ptx_lex_fail(&decoder->lexer, "cannot place '%.*s'", SPELLING(declaration->name));
    routine->variable_bytes = offset + declaration->size;
    Symbol symbol = new_registers(decoder, 0);
    symbol.space = LOCAL;
    ptx_emit(decoder, &(Instruction){.run = ptx_stack_address,
                                     .outputs = 1,
                                     .count = 1,
                                     .target = decoder->routine,
                                     .offset = {(int64_t)offset},
                                     .operand = {(Operand)symbol.value}});
    return symbol;
}

Symbol *ptx_declare(Decoder *decoder, const Declaration *declaration) {
    if (declaration->space == LOCAL && decoder->routine)
        return ptx_define(decoder, declaration->name, new_stack_variable(decoder, declaration));
    if (declaration->space != REGISTER)
        return ptx_define(decoder, declaration->name, new_storage(decoder, declaration));
    Symbol symbol = new_registers(decoder, declaration->range);
    symbol.size = declaration->size;
    return ptx_define(decoder, declaration->name, symbol);
}

static Symbol import_variable(Decoder *decoder, Variable *variable) {
    const Declaration *declaration = &variable->declaration;
    Symbol symbol = {.kind = ADDRESS_NAME, .space = declaration->space};
    if (declaration->space != SHARED) {
        symbol.value = ptx_variable_address(decoder->kernel->module, variable, &decoder->failure);
        return symbol;
    }
    if (declaration->size) return new_storage(decoder, declaration);
    if (declaration->alignment > decoder->dynamic_alignment)
        decoder->dynamic_alignment = declaration->alignment;
    symbol.after_static_shared = true;
    return symbol;
}

static Symbol import(Decoder *decoder, Token name) {
    int special = ptx_special_named(name);
    if (special >= 0) {
        Symbol symbol = new_registers(decoder, 0);
        append(&decoder->program->specials, &(SpecialUse){(Operand)symbol.value, special});
        return symbol;
    }
    if (token_is(name, "_")) return (Symbol){.kind = REGISTER_NAME, .value = SINK};
    if (token_is(name, "WARP_SZ")) return (Symbol){.kind = ADDRESS_NAME, .value = WARP_SIZE};
    Variable *variable = ptx_find_variable(decoder->kernel->module, name);
    if (variable) return import_variable(decoder, variable);
    const Function *function = ptx_find_function(decoder->kernel->module, name);
    if (!function) ptx_lex_fail(&decoder->lexer, "'%.*s' is not declared", SPELLING(name));
    return (Symbol){.kind = ADDRESS_NAME, .value = function_address(function)};
}

Symbol ptx_resolve(Decoder *decoder, Token name) {
    Token stem = name;
    while (is_digit(stem.text[stem.length - 1])) stem.length--;
    uint64_t number = strtoull(stem.text + stem.length, NULL, 10);
    Scope *scopes = ITEMS(Scope, decoder->scopes);
    for (uint32_t depth = LENGTH(decoder->scopes); depth--;) {
        const Symbol *symbol = stem.length < name.length ? find(scopes[depth].ranges, stem) : NULL;
        if (symbol && number < symbol->range)
            return (Symbol){
                .kind = REGISTER_NAME, .value = symbol->value + number, .size = symbol->size};
        symbol = find(scopes[depth].names, name);
        if (symbol) return *symbol;
    }
    return *insert(&scopes[0].names, name, import(decoder, name));
}

static Operand new_constant(Decoder *decoder, uint64_t value) {
    Row row;
    for (int lane = 0; lane < WARP_SIZE; lane++) row[lane] = value;
    return ~(Operand)append(&decoder->program->constants, row);
}

Operand ptx_constant(Decoder *decoder, uint64_t value) {
    Constant *constant;
    HASH_FIND(hh, decoder->constants, &value, sizeof value, constant);
    if (!constant) {
        constant = ptx_allocate(1, sizeof *constant);
        *constant = (Constant){.value = value, .operand = new_constant(decoder, value)};
        HASH_ADD(hh, decoder->constants, value, sizeof value, constant);
    }
    return constant->operand;
}

Operand ptx_symbol_operand(Decoder *decoder, const Symbol *symbol, int64_t offset) {
    if (symbol->kind == REGISTER_NAME && !offset) return (Operand)symbol->value;
    if (symbol->kind != ADDRESS_NAME) ptx_lex_fail(&decoder->lexer, "unsupported operand");
    if (!symbol->after_static_shared) return ptx_constant(decoder, symbol->value + offset);
    Operand operand = new_constant(decoder, offset);
    append(&decoder->dynamic_shared, &operand);
    return operand;
}

Place ptx_symbol_place(const Symbol *symbol) {
    if (symbol->kind != REGISTER_NAME)
        return (Place){.offset = symbol->value, .size = symbol->size};
    return (Place){.in_register = true, .operand = (Operand)symbol->value, .size = symbol->size};
}
