# The property tests use the model too.
model_dep = declare_dependency(
  link_with: static_library(
    'model',
    files('cells.c', 'events.c', 'model.c', 'pipeline.c'),
    dependencies: engine_dep,
  ),
  dependencies: engine_dep,
)

simulate = executable(
  'simulate',
  files(
    'audit.c',
    'faults.c',
    'main.c',
    'owner.c',
    'scheduler.c',
    'store.c',
    'ties.c',
    'world.c',
    'writer.c',
  ),
  dependencies: [model_dep, mimalloc_dep],
)

# meson test has sanitizers abort, which makes simulate print the seed.
test('simulation', simulate, args: ['2000'], timeout: 300)

# A sabotaged run must fail, and for the right reason.
foreach sabotage, reason : {
  'no-fence': 'is finished twice',
  'one-offset': 'is finished twice',
  'hide-ties': 'valid in log order',
}
  test(
    'simulation fails with ' + sabotage,
    find_program('sh'),
    args: ['-c', '"$0" --"$1" 50000 | grep "$2"', simulate, sabotage, reason],
    timeout: 300,
  )
endforeach
