/* Array literals, such as {"a,b",NULL}. Ours quote every element, so they are simple to split.
 * A list of arrays is their literals with a NUL between them. */
#pragma once

#include "lib/value/type.h"

/* Appends one element, quoted, or NULL if the value is unset. */
void array_append_element(GString *out, const Type *element_type, const Value *element);

/* Appends to `array`, which may be unset, each element in the list `arrays` that it lacks. */
void array_union(Value *array, const Value *arrays, const Type *element_type);
