// JSON as the command reads and prints it, on top of Jansson.
#pragma once

#include <jansson.h>
#include <stdbool.h>

// These give null, 0 and false where the object has no such value.
static inline const char *text_in(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline json_int_t number_in(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline bool flag_in(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

// Takes any bytes, as paths and names from files are. Unless they are UTF-8, only ASCII is kept.
json_t *string_of(const char *text);
// Prints the value as one line of stdout, and drops it. Reals get `digits` digits, or all for 0.
void print_json_line(json_t *value, int digits);
