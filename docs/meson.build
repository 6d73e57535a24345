install_data('../README.md', install_dir: docdir)
install_subdir('.', exclude_directories: 'man', exclude_files: 'meson.build', install_dir: docdir / 'docs')

settings_reference = custom_target(
  output: 'settings.scd',
  command: [coalesced, 'settings', '--man'],
  capture: true,
)
manuals = {
  '8': ['coalesced', 'man/coalesced.8.scd'],
  '5': ['coalesced.conf', ['man/coalesced.conf.5.scd', settings_reference]],
}
foreach section, manual : manuals
  custom_target(
    input: manual[1],
    output: manual[0] + '.' + section,
    command: ['sh', '-c', 'cat "$@" | "$0"', find_program('scdoc'), '@INPUT@'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + section,
  )
endforeach
