/* Calls many different libc functions, and some atomics, with no output. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 20 };

static long counter;

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int main(void)
{
    char *words[WORDS], text[64];
    regex_t pattern;

    regcomp(&pattern, "^[0-9]+[.][0-4]", REG_EXTENDED);
    for (int i = 0; i < WORDS; i++) {
        snprintf(text, sizeof(text), "%.3f %x", rand() / 7.0, i);
        words[i] = strdup(text);
        __atomic_fetch_add(&counter, regexec(&pattern, text, 0, NULL, 0), __ATOMIC_SEQ_CST);
    }
    qsort(words, WORDS, sizeof(*words), compare);
    return strtod(words[0], NULL) < 0;
}
