core_sources += files(
  'session.c',
)
