core_sources += files(
  'html.c',
  'palette.c',
  'picture.c',
  'svg.c',
)
