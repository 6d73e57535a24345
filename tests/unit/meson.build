fixture_dep = declare_dependency(
  link_with: static_library('fixture', 'fixture.c', dependencies: engine_dep),
  dependencies: engine_dep,
)

areas = [
  'number',
  'calendar',
  'iso8601',
  'convert',
  'connect',
  'key',
  'bounds',
  'patch',
  'union',
  'plan',
  'shape',
  'decoder',
  'key_index',
  'offset_set',
  'positions',
  'progress',
  'queue',
  'order',
  'engine',
  'merging',
]

unit_sources = files('main.c')
foreach area : areas
  unit_sources += files('test_' + area + '.c')
endforeach

unit = executable(
  'unit',
  unit_sources,
  dependencies: [dependency('check', include_type: 'system'), fixture_dep, model_dep],
)

foreach area : areas
  test(area, unit, env: {'CK_RUN_SUITE': area}, suite: 'unit', timeout: 120)
endforeach
