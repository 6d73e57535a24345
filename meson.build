project(
  'coalesced',
  'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=release', 'b_ndebug=false'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCOALESCED_VERSION="@0@"'.format(meson.project_version()),
  '-Wconversion',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wvla',
  '-Wno-missing-field-initializers',
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

project_root = include_directories('.')

glib_dep = dependency('glib-2.0', version: '>= 2.74', include_type: 'system')
yyjson_dep = dependency('yyjson', version: '>= 0.10', include_type: 'system')
gmp_dep = dependency('gmp')
xxhash_dep = dependency('libxxhash').partial_dependency(compile_args: true)
math_dep = cc.find_library('m')
rdkafka_dep = dependency('rdkafka', version: '>= 2.8', include_type: 'system')
libpq_dep = dependency('libpq', version: '>= 15', include_type: 'system')

# 2.14.2 is the first release with none of the crashes that the daemon is known to meet.
if (
  rdkafka_dep.version().version_compare('< 2.14.2')
  and rdkafka_dep.get_variable(pkgconfig: 'crashes_fixed', default_value: '') != 'true'
)
  objection = (
    'librdkafka @0@ can crash, as when a topic is re-created or a broker stops; '.format(
      rdkafka_dep.version(),
    )
    + 'use 2.14.2 or later, or the fixed copy that `./dev build` makes'
  )
  if get_option('require_fixed_rdkafka')
    error(objection)
  endif
  warning(objection)
endif

# The sanitizers bring their own allocator.
mimalloc_dep = []
if get_option('mimalloc') and get_option('b_sanitize') == 'none'
  mimalloc_dep = declare_dependency(
    link_args: ['-Wl,--push-state,--no-as-needed', '-lmimalloc', '-Wl,--pop-state'],
  )
endif

subdir('lib')
subdir('daemon')

# Declared here so that it lands at the top of the build folder.
coalesced = executable('coalesced', daemon_sources, dependencies: daemon_needs, install: true)

docdir = get_option('datadir') / 'doc/coalesced'
subdir('config')
subdir('docs')
subdir('systemd')

subdir('tests/simulation')
subdir('tests/unit')
if get_option('fuzz')
  subdir('tests/fuzz')
endif
subdir('tests/tools')
subdir('tests/bench/baselines')
