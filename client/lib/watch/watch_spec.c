/* Splits the text of a typed watch into its options, its expression and its condition. */
#include "client/lib/watch/watch_spec.h"

#include <ctype.h>

#define SPACES " \t\r\n"

static char *take_word(char **text)
{
    char *word = *text, *end = word + strcspn(word, SPACES);

    *text = end + strspn(end, SPACES);
    *end = '\0';
    return word;
}

static struct error *take_option(char **text, struct watch_settings *settings)
{
    const char *option = take_word(text);

    if (!strcmp(option, "--changes"))
        settings->changes = true;
    else if (!strcmp(option, "--follow"))
        settings->follow = true;
    else if (!strcmp(option, "--user-only"))
        settings->user_only = true;
    else if (!strcmp(option, "--inline"))
        settings->engine = ENGINE_INLINE;
    else if (!strcmp(option, "--read"))
        settings->access = ACCESS_READ;
    else if (!strcmp(option, "--any"))
        settings->access = ACCESS_ANY;
    else if (!strcmp(option, "--at"))
        settings->at = take_word(text);
    else if (!strncmp(option, "--at=", strlen("--at=")))
        settings->at = option + strlen("--at=");
    else
        return error_new(ERROR_INVALID, "%s is not " WATCH_SPEC_OPTIONS, option);
    return NULL;
}

static void cut_at(const char *text, char *end)
{
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
}

struct error *watch_spec_parse(char *text, const char **what, struct watch_settings *settings)
{
    text += strspn(text, SPACES);
    cut_at(text, text + strlen(text));
    while (!strncmp(text, "--", 2))
        TRY(take_option(&text, settings));
    if (!*text)
        return error_new(ERROR_INVALID, "name what to watch, as in: watch cfg.limit if new < 0");
    settings->condition = watch_cut_condition(text) ?: settings->condition;
    *what = text;
    return watch_check(text, settings);
}
