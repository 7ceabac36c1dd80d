// Trains a 784-256-10 perceptron by gradient descent. Arguments: the batch, and steps.
#include <math.h>

#include "bench.h"

enum { INPUTS = 784, HIDDEN = 256, CLASSES = 10 };

typedef struct {
    int inputs, outputs;
    float *weights, *bias;
} Layer;

#pragma kernlift kernel
static void forward(const Layer *layer, int batch, int rectify, const float *in, float *out)
{
    int inputs = layer->inputs, outputs = layer->outputs;
    const float *weights = layer->weights, *bias = layer->bias;
#pragma omp FOR(collapse(2))
#pragma acc parallel loop collapse(2) present(weights[:1], bias[:1], in[:1], out[:1])
    for (int b = 0; b < batch; b++)
        for (int o = 0; o < outputs; o++) {
            float sum = bias[o];
            for (int i = 0; i < inputs; i++)
                sum += in[b * inputs + i] * weights[o * inputs + i];
            out[b * outputs + o] = rectify && sum < 0 ? 0 : sum;
        }
}

// Turns the scores into the gradient of the cross-entropy, which it returns.
#pragma kernlift kernel
static double loss(int batch, const int *label, float *scores)
{
    double total = 0;
#pragma omp FOR() reduction(+ : total)
#pragma acc parallel loop present(label[:1], scores[:1]) reduction(+ : total)
    for (int b = 0; b < batch; b++) {
        float *row = scores + b * CLASSES, sum = 0;
        for (int c = 0; c < CLASSES; c++)
            sum += expf(row[c]);
        for (int c = 0; c < CLASSES; c++) {
            float p = expf(row[c]) / sum;
            if (c == label[b])
                total -= logf(p);
            row[c] = (p - (c == label[b])) / batch;
        }
    }
    return total / batch;
}

#pragma kernlift kernel
static void backward(const Layer *layer, int batch, const float *in, const float *d_out, float *d_in)
{
    int inputs = layer->inputs, outputs = layer->outputs;
    const float *weights = layer->weights;
#pragma omp FOR(collapse(2))
#pragma acc parallel loop collapse(2) present(weights[:1], in[:1], d_out[:1], d_in[:1])
    for (int b = 0; b < batch; b++)
        for (int i = 0; i < inputs; i++) {
            float sum = 0;
            for (int o = 0; o < outputs; o++)
                sum += d_out[b * outputs + o] * weights[o * inputs + i];
            d_in[b * inputs + i] = in[b * inputs + i] > 0 ? sum : 0;
        }
}

#pragma kernlift kernel
static void descend(Layer *layer, int batch, float rate, const float *in, const float *d_out)
{
    int inputs = layer->inputs, outputs = layer->outputs;
    float *weights = layer->weights, *bias = layer->bias;
#ifdef GPU_PEER
    // The loops below would give a GPU one thread for each output.
#pragma omp FOR(collapse(2))
#pragma acc parallel loop collapse(2) present(weights[:1], bias[:1], in[:1], d_out[:1])
    for (int o = 0; o < outputs; o++)
        for (int i = 0; i <= inputs; i++) {
            float change = 0;
            for (int b = 0; b < batch; b++)
                change += rate * d_out[b * outputs + o] * (i < inputs ? in[b * inputs + i] : 1);
            *(i < inputs ? &weights[o * inputs + i] : &bias[o]) -= change;
        }
#else
#pragma omp parallel for
    for (int o = 0; o < outputs; o++)
        for (int b = 0; b < batch; b++) {
            float change = rate * d_out[b * outputs + o];
            bias[o] -= change;
            for (int i = 0; i < inputs; i++)
                weights[o * inputs + i] -= change * in[b * inputs + i];
        }
#endif
}

static void reset(Layer *layer)
{
    for (int i = 0; i < layer->inputs * layer->outputs; i++)
        layer->weights[i] = (bench_unit(i + layer->outputs) - 0.5f) / 8;
    for (int o = 0; o < layer->outputs; o++)
        layer->bias[o] = 0;
}

int main(int argc, char **argv)
{
    int batch = bench_argument(argc, argv, 1, 2048), steps = bench_argument(argc, argv, 2, 10);
    float *w1 = NEW(float, INPUTS * HIDDEN), *b1 = NEW(float, HIDDEN);
    float *w2 = NEW(float, HIDDEN * CLASSES), *b2 = NEW(float, CLASSES);
    Layer first = {INPUTS, HIDDEN, w1, b1}, second = {HIDDEN, CLASSES, w2, b2};
    float *images = NEW(float, batch * INPUTS), *scores = NEW(float, batch * CLASSES);
    float *hidden = NEW(float, batch * HIDDEN), *d_hidden = NEW(float, batch * HIDDEN);
    int *label = NEW(int, batch);
    for (int b = 0; b < batch; b++) {
        label[b] = b % CLASSES;
        for (int i = 0; i < INPUTS; i++)
            images[b * INPUTS + i] = bench_unit(-b * INPUTS - i) - 0.5f + (i % CLASSES == label[b] ? 0.3f : 0);
    }
    double last = 0;
    do {
        reset(&first);
        reset(&second);
        bench_start();
#define PARAMETERS w1[:INPUTS * HIDDEN], b1[:HIDDEN], w2[:HIDDEN * CLASSES], b2[:CLASSES]
#define SCRATCH scores[:batch * CLASSES], hidden[:batch * HIDDEN], d_hidden[:batch * HIDDEN]
#pragma omp target data map(PARAMETERS) map(to : images[:batch * INPUTS], label[:batch]) map(alloc : SCRATCH)
#pragma acc data copy(PARAMETERS) copyin(images[:batch * INPUTS], label[:batch]) create(SCRATCH)
        for (int s = 0; s < steps; s++) {
            forward(&first, batch, 1, images, hidden);
            forward(&second, batch, 0, hidden, scores);
            last = loss(batch, label, scores);
            backward(&second, batch, hidden, scores, d_hidden);
            descend(&second, batch, 0.2f, hidden, scores);
            descend(&first, batch, 0.2f, images, d_hidden);
        }
    } while (bench_again());
    bench_arithmetic((4.0 * INPUTS + 6.0 * CLASSES) * HIDDEN * batch * steps, sizeof(float));
    bench_report(last, 0);
    return 0;
}
