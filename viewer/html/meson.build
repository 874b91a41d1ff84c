# The gem's build reads this list too.
viewer = files(import('fs').read('parts.txt').split())
viewer_source = custom_target(
  input: custom_target(input: viewer, output: 'viewer.html', command: [bundle, '@OUTPUT@', '@INPUT@']),
  output: 'viewer.c',
  command: [embed, 'tk_embedded_viewer', '@INPUT@', '@OUTPUT@'],
)

history = files('style.css', 'history.html', 'dom.js', 'url.js', 'history_chart.js', 'history.js')
history_source = custom_target(
  input: custom_target(input: history, output: 'history.html', command: [bundle, '@OUTPUT@', '@INPUT@']),
  output: 'history.c',
  command: [embed, 'tk_embedded_history', '@INPUT@', '@OUTPUT@'],
)
