# Laid out as in the checkout, so that the pages' links work. The example is not put in /etc, where
# a second `meson install` would overwrite the real file.
install_data('coalesced.conf', install_dir: docdir / 'config')
install_subdir('examples', install_dir: docdir / 'config')
install_subdir('strategies', install_dir: docdir / 'config')
install_symlink('monitoring', install_dir: docdir / 'config', pointing_to: '../../../coalesced/monitoring')

install_subdir('monitoring', install_dir: get_option('datadir') / 'coalesced')
install_data(
  'completion.bash',
  rename: 'coalesced',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
