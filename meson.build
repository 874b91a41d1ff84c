project(
  'takibi',
  'c',
  version: files('VERSION'),
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTK_VERSION="@0@"'.format(meson.project_version()),
  # TK_VEC looks at the same bytes with and without their type.
  '-fno-strict-aliasing',
  '-fsigned-char',
  '-Wshadow',
  '-Wvla',
  '-Wformat-security',
  '-Wmissing-prototypes',
  '-Wno-missing-field-initializers',
  language: 'c',
)

if get_option('static')
  add_project_arguments('-DTK_STATIC=1', language: 'c')
endif

embed = find_program('tools/embed')
bundle = find_program('tools/bundle')
subdir('viewer/html')
subdir('src')

with_commands = {
  'link_with': static_library('cli', cli_sources, dependencies: core),
  'dependencies': core,
  'link_args': get_option('static') ? ['-static'] : [],
}
executable('takibi', 'src/cli/main.c', install: true, kwargs: with_commands)

# It stays loaded, since its signal handler stays installed.
if not get_option('static') and not get_option('fuzz')
  shared_library(
    'takibi',
    'src/library/library.c',
    'src/library/library_threads.c',
    dependencies: [core, cc.find_library('dl')],
    include_directories: 'include',
    gnu_symbol_visibility: 'hidden',
    link_args: ['-Wl,-z,nodelete', '-Wl,--exclude-libs,ALL'],
    soversion: 0,
    install: true,
  )
  install_headers('include/takibi.h')
  import('pkgconfig').generate(
    name: 'takibi',
    description: 'A sampling profiler for the calling program',
    libraries: ['-L${libdir}', '-ltakibi'],
  )
endif

if not get_option('fuzz')
  subdir('dist')
endif

if get_option('tests') or get_option('fuzz')
  subdir('tests')
endif
