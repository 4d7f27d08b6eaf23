/* The backward slice: follows a value from a register back to the memory that it was loaded from,
 * through moves, arithmetic, spills, arguments and return values. Each function adds to `leads`. */
#pragma once

#include "client/lib/why/slice/lead.h"

/* From a location that holds the value at the cursor. */
void slice_location(struct snapshot *snapshot, const struct cursor *cursor,
                    struct location location, struct trace trace, struct leads *leads);
/* From the instruction at the cursor, which writes the value to a location. */
void slice_definition(struct snapshot *snapshot, const struct cursor *cursor,
                      struct location location, struct trace trace, struct leads *leads);
/* From the address of one of that instruction's operands. */
void slice_address(struct snapshot *snapshot, const struct cursor *cursor,
                   const struct memory_operand *operand, enum goal goal, struct leads *leads);
/* From the value that the instruction loads. */
void slice_load(struct snapshot *snapshot, const struct cursor *cursor, struct trace trace,
                struct leads *leads);
/* For a thread that has stopped at the site. Returns false if the instruction is handling some
 * other value this time. */
bool slice_site(struct snapshot *snapshot, const struct site *site, struct leads *leads);

/* A lead for a word that no known instruction loaded. Its value is read now. */
NEVER_NULL struct lead *lead_for_word(struct snapshot *snapshot, uint64_t address, size_t size,
                                      enum goal goal);
/* A lead that asks for a stop at the cursor in another run. */
NEVER_NULL struct lead *lead_for_site(struct snapshot *snapshot, const struct cursor *cursor,
                                      enum site_kind kind, struct location location,
                                      struct trace trace);

/* Describes the access that one of the instruction's operands makes, to the given word. */
struct memory_use slice_memory_use(struct snapshot *snapshot, const struct cursor *cursor,
                                   const struct memory_operand *operand, uint64_t address,
                                   size_t size);
