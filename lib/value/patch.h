/* JSON Merge Patch (RFC 7396). A list of patches is their JSON texts with a NUL between them. */
#pragma once

#include "lib/value/value.h"

/* Shortens a list by joining neighbours where one patch can say the same.
 * Not all can: after {"a":null}, {"a":{"y":2}} replaces "a" instead of merging into it. */
void patch_compact(Value *patches);

/* Why a stored document cannot be patched, or NULL if it can. A json column takes text that is not
 * quite JSON, such as half of a surrogate pair. */
const char *patch_find_obstacle(const Value *document);

/* Applies a list to `document`, which is unset or has no obstacle. A result of null makes it NULL.
 */
void patch_apply(Value *document, const Value *patches);
