core_sources += files('server.c')
core_sources += files('../record/folder.c', '../record/roller.c', '../record/services.c', '../record/turn.c')

http = get_option('http').disable_auto_if(static)
features += {
  'MICROHTTPD': dependency('libmicrohttpd', version: '>= 0.9.73', required: http),
  'JSON': dependency('json-c', required: http),
}
