#include "lib/queue/offset_set.h"

#include "lib/varint.h"

#include <string.h>

enum {
    PAGE_OFFSETS = 4096,
    PAGE_WORDS = PAGE_OFFSETS / 64,
    PAGE_BYTES = PAGE_OFFSETS / 8,
};

#define LAST_PAGE (INT64_MAX / PAGE_OFFSETS - 1)

/* Never empty. A page decoded full has no words, since an hour behind a stuck key can leave
 * millions of those. */
typedef struct {
    int64_t number;
    uint64_t *words;
} Page;

struct OffsetSet {
    GArray *pages; /* in rising order */
    /* Where the last offset was added, since the next is usually near. */
    int64_t recent_number;
    uint64_t *recent_words;
};

static void page_clear(gpointer page)
{
    g_free(((Page *)page)->words);
}

static Page *page_at(const OffsetSet *set, size_t index)
{
    return &g_array_index(set->pages, Page, index);
}

static uint64_t word_of(const Page *page, size_t index)
{
    return page->words ? page->words[index] : UINT64_MAX;
}

/* The first bit from `bit` on that is `wanted`, or PAGE_OFFSETS. */
static size_t find_bit(const Page *page, size_t bit, bool wanted)
{
    for (; bit < PAGE_OFFSETS; bit = (bit | 63) + 1) {
        uint64_t word = word_of(page, bit / 64);
        word = (wanted ? word : ~word) >> bit % 64;
        if (word)
            return bit + (size_t)__builtin_ctzll(word);
    }
    return PAGE_OFFSETS;
}

/* The index of the first page that is not below `number`. */
static size_t seek(const OffsetSet *set, int64_t number)
{
    size_t low = 0;
    for (size_t high = set->pages->len; low < high;) {
        size_t middle = (low + high) / 2;
        if (page_at(set, middle)->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static Page *find_page(const OffsetSet *set, int64_t number)
{
    size_t index = seek(set, number);
    bool found = index < set->pages->len && page_at(set, index)->number == number;
    return found ? page_at(set, index) : NULL;
}

/* The page with its words, made if need be. */
static Page *open_page(OffsetSet *set, int64_t number)
{
    size_t index = seek(set, number);
    if (index == set->pages->len || page_at(set, index)->number != number)
        g_array_insert_vals(set->pages, (guint)index, &(Page){number, g_malloc0(PAGE_BYTES)}, 1);
    Page *page = page_at(set, index);
    if (!page->words)
        page->words = memset(g_malloc(PAGE_BYTES), 0xff, PAGE_BYTES);
    set->recent_number = number;
    set->recent_words = page->words;
    return page;
}

OffsetSet *offset_set_new(void)
{
    OffsetSet *set = g_new(OffsetSet, 1);
    *set = (OffsetSet){.pages = g_array_new(false, false, sizeof(Page)), .recent_number = -1};
    g_array_set_clear_func(set->pages, page_clear);
    return set;
}

void offset_set_free(OffsetSet *set)
{
    if (!set)
        return;
    g_array_unref(set->pages);
    g_free(set);
}

void offset_set_add(OffsetSet *set, int64_t offset)
{
    uint64_t bit = (uint64_t)offset;
    if ((int64_t)(bit / PAGE_OFFSETS) != set->recent_number)
        open_page(set, offset / PAGE_OFFSETS);
    set->recent_words[bit / 64 % PAGE_WORDS] |= UINT64_C(1) << bit % 64;
}

void offset_set_subtract(OffsetSet *set, const OffsetSet *other)
{
    for (guint i = 0; i < other->pages->len; i++) {
        const Page *taken = page_at(other, i);
        if (!find_page(set, taken->number))
            continue;
        Page *page = open_page(set, taken->number);
        uint64_t remaining = 0;
        for (size_t word = 0; word < PAGE_WORDS; word++)
            remaining |= page->words[word] &= ~word_of(taken, word);
        if (!remaining)
            g_array_remove_index(set->pages, (guint)(page - page_at(set, 0)));
    }
    set->recent_number = -1;
}

bool offset_set_contains(const OffsetSet *set, int64_t offset)
{
    const Page *page = find_page(set, offset / PAGE_OFFSETS);
    return page && word_of(page, (size_t)offset / 64 % PAGE_WORDS) >> offset % 64 & 1;
}

int64_t offset_set_next(const OffsetSet *set, int64_t offset)
{
    for (size_t i = seek(set, offset / PAGE_OFFSETS); i < set->pages->len; i++) {
        const Page *page = page_at(set, i);
        int64_t start = page->number * PAGE_OFFSETS;
        size_t bit = find_bit(page, (size_t)MAX(offset - start, 0), true);
        if (bit < PAGE_OFFSETS)
            return start + (int64_t)bit;
    }
    return -1;
}

int64_t offset_set_first(const OffsetSet *set)
{
    return offset_set_next(set, 0);
}

int64_t offset_set_last(const OffsetSet *set)
{
    if (set->pages->len == 0)
        return -1;
    const Page *page = page_at(set, set->pages->len - 1);
    size_t word = PAGE_WORDS - 1;
    while (word > 0 && !word_of(page, word))
        word--;
    return page->number * PAGE_OFFSETS + (int64_t)word * 64 + 63 -
           __builtin_clzll(word_of(page, word));
}

int64_t offset_set_next_missing(const OffsetSet *set, int64_t offset)
{
    for (const Page *page = NULL; (page = find_page(set, offset / PAGE_OFFSETS));) {
        size_t bit = find_bit(page, (size_t)(offset % PAGE_OFFSETS), false);
        offset = page->number * PAGE_OFFSETS + (int64_t)bit;
        if (bit < PAGE_OFFSETS)
            break;
    }
    return offset;
}

GArray *offset_set_list(const OffsetSet *set)
{
    GArray *list = g_array_new(false, false, sizeof(int64_t));
    for (guint i = 0; i < set->pages->len; i++) {
        const Page *page = page_at(set, i);
        for (size_t bit = 0; (bit = find_bit(page, bit, true)) < PAGE_OFFSETS; bit++)
            g_array_append_vals(list, &(int64_t){page->number * PAGE_OFFSETS + (int64_t)bit}, 1);
    }
    return list;
}

size_t offset_set_bytes(const OffsetSet *set)
{
    return set->pages->len * (sizeof(Page) + PAGE_BYTES);
}

static void append_number(GByteArray *out, uint64_t number)
{
    uint8_t bytes[VARINT_MAX_BYTES];
    g_byte_array_append(out, bytes, (guint)varint_write(bytes, number));
}

static void encode_page(const Page *page, GByteArray *out)
{
    size_t runs = 0;
    for (size_t i = 0; i < PAGE_WORDS; i++) {
        uint64_t before = word_of(page, i) << 1 | (i ? word_of(page, i - 1) >> 63 : 0);
        runs += (size_t)__builtin_popcountll(word_of(page, i) & ~before);
    }
    if (runs * 2 >= PAGE_BYTES) {
        append_number(out, 0);
        for (size_t i = 0; i < PAGE_WORDS; i++) {
            uint64_t word = GUINT64_TO_LE(word_of(page, i));
            g_byte_array_append(out, (const uint8_t *)&word, sizeof word);
        }
        return;
    }
    append_number(out, runs);
    for (size_t end = 0; runs > 0; runs--) {
        size_t start = find_bit(page, end, true);
        append_number(out, start - end);
        end = find_bit(page, start, false);
        append_number(out, end - start);
    }
}

void offset_set_encode(const OffsetSet *set, GByteArray *out)
{
    for (guint i = 0; i < set->pages->len; i++) {
        int64_t previous = i ? page_at(set, i - 1)->number : 0;
        append_number(out, (uint64_t)(page_at(set, i)->number - previous));
        encode_page(page_at(set, i), out);
    }
}

static bool decode_page(const uint8_t **at, const uint8_t *end, uint64_t *words)
{
    uint64_t runs = 0;
    if (!varint_read(at, end, &runs))
        return false;
    if (runs == 0) {
        if (end - *at < PAGE_BYTES)
            return false;
        for (size_t i = 0; i < PAGE_BYTES; i++)
            words[i / 8] |= (uint64_t)(*at)[i] << i % 8 * 8;
        *at += PAGE_BYTES;
    }
    for (uint64_t bit = 0, gap = 0, length = 0; runs > 0; runs--) {
        if (!varint_read(at, end, &gap) || !varint_read(at, end, &length) ||
            gap > PAGE_OFFSETS - bit || length == 0 || length > PAGE_OFFSETS - bit - gap)
            return false;
        for (bit += gap; length > 0; length--, bit++)
            words[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return find_bit(&(Page){.words = words}, 0, true) < PAGE_OFFSETS;
}

bool offset_set_add_encoded(OffsetSet *set, const uint8_t *bytes, size_t length)
{
    uint64_t number = 0;
    for (const uint8_t *at = bytes; at && at < bytes + length;) {
        uint64_t distance = 0;
        uint64_t words[PAGE_WORDS] = {0};
        bool is_first = at == bytes;
        if (!varint_read(&at, bytes + length, &distance) || distance > LAST_PAGE - number ||
            (distance == 0 && !is_first) || !decode_page(&at, bytes + length, words))
            return false;
        number += distance;

        Page *page = open_page(set, (int64_t)number);
        for (size_t i = 0; i < PAGE_WORDS; i++)
            page->words[i] |= words[i];
        if (find_bit(page, 0, false) == PAGE_OFFSETS)
            g_clear_pointer(&page->words, g_free);
        set->recent_number = -1;
    }
    return true;
}
