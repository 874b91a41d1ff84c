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
