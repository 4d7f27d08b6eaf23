/* Fuzzes expressions. Whatever compiles must pass the daemon's validation of bytecode. Nearly every
 * input has an unknown name, whose lookup reads all debug info, so the expressions are about a tiny
 * program. */
#include "base/text.h"

#include "debuginfo/address_space/program_file.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/types/value.h"
#include "proto/condition.h"
#include "tests/fuzz/fuzz.h"
#include <errno.h>

static const struct program *subject(void)
{
    static struct module_cache *cache;
    static struct program program;

    if (!cache) {
        AUTO_FREE char *path = xasprintf("%s.subject", program_invocation_name);

        cache = module_cache_new();
        AUTO(error_free) struct error *error = program_open(cache, path, &program);
        assert(!error);
    }
    return &program;
}

static size_t read_file(UNUSED const struct memory *memory, uint64_t address, void *buffer,
                        size_t size)
{
    const struct span span = image_bytes_at(subject()->module->image, address);

    return byte_range_read(&(struct byte_range){address, span.size, span.bytes}, address, buffer,
                           size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    const struct memory memory = {.read = read_file};
    const struct scope scope = {subject()->space, .memory = &memory};
    AUTO(inspection_free) struct inspection *inspection = inspection_new(&scope);
    const struct variable *variable;
    struct condition condition;
    struct object object;
    AUTO_TEXT(out);

    AUTO(error_free) struct error *missing = expr_find_object(&scope, text, &object);
    if (missing)
        error_free(expr_find_object(&scope, "v", &object));
    assert(object.size);
    AUTO(error_free)
    struct error *refused = expr_compile_condition(&scope, text, &object, 0, &condition);
    assert(refused || !condition_check(&condition, MIN(object.size, VALUE_MAX)));
    AUTO(error_free) struct error *failed = inspection_evaluate(inspection, text, &variable);
    if (!failed) {
        type_name(variable->type, &out);
        error_free(variable_format(variable, false, &out));
    }
    return 0;
}
