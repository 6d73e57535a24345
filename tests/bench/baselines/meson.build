baseline_sources = files('../../tools/client.c')
baseline_deps = [mimalloc_dep, rdkafka_dep, glib_dep]

executable(
  'consume',
  'consume.c',
  baseline_sources,
  include_directories: project_root,
  dependencies: baseline_deps,
)
executable(
  'send-statements',
  'send_statements.c',
  baseline_sources,
  include_directories: project_root,
  dependencies: [baseline_deps, libpq_dep],
)
