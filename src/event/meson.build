core_sources += files(
  'event.c',
  'wait.c',
)
