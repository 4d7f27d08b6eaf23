/* Waits until another thread sleeps in a system call. */
#pragma once

#include <unistd.h>

#include "check.h"

/* The thread stores its id in `*tid` just before the call. */
static void await_sleep(const volatile pid_t *tid)
{
    char name[64], state = 0;

    while (!*tid)
        usleep(1000);
    snprintf(name, sizeof name, "/proc/%d/task/%d/stat", *tid, *tid);
    for (FILE *file; state != 'S'; fclose(file)) {
        usleep(1000);
        CHECK((file = fopen(name, "r")) && fscanf(file, "%*d %*s %c", &state) == 1);
    }
}
