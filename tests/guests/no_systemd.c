/* Stands in for libsystemd in the machines for which Debian has none. It answers as the real one
 * does where systemd is not running. */
#include <errno.h>
#include <systemd/sd-daemon.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/memory.h"

int sd_listen_fds(UNUSED int unset_environment)
{
    return 0;
}

int sd_notify(UNUSED int unset_environment, UNUSED const char *state)
{
    return 0;
}

int sd_watchdog_enabled(UNUSED int unset_environment, UNUSED uint64_t *microseconds) // NOLINT
{
    return 0;
}

int sd_journal_send(UNUSED const char *format, ...)
{
    return 0;
}

int sd_journal_sendv(UNUSED const struct iovec *iov, UNUSED int n)
{
    return 0;
}
