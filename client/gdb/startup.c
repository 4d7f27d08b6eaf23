/* Launches a program with the debugger's arguments, wrapper, environment and directory. */
#include "client/gdb/startup.h"

#include "base/strv.h"

void startup_init(struct startup *startup)
{
    *startup = (struct startup){.command = strv_new(), .settings = strv_new()};
}

void startup_done(struct startup *startup)
{
    startup_set_typed_arguments(startup, "");
    array_free(startup->command);
    array_free(startup->settings);
    free(startup->directory);
}

void startup_set_typed_arguments(struct startup *startup, const char *text)
{
    free(TAKE(startup->typed_for));
    free(startup->typed_arguments);
    startup->typed_arguments = *text ? xstrdup(text) : NULL;
}

void startup_note_run(struct startup *startup, const char *words)
{
    if (!startup->typed_for)
        startup->typed_for = xstrdup(words);
    else if (strcmp(startup->typed_for, words) != 0)
        startup_set_typed_arguments(startup, "");
}

static void prepare_child(void *context)
{
    const struct startup *startup = context;

    setpgid(0, 0);
    ARRAY_FOREACH (char *, setting, startup->settings)
        if (strchr(*setting, '='))
            putenv(*setting);
        else
            unsetenv(*setting);
}

/* As in gdb, a file in the working directory is preferred to one in PATH. */
static char *find_program(const struct startup *startup, const char *name)
{
    const bool is_found_as_named = strchr(name, '/') ? !startup->directory : access(name, X_OK);

    return (is_found_as_named ? NULL : realpath(name, NULL)) ?: xstrdup(name);
}

struct error *startup_launch(struct startup *startup, struct session *session,
                             struct process **process, unsigned *execs_left)
{
    AUTO(array_free) UT_array *arguments = strv_new();
    char **command = utarray_front(startup->command);

    if (!command)
        return error_new(ERROR_INVALID, "no program is named: use `set remote exec-file PROGRAM`");
    AUTO_FREE char *program = find_program(startup, *command);
    if (startup->typed_arguments) {
        AUTO_FREE char *script = xasprintf("exec \"$@\" %s", startup->typed_arguments);
        const char *const shell[] = {"/bin/sh", "-c", script, "sh"};

        for (size_t i = 0; i < COUNT_OF(shell); i++)
            strv_add(arguments, shell[i]);
    }
    for (char **word = startup->wrapper; word && *word; word++)
        strv_add(arguments, *word);
    strv_add(arguments, program);
    while (!startup->typed_arguments && *++command)
        strv_add(arguments, *command);
    strv_add(arguments, NULL);
    *execs_left = !!startup->typed_arguments + !!startup->wrapper;
    return process_launch(session,
                          &(struct launch){.arguments = ARRAY_DATA(char *, arguments),
                                           .directory = startup->directory,
                                           .signal_mask = &startup->signal_mask,
                                           .prepare = prepare_child,
                                           .context = startup,
                                           .disables_aslr = !startup->keeps_randomization},
                          process);
}
