// Running the user's command under the shim, with a private folder for what it writes.
#pragma once

#include <stdbool.h>

// Puts the library first in LD_PRELOAD, and leaves the verdict to this command: each process writes
// its report into `folder`, prints no summary and keeps its exit status. False after a message.
bool child_preload(const char *folder);
// Passes on the signals that end a job. Returns the status as a shell would: 128 + a fatal signal,
// or 126 or 127, with `started` false, if the command could not be run.
int child_run(char **command, bool *started);
// Whether this process has been asked to end since it first ran a command.
bool child_was_signalled(void);

// A new folder under TMPDIR, or null after a message.
char *child_make_folder(void);
void child_remove_folder(char *folder);
