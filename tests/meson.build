if get_option('fuzz')
  foreach name : ['elf', 'folded', 'hotspot', 'jit', 'perf_data', 'recording', 'ruby', 'script', 'text']
    executable('fuzz-' + name, 'fuzz' / name + '.c', dependencies: core, link_args: '-fsanitize=fuzzer')
  endforeach
  subdir_done()
endif

cmocka = dependency('cmocka')
foreach name : ['base', 'format', 'java', 'record', 'refusal', 'ruby', 'unwind']
  test(name, executable('unit-' + name, 'unit' / name + '.c', dependencies: [core, cmocka]))
endforeach

executable('oracle', 'oracle/oracle.c', dependencies: [core, dependency('libelf')])
