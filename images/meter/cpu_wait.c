#include "cpu_wait.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

long cpu_wait_ns(void) {
    /* Kept open: reading takes a microsecond, and opening takes ten. */
    static _Thread_local bool opened;
    static _Thread_local int file;
    if (!opened) {
        file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
        opened = true;
    }
    char text[80] = "";
    if (file < 0 || pread(file, text, sizeof text - 1, 0) <= 0) {
        return -1;
    }
    const char *second = strchr(text, ' '); /* The time on a CPU comes first. */
    return second ? strtol(second, NULL, 10) : -1;
}
