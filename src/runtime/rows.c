/* Pointer tables.
 *
 * Rows are ordinary mirrors, packed into the ledger's heap, so they stay on the device from one nest to the next. Each
 * nest gets its own translated copies of its tables, above the mirrors in the heap unless its binding keeps them. */
#include "region.h"

enum { KERNLIFT_POINTER = 8, KERNLIFT_DISTANCE_BITS = 40, KERNLIFT_MOST_WINDOWS = 1 << 24 };

KERNLIFT_LOCAL int kernlift_is_table(const kernlift_window *window)
{
    return window->array->has_rows && !kernlift_is_empty(window->range);
}

/* `contents` holds the table's window. */
KERNLIFT_LOCAL void kernlift_list_pointers(kernlift_nest *nest, kernlift_int parent, kernlift_array *rows,
                                           const char *contents)
{
    const kernlift_window table = nest->windows.at[parent];
    kernlift_int place = table.base + rows->offset;
    if (rows->stride)
        place -= kernlift_floor(place - table.range.first, rows->stride) * rows->stride;
    for (; place >= table.range.first && place + KERNLIFT_POINTER <= table.range.end; place += rows->stride) {
        kernlift_window row = {rows, 0, KERNLIFT_NOWHERE, 0, parent, place, KERNLIFT_NOWHERE, 0, KERNLIFT_NOWHERE};
        __builtin_memcpy(&row.base, contents + (place - table.range.first), KERNLIFT_POINTER);
        if (row.base && (place < table.listed.first || place + KERNLIFT_POINTER > table.listed.end))
            (void)KERNLIFT_PUSH(nest->windows, row);
        if (!rows->stride)
            break;
    }
}

KERNLIFT_INTERNAL int kernlift_list_rows(kernlift_run *run)
{
    kernlift_nest *nest = &run->nest;
    for (kernlift_int i = 0; i < nest->windows.count && kernlift_is_going(&run->task); i++) {
        const kernlift_window table = nest->windows.at[i];
        if (!kernlift_is_table(&table) ||
            (table.listed.first == table.range.first && table.listed.end == table.range.end))
            continue;
        if (!kernlift_check_reading_ahead(run, &table))
            return 0;
        char *contents = kernlift_allocate(kernlift_bytes(table.range));
        if (contents && kernlift_read_current(&run->ledger, table.range, contents))
            for (kernlift_int j = 0; j < nest->array_count; j++)
                if (nest->arrays.at[j]->table == table.array)
                    kernlift_list_pointers(nest, i, nest->arrays.at[j], contents);
        nest->windows.at[i].listed = table.range;
        kernlift_free(contents);
    }
    if (nest->windows.count >= KERNLIFT_MOST_WINDOWS)
        return kernlift_decline(&run->task, "a nest has more than %d rows", KERNLIFT_MOST_WINDOWS);
    return kernlift_is_going(&run->task);
}

KERNLIFT_LOCAL int kernlift_by_start(const void *a, const void *b)
{
    kernlift_int first = ((const kernlift_range *)a)->first, second = ((const kernlift_range *)b)->first;
    return (first > second) - (first < second);
}

KERNLIFT_INTERNAL kernlift_set kernlift_rows_in_order(const kernlift_nest *nest, int only_written)
{
    kernlift_set rows = {0}, set = {0};
    int is_sorted = 1;
    for (kernlift_int i = nest->array_count; i < nest->windows.count; i++) {
        const kernlift_window *row = &nest->windows.at[i];
        if (row->array->has_rows || kernlift_is_empty(row->probed) || (only_written && !row->is_written))
            continue;
        is_sorted &= !rows.count || rows.at[rows.count - 1].first <= row->probed.first;
        (void)KERNLIFT_PUSH(rows, row->probed);
    }
    if (!is_sorted)
        kernlift_global.libc.qsort(rows.at, (kernlift_size_t)rows.count, sizeof *rows.at, kernlift_by_start);
    for (kernlift_int i = 0; i < rows.count; i++)
        kernlift_add(&set, rows.at[i]);
    kernlift_free(rows.at);
    return set;
}

/* The ledger's sets take many rows far sooner at once than one by one. */
KERNLIFT_LOCAL void kernlift_need_rows(kernlift_run *run)
{
    kernlift_ledger *ledger = &run->ledger;
    kernlift_set rows = kernlift_rows_in_order(&run->nest, 0);
    for (kernlift_int i = 0; i < rows.count; i++)
        for (kernlift_range gap; kernlift_next_out(&ledger->valid, &rows.at[i], &gap);)
            if (!kernlift_meets(&ledger->written, gap))
                kernlift_add(&ledger->missing, gap);
    kernlift_add_all(&ledger->valid, &ledger->missing);
    kernlift_free(rows.at);
}

/* Rows from an allocator mostly lie side by side, and those share a mirror. */
KERNLIFT_INTERNAL int kernlift_cover_rows(kernlift_run *run)
{
    const kernlift_nest *nest = &run->nest;
    kernlift_set neighbours = {0};
    for (kernlift_int i = nest->array_count; i < nest->windows.count; i++)
        if (!nest->windows.at[i].array->has_rows || nest->windows.at[i].is_written)
            kernlift_add_near(&neighbours, nest->windows.at[i].range, KERNLIFT_NEAR);
    for (kernlift_int i = 0; i < neighbours.count && !run->task.has_failed; i++)
        kernlift_cover(&run->ledger, neighbours.at[i], KERNLIFT_FOR_PACKING);
    kernlift_free(neighbours.at);
    if (kernlift_is_going(&run->task))
        kernlift_need_rows(run);
    return kernlift_is_going(&run->task);
}

KERNLIFT_INTERNAL int kernlift_list_written_rows(kernlift_run *run)
{
    kernlift_ledger *ledger = &run->ledger;
    if (ledger->is_resident && !kernlift_journal_write(&run->region->journal, ledger, KERNLIFT_NOWHERE))
        return 0;
    kernlift_set rows = kernlift_rows_in_order(&run->nest, 1);
    kernlift_add_all(&ledger->written, &rows);
    if (!kernlift_total_in(&rows, &ledger->dense))
        kernlift_add_all(&ledger->maybe, &rows);
    kernlift_free(rows.at);
    return 1;
}

/* Sets each window's position, and returns the bytes that the tables take. */
KERNLIFT_LOCAL kernlift_int kernlift_position_windows(kernlift_run *run)
{
    kernlift_int top = run->nest.tables_place;
    for (kernlift_int i = 0; i < run->nest.windows.count; i++) {
        kernlift_window *window = &run->nest.windows.at[i];
        if (kernlift_is_table(window)) {
            top += (window->range.first - top) & 15;
            window->position = top + (window->base - window->range.first);
            top += kernlift_bytes(window->range);
        } else if (window->parent >= 0 && !kernlift_is_empty(window->range)) {
            window->position = window->base - kernlift_mirror_of(&run->ledger, window->range)->origin;
        } else {
            window->position = 0;
        }
    }
    return top - run->nest.tables_place;
}

/* From a window's addresses to places in the image of the tables. */
KERNLIFT_LOCAL char *kernlift_in_image(const kernlift_run *run, char *image, const kernlift_window *window,
                                       kernlift_int address)
{
    return image + (window->position + (address - window->base) - run->nest.tables_place);
}

KERNLIFT_LOCAL void kernlift_translate_tables(kernlift_run *run, char *image)
{
    const kernlift_nest *nest = &run->nest;
    const kernlift_int limit = 1L << (KERNLIFT_DISTANCE_BITS - 1);
    for (kernlift_int i = 0; i < nest->windows.count && !run->task.has_failed; i++) {
        const kernlift_window *window = &nest->windows.at[i];
        if (kernlift_is_table(window))
            kernlift_read_current(&run->ledger, window->range,
                                  kernlift_in_image(run, image, window, window->range.first));
        if (window->parent < 0)
            continue;
        const kernlift_window *table = &nest->windows.at[window->parent];
        kernlift_int distance = window->position - (table->position + (window->place - table->base));
        if (distance < -limit || distance >= limit)
            kernlift_decline(&run->task, "a row of %s is indexed too far from its start", window->array->name);
        unsigned long code = (unsigned long)i << KERNLIFT_DISTANCE_BITS | (unsigned long)(distance & (2 * limit - 1));
        __builtin_memcpy(kernlift_in_image(run, image, table, window->place), &code, KERNLIFT_POINTER);
    }
}

KERNLIFT_INTERNAL int kernlift_place_tables(kernlift_run *run)
{
    kernlift_ledger *ledger = &run->ledger;
    kernlift_int bytes = kernlift_position_windows(run);
    char *image = kernlift_allocate(bytes);
    if (image && kernlift_find_place_for_tables(run, bytes)) {
        kernlift_position_windows(run);
        kernlift_translate_tables(run, image);
    }
    if (kernlift_is_going(&run->task))
        kernlift_exchange(&run->task, 1, ledger->heap.buffer, run->nest.tables_place, image, bytes);
    kernlift_free(image);
    return !run->task.has_failed;
}

KERNLIFT_INTERNAL void kernlift_restore_tables(kernlift_run *run)
{
    const kernlift_nest *nest = &run->nest;
    kernlift_ledger *ledger = &run->ledger;
    int is_any_written = 0;
    for (kernlift_int i = 0; i < nest->windows.count; i++)
        is_any_written |= kernlift_is_table(&nest->windows.at[i]) && nest->windows.at[i].is_written;
    kernlift_int bytes = is_any_written ? kernlift_position_windows(run) : 0;
    char *image = bytes ? kernlift_allocate(bytes) : 0;
    if (!image || !kernlift_exchange(&run->task, 0, ledger->heap.buffer, run->nest.tables_place, image, bytes)) {
        kernlift_free(image);
        return;
    }
    /* A row comes after its table, so going backward restores a table's pointers before it is sent. */
    for (kernlift_int i = nest->windows.count - 1; i >= 0 && !run->task.has_failed; i--) {
        const kernlift_window *window = &nest->windows.at[i];
        if (window->parent >= 0)
            __builtin_memcpy(kernlift_in_image(run, image, &nest->windows.at[window->parent], window->place),
                             &window->base, KERNLIFT_POINTER);
        if (!kernlift_is_table(window) || !window->is_written)
            continue;
        const kernlift_mirror *mirror = kernlift_mirror_of(ledger, window->range);
        kernlift_exchange(&run->task, 1, kernlift_buffer_of(ledger, mirror), window->range.first - mirror->origin,
                          kernlift_in_image(run, image, window, window->range.first), kernlift_bytes(window->range));
    }
    kernlift_free(image);
}
