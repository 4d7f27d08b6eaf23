/* Lets [], * and -> work on the standard containers and smart pointers of C++ and Rust. */
#pragma once

#include "debuginfo/operand/operand.h"

/* If the operand is such a class, replaces it with the array or pointer inside it and returns
 * true. */
bool container_open(const struct context *context, struct operand *operand);
