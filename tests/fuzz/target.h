/* What libFuzzer calls. */
#pragma once

#include "tests/unit/fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
