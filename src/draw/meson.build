core_sources += files(
  'html.c',
  'markdown.c',
  'page_code.c',
  'page_samples.c',
  'palette.c',
  'picture.c',
  'svg.c',
)
