/* Stands between a program and MPI, so that each call gives a resident region notice of exactly the memory that it
 * names. A request's buffer gets notice again when the request is tested or awaited: a kernel that ran meanwhile may
 * have taken those bytes to the device before they arrived. */
#include "kernlift.h"

enum { KERNLIFT_MOST_REQUESTS = 256, KERNLIFT_MESSAGE_AXES = 6 };

/* The bytes at first + i0 * stride0 + ..., or more. With 0 axes there are none, and with -1 they may be anywhere. */
typedef struct kernlift_message {
    int axes, is_written;
    kernlift_int first;
    kernlift_axis axis[KERNLIFT_MESSAGE_AXES];
} kernlift_message;

typedef struct kernlift_request {
    MPI_Request handle;
    kernlift_message message;
    int is_persistent, is_awaited;
    const MPI_Request *slot; /* where the present call has its handle */
} kernlift_request;

typedef struct kernlift_requests {
    int count;
    int is_incomplete; /* some message may arrive at any time, and anywhere */
    kernlift_request at[KERNLIFT_MOST_REQUESTS];
} kernlift_requests;

KERNLIFT_SHARED __thread kernlift_requests kernlift_pending = {0};

#define KERNLIFT_NO_MESSAGE ((kernlift_message){0})
#define KERNLIFT_ANY_MESSAGE ((kernlift_message){.axes = -1, .is_written = 1})
#define KERNLIFT_RESULTS(pointer, count) kernlift_host_writes(pointer, (count) * (kernlift_int)sizeof *(pointer))

KERNLIFT_INLINE void kernlift_repeat(kernlift_message *message, kernlift_int count, kernlift_int stride)
{
    if (count == 1 || message->axes < 0)
        return;
    if (message->axes == KERNLIFT_MESSAGE_AXES)
        *message = KERNLIFT_ANY_MESSAGE;
    else
        message->axis[message->axes++] = (kernlift_axis){count, stride};
}

/* Adds the axes by which a regular type repeats the one that it is made of, whose extent is `step`. */
KERNLIFT_INLINE void kernlift_repeat_as(kernlift_message *message, int kind, const int *number, MPI_Aint stride,
                                        MPI_Aint step)
{
    if (kind == MPI_COMBINER_CONTIGUOUS)
        kernlift_repeat(message, number[0], step);
    if (kind == MPI_COMBINER_VECTOR || kind == MPI_COMBINER_HVECTOR) {
        kernlift_repeat(message, number[0], kind == MPI_COMBINER_VECTOR ? number[2] * step : stride);
        kernlift_repeat(message, number[1], step);
    }
    for (int d = 0; kind == MPI_COMBINER_SUBARRAY && d < number[0]; d++) {
        int rank = number[0], at = 1 + (number[1 + 3 * rank] == MPI_ORDER_C ? rank - 1 - d : d);
        kernlift_repeat(message, number[at + rank], step);
        message->first += number[at + 2 * rank] * step;
        step *= number[at];
    }
}

/* Adds the bytes of one element. A type that is not regular counts from its first byte to its last. */
KERNLIFT_INLINE void kernlift_add_type(kernlift_message *message, MPI_Datatype type, int is_ours)
{
    enum { short_span = 4096, most_numbers = 14 };
    MPI_Aint first = 0, bytes = 0, lowest, step, address[2] = {0, 0};
    MPI_Datatype inner;
    int size = 0, numbers = 0, addresses, types, kind = MPI_COMBINER_NAMED, number[most_numbers];
    if (MPI_Type_get_true_extent(type, &first, &bytes) || MPI_Type_size(type, &size) ||
        MPI_Type_get_envelope(type, &numbers, &addresses, &types, &kind))
        *message = KERNLIFT_ANY_MESSAGE;
    int is_regular = kind == MPI_COMBINER_DUP || kind == MPI_COMBINER_RESIZED || kind == MPI_COMBINER_CONTIGUOUS ||
                     kind == MPI_COMBINER_VECTOR || kind == MPI_COMBINER_HVECTOR || kind == MPI_COMBINER_SUBARRAY;
    if (is_regular && size != bytes && bytes > short_span && numbers <= most_numbers && message->axes < 3 &&
        !MPI_Type_get_contents(type, numbers, addresses, 1, number, address, &inner) &&
        !MPI_Type_get_extent(inner, &lowest, &step)) {
        kernlift_repeat_as(message, kind, number, address[0], step);
        kernlift_add_type(message, inner, 1);
    } else {
        message->first += first;
        kernlift_repeat(message, bytes, 1);
    }
    if (is_ours && kind != MPI_COMBINER_NAMED)
        MPI_Type_free(&type);
}

KERNLIFT_INLINE kernlift_message kernlift_message_of(const void *buffer, kernlift_int skipped, kernlift_int count,
                                                     MPI_Datatype type, int is_written)
{
    MPI_Aint lowest, step;
    if (count < 1 || buffer == MPI_IN_PLACE || type == MPI_DATATYPE_NULL)
        return KERNLIFT_NO_MESSAGE;
    if (MPI_Type_get_extent(type, &lowest, &step))
        return KERNLIFT_ANY_MESSAGE;
    kernlift_message message = {1, is_written, (kernlift_int)buffer + skipped * step, {{count, step}}};
    kernlift_add_type(&message, type, 0);
    return message;
}

/* `has_arrived`: a written message is complete, or may be. */
KERNLIFT_INLINE void kernlift_give_notice(const kernlift_message *message, int has_arrived)
{
    int event = !message->is_written ? KERNLIFT_WILL_READ : has_arrived ? KERNLIFT_HAS_WRITTEN : KERNLIFT_WILL_WRITE;
    if (message->axes < 0 || kernlift_pending.is_incomplete)
        kernlift_host_writes_all();
    else if (message->axes && kernlift_here.watched[1].end && (message->is_written || !has_arrived))
        kernlift_run_notice_box(message->first, message->axes, message->axis, event);
}

KERNLIFT_INLINE kernlift_message kernlift_announced(kernlift_message message)
{
    kernlift_give_notice(&message, 0);
    return message;
}

KERNLIFT_INLINE kernlift_message kernlift_uses(const void *buffer, kernlift_int count, MPI_Datatype type,
                                               int is_written)
{
    return kernlift_announced(kernlift_message_of(buffer, 0, count, type, is_written));
}

KERNLIFT_INLINE kernlift_message kernlift_with_peer(const void *buffer, int count, MPI_Datatype type, int peer,
                                                    int is_written)
{
    return kernlift_message_of(buffer, 0, peer == MPI_PROC_NULL ? 0 : count, type, is_written);
}

/* ---- Requests ---- */

KERNLIFT_INLINE int kernlift_posted(int error, const MPI_Request *request, kernlift_message message, int is_persistent)
{
    kernlift_requests *pending = &kernlift_pending;
    if (error || pending->count == KERNLIFT_MOST_REQUESTS)
        pending->is_incomplete = 1;
    else
        pending->at[pending->count++] = (kernlift_request){*request, message, is_persistent, 0, 0};
    return error;
}

/* Marks the known requests among these. An implementation may give one handle to several finished ones. */
KERNLIFT_INLINE void kernlift_await(int count, MPI_Request *requests)
{
    kernlift_requests *pending = &kernlift_pending;
    KERNLIFT_RESULTS(requests, count);
    for (int i = 0; i < count; i++) {
        int is_known = requests[i] == MPI_REQUEST_NULL, is_placed = is_known;
        for (kernlift_request *each = pending->at; each < pending->at + pending->count; each++) {
            if (each->handle != requests[i])
                continue;
            each->is_awaited = is_known = 1;
            if (!is_placed && !each->slot) {
                each->slot = &requests[i];
                is_placed = 1;
            }
        }
        if (!is_known)
            kernlift_host_writes_all();
    }
}

/* Gives notice for the marked requests, and forgets those that are gone. */
KERNLIFT_INLINE int kernlift_awaited(int error, int starts)
{
    kernlift_requests *pending = &kernlift_pending;
    int kept = 0;
    kernlift_announced(KERNLIFT_NO_MESSAGE);
    for (int i = 0; i < pending->count; i++) {
        kernlift_request each = pending->at[i];
        if (each.is_awaited)
            kernlift_give_notice(&each.message, !starts);
        if (!each.slot || *each.slot != MPI_REQUEST_NULL)
            pending->at[kept++] = (kernlift_request){each.handle, each.message, each.is_persistent, 0, 0};
    }
    pending->count = kept;
    return error;
}

KERNLIFT_INLINE int kernlift_MPI_Startall(int count, MPI_Request *requests)
{
    kernlift_await(count, requests);
    kernlift_awaited(0, 1);
    return MPI_Startall(count, requests);
}

KERNLIFT_INLINE int kernlift_MPI_Start(MPI_Request *request)
{
    kernlift_await(1, request);
    kernlift_awaited(0, 1);
    return MPI_Start(request);
}

KERNLIFT_INLINE int kernlift_MPI_Request_free(MPI_Request *request)
{
    kernlift_requests *pending = &kernlift_pending;
    kernlift_await(1, request);
    for (const kernlift_request *each = pending->at; each < pending->at + pending->count; each++)
        pending->is_incomplete |= each->slot && each->message.is_written && !each->is_persistent;
    return kernlift_awaited(MPI_Request_free(request), 0);
}

/* `notices` are for what the call returns through pointers. */
#define KERNLIFT_COMPLETION(name, parameters, arguments, count, notices)                                               \
    KERNLIFT_INLINE int kernlift_##name parameters                                                                     \
    {                                                                                                                  \
        notices;                                                                                                       \
        kernlift_await(count, requests);                                                                               \
        return kernlift_awaited(name arguments, 0);                                                                    \
    }
#define KERNLIFT_STATUSES(count) KERNLIFT_RESULTS(statuses, statuses == MPI_STATUSES_IGNORE ? 0 : count)
#define KERNLIFT_SOME(name)                                                                                            \
    KERNLIFT_COMPLETION(name, (int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses),       \
                        (count, requests, done, indices, statuses), count,                                             \
                        (KERNLIFT_RESULTS(done, 1), KERNLIFT_RESULTS(indices, count), KERNLIFT_STATUSES(count)))

KERNLIFT_COMPLETION(MPI_Wait, (MPI_Request *requests, MPI_Status *statuses), (requests, statuses), 1,
                    KERNLIFT_STATUSES(1))
KERNLIFT_COMPLETION(MPI_Test, (MPI_Request *requests, int *flag, MPI_Status *statuses), (requests, flag, statuses), 1,
                    (KERNLIFT_RESULTS(flag, 1), KERNLIFT_STATUSES(1)))
KERNLIFT_COMPLETION(MPI_Waitall, (int count, MPI_Request *requests, MPI_Status *statuses), (count, requests, statuses),
                    count, KERNLIFT_STATUSES(count))
KERNLIFT_COMPLETION(MPI_Testall, (int count, MPI_Request *requests, int *flag, MPI_Status *statuses),
                    (count, requests, flag, statuses), count, (KERNLIFT_RESULTS(flag, 1), KERNLIFT_STATUSES(count)))
KERNLIFT_COMPLETION(MPI_Waitany, (int count, MPI_Request *requests, int *index, MPI_Status *statuses),
                    (count, requests, index, statuses), count, (KERNLIFT_RESULTS(index, 1), KERNLIFT_STATUSES(1)))
KERNLIFT_COMPLETION(MPI_Testany, (int count, MPI_Request *requests, int *index, int *flag, MPI_Status *statuses),
                    (count, requests, index, flag, statuses), count,
                    (KERNLIFT_RESULTS(index, 1), KERNLIFT_RESULTS(flag, 1), KERNLIFT_STATUSES(1)))
KERNLIFT_SOME(MPI_Waitsome)
KERNLIFT_SOME(MPI_Testsome)

/* ---- Calls that move data ---- */

#define KERNLIFT_LISTED(...) __VA_ARGS__

/* `notice` is an expression that gives notice, and whose value is the message that the call may write. */
#define KERNLIFT_BLOCKING(name, parameters, arguments, notice)                                                         \
    KERNLIFT_INLINE int kernlift_##name parameters                                                                     \
    {                                                                                                                  \
        if (!kernlift_here.watched[1].end)                                                                             \
            return name arguments;                                                                                     \
        kernlift_message message = notice;                                                                             \
        int error = name arguments;                                                                                    \
        kernlift_give_notice(&message, 1);                                                                             \
        return error;                                                                                                  \
    }
#define KERNLIFT_POSTING(name, parameters, arguments, notice, is_persistent)                                           \
    KERNLIFT_INLINE int kernlift_##name(KERNLIFT_LISTED parameters, MPI_Request *request)                              \
    {                                                                                                                  \
        kernlift_message message = notice;                                                                             \
        KERNLIFT_RESULTS(request, 1);                                                                                  \
        return kernlift_posted(name(KERNLIFT_LISTED arguments, request), request, message, is_persistent);             \
    }

#define KERNLIFT_SEND(blocking, posting, persistent)                                                                   \
    KERNLIFT_SEND_AS(blocking, posting, persistent,                                                                    \
                     (const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm),             \
                     (buffer, count, type, peer, tag, comm), kernlift_with_peer(buffer, count, type, peer, 0))
#define KERNLIFT_SEND_AS(blocking, posting, persistent, parameters, arguments, sent)                                   \
    KERNLIFT_BLOCKING(blocking, parameters, arguments, kernlift_announced(sent))                                       \
    KERNLIFT_POSTING(posting, parameters, arguments, kernlift_announced(sent), 0)                                      \
    KERNLIFT_POSTING(persistent, parameters, arguments, sent, 1)

KERNLIFT_SEND(MPI_Send, MPI_Isend, MPI_Send_init)
KERNLIFT_SEND(MPI_Ssend, MPI_Issend, MPI_Ssend_init)
KERNLIFT_SEND(MPI_Bsend, MPI_Ibsend, MPI_Bsend_init)
KERNLIFT_SEND(MPI_Rsend, MPI_Irsend, MPI_Rsend_init)

#define KERNLIFT_INBOX void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define KERNLIFT_RECEIVED kernlift_with_peer(buffer, count, type, peer, 1)

KERNLIFT_BLOCKING(MPI_Recv, (KERNLIFT_INBOX, MPI_Status *statuses), (buffer, count, type, peer, tag, comm, statuses),
                  (KERNLIFT_STATUSES(1), kernlift_announced(KERNLIFT_RECEIVED)))
KERNLIFT_POSTING(MPI_Irecv, (KERNLIFT_INBOX), (buffer, count, type, peer, tag, comm),
                 kernlift_announced(KERNLIFT_RECEIVED), 0)
KERNLIFT_POSTING(MPI_Recv_init, (KERNLIFT_INBOX), (buffer, count, type, peer, tag, comm), KERNLIFT_RECEIVED, 1)
KERNLIFT_BLOCKING(MPI_Sendrecv,
                  (const void *sent, int sent_count, MPI_Datatype sent_type, int to, int sent_tag, KERNLIFT_INBOX,
                   MPI_Status *statuses),
                  (sent, sent_count, sent_type, to, sent_tag, buffer, count, type, peer, tag, comm, statuses),
                  (kernlift_announced(kernlift_with_peer(sent, sent_count, sent_type, to, 0)), KERNLIFT_STATUSES(1),
                   kernlift_announced(KERNLIFT_RECEIVED)))
KERNLIFT_BLOCKING(MPI_Sendrecv_replace,
                  (void *buffer, int count, MPI_Datatype type, int to, int sent_tag, int peer, int tag, MPI_Comm comm,
                   MPI_Status *statuses),
                  (buffer, count, type, to, sent_tag, peer, tag, comm, statuses),
                  (KERNLIFT_STATUSES(1), kernlift_uses(buffer, count, type, 1)))

/* ---- Collectives ---- */

/* 0 for an intercommunicator, whose calls are taken to touch anything. */
KERNLIFT_INLINE int kernlift_ranks(MPI_Comm comm)
{
    int is_inter, size;
    return MPI_Comm_test_inter(comm, &is_inter) || is_inter || MPI_Comm_size(comm, &size) ? 0 : size;
}

KERNLIFT_INLINE int kernlift_is_root(int root, MPI_Comm comm)
{
    int rank;
    return MPI_Comm_rank(comm, &rank) || rank == root;
}

/* One block for each rank, at these displacements. */
KERNLIFT_INLINE kernlift_message kernlift_uses_blocks(const void *buffer, const int *counts, const int *displacements,
                                                      int ranks, MPI_Datatype type, int is_written)
{
    kernlift_int first = 0, end = 0;
    if (!ranks || buffer == MPI_IN_PLACE)
        return KERNLIFT_NO_MESSAGE;
    kernlift_host_reads(counts, ranks * (kernlift_int)sizeof *counts);
    kernlift_host_reads(displacements, ranks * (kernlift_int)sizeof *displacements);
    for (int i = 0; i < ranks; i++) {
        if (counts[i] < 1)
            continue;
        kernlift_int last = (kernlift_int)displacements[i] + counts[i];
        int is_first = first == end;
        first = is_first ? displacements[i] : kernlift_min(first, displacements[i]);
        end = is_first ? last : kernlift_max(end, last);
    }
    return kernlift_announced(kernlift_message_of(buffer, first, end - first, type, is_written));
}

#define KERNLIFT_COLLECTIVE(blocking, posting, parameters, arguments, notice)                                          \
    KERNLIFT_BLOCKING(blocking, parameters, arguments, KERNLIFT_WITHIN_GROUP(notice))                                  \
    KERNLIFT_POSTING(posting, parameters, arguments, KERNLIFT_WITHIN_GROUP(notice), 0)
#define KERNLIFT_WITHIN_GROUP(notice) kernlift_ranks(comm) ? (notice) : kernlift_announced(KERNLIFT_ANY_MESSAGE)
#define KERNLIFT_ALL ((kernlift_int)kernlift_ranks(comm))
#define KERNLIFT_AT_ROOT(number) (kernlift_is_root(root, comm) ? (number) : 0)
#define KERNLIFT_SENDS(times) kernlift_uses(sent, (times) * sent_count, sent_type, 0)
#define KERNLIFT_RECEIVES(times) kernlift_uses(buffer, (times) * count, type, 1)
#define KERNLIFT_SENDS_BLOCKS(ranks) kernlift_uses_blocks(sent, sent_counts, sent_at, (int)(ranks), sent_type, 0)
#define KERNLIFT_RECEIVES_BLOCKS(ranks) kernlift_uses_blocks(buffer, counts, at, (int)(ranks), type, 1)
#define KERNLIFT_FROM const void *sent, int sent_count, MPI_Datatype sent_type
#define KERNLIFT_INTO void *buffer, int count, MPI_Datatype type
#define KERNLIFT_FROM_BLOCKS const void *sent, const int *sent_counts, const int *sent_at, MPI_Datatype sent_type
#define KERNLIFT_INTO_BLOCKS void *buffer, const int *counts, const int *at, MPI_Datatype type
#define KERNLIFT_REDUCTION(blocking, posting)                                                                          \
    KERNLIFT_COLLECTIVE(blocking, posting, (const void *sent, KERNLIFT_INTO, MPI_Op op, MPI_Comm comm),                \
                        (sent, buffer, count, type, op, comm),                                                         \
                        (kernlift_uses(sent, count, type, 0), KERNLIFT_RECEIVES(1)))

KERNLIFT_BLOCKING(MPI_Barrier, (MPI_Comm comm), (comm), kernlift_announced(KERNLIFT_NO_MESSAGE))
KERNLIFT_POSTING(MPI_Ibarrier, (MPI_Comm comm), (comm), KERNLIFT_NO_MESSAGE, 0)
KERNLIFT_COLLECTIVE(MPI_Bcast, MPI_Ibcast, (KERNLIFT_INTO, int root, MPI_Comm comm), (buffer, count, type, root, comm),
                    kernlift_uses(buffer, count, type, !kernlift_is_root(root, comm)))
KERNLIFT_REDUCTION(MPI_Allreduce, MPI_Iallreduce)
KERNLIFT_REDUCTION(MPI_Scan, MPI_Iscan)
KERNLIFT_REDUCTION(MPI_Exscan, MPI_Iexscan)
KERNLIFT_COLLECTIVE(MPI_Reduce, MPI_Ireduce, (const void *sent, KERNLIFT_INTO, MPI_Op op, int root, MPI_Comm comm),
                    (sent, buffer, count, type, op, root, comm),
                    (kernlift_uses(sent, count, type, 0), KERNLIFT_RECEIVES(KERNLIFT_AT_ROOT(1))))
KERNLIFT_COLLECTIVE(MPI_Gather, MPI_Igather, (KERNLIFT_FROM, KERNLIFT_INTO, int root, MPI_Comm comm),
                    (sent, sent_count, sent_type, buffer, count, type, root, comm),
                    (KERNLIFT_SENDS(1), KERNLIFT_RECEIVES(KERNLIFT_AT_ROOT(KERNLIFT_ALL))))
KERNLIFT_COLLECTIVE(MPI_Scatter, MPI_Iscatter, (KERNLIFT_FROM, KERNLIFT_INTO, int root, MPI_Comm comm),
                    (sent, sent_count, sent_type, buffer, count, type, root, comm),
                    (KERNLIFT_SENDS(KERNLIFT_AT_ROOT(KERNLIFT_ALL)), KERNLIFT_RECEIVES(1)))
KERNLIFT_COLLECTIVE(MPI_Allgather, MPI_Iallgather, (KERNLIFT_FROM, KERNLIFT_INTO, MPI_Comm comm),
                    (sent, sent_count, sent_type, buffer, count, type, comm),
                    (KERNLIFT_SENDS(1), KERNLIFT_RECEIVES(KERNLIFT_ALL)))
KERNLIFT_COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, (KERNLIFT_FROM, KERNLIFT_INTO, MPI_Comm comm),
                    (sent, sent_count, sent_type, buffer, count, type, comm),
                    (KERNLIFT_SENDS(KERNLIFT_ALL), KERNLIFT_RECEIVES(KERNLIFT_ALL)))
KERNLIFT_COLLECTIVE(MPI_Gatherv, MPI_Igatherv, (KERNLIFT_FROM, KERNLIFT_INTO_BLOCKS, int root, MPI_Comm comm),
                    (sent, sent_count, sent_type, buffer, counts, at, type, root, comm),
                    (KERNLIFT_SENDS(1), KERNLIFT_RECEIVES_BLOCKS(KERNLIFT_AT_ROOT(KERNLIFT_ALL))))
KERNLIFT_COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, (KERNLIFT_FROM_BLOCKS, KERNLIFT_INTO, int root, MPI_Comm comm),
                    (sent, sent_counts, sent_at, sent_type, buffer, count, type, root, comm),
                    (KERNLIFT_SENDS_BLOCKS(KERNLIFT_AT_ROOT(KERNLIFT_ALL)), KERNLIFT_RECEIVES(1)))
KERNLIFT_COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, (KERNLIFT_FROM, KERNLIFT_INTO_BLOCKS, MPI_Comm comm),
                    (sent, sent_count, sent_type, buffer, counts, at, type, comm),
                    (KERNLIFT_SENDS(1), KERNLIFT_RECEIVES_BLOCKS(KERNLIFT_ALL)))
KERNLIFT_COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, (KERNLIFT_FROM_BLOCKS, KERNLIFT_INTO_BLOCKS, MPI_Comm comm),
                    (sent, sent_counts, sent_at, sent_type, buffer, counts, at, type, comm),
                    (KERNLIFT_SENDS_BLOCKS(KERNLIFT_ALL), KERNLIFT_RECEIVES_BLOCKS(KERNLIFT_ALL)))
