/* The signals that a process brings on itself by going wrong. */
#pragma once

#include <signal.h>
#include <stdbool.h>

static inline bool signal_is_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}
