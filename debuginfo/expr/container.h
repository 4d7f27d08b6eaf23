/* The classes of C++ and Rust that stand for an array or a pointer. */
#pragma once

#include "debuginfo/expr/operand.h"

/* Makes such an operand the array or pointer inside it, for [], * or ->. Leaves any other alone. */
bool container_open(const struct context *context, struct operand *operand);
