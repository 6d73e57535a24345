# The example is not put in /etc, where a second `meson install` would overwrite the real file.
install_data('coalesced.conf', install_dir: docdir / 'examples')
install_subdir('examples', install_dir: docdir)
install_subdir('strategies', install_dir: docdir / 'examples')

install_subdir('monitoring', install_dir: get_option('datadir') / 'coalesced')
install_data(
  'completion.bash',
  rename: 'coalesced',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
