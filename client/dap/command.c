/* Builds the argument list and the environment from `program`, `args`, `env` and `cwd`. */
#include "client/dap/command.h"

#include <string.h>

#include "base/strv.h"

void command_done(struct command *command)
{
    array_free(command->arguments);
    array_free(command->environment);
}

/* Returns a string or a number as text, since people write numbers without quotes. Returns NULL for
 * any other value. */
static char *word_of(const json_t *value)
{
    if (json_is_number(value))
        return json_dumps(value, JSON_ENCODE_ANY);
    return json_is_string(value) ? xstrdup(json_string_value(value)) : NULL;
}

/* Neovim's Lua cannot tell an empty array from an empty object, so both are accepted. */
static bool is_empty(const json_t *value)
{
    return !value || ((json_is_array(value) || json_is_object(value)) && !json_array_size(value) &&
                      !json_object_size(value));
}

static struct error *parse_environment(json_t *changes, UT_array *environment)
{
    const char *name;
    json_t *value;

    if (!is_empty(changes) && !json_is_object(changes))
        return error_new(ERROR_INVALID, "env must be an object, such as {\"NAME\": \"value\"}");
    for (char **entry = environ; *entry; entry++)
        if (!json_object_getn(changes, *entry, strcspn(*entry, "=")))
            strv_add(environment, *entry);
    json_object_foreach (changes, name, value) {
        AUTO_FREE char *word = word_of(value);
        AUTO_FREE char *entry = word ? xasprintf("%s=%s", name, word) : NULL;

        if (entry)
            strv_add(environment, entry);
        else if (!json_is_null(value))
            return error_new(ERROR_INVALID, "env: %s must be a string, or null to remove it", name);
    }
    strv_add(environment, NULL);
    return NULL;
}

struct error *command_parse(json_t *configuration, struct command *command)
{
    json_t *arguments = NULL, *environment = NULL, *argument;
    const char *program = "";
    size_t index;

    *command = (struct command){strv_new(), .environment = strv_new()};
    TRY(json_take(configuration, "{s?ss?os?os?s}", "program", &program, "args", &arguments, "env",
                  &environment, "cwd", &command->directory));
    if (!*program)
        return error_new(ERROR_INVALID, "launch needs program: the path of an executable");
    if (command->directory && !*command->directory)
        command->directory = NULL;
    /* Prefer a file in the working directory to a command in PATH. */
    AUTO_FREE char *local = xasprintf("%s/%s", command->directory ?: ".", program);
    AUTO_FREE char *path =
        xasprintf("%s%s", !strchr(program, '/') && !access(local, X_OK) ? "./" : "", program);
    bool is_valid = is_empty(arguments) || json_is_array(arguments);
    strv_add(command->arguments, path);
    json_array_foreach (arguments, index, argument) {
        AUTO_FREE char *word = word_of(argument);

        is_valid &= word != NULL;
        strv_add(command->arguments, word);
    }
    if (!is_valid)
        return error_new(ERROR_INVALID, "args must be a list of strings, such as [\"-n\", \"3\"]");
    strv_add(command->arguments, NULL);
    return parse_environment(environment, command->environment);
}
