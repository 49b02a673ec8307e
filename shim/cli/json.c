#include "cli/json.h"

#include "base/table.h"

json_t *string_of(const char *text) {
    json_t *string = json_string(text);
    if (string) return string;
    char *copy = table_allocate(strlen(text) + 1);
    for (char *to = copy; *text; text++) *to++ = *text & 0x80 ? '?' : *text;
    string = json_string(copy);
    free(copy);
    return string;
}

void print_json_line(json_t *value, int digits) {
    char *line = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(digits));
    if (!line) table_out_of_memory();
    puts(line);
    free(line);
    json_decref(value);
}
