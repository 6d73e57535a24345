executable('embedded-broker', 'embedded_broker.c', 'client.c', dependencies: [rdkafka_dep, glib_dep])
executable('delete-records', 'delete_records.c', 'client.c', dependencies: [rdkafka_dep, glib_dep])
executable(
  'feed',
  'feed.c',
  'client.c',
  'stream.c',
  'template.c',
  dependencies: [mimalloc_dep, rdkafka_dep, glib_dep, meson.get_compiler('c').find_library('m')],
)
