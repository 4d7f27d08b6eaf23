/* The registers of one process, numbered as in the remote protocol. */
#pragma once

#include "arch/description.h"
#include "base/array.h"
#include "base/text.h"

enum { REGISTER_BYTES_MAX = 32 };

struct remote_register {
    char name[16];
    const struct register_feature *feature;
    const struct register_bank *bank;
    int index;     /* its index in the architecture's table, or REGISTER_NONE */
    size_t offset; /* its offset in the register set of its bank */
};

struct regmap {
    const struct arch *arch;
    const struct description *description;
    UT_array *registers;
    /* The `g` packet holds only this many registers. The others need more calls to the daemon, so
     * the debugger asks for each when it needs it. */
    size_t common_count;
};

/* Returns an unpacked register set, or NULL if this machine does not have it. */
typedef const uint8_t *set_reader(void *context, int set);

/* If `offers_xml` is false, the layout also suits a gdb that was built with no XML parser. */
NEVER_NULL struct regmap *regmap_new(const struct arch *arch, bool offers_xml, set_reader *read_set,
                                     void *context);
void regmap_free(struct regmap *regmap);

/* Returns NULL if no register has that number. */
const struct remote_register *regmap_register(const struct regmap *regmap, uint64_t number);
/* Appends the target description, target.xml. */
void regmap_describe(const struct regmap *regmap, UT_string *xml);
