viewer = files('style.css', 'page.html')
foreach name : [
  'dom', 'profile', 'palette', 'state', 'tree', 'model', 'flame', 'activity', 'overview', 'filters',
  'flame_view', 'functions_view', 'source_view', 'timeline_view', 'heat_view', 'quality_view', 'main',
]
  viewer += files(name + '.js')
endforeach
viewer_source = custom_target(
  input: custom_target(input: viewer, output: 'viewer.html', command: [bundle, '@OUTPUT@', '@INPUT@']),
  output: 'viewer.c',
  command: [embed, 'tk_embedded_viewer', '@INPUT@', '@OUTPUT@'],
)

history = files('style.css', 'history.html', 'dom.js', 'history_chart.js', 'history.js')
history_source = custom_target(
  input: custom_target(input: history, output: 'history.html', command: [bundle, '@OUTPUT@', '@INPUT@']),
  output: 'history.c',
  command: [embed, 'tk_embedded_history', '@INPUT@', '@OUTPUT@'],
)
