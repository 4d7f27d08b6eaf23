/* An index is stored where a pointer belongs, and the array is moved twice before it is read. */
#include <stdio.h>
#include <stdlib.h>

#include "apart.h"

struct token {
    int is_text;
    union {
        const char *text;
        long number;
    };
};

struct list {
    struct token *tokens;
    size_t count, capacity;
};

APART struct token *append(struct list *list)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 4;
        list->tokens = realloc(list->tokens, list->capacity * sizeof *list->tokens);
    }
    return &list->tokens[list->count++];
}

APART void intern(struct token *token, long index)
{
    token->number = 1000 + index; /* GUILTY */
}

int main(void)
{
    struct list list = {0};

    for (int i = 0; i < 40; i++) {
        struct token *token = append(&list);

        token->is_text = 1;
        token->text = calloc(1, 24);
        if (i == 6)
            intern(token, i);
    }
    for (size_t i = 0; i < list.count; i++)
        if (list.tokens[i].is_text)
            putchar(list.tokens[i].text[0] + '.');
    return 0;
}
