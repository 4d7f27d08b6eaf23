/* Tells the frames of a language's standard library and runtime from those of the user's code. */
#pragma once

#include "debuginfo/address_space/lines.h"

/* Knows the libraries of C, C++, Rust and Go, also where their code is inlined or linked
 * statically. A frame about which nothing is known counts as the user's. */
bool frame_is_standard_library(const struct source_frame *frame);
