/* What the programs that test tracing share. */
#pragma once

#include "../cases/case.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, #condition ": %m\n"), exit(1)))
