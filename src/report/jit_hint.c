#include "report/jit_hint.h"

#include <fnmatch.h>

#include "base/text.h"
#include "base/util.h"

#define MOST_CALLERS 64

static const struct compiler {
	const char *pattern; /* for a caller's file, or a marker */
	const char *name;
	const char *cure;
} compilers[] = {
	{ "\\[WebAssembly]", "WebAssembly", "Start Node with --perf-basic-prof." },
	{ "*node*", "Node.js", "Start it with --perf-basic-prof --interpreted-frames-native-stack." },
	{ "deno", "Deno", "Start it with --v8-flags=--perf-basic-prof." },
	{ "chrom*", "V8", "Start it with --js-flags=--perf-basic-prof." },
	{ "libj9*", "OpenJ9", "Start it with -Xjit:perfTool." },
	{ "libjvm.so", "Java",
	  "Start it with -XX:+PreserveFramePointer, and run 'jcmd PID Compiler.perfmap' while "
	  "recording." },
	{ "libcoreclr.so", ".NET", "Set DOTNET_PerfMapEnabled=1." },
	{ "mono*", "Mono", "Start it with --jitmap." },
	{ "beam.smp", "Erlang", "Start it with +JPperf true." },
	{ "*luajit*", "LuaJIT", "Build it with -DLUAJIT_USE_PERFTOOLS." },
	{ "*php*", "PHP", "Set opcache.jit_debug=0x10." },
	{ "*julia*", "Julia", "Set ENABLE_JITPROFILING=1." },
	{ "postgres", "PostgreSQL", "Set jit_profiling_support=on." },
	{ "wasmtime", "Wasmtime", "Start it with --profile=perfmap." },
	{ "*ruby*", "Ruby", "Start it with --yjit-perf." },
	{ "libpcre*", "PCRE", "That is a regular expression, which nothing names." },
	{ "*python*", "Python", "Start it with -X perf. For Numba, set NUMBA_ENABLE_PROFILING=1." },
};

static bool is_unnamed_code(const struct tk_function *function)
{
	return function->kind == TK_KIND_JIT && function->flags & TK_FUNCTION_UNNAMED;
}

static const struct compiler *compiler_called(const char *name)
{
	for (size_t i = 0; i < TK_COUNT(compilers); i++) {
		if (fnmatch(compilers[i].pattern, name, 0) == 0)
			return &compilers[i];
	}
	return NULL;
}

/* The nearest of its callers that is known. *file becomes the nearest native one's, unless set. */
static const struct compiler *compiler_of(const struct tk_profile *profile, const uint32_t *frames,
                                          uint32_t stack, const char **file)
{
	const struct compiler *found = NULL;

	for (int i = 0; !found && i < MOST_CALLERS && (stack = profile->stacks.at[stack].caller); i++) {
		uint32_t function = profile->frames.at[frames[profile->stacks.at[stack].location]].function;
		uint32_t kind = profile->functions.at[function].kind;
		const char *name = tk_basename(tk_profile_function_path(profile, function));

		if (kind == TK_KIND_RUNTIME_STATE)
			found = compiler_called(tk_profile_function_name(profile, function));
		if (kind != TK_KIND_NATIVE || !*name)
			continue;
		*file = *file ?: name;
		found = compiler_called(name);
	}
	return found;
}

void tk_add_jit_hint(struct tk_buffer *out, const struct tk_profile *profile)
{
	tk_auto_free uint32_t *frames = tk_profile_location_frames(profile);
	const struct compiler *found = NULL;
	const char *file = NULL;

	for (uint32_t id = 1; frames && !found && id < profile->stacks.len; id++) {
		const struct tk_frame *frame = &profile->frames.at[frames[profile->stacks.at[id].location]];

		if (is_unnamed_code(&profile->functions.at[frame->function]))
			found = compiler_of(profile, frames, id, &file);
	}
	tk_buffer_printf(out, "generated code of %s has no names, and is shown as [jit]\n%s",
	                 found ? found->name : file ?: "an unknown runtime",
	                 found ? found->cure : "Have it write a perf map or a jitdump file.");
}
