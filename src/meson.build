core_sources = []
subdir('base')
subdir('profile')
subdir('object')
subdir('process')
subdir('unwind')
subdir('event')
subdir('runtime')
subdir('source')
subdir('format')
subdir('record')
subdir('perfdata')
subdir('store')
subdir('report')
subdir('draw')
subdir('standins')
subdir('stat')
subdir('net')
subdir('library')
subdir('cli')

core_sources += custom_target(
  input: '../viewer/flamegraph.js',
  output: 'flamegraph_js.c',
  command: [embed, 'tk_embedded_flamegraph_js', '@INPUT@', '@OUTPUT@'],
)

subdir('hooks')
core_sources += [viewer_source, hook_sources, ruby_hook_sources]
cli_sources += [history_source, embedded_hooks]

static = get_option('static')

# Each library is optional: the core builds with libc alone.
features = {
  'ZSTD': dependency('libzstd', static: static, required: get_option('zstd')),
  'LIBDEFLATE': cc.find_library(
    'deflate',
    has_headers: 'libdeflate.h',
    required: get_option('libdeflate'),
  ),
  'ZLIB': dependency('zlib', static: static, required: get_option('libdeflate')),
  'LZMA': dependency('liblzma', static: static, required: get_option('lzma')),
  'JSON': dependency('json-c', static: static, required: get_option('json')),
  'LIBDW': dependency('libdw', static: static, required: get_option('libdw')),
  'LIBIBERTY': cc.find_library(
    'iberty',
    has_headers: 'libiberty/demangle.h',
    required: get_option('libiberty'),
  ),
}

# These are loaded only when they are needed: see base/loader.h. libcurl and libdebuginfod bring
# thirty libraries along, and the other two take 5 MB.
loader = declare_dependency(dependencies: cc.find_library('dl'))
capstone = dependency('capstone', static: static, required: get_option('capstone'))
features += {
  'CAPSTONE': capstone.found() and not static ? declare_dependency(
    dependencies: [loader, capstone.partial_dependency(compile_args: true, includes: true)],
  ) : capstone,
}
foreach name, library : {
  'MICROHTTPD': ['microhttpd.h', 'MHD_run_wait', 'http'],
  'CURL': ['curl/curl.h', 'curl_easy_init', 'curl'],
  'DEBUGINFOD': ['elfutils/debuginfod.h', 'debuginfod_begin', 'debuginfod'],
}
  wanted = get_option(library[2]).disable_auto_if(static)
  if cc.has_header_symbol(library[0], library[1], required: wanted)
    features += {name: loader}
  endif
endforeach

libbpf = dependency('libbpf', static: static, version: '>= 1.0', required: get_option('bpf'))
clang = find_program('clang', required: get_option('bpf'))
cpu = host_machine.cpu_family()
if libbpf.found() and clang.found() and import('fs').exists('source/arch' / cpu + '.bpf.h')
  features += {'BPF': libbpf}
  capture = custom_target(
    input: 'source/bpf/capture.bpf.c',
    output: 'capture.bpf.o',
    depfile: 'capture.bpf.d',
    command: [
      clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall',
      get_option('werror') ? ['-Werror'] : [],
      '-I' + meson.current_source_dir(),
      '-idirafter', libbpf.get_variable('includedir'),
      '-isystem', meson.get_external_property('sys_root', '') + '/usr/include/@0@-linux-gnu'.format(cpu),
      '-DTK_BPF_FOR_' + cpu,
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  core_sources += custom_target(
    input: capture,
    output: 'capture_bpf.c',
    command: [embed, 'tk_embedded_capture_bpf', '@INPUT@', '@OUTPUT@'],
  )
endif

libraries = [dependency('threads'), cc.find_library('m')]
feature_flags = static ? ['-DTK_IS_STATIC=1'] : []
foreach name, library : features
  summary(name.to_lower(), library.found(), bool_yn: true, section: 'Features')
  if library.found()
    libraries += library
    feature_flags += '-DTK_HAVE_@0@=1'.format(name)
  endif
endforeach

core = declare_dependency(
  link_with: static_library(
    'core',
    core_sources,
    c_args: feature_flags,
    dependencies: libraries,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: '.',
  dependencies: libraries,
)
