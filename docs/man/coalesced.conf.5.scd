coalesced.conf(5)

# NAME

coalesced.conf - configuration of *coalesced*(8)

# DESCRIPTION

_/etc/coalesced/coalesced.conf_ is in libconfig's syntax: _name_ = _value_; with
groups in { }, lists of groups in ( ), lists of strings in [ ], and comments
after #. Durations and sizes are strings with units, such as "250ms" and "64MB".

*coalesced init* prints a file for a table, and *coalesced check* reports the
mistakes in one. The pages _configuration.md_, _events.md_ and _strategies.md_ in
_/usr/share/doc/coalesced/docs_ explain the settings at length.

# EXAMPLE

```
kafka    = { brokers = "localhost:9092"; };
database = { url = "postgresql:///blog"; };
pipelines = (
  {
    name    = "post_stats";
    topic   = "post-events";
    table   = "post_stats";
    version = "version";
    merge   = { add = [ "likes" ]; count = [ "views" ]; };
  }
);
```

# SETTINGS

Below, *a.b* is setting *b* in group *a*, and the default is in parentheses.

