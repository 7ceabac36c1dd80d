/* Reads the descriptions of elements that kernlift.h defines. */
#include "support.h"

KERNLIFT_LOCAL int kernlift_is_scalar(const char *layout) { return *layout < '0' || *layout > '9'; }

KERNLIFT_LOCAL void kernlift_parse_scalar(const char **cursor, kernlift_member *member)
{
    member->kind = *(*cursor)++;
    member->bytes = member->kind == 'p' ? 8 : kernlift_max(1, kernlift_parse_count(cursor) / 8);
}

KERNLIFT_INTERNAL kernlift_int kernlift_layout_bytes(const char *layout)
{
    kernlift_member member;
    if (!kernlift_is_scalar(layout))
        return kernlift_max(1, kernlift_parse_count(&layout));
    return kernlift_next_member(&layout, &member) ? member.bytes : 1;
}

KERNLIFT_INTERNAL int kernlift_next_member(const char **cursor, kernlift_member *member)
{
    const char *c = *cursor;
    *member = (kernlift_member){c, 0, 1, 0, 1, 0};
    if (*c == ',' || !kernlift_is_scalar(c)) {
        kernlift_parse_count(&c);
        c += *c != 0;
        for (member->name = c; *c && *c++ != '=';)
            member->name_length++;
    }
    if (!*c)
        return 0;
    kernlift_parse_scalar(&c, member);
    if (*c == '@' && *++c)
        member->offset = kernlift_parse_count(&c);
    if (*c == '*' && *++c)
        member->count = kernlift_parse_count(&c);
    *cursor = c;
    return 1;
}
