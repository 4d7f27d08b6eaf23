/* How our values are spelt in JSON, on the socket and in output. */
#pragma once

#include <jansson.h>

#include "arch/arch.h"
#include "base/memory.h"
#include "proto/event.h"

DEFINE_CLEANUP(json_t *, json_decref)

/* json_unpack, with its complaint as an error. */
MUST_USE struct error *json_take(json_t *json, const char *format, ...);

/* Removes each null member, at any depth, except inside members named `spared`, which may be NULL.
 */
void json_drop_nulls(json_t *json, const char *spared);

/* A "0x…" string: JSON numbers cannot hold every 64-bit word. */
json_t *json_word(uint64_t word);
MUST_USE struct error *json_parse_word(const char *text, uint64_t *word);

/* Bytes as hex digits, in memory order. The caller frees `*bytes`. */
json_t *json_bytes(const void *bytes, size_t size);
MUST_USE struct error *json_parse_bytes(const char *text, uint8_t **bytes, size_t *size);

/* A string for any bytes; what is not UTF-8 becomes \xNN. null for NULL. */
json_t *json_text(const char *text);

/* The known registers, by name. */
json_t *json_registers(const struct arch *arch, const struct registers *registers);
/* Sets those that `json` names, and leaves the rest. */
MUST_USE struct error *json_parse_registers(const struct arch *arch, json_t *json,
                                            struct registers *registers);

/* The names of an enum's values, up to NULL. */
extern const char *const access_names[];
extern const char *const engine_names[];
extern const char *const hold_names[];
extern const char *const placement_names[];
extern const char *const step_method_names[];
extern const char *const stop_reason_names[];

/* Ignores letter case. `what` names the setting in the error. A NULL `text` leaves `*value`. */
MUST_USE struct error *parse_choice(const char *const *names, const char *what, const char *text,
                                    unsigned *value);
