/* Rows are written in key order, which visits fewer pages and avoids deadlocks. */
#pragma once

#include "lib/event/key.h"

/* Sorts pointers by the keys that they lead to. Those with equal keys keep their order. */
void sort_by_key(GPtrArray *things, const Key *(*key_of)(gconstpointer thing));
