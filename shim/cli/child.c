#include "cli/child.h"

#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/output.h"
#include "base/table.h"
#include "cli/commands.h"
#include "report/journal.h"

bool child_preload(const char *folder) {
    const char *library = command_library_path(), *others = getenv("LD_PRELOAD");
    if (!library) return false;
    // The loader splits LD_PRELOAD at spaces and colons, and has no quoting.
    const char *link = TEXT("%s/libdetshim.so", folder);
    if (strpbrk(library, " :") && (symlink(library, link) == 0 || errno == EEXIST)) library = link;
    if (strpbrk(library, " :")) {
        output_line("%s cannot be preloaded: its path holds a space or a colon", library);
        return false;
    }
    UT_string value;
    utstring_init(&value);
    utstring_printf(&value, "%s", library);
    // A second copy of the shim would see every call again.
    char *list = strdup(others ? others : ""), *rest = list;
    for (const char *other; (other = strsep(&rest, " :"));)
        if (*other && strcmp(text_base_name(other), "libdetshim.so") != 0)
            utstring_printf(&value, ":%s", other);
    setenv("LD_PRELOAD", utstring_body(&value), 1);
    free(list);
    utstring_done(&value);
    setenv(JOURNAL_RUN_FOLDER, folder, 1);
    unsetenv("DETSHIM_EXITCODE"); // a rank that took that status would get its peers killed
    return true;
}

static volatile sig_atomic_t child, signalled;

// The terminal signals the whole process group, the child included.
static void pass_on(int number, siginfo_t *info, void *unused) {
    (void)unused;
    if (number != SIGUSR1 && number != SIGUSR2) signalled = true;
    if (child > 0 && info->si_code != SI_KERNEL) kill(child, number);
}

bool child_was_signalled(void) {
    return signalled;
}

static void catch_signals(sigset_t *caught) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(caught);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler == SIG_IGN) continue; // as under nohup
        sigaction(numbers[i], &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO},
                  NULL);
        sigaddset(caught, numbers[i]);
    }
    signal(SIGCHLD, SIG_DFL);
}

int child_run(char **command, bool *started) {
    sigset_t caught, before;
    catch_signals(&caught);
    sigprocmask(SIG_BLOCK, &caught, &before);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid = 0;
    int error = posix_spawnp(&pid, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    child = error ? 0 : pid;
    sigprocmask(SIG_SETMASK, &before, NULL);
    *started = !error;
    if (error) {
        output_line("cannot run %s: %s", command[0], strerror(error));
        return error == ENOENT ? 127 : 126;
    }
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
    child = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

char *child_make_folder(void) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    char *pattern = TEXT("%s/detshim-XXXXXX", parent);
    char *folder = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!folder)
        output_line("cannot make a folder in %s: %s. Set TMPDIR.", parent, strerror(errno));
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void child_remove_folder(char *folder) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(folder);
}
