// A selftest's outcome, for a bug report or as JSON.
#include <string.h>

#include "base/text.h"
#include "cli/selftest/selftest.h"

enum { SCHEMA = 1 };

// A null group or status stands for any.
static size_t count(const Selftest *test, const char *group, const char *status) {
    size_t index, found = 0;
    json_t *it;
    json_array_foreach(test->cases, index, it) {
        found += (!group || strcmp(text_in(it, "group"), group) == 0) &&
                 (!status || strcmp(text_in(it, "status"), status) == 0);
    }
    return found;
}

static const char *tally(const Selftest *test, const char *group, char text[static TEXT_MAX]) {
    size_t skipped = count(test, group, "SKIPPED");
    text_format(text, TEXT_MAX, "%zu of %zu cases passed", count(test, group, "PASS"),
                count(test, group, NULL) - skipped);
    if (skipped) text_append(text, TEXT_MAX, ", %zu skipped", skipped);
    return text;
}

static void print_cases(const Selftest *test) {
    size_t index;
    json_t *it;
    const char *group = "";
    json_array_foreach(test->cases, index, it) {
        if (strcmp(text_in(it, "group"), group) != 0) {
            group = text_in(it, "group");
            printf("%s: %s\n", group, tally(test, group, (char[TEXT_MAX]){0}));
        }
        Verdict verdict;
        if (verdict_parse(text_in(it, "status"), &verdict) && verdict != VERDICT_PASS)
            printf("  %s: %s: %s\n", verdict_name(verdict), text_in(it, "name"),
                   text_in(it, "detail"));
    }
}

static void print_release(const json_t *release) {
    const char *state = text_in(release, "state");
    size_t families = json_array_size(json_object_get(release, "families"));
    printf("%s %s: %zu kernel %s matched; ", text_in(release, "product"),
           text_in(release, "version"), families, text_plural(families, "family", "families"));
    if (strcmp(state, "recorded") == 0)
        printf("recorded as checked in %s\n", text_in(release, "record"));
    else if (strcmp(state, "listed") == 0)
        puts("it is on detshim's own list, so it needs no record");
    else if (flag_in(release, "listed"))
        printf("withdrawn by %s, until a whole selftest passes\n", text_in(release, "record"));
    else
        puts(strcmp(state, "withdrawn") == 0 ? "its earlier record is withdrawn" : state);
}

static void print_text(const Selftest *test) {
    size_t index;
    const char *name;
    json_t *it;
    json_object_foreach(test->environment, name, it)
        printf("%-12s %s\n", name, json_string_value(it));
    putchar('\n');
    print_cases(test);
    json_array_foreach(test->findings, index, it)
        printf("%s: %s\n", text_in(it, "verdict"), text_in(it, "title"));
    json_array_foreach(test->problems, index, it) puts(json_string_value(it));
    json_array_foreach(test->releases, index, it) print_release(it);
    printf("SUMMARY: detshim selftest: %s: %s\n", verdict_name(test->verdict),
           tally(test, NULL, (char[TEXT_MAX]){0}));
}

void selftest_print(const Selftest *test, bool json) {
    if (!json) return print_text(test);
    json_t *whole =
        json_pack("{sisssOsOsOsOsO}", "schema", SCHEMA, "verdict", verdict_name(test->verdict),
                  "environment", test->environment, "cases", test->cases, "findings",
                  test->findings, "problems", test->problems, "releases", test->releases);
    print_json_line(whole, 3);
}
