core_sources += files(
  'meter.c',
  'usage.c',
)
