// detshim diff: its command line.
#include <math.h>

#include "base/output.h"
#include "cli/commands.h"
#include "cli/diff/diff.h"

static bool parse_steps(const char *text, uint32_t steps[2]) {
    for (int side = 0; side < 2; side++) {
        char *end;
        long step = strtol(text, &end, 10);
        if (step < 1 || step > INT32_MAX) return false;
        steps[side] = step;
        if (*end != ':') return *end == '\0';
        text = end + 1;
    }
    return false;
}

static bool parse_tolerance(const char *text, double *tolerance) {
    char *end;
    *tolerance = strtod(text, &end);
    return end != text && !*end && isfinite(*tolerance) && *tolerance >= 0;
}

bool diff_parse_option(DiffOptions *options, const char *command, int flag) {
    const char *problem = NULL;
    switch (flag) {
    case 'a': options->all = true; break;
    case 'j': options->json = true; break;
    case 'h': options->html = optarg; break;
    case 't':
        if (!parse_tolerance(optarg, &options->tolerance))
            problem = "--tolerance takes a number that is not negative, such as 1e-4";
        break;
    case 'f':
        if (!parse_steps(optarg, options->from_step))
            problem = "--from-step takes a step, or one for each run, such as 3 or 3:1";
        break;
    case 'i':
        if (!*optarg || options->ignored_count == COUNT_OF(options->ignored))
            problem = "--ignore takes a pattern that is not empty, up to 64 times";
        else
            options->ignored[options->ignored_count++] = optarg;
        break;
    default: return false; // FLAG_BAD
    }
    if (problem) command_misused(command, problem);
    return !problem;
}

int diff_main(int argc, char **argv) {
    static const struct option flags[] = {
        DIFF_FLAGS, {"from-step", required_argument, NULL, 'f'}, {0}};
    DiffOptions options = {.tolerance = -1};
    for (int flag; (flag = command_next_flag(argc, argv, flags, false)) != -1;)
        if (!diff_parse_option(&options, "diff", flag)) return EXIT_USAGE;
    if (argc - optind != 2) return command_misused("diff", "two traces are needed");
    options.paths[0] = argv[optind];
    options.paths[1] = argv[optind + 1];
    return diff_run(&options);
}
