/* Finds pieces of code in a source file, whatever its comments and layout. kernlift's source/fingerprint.rs describes
 * the segments and their hashes, and must give the same ones. */
#include "origin.h"

#define KERNLIFT_HASH_FACTOR 0x9E3779B97F4A7C15UL

typedef struct kernlift_token {
    const char *at;
    kernlift_int length;
    kernlift_digest hash;
} kernlift_token;

typedef struct kernlift_reader {
    const kernlift_origin *origin;
    kernlift_set macros, assigned, named;
    KERNLIFT_LIST(kernlift_digest) sums, conditions; /* sums.at[n] is the hash of the first n segments */
    kernlift_digest function, undefinitions, directives, statements;
    kernlift_int braces;
    int is_in_list, is_spaced;
    struct {
        kernlift_token first[3], previous;
        kernlift_int tokens;
        kernlift_digest hash, names;
        int counts, has_clause;
    } open;
} kernlift_reader;

KERNLIFT_LOCAL kernlift_digest kernlift_mix(kernlift_digest hash, kernlift_digest value)
{
    kernlift_digest product = ((hash ^ value) + 1) * KERNLIFT_HASH_FACTOR;
    return product ^ product >> 32;
}

KERNLIFT_LOCAL int kernlift_is_blank(char c) { return (unsigned char)c <= ' '; }
KERNLIFT_LOCAL int kernlift_is_break(char c) { return c == '\n' || c == '\r'; }

/* The comment, literal, word or other byte at `at`. A null byte follows `end`. */
KERNLIFT_LOCAL kernlift_token kernlift_token_at(const char *at, const char *end)
{
    kernlift_token token = {at, 0, 0};
    const char *next = at + 1;
    if (*at == '/' && *next == '*') {
        for (next++; next < end && !(next[0] == '*' && next[1] == '/');)
            next++;
        next += next < end ? 2 : 0;
    } else if (*at == '/' && *next == '/') {
        while (next < end && !kernlift_is_break(*next))
            next++;
    } else if (*at == '"' || *at == '\'') {
        while (next < end && *next != *at && !kernlift_is_break(*next))
            next += *next == '\\' && next + 1 < end ? 2 : 1;
        next += *next == *at;
    } else if (kernlift_is_name_byte(*at)) {
        while (kernlift_is_name_byte(*next) || (*next == '\'' && kernlift_is_digit(*at)))
            next++;
    }
    for (token.length = next - at; at < next; at++)
        token.hash = kernlift_mix(token.hash, (unsigned char)*at);
    return token;
}

KERNLIFT_LOCAL int kernlift_token_starts(kernlift_token token, const char *text)
{
    kernlift_int length = kernlift_length(text);
    return token.length >= length && __builtin_memcmp(token.at, text, (kernlift_size_t)length) == 0;
}

KERNLIFT_LOCAL int kernlift_token_is(kernlift_token token, const char *text)
{
    return token.length == kernlift_length(text) && kernlift_token_starts(token, text);
}

KERNLIFT_LOCAL int kernlift_token_has(kernlift_token token, const char *text)
{
    for (; token.length > 0 && !kernlift_token_starts(token, text); token.length--)
        token.at++;
    return token.length > 0;
}

/* A set of names holds a range for each. */
KERNLIFT_LOCAL kernlift_range kernlift_key_of(kernlift_token token)
{
    kernlift_int key = (kernlift_int)(token.hash >> 2);
    return (kernlift_range){key, key + 1};
}

KERNLIFT_LOCAL void kernlift_add_names(kernlift_set *set, const char *names)
{
    for (const char *end = names + kernlift_length(names); names < end; names++) {
        kernlift_token name = kernlift_token_at(names, end);
        kernlift_add(set, kernlift_key_of(name));
        names += name.length;
    }
}

KERNLIFT_LOCAL void kernlift_add_segment(kernlift_reader *reader, kernlift_digest hash)
{
    kernlift_digest sum = reader->sums.count ? reader->sums.at[reader->sums.count - 1] : 0;
    (void)KERNLIFT_PUSH(reader->sums, sum * KERNLIFT_HASH_FACTOR + hash);
}

KERNLIFT_LOCAL void kernlift_follow_directive(kernlift_reader *reader, kernlift_digest hash, kernlift_digest branch)
{
    kernlift_token verb = reader->open.first[1], name = reader->open.first[2];
    int undefines = kernlift_token_is(verb, "undef"), is_else = kernlift_token_starts(verb, "el");
    if (is_else || kernlift_token_is(verb, "endif"))
        reader->conditions.count -= reader->conditions.count > 0;
    if (is_else || kernlift_token_starts(verb, "if"))
        (void)KERNLIFT_PUSH(reader->conditions, branch);
    if ((undefines || kernlift_token_is(verb, "define")) && kernlift_meets(&reader->macros, kernlift_key_of(name))) {
        reader->directives += hash;
        reader->undefinitions += (kernlift_digest)undefines;
    }
    if (kernlift_token_is(verb, "pragma") && kernlift_token_is(name, "kernlift") && reader->open.has_clause)
        reader->directives += reader->open.hash;
}

KERNLIFT_LOCAL int kernlift_is_in_scope(const kernlift_reader *reader)
{
    return !reader->origin->function || reader->origin->function == reader->function;
}

KERNLIFT_LOCAL void kernlift_close_segment(kernlift_reader *reader)
{
    if (!reader->open.tokens)
        return;
    kernlift_digest condition = reader->conditions.count ? reader->conditions.at[reader->conditions.count - 1] : 0;
    kernlift_digest hash = kernlift_mix(kernlift_mix(reader->open.hash, condition), reader->undefinitions);
    if (kernlift_token_is(reader->open.first[0], "#"))
        kernlift_follow_directive(reader, hash, kernlift_mix(condition, reader->open.hash));
    else if ((reader->open.counts || reader->is_in_list) && kernlift_is_in_scope(reader))
        reader->statements = kernlift_mix(reader->statements, kernlift_mix(reader->open.names, condition));
    kernlift_add_segment(reader, hash);
    __builtin_memset(&reader->open, 0, sizeof reader->open);
}

KERNLIFT_LOCAL void kernlift_end_statement(kernlift_reader *reader, char last, int follows_equals)
{
    if (last == '{' && !reader->braces)
        reader->function = reader->open.hash;
    int opens_list = last == '{' && follows_equals && reader->open.counts;
    kernlift_close_segment(reader);
    if (kernlift_is_in_scope(reader))
        reader->is_in_list = opens_list || (reader->is_in_list && last != ';');
    reader->braces = kernlift_max(0, reader->braces + (last == '{') - (last == '}'));
    if (!reader->braces)
        reader->function = 0;
}

KERNLIFT_LOCAL void kernlift_add_token(kernlift_reader *reader, kernlift_token token, int is_directive)
{
    kernlift_token previous = reader->open.previous;
    char c = *token.at, before = previous.length ? *previous.at : 0;
    int is_apart = ((c == '+' || c == '-' || c == '&') && c == before) ||
                   (c == '(' && is_directive && reader->open.tokens == 3 &&
                    kernlift_token_is(reader->open.first[1], "define"));
    int is_skipped = c == '"' && !is_directive && !reader->origin->reads_strings;
    reader->open.hash =
        kernlift_mix(reader->open.hash, is_skipped ? 0 : token.hash ^ (kernlift_digest)(is_apart && reader->is_spaced));
    if (kernlift_is_name_byte(c) && !kernlift_is_digit(c)) {
        reader->open.names = kernlift_mix(reader->open.names, token.hash);
        reader->open.counts |= kernlift_meets(&reader->named, kernlift_key_of(token)) ||
                               (before == '&' && kernlift_meets(&reader->assigned, kernlift_key_of(token)));
    }
    reader->open.counts |= c == '=' && kernlift_meets(&reader->assigned, kernlift_key_of(previous));
    reader->open.has_clause |= c == '(';
    if (reader->open.tokens < 3)
        reader->open.first[reader->open.tokens] = token;
    reader->open.tokens++;
    reader->open.previous = token;
    reader->is_spaced = 0;
    if (!is_directive && (c == ';' || c == '{' || c == '}'))
        kernlift_end_statement(reader, c, before == '=');
}

KERNLIFT_LOCAL void kernlift_read_comment(kernlift_reader *reader, kernlift_token comment)
{
    kernlift_digest clauses = 0;
    if (!kernlift_token_has(comment, "kernlift kernel") || !kernlift_token_has(comment, "("))
        return;
    for (kernlift_int i = 0; i < comment.length; i++)
        if (!kernlift_is_blank(comment.at[i]))
            clauses = kernlift_mix(clauses, (unsigned char)comment.at[i]);
    reader->directives += clauses;
}

KERNLIFT_LOCAL void kernlift_read_token(kernlift_reader *reader, kernlift_token token)
{
    char c = *token.at;
    int is_directive = reader->open.tokens && *reader->open.first[0].at == '#', is_comment = c == '/' && token.length > 1;
    if (is_directive ? kernlift_is_break(c) : c == '#')
        kernlift_close_segment(reader);
    if (is_comment)
        kernlift_read_comment(reader, token);
    if (is_comment || kernlift_is_blank(c))
        reader->is_spaced = 1;
    else
        kernlift_add_token(reader, token, is_directive);
}

KERNLIFT_LOCAL void kernlift_join_lines(kernlift_text *text)
{
    const char *end = text->at + text->count;
    text->count = 0;
    for (const char *from = kernlift_skip_bom(text->at); from < end; from++) {
        const char *after = from + 1;
        while (*from == '\\' && (*after == ' ' || *after == '\t' || *after == '\r'))
            after++;
        if (*from == '\\' && *after == '\n')
            from = after;
        else
            text->at[text->count++] = *from;
    }
    text->at[text->count] = 0;
}

KERNLIFT_LOCAL int kernlift_has_piece(const kernlift_reader *reader, kernlift_piece piece)
{
    kernlift_digest power = 1;
    for (kernlift_int i = 0; i < piece.length; i++)
        power *= KERNLIFT_HASH_FACTOR;
    for (kernlift_int end = piece.length; end < reader->sums.count; end++)
        if (reader->sums.at[end] - reader->sums.at[end - piece.length] * power == piece.hash)
            return 1;
    return 0;
}

KERNLIFT_INTERNAL int kernlift_still_holds(kernlift_text *text, const kernlift_origin *origin,
                                           const kernlift_source *source)
{
    kernlift_reader reader = {0};
    reader.origin = origin;
    kernlift_add_names(&reader.macros, origin->macros);
    kernlift_add_names(&reader.assigned, origin->assigned);
    kernlift_add_names(&reader.named, origin->named);
    /* The sum of no segments, and the segment that stands for the start of the file. */
    kernlift_add_segment(&reader, 0);
    kernlift_add_segment(&reader, 0);
    if (text->count)
        kernlift_join_lines(text);
    for (kernlift_int at = 0; at < text->count;) {
        kernlift_token token = kernlift_token_at(text->at + at, text->at + text->count);
        kernlift_read_token(&reader, token);
        at += token.length;
    }
    kernlift_close_segment(&reader);
    kernlift_add_segment(&reader, 0);

    int holds = reader.directives + reader.statements == source->tally;
    for (const kernlift_piece *piece = source->pieces; holds && piece->length; piece++)
        holds = kernlift_has_piece(&reader, *piece);
    kernlift_free(reader.macros.at);
    kernlift_free(reader.assigned.at);
    kernlift_free(reader.named.at);
    kernlift_free(reader.sums.at);
    kernlift_free(reader.conditions.at);
    return holds;
}
