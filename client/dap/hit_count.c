/* Parses and tests the condition on a breakpoint's number of hits. */
#include "client/dap/hit_count.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct error *hit_condition_test(const char *condition, uint64_t hits, bool *holds)
{
    const char *symbol = condition ? condition + strspn(condition, " ") : "0";
    const size_t length = strspn(symbol, "<>=%");
    const char *digits = symbol + length + strspn(symbol + length, " ");
    AUTO_FREE char *word = xasprintf(" %.*s ", (int)length, symbol);
    char *end;
    const uint64_t count = strtoull(digits, &end, 10);

    if (*digits < '0' || *digits > '9' || end[strspn(end, " ")] ||
        !strstr("  == = > >= < <= % ", word) || (*symbol == '%' && !count))
        return error_new(ERROR_INVALID,
                         "a hit count must be a number, alone or after ==, >, >=, <, <= or %%");
    if (*symbol == '%')
        *holds = hits % count == 0;
    else
        *holds = hits == count  ? !length || strchr(word, '=')
                 : hits > count ? !length || *symbol == '>'
                                : *symbol == '<';
    return NULL;
}
