core_sources += files(
  'batches.c',
  'http.c',
  'journal.c',
  'otlp.c',
  'progress.c',
  'pusher.c',
  'pyroscope.c',
  'server.c',
  'spool.c',
)
