/* Compares names and paths as people type them, and suggests corrections for a misspelt name. */
#include "debuginfo/names/names.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { LONGEST_COMPARED = 128, SHORTEST_PART = 4, FAR = UINT16_MAX };

bool name_is_word_byte(char byte)
{
    return byte & 0x80 || isalnum((unsigned char)byte) || byte == '_' || byte == '$';
}

bool name_is_redirected(const char *typed, const char *actual)
{
    static const char *const prefixes[] = {"__isoc99_", "__isoc23_"};
    const char *inner = actual + strspn(actual, "_");
    const size_t length = strlen(typed);

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(actual, prefixes[i], strlen(prefixes[i])))
            return !strcmp(actual + strlen(prefixes[i]), typed);
    return inner > actual && strstr(typed, "printf") && !strncmp(inner, typed, length) &&
           !strcmp(inner + length, "_chk");
}

bool path_ends_with(const char *path, const char *typed)
{
    while (!strncmp(typed, "./", 2))
        typed += 2;

    const size_t length = path ? strlen(path) : 0, wanted = strlen(typed);
    return path && wanted <= length && !strcmp(path + length - wanted, typed) &&
           (wanted == length || path[length - wanted - 1] == '/');
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The number of insertions, deletions, substitutions and swaps of adjacent letters that turn `a`
 * into `b`. Returns FAR if that is more than `limit`. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length,
                              unsigned limit)
{
    unsigned rows[3][LONGEST_COMPARED + 1];

    if (a_length > LONGEST_COMPARED || b_length > LONGEST_COMPARED || a_length > b_length + limit ||
        b_length > a_length + limit)
        return FAR;
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        unsigned *row = rows[i % 3], least = row[0] = i;
        const unsigned *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        for (size_t j = 1; j <= b_length; j++) {
            row[j] = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            row[j] = MIN(row[j], MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
            least = MIN(least, row[j]);
        }
        if (least > limit)
            return FAR;
    }
    return rows[a_length % 3][b_length] <= limit ? rows[a_length % 3][b_length] : FAR;
}

static bool same_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strcspn(a, "0123456789");
        b += strcspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

bool name_is_typo(const char *typed, const char *name)
{
    enum { SHORTEST_TYPO = 5, SHORTEST_DOUBLE_TYPO = 10 };
    const size_t length = strlen(typed);

    return length >= SHORTEST_TYPO &&
           edit_distance(typed, length, name, strlen(name), 1 + (length >= SHORTEST_DOUBLE_TYPO)) !=
               FAR &&
           strcmp(typed, name) != 0 && same_digits(typed, name);
}

/* Ranks a suggestion; lower is better. Misspellings rank before names that merely contain
 * `wanted`. */
static unsigned distance(const char *wanted, const char *name)
{
    const size_t wanted_length = strlen(wanted), length = strlen(name);
    const unsigned limit = MIN(3, (wanted_length + 2) / 4);
    const unsigned edits = edit_distance(wanted, wanted_length, name, length, limit);

    if (edits == FAR && wanted_length >= SHORTEST_PART && length <= LONGEST_COMPARED &&
        strcasestr(name, wanted))
        return limit + length - wanted_length;
    return edits;
}

void near_matches_offer(struct near_matches *matches, const char *name)
{
    const unsigned how_far = distance(matches->wanted, name);
    size_t place = 0;

    if (how_far == FAR)
        return;
    for (; place < matches->count && matches->best[place].distance <= how_far; place++)
        if (!strcmp(matches->best[place].name, name))
            return;
    if (place == NEAR_MATCHES_MAX)
        return;
    matches->count = MIN(matches->count + 1, NEAR_MATCHES_MAX);
    memmove(&matches->best[place + 1], &matches->best[place],
            (matches->count - 1 - place) * sizeof(matches->best[0]));
    matches->best[place].name = name;
    matches->best[place].distance = how_far;
}

char *near_matches_text(const struct near_matches *matches)
{
    AUTO_TEXT(text);

    for (size_t i = 0; i < matches->count; i++) {
        const bool last = i + 1 == matches->count;
        const char *lead = i == 0 ? "; did you mean " : last ? " or " : ", ";

        utstring_printf(&text, "%s%s%s", lead, matches->best[i].name, last ? "?" : "");
    }
    return text_printable(utstring_body(&text));
}

static char *without_go_punctuation(const char *name)
{
    char *plain = xstrdup(name), *end = plain;

    for (int depth = 0; *name; name++) {
        depth += *name == '[';
        if (!depth && !strchr("(*)", *name))
            *end++ = *name;
        depth -= *name == ']';
    }
    *end = '\0';
    return plain;
}

bool name_matches_go(const char *typed, const char *name, bool is_loose)
{
    AUTO_FREE char *wanted = without_go_punctuation(typed);
    AUTO_FREE char *plain = without_go_punctuation(name);
    const size_t skipped = strlen(plain) - strlen(wanted);

    if (strlen(plain) < strlen(wanted) || strcmp(plain + skipped, wanted) != 0)
        return false;
    return !skipped || plain[skipped - 1] == '/' ||
           (is_loose && plain[skipped - 1] == '.' && !strncmp(plain, "main.", strlen("main.")));
}
