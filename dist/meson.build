share = get_option('datadir')

# These are made from the commands' option tables. A cross build needs an exe_wrapper for that.
if meson.can_run_host_binaries()
  describe = executable('describe', 'describe.c', kwargs: with_commands)
  foreach kind, place : {
    'man': ['takibi.1', get_option('mandir') / 'man1'],
    'bash': ['takibi', share / 'bash-completion/completions'],
    'zsh': ['_takibi', share / 'zsh/site-functions'],
    'fish': ['takibi.fish', share / 'fish/vendor_completions.d'],
  }
    custom_target(
      kind,
      output: place[0],
      command: [describe, kind],
      capture: true,
      install: true,
      install_dir: place[1],
    )
  endforeach
else
  warning('without an exe_wrapper, the manual page and the completions are left out')
endif

install_data('takibi-agent.service', install_dir: 'lib/systemd/system')
install_data('takibi-agent.yaml', install_dir: share / 'doc/takibi')
install_data(
  '../README.md',
  '../CHANGELOG.md',
  '../CONTRIBUTING.md',
  '../LICENSE',
  install_dir: share / 'doc/takibi',
)
install_subdir('../docs', install_dir: share / 'doc/takibi')
install_subdir('../examples', install_dir: share / 'doc/takibi')
