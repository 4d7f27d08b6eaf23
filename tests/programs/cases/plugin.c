/* A library whose constructor writes its variable. */
#include "case.h"

volatile long plugin_state;

static DISTINCT __attribute__((constructor)) void plugin_start(void)
{
    plugin_state = 1;
}

DISTINCT void plugin_set(long value)
{
    plugin_state = value;
}
