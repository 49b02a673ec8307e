#include "cli/scan.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/output.h"
#include "cli/commands.h"

// Takes "sm_90", "sm_90a", "90" and "9.0". Zero for anything else.
static int parse_arch(const char *text) {
    if (text_starts_with(text, "sm_")) text += strlen("sm_");
    char *end;
    long arch = strtol(text, &end, 10);
    if (arch <= 0 || arch > 999) return 0;
    if (end[0] == '.' && end[1] >= '0' && end[1] <= '9') {
        arch = arch * 10 + (end[1] - '0');
        end += 2;
    }
    if (*end == 'a' || *end == 'f') end++;
    return *end == '\0' && arch >= 10 ? (int)arch : 0;
}

static int summarise(const Scan *scan) {
    const uint64_t *kernels = scan->totals.kernels;
    bool in_doubt = kernels[STATUS_UNKNOWN] || scan->bad_input || scan->left_unread;
    Verdict verdict = kernels[STATUS_UNORDERED] ? VERDICT_FAIL
                      : in_doubt                ? VERDICT_INCOMPLETE
                                                : VERDICT_PASS;
    char counts[TEXT_MAX];
    if (scan_describe_counts(kernels, counts) > 0 && !scan->json)
        printf("SUMMARY: detshim: %s: %s\n", verdict_name(verdict), counts);
    return scan->bad_input ? EXIT_USAGE : verdict_exit_status(verdict);
}

int scan_main(int argc, char **argv) {
    static const struct option flags[] = {{"arch", required_argument, NULL, 'a'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"save-ptx", required_argument, NULL, 's'},
                                          {0}};
    Scan scan = {0};
    for (int flag; (flag = command_next_flag(argc, argv, flags, false)) != -1;) {
        if (flag == FLAG_BAD) return EXIT_USAGE;
        scan.json |= flag == 'j';
        if (flag == 'a' && !(scan.arch = parse_arch(optarg)))
            return command_misused(
                "scan", TEXT("--arch takes an architecture such as sm_90, not '%s'", optarg));
        if (flag == 's' && mkdir(scan.ptx_folder = optarg, 0777) != 0 && errno != EEXIST)
            return command_misused("scan", TEXT("cannot make %s: %s", optarg, strerror(errno)));
    }
    if (optind == argc) return command_misused("scan", "a file or folder is needed");
    for (int index = optind; index < argc; index++) scan_path(&scan, argv[index]);
    return summarise(&scan);
}
