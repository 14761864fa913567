#include "stop.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>
#include <unistd.h>

void stop(const char *format, ...) {
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);

    // The build defines the prefix. The first newline ends any line that the job left unfinished.
    dprintf(STDERR_FILENO, "\n%s %s\n", STOP_PREFIX, reason);
    _exit(EX_SOFTWARE);
}

void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory) stop("cannot allocate %zu bytes of host memory", bytes);
    return memory;
}
