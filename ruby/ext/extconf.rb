# frozen_string_literal: true

# Builds takibi's core, with no library but libc, and the extension over it.
# `--with-core=ARCHIVE` takes a core that is built already.

require "etc"
require "fileutils"
require "mkmf"

ROOT = File.expand_path("../..", __dir__)
# The gem brings its own gzip, and needs no BPF program, server, second API or library to load.
LEFT_OUT = %r{\A(cli|net)/|\.bpf\.c\z|codec_deflate|library/library|hooks/(exec|preload|jvm|python)}

abort "takibi works on Linux only" unless RUBY_PLATFORM.include?("linux")

def tool(name, *words) = system("sh", File.join(ROOT, "tools", name), *words, exception: true)

def embed_viewer
  folder = File.join(ROOT, "viewer/html")
  parts = File.read("#{folder}/parts.txt").split.map { |name| "#{folder}/#{name}" }
  tool("bundle", "core/viewer.html", *parts)
  tool("embed", "tk_embedded_viewer", "core/viewer.html", "core/viewer.c")
  tool("embed", "tk_embedded_flamegraph_js", "#{ROOT}/viewer/flamegraph.js", "core/script.c")
end

# mkmf names an object by its source's base name, and some of the core's are alike.
def gather_core
  FileUtils.mkdir_p("core")
  Dir["**/*.c", base: "#{ROOT}/src"].grep_v(LEFT_OUT).each do |path|
    File.write("core/#{path.tr("/", "-")}", "#include \"#{path}\"\n")
  end
  embed_viewer
  Dir["core/*.c"]
end

# rubocop:disable Style/GlobalVars
have_func("rb_class_attached_object", "ruby.h")
have_func("rb_internal_thread_add_event_hook", "ruby/thread.h")
have_func("rb_internal_thread_specific_key_create", "ruby/thread.h")
have_func("rb_postponed_job_preregister", "ruby/debug.h")
have_func("rb_profile_thread_frames", "ruby/debug.h")

$srcs = Dir["*.c", base: __dir__]
if (core = with_config("core"))
  $LOCAL_LIBS << " #{core}"
else
  $srcs += gather_core
  $VPATH << "core"
end
$INCFLAGS << " -I$(srcdir)/../../src"
$CFLAGS << " -std=gnu11 -O2 -g0 -D_GNU_SOURCE -fno-strict-aliasing -fvisibility=hidden"
$CFLAGS << " -fsigned-char -ffunction-sections -fdata-sections"
$CFLAGS << %( -DTK_VERSION='"#{File.read("#{ROOT}/VERSION").strip}"')
$warnflags = "-Wall"
# It stays loaded, since its signal handler stays installed.
$DLDFLAGS << " -Wl,--gc-sections -Wl,-z,nodelete"
$libs << " -lpthread -lm"
# rubocop:enable Style/GlobalVars

create_makefile("takibi/takibi")
File.write("Makefile", "MAKEFLAGS += -j#{Etc.nprocessors}\n", mode: "a")
