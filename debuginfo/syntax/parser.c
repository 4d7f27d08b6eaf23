/* A recursive-descent parser for C's expressions, without those that have side effects. */
#include "debuginfo/syntax/parser.h"

struct parser {
    UT_array *pool;
    const char *text;
    const struct type_names *types;
    struct token token; /* the next token */
    const char *end;    /* the end of the last token that was consumed */
    unsigned depth;
    bool wants_colon; /* between ? and : */
    bool allows_size;
};

static struct error *parse_expression(struct parser *parser, const struct node **node);
static struct error *parse_unary(struct parser *parser, const struct node **node);

static struct error *advance(struct parser *parser, enum lexer_mode mode)
{
    parser->end = parser->token.text.start + parser->token.text.length;
    if (mode == LEX_OPERAND && parser->wants_colon)
        mode = LEX_UNQUALIFIED;
    return lexer_read(parser->text, parser->end, mode, &parser->token);
}

/* The token after `token`. A malformed one is not reported until the parser reaches it. */
static struct token peek(const struct parser *parser, const struct token *token)
{
    struct token next;
    AUTO(error_free)
    struct error *error =
        lexer_read(parser->text, token->text.start + token->text.length, LEX_UNQUALIFIED, &next);

    return error ? (struct token){.kind = TOKEN_SYMBOL, .text = {token->text.start, 0}} : next;
}

/* Whether the token is one of `words`, each of which has a space on both sides. */
static bool is_among(const struct token *token, const char *words)
{
    const struct slice text = token->text;

    for (const char *word = words + 1; *word; word = strchr(word, ' ') + 1)
        if (text.length && strcspn(word, " ") == (size_t)text.length &&
            !memcmp(word, text.start, text.length))
            return true;
    return false;
}

static bool is_at(const struct parser *parser, const char *text)
{
    return slice_is(parser->token.text, text);
}

static struct error *expected(const struct parser *parser, const char *what)
{
    return syntax_error(parser->text, parser->token.text.start, "expected %s", what);
}

static struct error *take(struct parser *parser, const char *symbol, enum lexer_mode mode)
{
    return is_at(parser, symbol) ? advance(parser, mode) : expected(parser, symbol);
}

/* Stores a node in the pool. Its text runs from `start` to the last consumed token. */
static const struct node *finish(const struct parser *parser, const char *start, struct node node)
{
    node.text = (struct slice){start, (int)(parser->end - start)};
    return pool_keep(parser->pool, xmemdup(&node, sizeof node));
}

static struct error *parse_nested(struct parser *parser,
                                  struct error *(*rule)(struct parser *, const struct node **),
                                  const struct node **node)
{
    if (++parser->depth > EXPR_MAX_DEPTH)
        return syntax_error(parser->text, parser->token.text.start,
                            "an expression can be nested at most %d deep", EXPR_MAX_DEPTH);
    TRY(rule(parser, node));
    parser->depth--;
    return NULL;
}

#define QUALIFIERS " const volatile restrict _Atomic "
#define TAGS " struct union class enum "
#define BASIC_WORDS " void char short int long signed unsigned float double _Bool bool __int128 "

static struct error *skip_qualifiers(struct parser *parser)
{
    while (is_among(&parser->token, QUALIFIERS))
        TRY(advance(parser, LEX_UNQUALIFIED));
    return NULL;
}

static struct error *parse_specifier(struct parser *parser, const struct node **node)
{
    TRY(skip_qualifiers(parser));
    const char *start = parser->token.text.start;
    struct node type = {.kind = NODE_NAMED_TYPE};

    if (is_among(&parser->token, BASIC_WORDS)) {
        while (is_among(&parser->token, BASIC_WORDS QUALIFIERS))
            TRY(advance(parser, LEX_UNQUALIFIED));
        type.kind = NODE_BASIC_TYPE;
        type.token.name = (struct slice){start, (int)(parser->end - start)};
    } else {
        if (is_among(&parser->token, TAGS)) {
            type.keyword = parser->token.text;
            TRY(advance(parser, LEX_OPERAND));
        }
        if (parser->token.kind != TOKEN_NAME)
            return expected(parser, "a type's name");
        type.token = parser->token;
        TRY(advance(parser, LEX_OPERATOR));
    }
    *node = finish(parser, start, type);
    return skip_qualifiers(parser);
}

static struct error *count_stars(struct parser *parser, size_t *count)
{
    for (*count = 0; is_at(parser, "*"); ++*count) {
        TRY(advance(parser, LEX_OPERATOR));
        TRY(skip_qualifiers(parser));
    }
    return NULL;
}

static void add_pointers(const struct parser *parser, size_t count, const struct node **type)
{
    while (count--)
        *type =
            finish(parser, (*type)->text.start, (struct node){NODE_POINTER_TYPE, .left = *type});
}

/* Parses array dimensions. On entry, `*type` is the element type. */
static struct error *parse_dimensions(struct parser *parser, const struct node **type)
{
    if (!is_at(parser, "["))
        return NULL;
    TRY(advance(parser, LEX_OPERATOR));
    const struct token count = parser->token;
    if (count.kind != TOKEN_INTEGER)
        return expected(parser, "the number of elements");
    TRY(advance(parser, LEX_OPERATOR));
    TRY(take(parser, "]", LEX_OPERATOR));
    TRY(parse_nested(parser, parse_dimensions, type));
    *type = finish(parser, (*type)->text.start,
                   (struct node){NODE_ARRAY_TYPE, .token = count, .left = *type});
    return NULL;
}

/* Parses a type such as `(T *)`, `<T &>`, `(T [4])` or `(T (*)[4])`. It consumes the opening
 * bracket, but not the closing one. */
static struct error *parse_type(struct parser *parser, const struct node **type)
{
    size_t stars, outer_stars = 0;

    TRY(advance(parser, LEX_UNQUALIFIED));
    TRY(parse_specifier(parser, type));
    TRY(count_stars(parser, &stars));
    add_pointers(parser, stars, type);
    if (is_at(parser, "(")) {
        TRY(advance(parser, LEX_OPERATOR));
        TRY(count_stars(parser, &outer_stars));
        TRY(take(parser, ")", LEX_OPERATOR));
    }
    TRY(parse_dimensions(parser, type));
    TRY(count_stars(parser, &stars)); /* gdb also takes `char[4] *` for a pointer to an array */
    add_pointers(parser, outer_stars + stars, type);
    if (is_among(&parser->token, " & && ")) {
        TRY(advance(parser, LEX_OPERATOR));
        *type =
            finish(parser, (*type)->text.start, (struct node){NODE_REFERENCE_TYPE, .left = *type});
    }
    return NULL;
}

static bool is_known_type(const struct parser *parser, const struct token *name)
{
    return parser->types && parser->types->has(parser->types->context, name);
}

static bool starts_operand(const struct token *token)
{
    return token->kind != TOKEN_END && (token->kind != TOKEN_SYMBOL || is_among(token, " ( ! ~ "));
}

/* Whether the next token is a parenthesis that starts a type. The debug info is consulted only if
 * the syntax leaves that open. */
static bool is_at_type(const struct parser *parser, bool is_cast)
{
    if (!is_at(parser, "("))
        return false;
    const struct token name = peek(parser, &parser->token);
    if (name.kind != TOKEN_NAME || slice_is(name.text, "sizeof"))
        return false;
    if (is_among(&name, QUALIFIERS TAGS BASIC_WORDS))
        return true;

    struct token next = peek(parser, &name);
    if (is_among(&next, QUALIFIERS " ( "))
        return next.kind == TOKEN_NAME || slice_is(peek(parser, &next).text, "*");
    bool has_star = false;
    for (; is_among(&next, QUALIFIERS "* "); next = peek(parser, &next))
        has_star = true;
    if (is_among(&next, " & && "))
        return slice_is(peek(parser, &next).text, ")");
    if (has_star)
        return is_among(&next, " ) [ ");
    while (is_among(&next, " [ ] ") || next.kind == TOKEN_INTEGER)
        next = peek(parser, &next);
    if (slice_is(next.text, "*"))
        return slice_is(peek(parser, &next).text, ")");
    if (!slice_is(next.text, ")"))
        return false;
    next = peek(parser, &next);
    if (is_cast && !is_among(&next, " * & + - "))
        return starts_operand(&next);
    return is_known_type(parser, &name);
}

static struct error *parse_bracketed(struct parser *parser, const char *close,
                                     const struct node **node)
{
    const bool wanted_colon = TAKE_AS(parser->wants_colon, false);

    TRY(advance(parser, LEX_OPERAND));
    TRY(parse_nested(parser, parse_expression, node));
    parser->wants_colon = wanted_colon;
    return take(parser, close, LEX_OPERATOR);
}

/* static_cast<T>(x) and its three relatives. */
static struct error *parse_named_cast(struct parser *parser, const struct node **node)
{
    struct node cast = {NODE_CAST, .token = parser->token};

    TRY(advance(parser, LEX_OPERATOR));
    TRY(parse_type(parser, &cast.left));
    TRY(take(parser, ">", LEX_OPERATOR));
    if (!is_at(parser, "("))
        return expected(parser, "(");
    TRY(parse_bracketed(parser, ")", &cast.right));
    *node = finish(parser, cast.token.text.start, cast);
    return NULL;
}

static struct error *parse_primary(struct parser *parser, const struct node **node)
{
    struct node leaf = {NODE_CONSTANT, .token = parser->token};

    if (is_at(parser, "("))
        return parse_bracketed(parser, ")", node);
    if (is_among(&leaf.token, " static_cast dynamic_cast reinterpret_cast const_cast ") &&
        slice_is(peek(parser, &leaf.token).text, "<"))
        return parse_named_cast(parser, node);
    if (leaf.token.kind == TOKEN_END || leaf.token.kind == TOKEN_SYMBOL)
        return expected(parser, "a name or a number");
    if (leaf.token.kind == TOKEN_NAME)
        leaf.kind = NODE_NAME;
    if (leaf.token.kind == TOKEN_REGISTER)
        leaf.kind = NODE_REGISTER;
    TRY(advance(parser, LEX_OPERATOR));
    *node = finish(parser, leaf.token.text.start, leaf);
    return NULL;
}

/* Parses the arguments of `*node`, starting at the parenthesis. Only a method can have none. */
static struct error *parse_call(struct parser *parser, const char *start, const struct node **node)
{
    enum { MAX_ARGUMENTS = 16 }; /* an array of Fortran has at most 15 dimensions */
    const struct node **arguments =
        pool_keep(parser->pool, xcalloc(MAX_ARGUMENTS, sizeof(struct node *)));
    struct node call = {NODE_CALL, .left = *node, .arguments = arguments};

    TRY(advance(parser, LEX_UNQUALIFIED));
    if (is_at(parser, ")") && call.left->kind != NODE_MEMBER)
        return syntax_error(parser->text, parser->token.text.start, "functions cannot be called");
    while (!is_at(parser, ")") && call.argument_count < MAX_ARGUMENTS) {
        if (call.argument_count)
            TRY(is_at(parser, ",") ? advance(parser, LEX_UNQUALIFIED) : expected(parser, ")"));
        TRY(parse_nested(parser, parse_expression, &arguments[call.argument_count++]));
    }
    TRY(take(parser, ")", LEX_OPERATOR));
    *node = finish(parser, start, call);
    return NULL;
}

static bool is_at_component(const struct parser *parser, const struct node *record)
{
    return is_at(parser, "%") && parser->types && peek(parser, &parser->token).kind == TOKEN_NAME &&
           parser->types->is_record(parser->types->context, record);
}

static struct error *parse_postfix(struct parser *parser, const struct node **node)
{
    const char *start = parser->token.text.start;

    TRY(parse_primary(parser, node));
    while (is_among(&parser->token, " [ ( . -> ") || is_at_component(parser, *node)) {
        if (is_at(parser, "(")) {
            TRY(parse_call(parser, start, node));
            continue;
        }

        struct node outer = {is_at(parser, "[") ? NODE_INDEX : NODE_MEMBER, .left = *node};

        if (outer.kind == NODE_INDEX) {
            TRY(parse_bracketed(parser, "]", &outer.right));
        } else {
            TRY(advance(parser, LEX_MEMBER));
            if (parser->token.kind != TOKEN_NAME)
                return expected(parser, "a member's name");
            outer.token = parser->token;
            TRY(advance(parser, LEX_OPERATOR));
        }
        *node = finish(parser, start, outer);
    }

    return NULL;
}

static struct error *parse_unary(struct parser *parser, const struct node **node)
{
    struct node outer = {NODE_UNARY, .token = parser->token};

    if (is_at_type(parser, true)) {
        outer.kind = NODE_CAST;
        TRY(parse_type(parser, &outer.left));
        TRY(take(parser, ")", LEX_OPERAND));
        TRY(parse_nested(parser, parse_unary, &outer.right));
    } else if (is_among(&outer.token, " sizeof * & + - ! ~ ")) {
        if (is_at(parser, "sizeof"))
            outer.kind = NODE_SIZEOF;
        TRY(advance(parser, LEX_OPERAND));
        if (outer.kind == NODE_SIZEOF && is_at_type(parser, false)) {
            TRY(parse_type(parser, &outer.left));
            TRY(take(parser, ")", LEX_OPERATOR));
        } else {
            TRY(parse_nested(parser, parse_unary, &outer.left));
        }
    } else {
        return parse_postfix(parser, node);
    }
    *node = finish(parser, outer.token.text.start, outer);
    return NULL;
}

static bool is_at_size(const struct parser *parser)
{
    if (!parser->allows_size || !is_at(parser, "/"))
        return false;
    const struct token size = peek(parser, &parser->token);
    return size.kind == TOKEN_INTEGER && peek(parser, &size).kind == TOKEN_END;
}

/* How tightly the next token binds: 0 if it is no binary operator. */
static size_t precedence(const struct parser *parser)
{
    static const char *const levels[] = {" || ", " && ",    " | ",         " ^ ",
                                         " & ",  " == != ", " < <= > >= ", " << >> ",
                                         " @ ",  " + - ",   " * / % "};

    for (size_t level = 0; level < COUNT_OF(levels); level++)
        if (is_among(&parser->token, levels[level]))
            return is_at_size(parser) ? 0 : level + 1;
    return 0;
}

static struct error *parse_binary(struct parser *parser, size_t above, const struct node **node)
{
    const char *start = parser->token.text.start;

    TRY(parse_unary(parser, node));
    for (size_t level; (level = precedence(parser)) > above;) {
        struct node outer = {NODE_BINARY, .token = parser->token, .left = *node};

        TRY(advance(parser, LEX_OPERAND));
        TRY(parse_binary(parser, level, &outer.right));
        *node = finish(parser, start, outer);
    }
    return NULL;
}

static struct error *parse_expression(struct parser *parser, const struct node **node)
{
    const char *start = parser->token.text.start;

    TRY(parse_binary(parser, 0, node));
    if (!is_at(parser, "?"))
        return NULL;
    struct node choice = {NODE_CHOICE, .left = *node};
    const bool wanted_colon = TAKE_AS(parser->wants_colon, true);
    TRY(advance(parser, LEX_OPERAND));
    TRY(parse_nested(parser, parse_expression, &choice.right));
    parser->wants_colon = wanted_colon;
    TRY(take(parser, ":", LEX_OPERAND));
    TRY(parse_nested(parser, parse_expression, &choice.third));
    *node = finish(parser, start, choice);
    return NULL;
}

struct error *parse(UT_array *pool, const char *text, const struct type_names *types,
                    const struct node **root, uint64_t *size)
{
    struct parser parser = {pool, text, types, .token.text.start = text, .allows_size = size};

    if (strnlen(text, EXPR_MAX_LENGTH + 1) > EXPR_MAX_LENGTH)
        return error_new(ERROR_INVALID, "an expression can be at most %d bytes long",
                         EXPR_MAX_LENGTH);
    TRY(advance(&parser, LEX_OPERAND));
    TRY(parse_expression(&parser, root));
    if (size)
        *size = 0;
    if (size && is_at_size(&parser)) {
        TRY(advance(&parser, LEX_OPERATOR));
        *size = parser.token.integer;
        return *size ? NULL : expected(&parser, "a size of at least 1 byte");
    }
    return parser.token.kind == TOKEN_END ? NULL
                                          : expected(&parser, "an operator of C, such as && or ||");
}
