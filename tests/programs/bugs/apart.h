/* Marks functions that a real program would have in separate files.
 * The compiler must not see into them, or it would optimise the bug away. */
#pragma once

#define APART __attribute__((noinline, weak))
