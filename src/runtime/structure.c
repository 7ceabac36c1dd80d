/* Reduces kernel source to what decides its binary.
 *
 * A name becomes a number if a function declares it as a variable before anything else in scope has spelled it. Such a
 * name keeps its spelling as well where it could mean a built-in function or a member. So two sources with the same
 * structure differ by a consistent renaming of variables only. */
#include "device.h"

typedef struct kernlift_word {
    const char *at;
    kernlift_int length, number; /* number 0: it keeps its spelling */
} kernlift_word;

typedef struct kernlift_reducer {
    KERNLIFT_LIST(kernlift_word) words;
    kernlift_int lasting_words, numbers, depth;
    int may_number, defines_type, follows_type, follows_dot, in_directive;
} kernlift_reducer;

KERNLIFT_LOCAL int kernlift_is_among(kernlift_word word, const char *list)
{
    for (; *list; list += kernlift_length(list) + 1)
        if (kernlift_length(list) == word.length && __builtin_memcmp(list, word.at, (kernlift_size_t)word.length) == 0)
            return 1;
    return 0;
}

/* Skips spaces and comments, but not the newline that ends a directive. */
KERNLIFT_LOCAL const char *kernlift_skip_blanks(const char *c, int in_directive)
{
    for (;;) {
        const char *end;
        if (*c == ' ' || *c == '\t' || *c == '\r' || (*c == '\n' && !in_directive))
            c++;
        else if (c[0] == '/' && c[1] == '*' && (end = __builtin_strstr(c + 2, "*/")))
            c = end + 2;
        else if (c[0] == '/' && c[1] == '/' && (end = c + __builtin_strcspn(c, "\r\n"))[-1] != '\\')
            c = end;
        else
            return c;
    }
}

KERNLIFT_LOCAL void kernlift_reduce_word(kernlift_reducer *reducer, kernlift_text *key, kernlift_word word, char next)
{
    int is_type = kernlift_is_among(word, "bool\0char\0uchar\0short\0ushort\0int\0uint\0long\0ulong\0float\0double\0"
                                          "half\0size_t\0signed\0unsigned\0");
    int is_qualifier =
        *word.at == '_' || kernlift_is_among(word, "const\0volatile\0restrict\0global\0local\0constant\0private\0");
    kernlift_int index = reducer->words.count - 1;
    while (index >= 0 && (reducer->words.at[index].length != word.length ||
                          __builtin_memcmp(reducer->words.at[index].at, word.at, (kernlift_size_t)word.length) != 0))
        index--;
    if (!reducer->depth && kernlift_is_among(word, "typedef\0struct\0union\0enum\0"))
        reducer->defines_type = 1;
    if (index >= 0) {
        word.number = reducer->words.at[index].number;
    } else if (!is_type && !is_qualifier && (*word.at < '0' || *word.at > '9')) {
        if (reducer->may_number && reducer->follows_type && reducer->depth && !reducer->defines_type &&
            !reducer->in_directive && next && __builtin_strchr("=;,)[", next))
            word.number = ++reducer->numbers;
        (void)KERNLIFT_PUSH(reducer->words, word);
    }
    if (word.number)
        kernlift_print(key, "@%ld@", word.number);
    if (!word.number || next == '(' || reducer->follows_dot || reducer->in_directive)
        kernlift_append(key, word.at, word.length);
    if (reducer->in_directive || (!reducer->depth && !word.number))
        reducer->lasting_words = reducer->words.count;
    reducer->follows_type = is_type || (reducer->follows_type && is_qualifier);
    reducer->follows_dot = 0;
}

KERNLIFT_LOCAL void kernlift_reduce_sign(kernlift_reducer *reducer, char sign, char previous)
{
    reducer->follows_type &= sign == '*';
    reducer->follows_dot = sign == '.' || (sign == '>' && previous == '-');
    if (sign == '#' || (sign == '\n' && previous != '\\'))
        reducer->in_directive = sign == '#';
    if (reducer->in_directive)
        return;
    reducer->depth += (sign == '{' || sign == '(') - (sign == '}' || sign == ')');
    if (reducer->depth || (sign != '}' && sign != ';'))
        return;
    if (reducer->defines_type)
        reducer->lasting_words = reducer->words.count;
    reducer->words.count = reducer->lasting_words;
    reducer->defines_type = 0;
}

KERNLIFT_INTERNAL void kernlift_append_structure(kernlift_text *key, const char *source)
{
    kernlift_reducer reducer = {0};
    char previous = 0;
    reducer.may_number = !__builtin_strstr(source, "##");
    for (const char *c = kernlift_skip_blanks(source, 0), *end; *c; previous = end[-1]) {
        end = c + 1;
        if (kernlift_is_name_byte(*c)) {
            while (kernlift_is_name_byte(*end))
                end++;
            kernlift_reduce_word(&reducer, key, (kernlift_word){c, end - c, 0}, *kernlift_skip_blanks(end, 0));
        } else {
            if (*c == '"' || *c == '\'') {
                while (*end && *end != *c)
                    end += *end == '\\' && end[1] ? 2 : 1;
                end += *end != 0;
            }
            kernlift_append(key, c, end - c);
            kernlift_reduce_sign(&reducer, *c, previous);
        }
        c = kernlift_skip_blanks(end, reducer.in_directive);
        if (c != end && *c && *c != '\n')
            kernlift_append(key, " ", 1);
    }
    kernlift_free(reducer.words.at);
}
