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
