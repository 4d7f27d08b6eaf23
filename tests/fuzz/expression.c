/* Fuzzes expressions, against this program's own debug info. Whatever compiles has to pass the
 * daemon's check of bytecode. */
#include "base/text.h"
#include "debuginfo/inspect.h"
#include "debuginfo/value.h"
#include "proto/condition.h"
#include "tests/fuzz/fuzz.h"

/* Short names are soon found by chance. */
__attribute__((used)) static struct s {
    struct s *n;
    int a[3], b : 5;
    double d;
    enum { E, F } e;
    union {
        char c[4];
        float f;
    };
} v = {&v, {1, 2, 3}, -4, 0.5, F, {"abc"}};

static struct space *own_space(void)
{
    static struct module_cache *cache;
    static struct space *space;
    AUTO_CLOSE int dir = -1;

    if (!space) {
        error_free(proc_open(getpid(), &dir));
        cache = module_cache_new();
        space = space_new(cache, arch_host(), dir);
        space_reload(space);
    }
    return space;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    const struct memory memory = space_memory(own_space());
    const struct scope scope = {own_space(), .memory = &memory};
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
