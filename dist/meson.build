# They are made from what the program says of itself, so they cannot drift from its options.
describe = find_program('../tools/describe')
share = get_option('datadir')
foreach kind, place : {
  'man': ['takibi.1', get_option('mandir') / 'man1'],
  'bash': ['takibi', share / 'bash-completion/completions'],
  'zsh': ['_takibi', share / 'zsh/site-functions'],
  'fish': ['takibi.fish', share / 'fish/vendor_completions.d'],
}
  custom_target(
    kind,
    output: place[0],
    command: [describe, takibi, files('help.awk', kind + '.awk')],
    capture: true,
    install: true,
    install_dir: place[1],
  )
endforeach

install_data('takibi-agent.service', install_dir: 'lib/systemd/system')
install_data('../README.md', '../CONTRIBUTING.md', '../LICENSE', install_dir: share / 'doc/takibi')
install_subdir('../docs', install_dir: share / 'doc/takibi')
