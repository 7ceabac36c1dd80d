/* Names each file whose fingerprints are not found, or are still found after a statement is added. */
#include <stdio.h>

#include "runtime.h"

static const struct {
    kernlift_source source;
    kernlift_digest function;
    int reads_strings;
} cases[] = {
#include "cases.h"
};

static int holds(int at, const char *addition)
{
    kernlift_origin origin = {"N ", "p ", "b ", cases[at].function, cases[at].reads_strings, 0, 0, 0, 0};
    kernlift_text text = {0};
    kernlift_print(&text, "%s", addition);
    int is_found = kernlift_read_file(cases[at].source.path, 0, &text) &&
                   kernlift_still_holds(&text, &origin, &cases[at].source);
    kernlift_free(text.at);
    return is_found;
}

int main(void)
{
    kernlift_start_process();
    for (int at = 0; at < (int)(sizeof cases / sizeof *cases); at++)
        if (!holds(at, "") || (holds(at, "x;") && cases[at].source.pieces[0].length > 2))
            printf("%s\n", cases[at].source.path);
    return 0;
}
