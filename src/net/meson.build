core_sources += files(
  'http.c',
  'journal.c',
  'otlp.c',
  'pusher.c',
  'pyroscope.c',
  'server.c',
  'shipment.c',
  'spool.c',
)
core_sources += files('../format/wire.c', '../record/archive.c')
core_sources += files('../record/folder.c', '../record/roller.c', '../record/services.c', '../record/turn.c')

http = get_option('http').disable_auto_if(static)
features += {
  'MICROHTTPD': dependency('libmicrohttpd', version: '>= 0.9.73', required: http),
  'JSON': dependency('json-c', required: http),
}

# It is loaded only to push, since it brings thirty libraries along.
if cc.has_header('curl/curl.h', required: get_option('curl').disable_auto_if(static))
  features += {'CURL': declare_dependency(dependencies: cc.find_library('dl'))}
endif

cli_sources += history_source
cli_sources += files(
  '../cli/agent.c',
  '../cli/agent_metrics.c',
  '../cli/folder_chart.c',
  '../cli/folder_input.c',
  '../cli/folder_page.c',
  '../cli/push.c',
  '../cli/push_options.c',
  '../cli/times.c',
)
