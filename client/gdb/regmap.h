/* The registers that one process has, numbered as the protocol numbers them. */
#pragma once

#include "arch/description.h"
#include "base/array.h"
#include "base/text.h"

enum { REGISTER_BYTES_MAX = 32 };

struct remote_register {
    char name[16];
    const struct register_feature *feature;
    const struct register_bank *bank;
    int index;     /* in the architecture's table, or REGISTER_NONE */
    size_t offset; /* in the bank's set */
};

struct regmap {
    const struct arch *arch;
    const struct description *description;
    UT_array *registers;
    /* The `g` packet holds only the first so many. The others cost a call each to fetch, and
     * debuggers ask for them one by one when they need them. */
    size_t common_count;
};

/* Returns a register set, unpacked, or NULL if the machine has none such. */
typedef const uint8_t *set_reader(void *context, int set);

/* Without `offers_xml`, the debugger may be a gdb that was built with no XML parser. */
NEVER_NULL struct regmap *regmap_new(const struct arch *arch, bool offers_xml, set_reader *read_set,
                                     void *context);
void regmap_free(struct regmap *regmap);

/* NULL if there is none. */
const struct remote_register *regmap_register(const struct regmap *regmap, uint64_t number);
/* Appends the target description. */
void regmap_describe(const struct regmap *regmap, UT_string *xml);
