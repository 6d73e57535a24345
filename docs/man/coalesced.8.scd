coalesced(8)

# NAME

coalesced - merge update events from Kafka and write each PostgreSQL row once per window

# SYNOPSIS

*coalesced* _command_ [*-c* _file_] [_option_...]

# DESCRIPTION

*coalesced* reads JSON events from Kafka, holds them in a per-key delay queue,
merges those for the same row, and writes the row once per window. Positions
commit with the rows, so each event is applied exactly once or becomes a dead
letter. To scale out, run the same configuration on more machines.

# COMMANDS

*run* [*--drain*]
	Run the pipelines in the foreground. With *--drain*, exit once all that was
	in the topics at the start is written.

*check* [*--offline*] [*--json*]
	Report every mistake in the file and then, unless *--offline*, what would
	fail against the database and Kafka. Changes nothing.

*init* *--database* _url_ *--table* _name_ [*--topic* _name_] [*--brokers* _list_]
	Print a commented configuration for a table.

*schema* [*--role* _role_] [*--database* _url_]
	Print the DDL of the daemon's tables, and the least grants for _role_. Only a
	delta table needs a connection; *--database* then stands in for the file's.

*preview* [*--pipeline* _name_] [_file_]
	Read one event per line from _file_ or the standard input, and print the
	merged changes and the refusals. Writes nothing.

*status* [*--pipeline* _name_] [*--json*]
	Show each pipeline's state and its cause, lag, oldest unwritten event,
	blockers and dead letters, and each partition's owner and position.

*dead list* [_filters_] [*--limit* _n_] [*--json*]
	List the newest _n_ dead letters: 100 by default, all if _n_ is 0.

*dead retry* [_filters_] [*--force*] [*--json*]
	Apply dead letters, each in the transaction that removes it. One that could
	overwrite newer data is kept, unless the pipeline has *order* or *--force* is
	given. Exits with 1 if any is kept.

*dead drop* _filters_|*--all* [*--json*]
	Remove dead letters.

*offsets reset* *--pipeline* _name_ *--to* earliest|latest|current|_time_|group:_name_ [*--yes*] [*--json*]
	Show what moving a pipeline's position would skip or repeat. With *--yes*,
	move it; running instances are fenced and go on from there.

*offsets rename* _old_ _new_
	Hand a pipeline's position, dead letters and *dedupe* ids to a new name.

*settings* [*--man*]
	Print the reference of all settings, as Markdown or as scdoc.

# OPTIONS

*-c*, *--config* _file_
	The configuration, instead of _/etc/coalesced/coalesced.conf_.

*--help*, *--version*
	Print the commands, or one command's options and examples; print the release.

The _filters_ of *dead* are *--pipeline* _name_, *--id* _id_[,_id_...],
*--sqlstate* _code_ (or its first two characters) and *--since* _time_. A _time_
is ISO 8601, in UTC unless it has an offset, or a duration ago, such as 2h.

# SIGNALS

*SIGTERM*, *SIGINT*
	Write what is queued, and exit with 0.

*SIGHUP*
	Reload the file, or keep the old one if the new one is bad. Pipelines that
	have stopped are tried again.

# EXIT STATUS

*0*
	Done.

*1*
	Failed.

*2*
	The command line is wrong.

*78*
	An operator is needed: the configuration is bad, or no pipeline can go on
	(with *--drain*, any one).

# ENVIRONMENT

libpq's variables, such as *PGHOST*, supply what *database.url* leaves out.

# FILES

_/etc/coalesced/coalesced.conf_
	The configuration.

_/etc/credstore/database-password_, _/etc/credstore/kafka-password_
	Secrets that the systemd unit hands to the daemon.

_/usr/share/coalesced/monitoring_
	Prometheus alert rules and a Grafana dashboard.

_/usr/share/doc/coalesced_
	The manual, with a runbook in _docs/operations.md_, and example
	configurations.

# SEE ALSO

*coalesced.conf*(5), *systemctl*(1), *kcat*(1)
