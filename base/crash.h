/* Tells which signals mean that a process has crashed. */
#pragma once

#include <signal.h>
#include <stdbool.h>

static inline bool signal_is_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}
