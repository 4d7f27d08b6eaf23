/* Converts addresses, bytes, registers and enums to and from JSON, for the socket and for output.
 * Each function that returns a json_t gives the caller a new reference. */
#pragma once

#include <jansson.h>

#include "arch/arch.h"
#include "base/memory.h"
#include "proto/event.h"

DEFINE_CLEANUP(json_t *, json_decref)

/* Calls json_unpack, and turns its failure into an error. */
MUST_USE struct error *json_take(json_t *json, const char *format, ...);

/* Removes each null member, at any depth, except inside members named `spared`, which may be NULL.
 */
void json_drop_nulls(json_t *json, const char *spared);

/* A 64-bit word is a "0x…" string, since JSON numbers cannot hold every one. */
json_t *json_word(uint64_t word);
MUST_USE struct error *json_parse_word(const char *text, uint64_t *word);

/* Bytes are a string of hex digits, in memory order. The caller frees `*bytes`. */
json_t *json_bytes(const void *bytes, size_t size);
MUST_USE struct error *json_parse_bytes(const char *text, uint8_t **bytes, size_t *size);

/* Makes a string of any text: a byte that is not UTF-8 becomes \xNN. NULL gives JSON's null. */
json_t *json_text(const char *text);

/* Makes an object of the known registers, by name. */
json_t *json_registers(const struct arch *arch, const struct registers *registers);
/* Sets the registers that `json` names, and leaves the others as they are. */
MUST_USE struct error *json_parse_registers(const struct arch *arch, json_t *json,
                                            struct registers *registers);

/* Each array holds the names of an enum's values, and ends with NULL. */
extern const char *const access_names[];
extern const char *const engine_names[];
extern const char *const hold_names[];
extern const char *const placement_names[];
extern const char *const step_method_names[];
extern const char *const stop_reason_names[];

/* Finds `text` in `names`, ignoring letter case. `what` names the setting in the error message. If
 * `text` is NULL, `*value` stays as it is. */
MUST_USE struct error *parse_choice(const char *const *names, const char *what, const char *text,
                                    unsigned *value);
