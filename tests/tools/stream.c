#include "stream.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

typedef struct {
    int64_t events;
    int64_t amount;
    int64_t sequence;
} Total;

struct Stream {
    StreamShape shape;
    GRand *random;
    int64_t sequence;
    Total *totals;
    double *weight_up_to; /* for a Zipf stream: the sum of the weights up to each key */
    int32_t *order;       /* for a distinct stream: the keys, shuffled */
};

static double *sum_weights(int32_t keys, double exponent)
{
    double *sums = g_new(double, (size_t)keys);
    double sum = 0;
    for (int32_t i = 0; i < keys; i++) {
        sum += pow(i + 1, -exponent);
        sums[i] = sum;
    }
    return sums;
}

static int32_t *shuffle(int32_t keys, GRand *random)
{
    int32_t *order = g_new0(int32_t, (size_t)keys);
    for (int32_t i = 0; i < keys; i++) {
        int32_t other = g_rand_int_range(random, 0, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

Stream *stream_new(StreamShape shape)
{
    Stream *stream = g_new0(Stream, 1);
    stream->shape = shape;
    stream->random = g_rand_new_with_seed(shape.seed);
    stream->totals = g_new0(Total, (size_t)shape.keys);
    if (shape.distinct)
        stream->order = shuffle(shape.keys, stream->random);
    else if (shape.zipf > 0)
        stream->weight_up_to = sum_weights(shape.keys, shape.zipf);
    return stream;
}

void stream_free(Stream *stream)
{
    g_rand_free(stream->random);
    g_free(stream->totals);
    g_free(stream->weight_up_to);
    g_free(stream->order);
    g_free(stream);
}

static int32_t pick_by_weight(Stream *stream)
{
    int32_t low = 0;
    int32_t high = stream->shape.keys - 1;
    double target = g_rand_double(stream->random) * stream->weight_up_to[high];
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        if (stream->weight_up_to[middle] <= target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int32_t pick(Stream *stream)
{
    if (stream->order)
        return stream->order[stream->sequence % stream->shape.keys];
    if (stream->weight_up_to)
        return pick_by_weight(stream);
    return g_rand_int_range(stream->random, 0, stream->shape.keys);
}

StreamEvent stream_next(Stream *stream)
{
    int32_t index = pick(stream);
    StreamEvent event = {
        .key = stream->shape.first_key + index,
        .amount = g_rand_int_range(stream->random, 1, 10),
        .sequence = ++stream->sequence,
    };
    Total *total = &stream->totals[index];
    total->events++;
    total->amount += event.amount;
    total->sequence = event.sequence;
    return event;
}

void stream_write_totals(const Stream *stream, FILE *file)
{
    for (int32_t i = 0; i < stream->shape.keys; i++) {
        const Total *total = &stream->totals[i];
        if (total->events > 0)
            fprintf(file, "%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "\n",
                    stream->shape.first_key + i, total->events, total->amount, total->sequence);
    }
}
