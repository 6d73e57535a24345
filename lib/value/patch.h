/* JSON Merge Patch (RFC 7396). A list of patches is their JSON texts with a NUL between them. */
#pragma once

#include "lib/value/value.h"

/* Shortens a list by joining neighbours where one patch can say the same.
 * Not all can: after {"a":null}, {"a":{"y":2}} replaces "a" instead of merging into it. */
void patch_compact(Value *patches);

/* Applies a list to `document`, which is JSON text or unset. A result of null makes it NULL. */
void patch_apply(Value *document, const Value *patches);
