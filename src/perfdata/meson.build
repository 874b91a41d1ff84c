core_sources += files(
  'archive.c',
  'archive_kernel.c',
  'deferred.c',
  'file.c',
  'header.c',
  'import.c',
  'replay.c',
)
