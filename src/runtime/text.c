/* Growing strings, and JSON values. */
#include "support.h"

KERNLIFT_INTERNAL int kernlift_same(const char *a, const char *b) { return a == b || __builtin_strcmp(a, b) == 0; }
KERNLIFT_INTERNAL kernlift_int kernlift_length(const char *string) { return (kernlift_int)__builtin_strlen(string); }
KERNLIFT_INTERNAL const char *kernlift_string(const kernlift_text *text) { return text->count ? text->at : ""; }

KERNLIFT_INTERNAL void kernlift_append(kernlift_text *text, const void *bytes, kernlift_int count)
{
    if (!KERNLIFT_RESERVE(*text, text->count + count + 1))
        return;
    kernlift_move(text->at + text->count, bytes, count);
    text->at[text->count += count] = 0;
}

__attribute__((__format__(__printf__, 2, 0))) KERNLIFT_INTERNAL void
kernlift_print_list(kernlift_text *text, const char *format, __builtin_va_list values)
{
    __builtin_va_list again;
    __builtin_va_copy(again, values);
    kernlift_int count = __builtin_vsnprintf(0, 0, format, again);
    __builtin_va_end(again);
    if (count >= 0 && KERNLIFT_RESERVE(*text, text->count + count + 1))
        text->count += __builtin_vsnprintf(text->at + text->count, (kernlift_size_t)count + 1, format, values);
}

KERNLIFT_INTERNAL void kernlift_print(kernlift_text *text, const char *format, ...)
{
    __builtin_va_list values;
    __builtin_va_start(values, format);
    kernlift_print_list(text, format, values);
    __builtin_va_end(values);
}

KERNLIFT_INTERNAL void kernlift_print_real(kernlift_text *text, double value, int digits)
{
    kernlift_int start = text->count;
    kernlift_print(text, "%.*g", digits, value);
    for (kernlift_int i = start; i < text->count; i++)
        if (text->at[i] == ',')
            text->at[i] = '.';
}

KERNLIFT_LOCAL void kernlift_json_key(kernlift_text *text, const char *key)
{
    kernlift_print(text, "%s\"%s\": ", text->count && text->at[text->count - 1] == '{' ? "" : ", ", key);
}

KERNLIFT_INTERNAL void kernlift_json_real(kernlift_text *text, const char *key, double value)
{
    kernlift_json_key(text, key);
    kernlift_print_real(text, value, 6);
}

/* The length of the well-formed UTF-8 sequence at `c`, or 0. */
KERNLIFT_LOCAL int kernlift_utf8_length(const unsigned char *c)
{
    int length = c[0] < 0x80 ? 1 : c[0] < 0xC2 ? 0 : c[0] < 0xE0 ? 2 : c[0] < 0xF0 ? 3 : c[0] < 0xF5 ? 4 : 0;
    int low = c[0] == 0xE0 ? 0xA0 : c[0] == 0xF0 ? 0x90 : 0x80, high = c[0] == 0xED ? 0x9F : c[0] == 0xF4 ? 0x8F : 0xBF;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xBF)
        if (c[i] < low || c[i] > high)
            return 0;
    return length;
}

/* Bytes that are not UTF-8 are taken for Latin-1. */
KERNLIFT_INTERNAL void kernlift_json_string(kernlift_text *text, const char *key, const char *value)
{
    kernlift_json_key(text, key);
    kernlift_print(text, value ? "\"" : "null");
    if (!value)
        return;
    for (const unsigned char *c = (const unsigned char *)value; *c;) {
        int length = *c < ' ' || *c == '"' || *c == '\\' ? 0 : kernlift_utf8_length(c);
        if (length)
            kernlift_append(text, c, length);
        else
            kernlift_print(text, "\\u%04x", (unsigned)*c);
        c += length ? length : 1;
    }
    kernlift_print(text, "\"");
}

KERNLIFT_INTERNAL int kernlift_is_digit(char c) { return c >= '0' && c <= '9'; }

KERNLIFT_INTERNAL int kernlift_is_name_byte(char c)
{
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || kernlift_is_digit(c) || c == '_' || c == '$' || (c & 0x80);
}

KERNLIFT_INTERNAL kernlift_int kernlift_parse_count(const char **cursor)
{
    kernlift_int value = 0, digits = 0;
    for (; kernlift_is_digit(**cursor); ++*cursor)
        if (++digits <= 15)
            value = value * 10 + (**cursor - '0');
    return digits >= 1 && digits <= 15 ? value : -1;
}

KERNLIFT_INTERNAL const char *kernlift_skip_bom(const char *text)
{
    return __builtin_strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
}

/* FNV-1a */
KERNLIFT_INTERNAL unsigned long kernlift_hash(const char *bytes, kernlift_int count)
{
    unsigned long hash = 0xCBF29CE484222325;
    for (kernlift_int i = 0; i < count; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001B3;
    return hash;
}
