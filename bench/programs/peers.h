/* Lets one source hold the directives of OpenMP on the CPU, of OpenMP target (-DTARGET) and of OpenACC.
 * Without -fopenmp or -fopenacc, which is how kernlift sees a program, none of this does anything. */
#ifndef PEERS_H
#define PEERS_H

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

/* After `#pragma omp`: FOR gives each iteration a thread, and BLOCKS a team. Their arguments are for the GPU alone. */
#ifdef TARGET
#define FOR(...) target teams distribute parallel for __VA_ARGS__
#define BLOCKS(...) target teams distribute __VA_ARGS__
#define ON_CPU(...)
#else
#define FOR(...) parallel for
#define BLOCKS(...) parallel for
#define ON_CPU(...) __VA_ARGS__
#endif

/* LANES shares a loop among a team. bench_peer_has_device exists since both peers can fall back without a word. */
#if defined TARGET
#include <omp.h>
#define LANES(...) PRAGMA(omp parallel for __VA_ARGS__)
#define ATOMIC PRAGMA(omp atomic)
static inline int bench_peer_has_device(void)
{
    int on_host = 1;
#pragma omp target map(on_host)
    on_host = omp_is_initial_device();
    return !on_host;
}
#elif defined _OPENACC
#include <openacc.h>
#define LANES(...) PRAGMA(acc loop vector __VA_ARGS__)
#define ATOMIC PRAGMA(acc atomic)
static inline int bench_peer_has_device(void)
{
    int on_host = 1;
#pragma acc parallel num_gangs(1) copy(on_host)
    on_host = acc_on_device(acc_device_host);
    return !on_host;
}
#else
#define LANES(...)
#define ATOMIC
static inline int bench_peer_has_device(void) { return 0; }
#endif

/* Where no directive fits the plain loops, the peers get loops that are restructured by hand. */
#if defined TARGET || defined _OPENACC
#define GPU_PEER 1
#endif
#if defined _OPENMP || defined _OPENACC
#define ANY_PEER 1
#endif

#endif
