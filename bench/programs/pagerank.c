// PageRank over lists of incoming links, a few of them long. Arguments: pages, and rounds.
#include <math.h>

#include "bench.h"

typedef struct {
    int pages;
    int *first, *from, *links_out;
} Graph;

#pragma kernlift kernel
static double iterate(const Graph *graph, float *rank, float *share)
{
    const int pages = graph->pages, *first = graph->first, *from = graph->from, *links_out = graph->links_out;
    double stranded = 0, change = 0;
#pragma omp FOR() reduction(+ : stranded)
#pragma acc parallel loop present(links_out[:1], rank[:1], share[:1]) reduction(+ : stranded)
    for (int p = 0; p < pages; p++) {
        if (links_out[p] == 0)
            stranded += rank[p];
        else
            share[p] = rank[p] / (float)links_out[p];
    }
    float base = (float)((0.15 + 0.85 * stranded) / pages);
#pragma omp FOR() ON_CPU(schedule(dynamic, 1024)) reduction(+ : change)
#pragma acc parallel loop present(first[:1], from[:1], rank[:1], share[:1]) reduction(+ : change)
    for (int p = 0; p < pages; p++) {
        float sum = 0;
#pragma acc loop seq
        for (int link = first[p]; link < first[p + 1]; link++)
            sum += share[from[link]];
        float next = base + 0.85f * sum;
        change += fabsf(next - rank[p]);
        rank[p] = next;
    }
    return change;
}

int main(int argc, char **argv)
{
    int pages = bench_argument(argc, argv, 1, 1 << 21), rounds = bench_argument(argc, argv, 2, 20), done;
    int *first = NEW(int, pages + 1), *links_out = NEW(int, pages);
    for (int p = 0; p < pages; p++)
        first[p + 1] = first[p] + (int)(6 / sqrtf(bench_unit(p) + 1e-6f));
    int links = first[pages], *from = NEW(int, links);
    for (int link = 0; link < links; link++)
        links_out[from[link] = (int)(bench_noise((unsigned)~link) % (unsigned)pages)]++;
    Graph graph = {pages, first, from, links_out};
    float *rank = NEW(float, pages), *share = NEW(float, pages);
    do {
        for (int p = 0; p < pages; p++)
            rank[p] = 1 / (float)pages;
        bench_start();
#pragma omp target data map(to : first[:pages + 1], from[:links], links_out[:pages]) map(rank[:pages]) \
    map(alloc : share[:pages])
#pragma acc data copyin(first[:pages + 1], from[:links], links_out[:pages]) copy(rank[:pages]) create(share[:pages])
        for (done = 0; done < rounds; done++)
            if (iterate(&graph, rank, share) < 1e-6)
                break;
    } while (bench_again());
    double sum = 0;
    CHECKSUM(sum, rank, pages);
    bench_report(sum, (8.0 * links + 24.0 * pages) * done);
    return 0;
}
