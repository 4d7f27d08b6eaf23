/* Writes a crash as text or as a JSON line, for all commands. */
#pragma once

#include "client/ctl/output/json_lines.h"
#include "client/lib/analysis/crash.h"

/* Writes "SIGSEGV, reading 0x8" or "SIGABRT, free(): invalid pointer", with no newline. */
void put_crash_headline(struct output *output, const struct crash *crash);
/* Writes the lines below the headline: the reason, the stack and the instruction. */
void put_crash_body(struct output *output, const struct crash *crash);
/* Writes the headline, the thread and the body. */
void put_crash(struct output *output, const struct crash *crash);

/* Writes a whole `crash` line. */
void line_crash(struct json_lines *lines, const struct crash *crash);
