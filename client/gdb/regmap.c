/* From an architecture's description to numbered registers and to XML. */
#include "client/gdb/regmap.h"

#include <string.h>

static void add_register(struct layout *layout, struct remote_register *entry)
{
    entry->index = entry->bank->set == SET_GENERAL
                       ? arch_register_by_name(layout->arch, entry->name)
                       : REGISTER_NONE;
    array_push(layout->registers, entry);
    entry->offset += entry->bank->stride;
}

static void add_bank(struct layout *layout, const struct register_feature *feature,
                     const struct register_bank *bank)
{
    struct remote_register entry = {
        .feature = feature,
        .bank = bank,
        .offset = bank->offset + (layout->arch->big_endian ? bank->big_endian_skip : 0)};
    const int prefix = (int)strcspn(bank->names, "#");

    if (bank->component)
        entry.offset += layout->description->component_offset(bank->component);
    for (int i = 0; i < bank->count; i++) {
        snprintf(entry.name, sizeof entry.name, "%.*s%d%s", prefix, bank->names, bank->first + i,
                 bank->names + prefix + 1);
        add_register(layout, &entry);
    }
    for (const char *name = bank->names; !bank->count && *name; name += strspn(name, " ")) {
        const int length = (int)strcspn(name, " ");

        snprintf(entry.name, sizeof entry.name, "%.*s", length, name);
        add_register(layout, &entry);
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

struct layout *layout_new(const struct arch *arch, bool offers_xml, set_reader *read_set,
                          void *context)
{
    struct layout *layout = NEW(struct layout);
    const struct description *description = arch_description(arch);
    /* Such a gdb expects every feature that all machines have, in order. Only for x86 does gdb say
     * whether it has a parser. */
    const bool has_fixed_order = !description->architecture ||
                                 (!offers_xml && !strncmp(description->architecture, "i386", 4));

    *layout = (struct layout){arch, description, ARRAY_NEW(struct remote_register), 0};
    for (int common = true; common >= false; common--) {
        for (const struct register_feature *each = description->features; each->name; each++)
            for (const struct register_bank *bank = each->banks; bank->names; bank++)
                if (common == (has_fixed_order ? !each->needs.set || !description->architecture
                                               : bank->set <= SET_GENERAL) &&
                    exists(each, read_set, context))
                    add_bank(layout, each, bank);
        if (common)
            layout->common_count = utarray_len(layout->registers);
    }
    return layout;
}

void layout_free(struct layout *layout)
{
    if (layout)
        array_free(layout->registers);
    free(layout);
}

const struct remote_register *layout_register(const struct layout *layout, uint64_t number)
{
    return utarray_eltptr(layout->registers, number);
}

static void describe_feature(const struct layout *layout, const struct register_feature *feature,
                             UT_string *xml)
{
    bool is_open = false;

    ARRAY_FOREACH (const struct remote_register, each, layout->registers) {
        if (each->feature != feature)
            continue;
        if (!TAKE_AS(is_open, true))
            utstring_printf(xml, "<feature name='%s'>%s\n", feature->name, feature->types ?: "");
        utstring_printf(xml, "<reg name='%s' bitsize='%u' regnum='%td' type='%s'", each->name,
                        each->bank->bits, each - layout_register(layout, 0),
                        each->bank->type ?: "int");
        if (each->bank->group)
            utstring_printf(xml, " group='%s'", each->bank->group);
        /* lldb finds thread-local variables by it. */
        if (each->index >= 0 && each->index == layout->arch->thread_pointer)
            utstring_printf(xml, " generic='tp'");
        utstring_printf(xml, "/>\n");
    }
    if (is_open)
        utstring_printf(xml, "</feature>\n");
}

void layout_describe(const struct layout *layout, UT_string *xml)
{
    const struct description *description = layout->description;

    utstring_printf(xml,
                    "<?xml version='1.0'?>\n<!DOCTYPE target SYSTEM 'gdb-target.dtd'>\n<target>\n");
    if (description->architecture)
        utstring_printf(xml, "<architecture>%s</architecture>\n", description->architecture);
    utstring_printf(xml, "<osabi>GNU/Linux</osabi>\n");
    for (const struct register_feature *each = description->features;
         description->architecture && each->name; each++)
        describe_feature(layout, each, xml);
    utstring_printf(xml, "</target>\n");
}
