if get_option('fuzz')
  foreach name : ['counted', 'elf', 'folded', 'go', 'heap', 'hotspot', 'jfr', 'jit', 'json', 'perf_data', 'python', 'recording', 'ruby', 'script', 'text', 'v8']
    executable('fuzz-' + name, 'fuzz' / name + '.c', dependencies: core, link_args: '-fsanitize=fuzzer')
  endforeach
  subdir_done()
endif

cmocka = dependency('cmocka')
foreach name : ['aarch64', 'base', 'capture', 'format', 'heap', 'java', 'record', 'permissions', 'profile', 'ruby', 'unwind', 'v8']
  test(name, executable('unit-' + name, 'unit' / name + '.c', dependencies: [core, cmocka]))
endforeach

executable('oracle', 'oracle/oracle.c', dependencies: [core, dependency('libelf')])

# With no library, as the gem builds it. Each Ruby's extension is linked to this one.
static_library('plain-core', core_sources, include_directories: '../src', dependencies: dependency('threads'), gnu_symbol_visibility: 'hidden')
