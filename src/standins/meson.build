core_sources += files(
  'collapse.c',
  'collapse_worker.c',
  'expand.c',
  'flame.c',
  'flame_boxes.c',
  'lookup.c',
  'palette.c',
  'sorted_lines.c',
)
