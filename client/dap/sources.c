/* Maps source paths through `sourceMap`, and handles the modules and source requests. */
#include "client/dap/sources.h"

#include "client/dap/requests.h"
#include "client/dap/uri.h"
#include "debuginfo/elf/module.h"

struct error *sources_check_map(json_t *configuration)
{
    json_t *map = json_object_get(configuration, "sourceMap"), *to;
    bool is_valid = !map || json_is_object(map) || (json_is_array(map) && !json_array_size(map));
    const char *from;

    json_object_foreach (map, from, to)
        is_valid &= json_is_string(to);
    return is_valid
               ? NULL
               : error_new(
                     ERROR_INVALID,
                     "sourceMap must be an object, such as {\"/build/src\": \"/home/me/src\"}");
}

static size_t without_slash(const char *directory)
{
    size_t length = strlen(directory);

    while (length && directory[length - 1] == '/')
        length--;
    return length;
}

/* Replaces the longest directory prefix that is in `sourceMap`. */
static char *map_path(const struct adapter *adapter, const char *path, bool is_backwards)
{
    const char *key, *replacement = "";
    size_t longest = 0;
    json_t *value;

    json_object_foreach (json_object_get(adapter->configuration, "sourceMap"), key, value) {
        const char *other = json_string_value(value) ?: "", *from = is_backwards ? other : key;
        const size_t length = without_slash(from);

        if (length >= longest && !strncmp(path, from, length) && path[length] == '/') {
            longest = length;
            replacement = is_backwards ? key : other;
        }
    }
    return xasprintf("%.*s%s", (int)without_slash(replacement), replacement, path + longest);
}

static char *sources_to_editor(const struct adapter *adapter, const char *path)
{
    AUTO_FREE char *mapped = map_path(adapter, path, false);

    /* Resolve "..", or the editor would open build/../a.c and a.c as two files. */
    return (strstr(mapped, "/../") || strstr(mapped, "/./") ? realpath(mapped, NULL) : NULL)
               ?: TAKE(mapped);
}

char *sources_to_program(const struct adapter *adapter, const char *path)
{
    return map_path(adapter, path, true);
}

bool sources_can_open(const struct adapter *adapter, const char *file)
{
    AUTO_FREE char *path = sources_to_editor(adapter, file);

    return !access(path, R_OK);
}

json_t *sources_path(const struct adapter *adapter, const char *path)
{
    AUTO_FREE char *uri = adapter->wants_uris ? uri_from_path(path) : NULL;

    return json_text(uri ?: path);
}

struct error *sources_take_path(const struct request *request, char **path)
{
    const char *given;

    TRY(json_take(request->arguments, "{s{ss}}", "source", "path", &given));
    *path = uri_to_path(given);
    return NULL;
}

json_t *sources_describe(const struct adapter *adapter, const char *path)
{
    return json_pack("{sososs*}", "name", json_text(basename(path)), "path",
                     sources_path(adapter, path), "presentationHint",
                     access(path, R_OK) ? "deemphasize" : NULL);
}

/* The result belongs to a cache, and is valid until the program runs. */
static json_t *describe_source(const struct adapter *adapter, const char *file)
{
    json_t *source = json_object_get(adapter->stopped.sources, file);

    if (source)
        return source;
    AUTO_FREE char *path = sources_to_editor(adapter, file);
    source = sources_describe(adapter, path);
    json_object_set_new_nocheck(adapter->stopped.sources, file, source);
    return source;
}

bool sources_add_place(const struct adapter *adapter, json_t *object, const char *key,
                       const char *file, unsigned line)
{
    if (!file || !line)
        return false;
    json_object_set(object, key, describe_source(adapter, file));
    json_object_set_new(object, "line", json_integer(line - adapter->lines_start_at_0));
    return true;
}

static json_t *describe_module(const struct module *module)
{
    const char *path = module_path(module);

    return json_pack("{sososo}", "id", json_text(path), "name", json_text(basename(path)), "path",
                     json_text(path));
}

static void send_module_events(struct adapter *adapter, json_t *these, const json_t *from,
                               const char *reason)
{
    const char *id;
    json_t *module;

    json_object_foreach (these, id, module)
        if (!json_object_get(from, id))
            adapter_event(adapter, "module",
                          json_pack("{sssO}", "reason", reason, "module", module));
}

void sources_send_module_events(struct adapter *adapter)
{
    const struct loaded_module *modules = NULL;
    const size_t count =
        adapter->process ? address_space_modules(adapter->process->space, &modules) : 0;
    AUTO(json_decref) json_t *before = TAKE_AS(adapter->modules, json_object());

    for (size_t i = 0; i < count; i++) {
        json_t *module = describe_module(modules[i].module);

        json_object_set_new(adapter->modules, json_string_value(json_object_get(module, "id")),
                            module);
    }
    send_module_events(adapter, before, adapter->modules, "removed");
    send_module_events(adapter, adapter->modules, before, "new");
}

struct error *on_modules(struct request *request)
{
    struct process *process = request->adapter->process;
    const struct loaded_module *modules;
    int start = 0, wanted = 0;

    TRY(json_take(request->arguments, "{s?is?i}", "startModule", &start, "moduleCount", &wanted));
    TRY(adapter_need_process(request->adapter));
    address_space_reload(process->space);
    const size_t count = address_space_modules(process->space, &modules);
    json_t *list = json_array();
    for (size_t i = start; i < count && (!wanted || i - start < (size_t)wanted); i++) {
        AUTO(error_free)
        struct error *missing =
            module_dwarf(modules[i].module) ? NULL : module_missing_debug_info(modules[i].module);
        json_t *module = describe_module(modules[i].module);

        json_object_set_new(module, "symbolStatus",
                            json_text(missing ? missing->message : "debug info loaded"));
        json_array_append_new(list, module);
    }
    request->body = json_pack("{sosI}", "modules", list, "totalModules", (json_int_t)count);
    return NULL;
}

/* An editor sends this for a file that it cannot open. We cannot either, so we suggest
 * sourceMap. */
struct error *on_source(struct request *request)
{
    AUTO_FREE char *path = NULL;

    error_free(sources_take_path(request, &path));
    return error_new(ERROR_NOT_FOUND,
                     "%s was not found; if it is in another directory, set sourceMap",
                     path ?: "the source file");
}
