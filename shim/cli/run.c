// detshim run
#include "base/options.h"
#include "base/output.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "report/report.h"

static int run_in(const char *folder, char **command, JobView view) {
    if (!child_preload(folder)) return EXIT_USAGE;
    bool started;
    int status = child_run(command, &started);
    if (!started) return status;
    Job *job = job_create();
    Verdict verdict = job_read(job, folder) ? job_conclude(job, view) : VERDICT_INCOMPLETE;
    job_destroy(job);
    if (status || verdict == VERDICT_PASS) return status;
    return options()->exitcode ? (int)options()->exitcode : verdict_exit_status(verdict);
}

int run_main(int argc, char **argv) {
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'}, {0}};
    JobView view = {.findings_shown = true};
    for (int flag; (flag = command_next_flag(argc, argv, flags, true)) != -1; view.json = true)
        if (flag == FLAG_BAD) return EXIT_USAGE;
    if (optind == argc) return command_misused("run", "a command to run is needed");
    report_start(); // a bad option stops the job here, once
    char *folder = child_make_folder();
    if (!folder) return EXIT_USAGE;
    int status = run_in(folder, argv + optind, view);
    child_remove_folder(folder);
    return status;
}
