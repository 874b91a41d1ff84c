project(
  'takibi',
  'c',
  version: '0.1.0-dev',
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
subdir('src')

takibi = executable('takibi', cli_sources, dependencies: core, link_args: get_option('static') ? ['-static'] : [], install: true)

if get_option('tests') or get_option('fuzz')
  subdir('tests')
endif
