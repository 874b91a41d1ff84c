core_sources += files(
  'read.c',
  'roller.c',
  'store.c',
)
