#include <complex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include "probe.h"

#define SEE_LAST(type) (SEE_SHAPE(type), SEE(offsetof(type, last)))

struct padded { char c; double d; short last; };
struct nested { char c; struct padded inner[3]; union { char bytes[9]; int last; }; };
struct flexible { char c; long last[]; };
struct exotic { char c; long double l; float complex z; __int128 i; void (*f)(int); volatile short last; };
typedef struct later later;
struct earlier { later *next; char last; };
struct later { struct earlier first; char last[sizeof(struct earlier) - 3]; };

CASE(natural)
{
    SEE_LAST(struct padded), SEE_LAST(struct nested), SEE_LAST(struct flexible), SEE_LAST(struct exotic);
    SEE_LAST(struct earlier), SEE_LAST(later), SEE(offsetof(struct nested, inner[2].d));
    SEE_SHAPE(struct stat), SEE_SHAPE(struct tm), SEE_SHAPE(FILE), SEE_SHAPE(max_align_t), SEE_SHAPE(int (*[3])[5]);
}

struct __attribute__((packed)) before { char c; int last; };
typedef struct { char c; long last; } __attribute__((__packed__, aligned(4))) after;
struct one_member { char c; int i __attribute__((packed)); short last; };
struct raised { char c; _Alignas(32) char d; _Alignas(long) char last; };
typedef int wide_int __attribute__((aligned(16)));
typedef unsigned half_word __attribute__((mode(HI)));
struct by_typedef { char c; wide_int i; half_word last; };
struct __attribute__((packed)) squeezed { char c; wide_int i; struct raised r; char last __attribute__((aligned(2))); };

CASE(attributes)
{
    SEE_LAST(struct before), SEE_LAST(after), SEE_LAST(struct one_member), SEE_LAST(struct raised);
    SEE_LAST(struct by_typedef), SEE_LAST(struct squeezed), SEE_SHAPE(wide_int);
}

#pragma pack(push, 2)
struct two { char c; double d; char last __attribute__((aligned(8))); };
#pragma pack(push)
#pragma pack(1)
struct one { char c; struct padded last; };
#pragma pack(pop)
struct two_again { char c; int last; };
#pragma pack(pop)
struct unpacked { char c; int last; };

CASE(pragmas)
{
    SEE_LAST(struct two), SEE_LAST(struct one), SEE_LAST(struct two_again), SEE_LAST(struct unpacked);
}

struct bits { char c; int x : 20; int y : 20; long z : 40; _Bool f : 1; char last; };
union bit_union { char c; int last; long wide : 33; };
#ifdef __x86_64__
struct gaps { char c; int : 0; char d; long : 3; char last; };
#else
struct gaps { char last; };
#endif

CASE(bit_fields)
{
    SEE_LAST(struct bits), SEE_LAST(union bit_union), SEE_LAST(struct gaps);
}
