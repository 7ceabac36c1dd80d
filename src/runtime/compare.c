/* Under KERNLIFT_VERIFY: holds the device's results against what the original wrote. */
#include "run.h"

#ifdef KERNLIFT_VERIFY

/* One member of the elements of a record. */
typedef struct kernlift_comparison {
    const kernlift_trial *trial;
    const kernlift_record *record;
    kernlift_member member;
    kernlift_int element_bytes, shift;
    double tolerance, least_magnitude;
    double typical; /* negative until it is needed */
} kernlift_comparison;

/* The C library would expect the locale's decimal point. */
KERNLIFT_LOCAL double kernlift_parse_real(const char *c)
{
    double value = 0;
    kernlift_int exponent = 0;
    for (int is_fraction = 0; (*c >= '0' && *c <= '9') || *c == '.'; is_fraction |= *c++ == '.')
        if (*c != '.') {
            value = value * 10 + (*c - '0');
            exponent -= is_fraction;
        }
    if (*c == 'e' || *c == 'E') {
        int is_negative = *++c == '-';
        c += *c == '-' || *c == '+';
        kernlift_int power = kernlift_min(kernlift_parse_count(&c), 300);
        exponent += is_negative ? -power : power;
    }
    for (; exponent; exponent += exponent < 0 ? 1 : -1)
        value = exponent < 0 ? value / 10 : value * 10;
    return value;
}

KERNLIFT_LOCAL double kernlift_tolerance(const kernlift_mark *mark, const kernlift_member *member)
{
    const char *chosen = kernlift_setting("KERNLIFT_VERIFY_TOLERANCE");
    if (mark->is_exact || member->kind != 'f')
        return 0;
    return chosen ? kernlift_parse_real(chosen) : member->bytes == 4 ? 1e-4 : 1e-9;
}

KERNLIFT_LOCAL unsigned long kernlift_bits_at(const kernlift_member *member, kernlift_int address)
{
    unsigned long bits = 0;
    kernlift_move(&bits, (const char *)address, kernlift_min(member->bytes, 8));
    return bits;
}

/* Negative for a finite float, 0 for an infinite one, positive for NaN. By bits, for programs under -ffast-math. */
KERNLIFT_LOCAL kernlift_int kernlift_past_finite(const kernlift_member *member, unsigned long bits)
{
    if (member->kind != 'f')
        return -1;
    return member->bytes == 4 ? (kernlift_int)(bits & 0x7FFFFFFF) - 0x7F800000
                              : (kernlift_int)(bits << 1 >> 1) - 0x7FF0000000000000;
}

KERNLIFT_LOCAL kernlift_int kernlift_signed(const kernlift_member *member, unsigned long bits)
{
    kernlift_int unused = 64 - 8 * kernlift_min(member->bytes, 8);
    return (kernlift_int)(bits << unused) >> unused;
}

KERNLIFT_LOCAL double kernlift_real(const kernlift_member *member, unsigned long bits)
{
    union {
        unsigned long bits;
        float narrow;
        double wide;
    } value = {bits};
    if (member->kind == 'f')
        return member->bytes == 4 ? (double)value.narrow : value.wide;
    return member->kind == 'i' ? (double)kernlift_signed(member, bits) : (double)bits;
}

KERNLIFT_LOCAL void kernlift_json_member(kernlift_text *json, const char *key, const kernlift_member *member,
                                         unsigned long bits)
{
    kernlift_print(json, ", \"%s\": \"", key);
    if (member->kind == 'f')
        kernlift_print_real(json, kernlift_real(member, bits), member->bytes == 4 ? 9 : 17);
    else if (member->kind == 'i')
        kernlift_print(json, "%ld", kernlift_signed(member, bits));
    else
        kernlift_print(json, "%lu", bits);
    kernlift_print(json, "\"");
}

/* The bytes between a box's runs may be another thread's. */
KERNLIFT_LOCAL int kernlift_was_written(const kernlift_ledger *ledger, kernlift_int address)
{
    const char yes = 1;
    char is_in_box = 0;
    kernlift_range cell = {address, address + 1};
    for (kernlift_int i = 0; i < ledger->boxes.count; i++)
        kernlift_box_copy(&ledger->boxes.at[i], cell, (kernlift_int)&is_in_box - address, (kernlift_int)&yes - address);
    return is_in_box || kernlift_meets(&ledger->dense, cell) || kernlift_meets(&ledger->maybe, cell) ||
           kernlift_meets(&ledger->stored, cell);
}

/* The address of the member's first instance at or after `address`. */
KERNLIFT_LOCAL kernlift_int kernlift_next_instance(const kernlift_comparison *comparison, kernlift_int address)
{
    const kernlift_member *member = &comparison->member;
    kernlift_int start = comparison->record->base + member->offset;
    start += kernlift_floor(address - start, comparison->element_bytes) * comparison->element_bytes;
    kernlift_int index = kernlift_divide_up(address - start, member->bytes);
    return start + (index < member->count ? index * member->bytes : comparison->element_bytes);
}

/* The mean magnitude of a sample of the member's written, finite values. */
KERNLIFT_LOCAL double kernlift_typical(const kernlift_comparison *comparison)
{
    enum { samples = 4093 };
    const kernlift_member *member = &comparison->member;
    kernlift_range range = comparison->record->range;
    kernlift_int step = kernlift_max(1, kernlift_bytes(range) / samples), count = 0;
    double sum = 0;
    for (kernlift_int at = range.first; (at = kernlift_next_instance(comparison, at)) + member->bytes <= range.end;
         at += step) {
        unsigned long bits = kernlift_bits_at(member, at);
        if (kernlift_past_finite(member, bits) < 0 && kernlift_was_written(&comparison->trial->run->ledger, at)) {
            sum += __builtin_fabs(kernlift_real(member, bits)) / (2 * samples);
            count++;
        }
    }
    return count ? sum * (2.0 * samples / (double)count) : 0;
}

KERNLIFT_LOCAL kernlift_comparison kernlift_comparison_of(const kernlift_trial *trial, const kernlift_record *record)
{
    return (kernlift_comparison){.trial = trial,
                                 .record = record,
                                 .element_bytes = kernlift_layout_bytes(record->layout),
                                 .shift = kernlift_shift(&trial->shadows, record->range.first)};
}

/* A solver drives its residual down to the rounding errors of its solution, so that any other order of its sums gives
 * quite another one. In a call that feeds sums back many times, no result counts as smaller than this. */
KERNLIFT_LOCAL double kernlift_least_magnitude(const kernlift_trial *trial)
{
    enum { least_turns = 16 };
    double largest = 0;
    for (kernlift_int i = 0; i < trial->records.count && trial->run->tally.turns >= least_turns; i++) {
        kernlift_comparison array = kernlift_comparison_of(trial, &trial->records.at[i]);
        for (const char *layout = array.record->layout; kernlift_next_member(&layout, &array.member);)
            if (array.member.kind == 'f' && kernlift_bytes(array.record->range) > array.element_bytes)
                largest = kernlift_greater(largest, kernlift_typical(&array));
    }
    return largest / 100;
}

KERNLIFT_LOCAL void kernlift_describe_mismatch(kernlift_text *json, const kernlift_comparison *comparison,
                                               kernlift_int address, unsigned long host, unsigned long device)
{
    const kernlift_record *record = comparison->record;
    const kernlift_member *member = &comparison->member;
    kernlift_int index = kernlift_floor(address - record->base, comparison->element_bytes);
    kernlift_text array = {0}, name = {0};
    kernlift_print(&array, "%s", record->name);
    if (record->row != -1)
        kernlift_print(&array, " (row %ld)", record->row);
    kernlift_append(&name, member->name, member->name_length);
    if (member->count > 1)
        kernlift_print(&name, "[%ld]",
                       (address - record->base - index * comparison->element_bytes - member->offset) / member->bytes);
    kernlift_print(json, "{");
    kernlift_json_string(json, "array", kernlift_string(&array));
    kernlift_print(json, ", \"index\": %ld", index);
    kernlift_json_string(json, "member", kernlift_string(&name));
    kernlift_json_member(json, "host", member, host);
    kernlift_json_member(json, "device", member, device);
    kernlift_print(json, "}");
    kernlift_free(array.at);
    kernlift_free(name.at);
}

KERNLIFT_LOCAL void kernlift_compare_value(kernlift_comparison *comparison, kernlift_int address,
                                           kernlift_verdict *verdict)
{
    const kernlift_member *member = &comparison->member;
    unsigned long host = kernlift_bits_at(member, address),
                  device = kernlift_bits_at(member, address + comparison->shift);
    kernlift_int host_class = kernlift_past_finite(member, host), device_class = kernlift_past_finite(member, device);
    if (host == device || (host_class > 0 && device_class > 0) ||
        !kernlift_was_written(&comparison->trial->run->ledger, address))
        return;
    if (comparison->typical < 0)
        comparison->typical = kernlift_greater(kernlift_typical(comparison), comparison->least_magnitude);
    int are_finite = host_class < 0 && device_class < 0;
    double error = 1;
    if (are_finite) {
        double wanted = kernlift_real(member, host), scale = __builtin_fabs(wanted);
        double half_difference = __builtin_fabs(wanted / 2 - kernlift_real(member, device) / 2);
        scale = scale > comparison->typical ? scale : comparison->typical;
        error = half_difference / 1e30 < scale ? half_difference / scale * 2 : half_difference > 0 ? 1 : 0;
    }
    if (error > verdict->worst_error)
        verdict->worst_error = error;
    int may_differ = member->kind == 'f' && !comparison->trial->run->mark->is_exact;
    if ((!may_differ || !are_finite || error > comparison->tolerance) && !verdict->mismatches++)
        kernlift_describe_mismatch(&verdict->first_mismatch, comparison, address, host, device);
}

KERNLIFT_INTERNAL void kernlift_compare_results(const kernlift_trial *trial, kernlift_verdict *verdict)
{
    double least_magnitude = kernlift_least_magnitude(trial);
    for (kernlift_int i = 0; i < trial->records.count; i++) {
        const kernlift_record *record = &trial->records.at[i];
        kernlift_range range = record->range;
        kernlift_comparison comparison = kernlift_comparison_of(trial, record);
        comparison.least_magnitude = least_magnitude;
        int differs = __builtin_memcmp((char *)range.first, (char *)(range.first + comparison.shift),
                                       (kernlift_size_t)kernlift_bytes(range));
        for (const char *layout = record->layout; kernlift_next_member(&layout, &comparison.member);) {
            comparison.tolerance = kernlift_tolerance(trial->run->mark, &comparison.member);
            comparison.typical = -1;
            if (comparison.tolerance > verdict->tolerance)
                verdict->tolerance = comparison.tolerance;
            for (kernlift_int at = range.first;
                 differs && comparison.member.kind != 'p' &&
                 (at = kernlift_next_instance(&comparison, at)) + comparison.member.bytes <= range.end;
                 at += comparison.member.bytes)
                kernlift_compare_value(&comparison, at, verdict);
        }
    }
}

#endif
