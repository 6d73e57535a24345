/* Whose fault a failed statement is. */
#pragma once

#include "daemon/postgres/target.h"
#include "lib/write/store.h"

/* Judges the connection's last failure, and sets `refusal` from it and from `error`. */
StoreResult verdict_of_failure(const Db *db, const Target *target, const GError *error,
                               Refusal *refusal);
