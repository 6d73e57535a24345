/* A set of one partition's offsets: a bitmap, kept only where it has members. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct OffsetSet OffsetSet;

OffsetSet *offset_set_new(void);
void offset_set_free(OffsetSet *set);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(OffsetSet, offset_set_free)

void offset_set_add(OffsetSet *set, int64_t offset);
void offset_set_subtract(OffsetSet *set, const OffsetSet *other);

bool offset_set_contains(const OffsetSet *set, int64_t offset);

/* -1 if the set is empty. */
int64_t offset_set_first(const OffsetSet *set);
int64_t offset_set_last(const OffsetSet *set);

/* The lowest member from `offset` on, or -1. */
int64_t offset_set_next(const OffsetSet *set, int64_t offset);

/* The lowest offset from `offset` on that is not a member. */
int64_t offset_set_next_missing(const OffsetSet *set, int64_t offset);

/* Its members, of int64_t, in rising order. */
GArray *offset_set_list(const OffsetSet *set);

size_t offset_set_bytes(const OffsetSet *set);

/* The stored form. For each page of 4096 offsets that has members, in rising order, varints:
 * the page's number less that of the one before, then its number of runs, then for each run the
 * gap before it and its length. No runs means that 512 bytes follow, lowest offset in the lowest
 * bit of the first. */
void offset_set_encode(const OffsetSet *set, GByteArray *out);

/* Adds the members of an encoded set. Returns false, with some of them added, if it is damaged. */
bool offset_set_add_encoded(OffsetSet *set, const uint8_t *bytes, size_t length);
