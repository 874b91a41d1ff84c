core_sources = files(
  'base/buffer.c',
  'base/codec_gzip.c',
  'base/codec_xz.c',
  'base/codec_zlib.c',
  'base/codec_zstd.c',
  'base/error.c',
  'base/hash.c',
  'base/map.c',
  'base/reader.c',
  'base/table.c',
  'base/text.c',
  'base/vec.c',
  'profile/diff.c',
  'profile/filter.c',
  'profile/flat.c',
  'profile/merge.c',
  'profile/profile.c',
  'profile/quality.c',
  'profile/ranking.c',
  'profile/schema.c',
  'profile/states.c',
  'profile/tree.c',
  'profile/view.c',
  'format/firefox.c',
  'format/folded.c',
  'format/format.c',
  'format/html.c',
  'format/json.c',
  'format/pprof.c',
  'format/pprof_read.c',
  'format/sources.c',
  'format/speedscope.c',
  'format/svg.c',
  'format/tkb.c',
  'format/tkb_read.c',
  'object/arch/x86_64.c',
  'object/cfi.c',
  'object/cfi_program.c',
  'object/debug_file.c',
  'object/debuginfod.c',
  'object/demangle.c',
  'object/dwarf.c',
  'object/dwarf_image.c',
  'object/elf.c',
  'object/exports.c',
  'object/go.c',
  'object/kallsyms.c',
  'object/module.c',
  'object/plt.c',
  'object/symbolizer.c',
  'object/symbols.c',
  'process/cgroup.c',
  'process/container.c',
  'process/launch.c',
  'process/modules.c',
  'process/procfs.c',
  'process/remote.c',
  'process/root.c',
  'process/scope.c',
  'process/space.c',
  'process/thread.c',
  'unwind/arch/arch.c',
  'unwind/arch/x86_64.c',
  'unwind/arch/x86_64_decode.c',
  'unwind/arch/x86_64_flow.c',
  'unwind/code.c',
  'unwind/expression.c',
  'unwind/recover.c',
  'unwind/sites.c',
  'unwind/step.c',
  'unwind/unwind.c',
  'runtime/follower.c',
  'runtime/hotspot/arch/x86_64.c',
  'runtime/hotspot/arch/x86_64_code.c',
  'runtime/hotspot/blobs.c',
  'runtime/hotspot/hotspot.c',
  'runtime/hotspot/interpreter.c',
  'runtime/hotspot/merge.c',
  'runtime/hotspot/methods.c',
  'runtime/hotspot/objects.c',
  'runtime/hotspot/stubs.c',
  'runtime/hotspot/tables.c',
  'runtime/hotspot/threads.c',
  'runtime/hotspot/vm.c',
  'runtime/jit/jitdump.c',
  'runtime/jit/perf_map.c',
  'runtime/jit/register.c',
  'runtime/ruby/arch/x86_64.c',
  'runtime/ruby/catalogue.c',
  'runtime/ruby/classes.c',
  'runtime/ruby/code.c',
  'runtime/ruby/heap.c',
  'runtime/ruby/layout.c',
  'runtime/ruby/merge.c',
  'runtime/ruby/origin.c',
  'runtime/ruby/probe.c',
  'runtime/ruby/ruby.c',
  'runtime/ruby/threads.c',
  'runtime/ruby/weave.c',
  'runtime/runtime.c',
  'runtime/variables.c',
  'sampler/arch/x86_64.c',
  'sampler/arch/x86_64_tracee.c',
  'sampler/bpf.c',
  'sampler/bpf_ring.c',
  'sampler/counter.c',
  'sampler/event.c',
  'sampler/kernel_names.c',
  'sampler/parked.c',
  'sampler/perf.c',
  'sampler/perf_event.c',
  'sampler/ptrace.c',
  'sampler/refusal.c',
  'sampler/residents.c',
  'sampler/roster.c',
  'sampler/sampler.c',
  'sampler/self.c',
  'sampler/side_events.c',
  'sampler/slots_signal.c',
  'sampler/stack_copy.c',
  'sampler/tracker.c',
  'sampler/usage.c',
  'sampler/waits.c',
  'record/capture.c',
  'record/census.c',
  'record/drain.c',
  'record/jit.c',
  'record/ledger.c',
  'record/locator.c',
  'record/namer.c',
  'record/queue.c',
  'record/recorder.c',
  'record/rename.c',
  'record/stacker.c',
  'record/tasks.c',
  'record/writer.c',
  'report/advice.c',
  'report/listings.c',
  'report/summary.c',
  'report/summary_json.c',
)

cli_sources = files(
  'cli/diff.c',
  'cli/doctor.c',
  'cli/file.c',
  'cli/input.c',
  'cli/inputs.c',
  'cli/java.c',
  'cli/main.c',
  'cli/options.c',
  'cli/outputs.c',
  'cli/progress.c',
  'cli/record.c',
  'cli/report.c',
  'cli/sampling.c',
  'cli/serve.c',
  'cli/sources.c',
  'cli/stat.c',
  'cli/stat_output.c',
  'cli/target.c',
  'cli/top.c',
)

core_sources += custom_target(
  input: '../viewer/flamegraph.js',
  output: 'flamegraph_js.c',
  command: [embed, 'tk_embedded_flamegraph_js', '@INPUT@', '@OUTPUT@'],
)

core_sources += viewer_source

static = get_option('static')

# Each library is optional: the core builds with libc alone.
features = {
  'ZSTD': dependency('libzstd', static: static, required: get_option('zstd')),
  'LIBDEFLATE': cc.find_library(
    'deflate',
    has_headers: 'libdeflate.h',
    required: get_option('libdeflate'),
  ),
  'LZMA': dependency('liblzma', static: static, required: get_option('lzma')),
  'LIBDW': dependency('libdw', static: static, required: get_option('libdw')),
  'LIBIBERTY': cc.find_library(
    'iberty',
    has_headers: 'libiberty/demangle.h',
    required: get_option('libiberty'),
  ),
}

subdir('net')

# It is loaded only when DEBUGINFOD_URLS is set, since it brings thirty libraries along.
if cc.has_header('elfutils/debuginfod.h', required: get_option('debuginfod').disable_auto_if(static))
  features += {'DEBUGINFOD': declare_dependency(dependencies: cc.find_library('dl'))}
endif

libbpf = dependency('libbpf', static: static, version: '>= 1.0', required: get_option('bpf'))
clang = find_program('clang', required: get_option('bpf'))
if libbpf.found() and clang.found() and host_machine.cpu_family() == 'x86_64'
  features += {'BPF': libbpf}
  capture = custom_target(
    input: 'sampler/capture.bpf.c',
    output: 'capture.bpf.o',
    depfile: 'capture.bpf.d',
    command: [
      clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall',
      get_option('werror') ? ['-Werror'] : [],
      '-I' + meson.current_source_dir(),
      '-idirafter', libbpf.get_variable('includedir'),
      '-idirafter', '/usr/include/x86_64-linux-gnu',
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
feature_flags = []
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
