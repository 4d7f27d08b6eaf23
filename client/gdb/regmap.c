/* Numbers the registers in an architecture's description, and writes them as gdb's target XML. */
#include "client/gdb/regmap.h"

#include <string.h>

static void add_register(struct regmap *regmap, struct remote_register *entry)
{
    entry->index = entry->bank->set == SET_GENERAL
                       ? arch_register_by_name(regmap->arch, entry->name)
                       : REGISTER_NONE;
    array_push(regmap->registers, entry);
    entry->offset += entry->bank->stride;
}

static void add_bank(struct regmap *regmap, const struct register_feature *feature,
                     const struct register_bank *bank)
{
    struct remote_register entry = {
        .feature = feature,
        .bank = bank,
        .offset = bank->offset + (regmap->arch->big_endian ? bank->big_endian_skip : 0)};
    const int prefix = (int)strcspn(bank->names, "#");

    if (bank->component)
        entry.offset += regmap->description->component_offset(bank->component);
    for (int i = 0; i < bank->count; i++) {
        snprintf(entry.name, sizeof entry.name, "%.*s%d%s", prefix, bank->names, bank->first + i,
                 bank->names + prefix + 1);
        add_register(regmap, &entry);
    }
    for (const char *name = bank->names; !bank->count && *name; name += strspn(name, " ")) {
        const int length = (int)strcspn(name, " ");

        snprintf(entry.name, sizeof entry.name, "%.*s", length, name);
        add_register(regmap, &entry);
        name += length;
    }
}

static bool exists(const struct register_feature *feature, set_reader *read_set, void *context)
{
    if (!feature->needs.set)
        return true;
    const uint8_t *set = read_set(context, feature->needs.set);
    return set && (set[feature->needs.offset] & feature->needs.mask) == feature->needs.mask;
}

struct regmap *regmap_new(const struct arch *arch, bool offers_xml, set_reader *read_set,
                          void *context)
{
    struct regmap *regmap = NEW(struct regmap);
    const struct description *description = arch_description(arch);
    /* A gdb with no XML parser expects the standard registers in a fixed order. gdb says whether it
     * has a parser only on x86. */
    const bool has_fixed_order = !description->architecture ||
                                 (!offers_xml && !strncmp(description->architecture, "i386", 4));

    *regmap = (struct regmap){arch, description, ARRAY_NEW(struct remote_register), 0};
    for (int common = true; common >= false; common--) {
        for (const struct register_feature *each = description->features; each->name; each++)
            for (const struct register_bank *bank = each->banks; bank->names; bank++)
                if (common == (has_fixed_order ? !each->needs.set || !description->architecture
                                               : bank->set <= SET_GENERAL) &&
                    exists(each, read_set, context))
                    add_bank(regmap, each, bank);
        if (common)
            regmap->common_count = utarray_len(regmap->registers);
    }
    return regmap;
}

void regmap_free(struct regmap *regmap)
{
    if (regmap)
        array_free(regmap->registers);
    free(regmap);
}

const struct remote_register *regmap_register(const struct regmap *regmap, uint64_t number)
{
    return utarray_eltptr(regmap->registers, number);
}

static void describe_feature(const struct regmap *regmap, const struct register_feature *feature,
                             UT_string *xml)
{
    bool is_open = false;

    ARRAY_FOREACH (const struct remote_register, each, regmap->registers) {
        if (each->feature != feature)
            continue;
        if (!TAKE_AS(is_open, true))
            utstring_printf(xml, "<feature name='%s'>%s\n", feature->name, feature->types ?: "");
        utstring_printf(xml, "<reg name='%s' bitsize='%u' regnum='%td' type='%s'", each->name,
                        each->bank->bits, each - regmap_register(regmap, 0),
                        each->bank->type ?: "int");
        if (each->bank->group)
            utstring_printf(xml, " group='%s'", each->bank->group);
        /* lldb needs this mark to find thread-local variables. */
        if (each->index >= 0 && each->index == regmap->arch->thread_pointer)
            utstring_printf(xml, " generic='tp'");
        utstring_printf(xml, "/>\n");
    }
    if (is_open)
        utstring_printf(xml, "</feature>\n");
}

void regmap_describe(const struct regmap *regmap, UT_string *xml)
{
    const struct description *description = regmap->description;

    utstring_printf(xml,
                    "<?xml version='1.0'?>\n<!DOCTYPE target SYSTEM 'gdb-target.dtd'>\n<target>\n");
    if (description->architecture)
        utstring_printf(xml, "<architecture>%s</architecture>\n", description->architecture);
    utstring_printf(xml, "<osabi>GNU/Linux</osabi>\n");
    for (const struct register_feature *each = description->features;
         description->architecture && each->name; each++)
        describe_feature(regmap, each, xml);
    utstring_printf(xml, "</target>\n");
}
