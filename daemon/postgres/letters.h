/* Storing dead letters. `letters` is of Letter. */
#pragma once

#include "daemon/postgres/db.h"

/* Queues their insertion. Those of deltas have no position. */
void letters_send(Db *db, const PipelineSettings *pipeline, const GArray *letters,
                  bool have_positions);

/* Adds their reasons and codes as two arrays. */
void letters_add_reasons(const Db *db, const GArray *letters, Params *params);
