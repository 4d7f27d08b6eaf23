/* Finds the addresses of thread-local variables. */
#pragma once

#include "debuginfo/operand/operand.h"

/* The operand for the variable at `offset` in a module's TLS block. It has `is_thread_local` set,
 * unless the block is allocated separately for each thread, as after dlopen. */
struct operand tls_operand(const struct context *context, const struct loaded_module *loaded,
                           uint64_t offset, const struct type *type, struct slice label);

/* The offset from the thread pointer of the executable's block, which the ABI fixes. */
uint64_t tls_executable_offset(const struct arch *arch, const struct tls_segment *segment);
