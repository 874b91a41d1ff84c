core_sources += files(
  'advice.c',
  'changes.c',
  'growth.c',
  'jit_hint.c',
  'listings.c',
  'locks.c',
  'memory.c',
  'places.c',
  'sources.c',
  'summary.c',
  'summary_json.c',
  'waits.c',
)
