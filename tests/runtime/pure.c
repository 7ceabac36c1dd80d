/* The parts that need no device. */
#include <limits.h>

#include "scenarios.h"

void arithmetic(void)
{
    CHECK(kernlift_floor(-7, 2) == -4 && kernlift_floor(7, -2) == -4 && kernlift_floor(-8, 2) == -4);
    CHECK(kernlift_floor(7, 0) == 0 && kernlift_quotient(7, 0) == 0 && kernlift_remainder(7, 0) == 0);
    CHECK(kernlift_quotient(LONG_MIN, -1) == LONG_MIN && kernlift_remainder(LONG_MIN, -1) == 0);
    CHECK(kernlift_modest(3, (double[]){-0x1p27, 0, 0x1p28}) && !kernlift_modest(3, (double[]){-0x1p28, 0, 0x1p28}));
    CHECK(kernlift_distinct(AXES({4, -10}, {10, 1}, {1, 0})) && kernlift_distinct(AXES({0, 1}, {5, 0})));
    CHECK(!kernlift_distinct(AXES({4, 9}, {10, 1})) && !kernlift_distinct(AXES({2, 3}, {2, -3})));
    CHECK(!kernlift_distinct(AXES({2, 0})) && !kernlift_distinct(AXES({LONG_MAX, 4}, {2, LONG_MIN})));
}

enum { BYTES = 2048, BASE = 1 << 20 };

static void enumerate(char *set, long at, int axes, const kernlift_axis *axis)
{
    for (long i = 0; axes && i < axis->count; i++)
        enumerate(set, at + i * axis->stride, axes - 1, axis + 1);
    if (!axes)
        set[at] = 1;
}

/* Whether the box holds just the bytes of the set, when it is copied in two parts. */
static int box_is(const kernlift_box *box, const char *set)
{
    static char ones[BYTES];
    char copy[BYTES] = {0};
    long cut = box->span.first + rand() % kernlift_bytes(box->span);
    memset(ones, 1, BYTES);
    kernlift_box_copy(box, (kernlift_range){0, cut}, (long)copy - BASE, (long)ones - BASE);
    CHECK(!memchr(copy + cut - BASE, 1, (size_t)(BYTES - (cut - BASE))));
    kernlift_box_copy(box, (kernlift_range){cut, LONG_MAX / 2}, (long)copy - BASE, (long)ones - BASE);
    return memcmp(copy, set, BYTES) == 0;
}

static int invent_box(kernlift_box *box, char *set)
{
    static const long strides[] = {0, 1, 1, 2, 3, 8, 8, 8, -8, 9, 16, 23, -61, 64};
    kernlift_axis axis[8];
    int axes = rand() % 8 ? rand() % 3 : rand() % 8;
    long first = BYTES / 2 + rand() % 20;
    for (int i = 0; i < axes; i++)
        axis[i] = (kernlift_axis){1 + rand() % 3, strides[rand() % 14]};
    memset(set, 0, BYTES);
    enumerate(set, first, axes, axis);
    return kernlift_make_box(box, BASE, 1, first, axes, axis) == KERNLIFT_BOX_EXACT;
}

/* Each answer about two boxes, against their bytes one by one. */
void boxes(void)
{
    long contained = 0, interleaved = 0, joined = 0, widened = 0;
    for (int round = 0; round < 50000; round++) {
        char in_a[BYTES], in_b[BYTES];
        kernlift_box a, b;
        if (!invent_box(&a, in_a) || !invent_box(&b, in_b)) {
            widened++;
            continue;
        }
        CHECK(box_is(&a, in_a));
        int contains = kernlift_box_contains(&a, &b), are_apart = kernlift_boxes_apart(&a, &b);
        for (long i = b.span.first - BASE; i < b.span.end - BASE; in_a[i] |= in_b[i], i++)
            CHECK(!in_b[i] || (in_a[i] ? !are_apart : !contains));
        contained += contains;
        interleaved += are_apart && !kernlift_is_empty(kernlift_common(a.span, b.span));
        if (kernlift_box_absorb(&a, &b)) {
            CHECK(box_is(&a, in_a));
            joined += !contains;
        }
    }
    CHECK(contained > 100 && interleaved > 100 && joined > 100 && widened > 0);
}

static int is_same_structure(const char *a, const char *b)
{
    kernlift_text first = {0}, second = {0};
    kernlift_append_structure(&first, a);
    kernlift_append_structure(&second, b);
    int is_same = strcmp(kernlift_string(&first), kernlift_string(&second)) == 0;
    free(first.at);
    free(second.at);
    return is_same;
}

void structure(void)
{
    CHECK(is_same_structure("void f(global const float *restrict x) { int i = 0; x[i]; } void g(int i) { i; }\n",
                            "/* a */ void f(global const float *restrict y) {\r\n int k = 0; // b\r\n y[k]; }\r\n"
                            "void g(int i) { i; }"));
    CHECK(!is_same_structure("void f(int a, int b) { a - b; }", "void f(int a, int b) { b - a; }"));
    CHECK(!is_same_structure("void f(int a) { a + +a; }", "void f(int a) { a ++a; }"));
    CHECK(!is_same_structure("void f(int a) {}", "void g(int a) {}"));
    CHECK(!is_same_structure("void f(unsigned char) {}", "void f(unsigned short) {}"));
    CHECK(!is_same_structure("void f(float a) { { int sin; } sin(a); }", "void f(float a) { { int cos; } cos(a); }"));
    CHECK(!is_same_structure("void f(float2 v) { int x = v.x; }", "void f(float2 v) { int y = v.y; }"));
    CHECK(!is_same_structure("struct s { int x; int y; }; void f(struct s v) { v.x; }",
                             "struct s { int y; int x; }; void f(struct s v) { v.x; }"));
    CHECK(!is_same_structure("#define A i\nvoid f(int i, int j) { A; }", "#define A i\nvoid f(int j, int i) { A; }"));
    CHECK(!is_same_structure("#define A 1\n+ 2", "#define A 1 + 2"));
    CHECK(!is_same_structure("constant char s[] = \"a /* b */\";", "constant char s[] = \"a /* c */\";"));
}
