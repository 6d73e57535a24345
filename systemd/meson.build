configure_file(
  input: 'coalesced.service.in',
  output: 'coalesced.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
install_data('coalesced.sysusers', rename: 'coalesced.conf', install_dir: 'lib/sysusers.d')
