# The gem has these as a part of the core.
hook_sources = files(
  'addresses.c',
  'allocators.c',
  'patch.c',
  'ring.c',
  'sample.c',
  'snapshot.c',
  'symbols.c',
)
ruby_hook_sources = files('ruby.c', 'ruby_owner.c')

# One file serves every program, whatever its libc: so it names none, and has no sanitizer.
hook_libraries = {
  'preload': [
    files('exec.c', 'preload.c', 'python.c') + ruby_hook_sources,
    ['-DTK_IS_PRELOADED=1', '-ftls-model=initial-exec'],
  ],
  'jvm_agent': [files('jvm.c'), []],
}
embedded_hooks = []
foreach name, parts : hook_libraries
  library = shared_module(
    name,
    parts[0],
    hook_sources,
    '../process/own_memory_signal.c',
    '../process/remote.c',
    '../runtime/python/follower_signal.c',
    '../runtime/ruby/follower_signal.c',
    '../runtime/ruby/live_reads_signal.c',
    include_directories: '..',
    gnu_symbol_visibility: 'hidden',
    c_args: parts[1] + [
      '-O2', '-g0', '-fno-sanitize=all', '-U_FORTIFY_SOURCE', '-fno-stack-protector', '-fno-plt',
      '-fasynchronous-unwind-tables', '-ffunction-sections', '-fdata-sections',
      # Those of libgcc would bring a constructor, which needs glibc.
      host_machine.cpu_family() == 'aarch64' ? '-mno-outline-atomics' : [],
    ],
    link_args: [
      '-nostdlib', '-fno-sanitize=all', '-Wl,--gc-sections', '-Wl,-z,now', '-Wl,-z,nodelete',
    ],
    override_options: ['b_sanitize=none', 'b_lto=false', 'b_coverage=false'],
  )
  embedded_hooks += custom_target(
    input: library,
    output: name + '_bytes.c',
    command: [embed, 'tk_embedded_' + name, '@INPUT@', '@OUTPUT@'],
  )
endforeach
