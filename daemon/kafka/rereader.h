/* The engine's Log: reads events from Kafka again. It connects when first used. */
#pragma once

#include "daemon/bell.h"
#include "daemon/settings/settings.h"
#include "lib/write/store.h"

/* A read fails early if `cancel` rings. */
Log *rereader_new(const PipelineSettings *pipeline, size_t memory_bytes, const Bell *cancel);
void rereader_free(Log *log);

/* Disconnects until the next read. */
void rereader_rest(Log *log);
