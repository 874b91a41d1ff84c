core_sources += files(
  'html.c',
  'markdown.c',
  'palette.c',
  'picture.c',
  'svg.c',
)
