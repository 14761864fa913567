// Preloaded into each program of a job. In Python, it puts the hooks' folder back at the head of PYTHONPATH before the
// interpreter starts, so a launch script may set or unset that variable as it likes.
//
// It is linked against no library, and so loads beside whichever libc a node has.

#include <stdlib.h>
#include <string.h>

void Py_Initialize(void) __attribute__((weak));  // Null in any other program.

__attribute__((constructor)) static void keep_path(void) {
    if (!Py_Initialize) return;
    const char *startup = getenv("FAULTBOX_STARTUP");
    const char *path = getenv("PYTHONPATH");
    if (!startup) return;
    if (!path || !*path) {
        setenv("PYTHONPATH", startup, 1);
        return;
    }
    size_t length = strlen(startup);
    if (strncmp(path, startup, length) == 0 && (path[length] == ':' || !path[length])) return;
    char *joined = malloc(length + strlen(path) + 2);
    if (!joined) return;
    stpcpy(stpcpy(stpcpy(joined, startup), ":"), path);
    setenv("PYTHONPATH", joined, 1);
    free(joined);
}
