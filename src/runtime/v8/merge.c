/* From a sample of a process with V8 to its whole stack. */
#include "runtime/v8/frames.h"
#include "runtime/v8/v8.h"

/* A script can be of any size, so this many bytes count as one entry. */
#define ENTRY_SIZE 512
#define MOST_THREADS 10000
#define MOST_ISOLATES 1000
#define FRAMES_TO_JUDGE 500

static const char misfit_warning[] =
	"most JavaScript frames could not be read: this V8's heap is not as takibi knows it\n"
	"To name them all the same, start Node with --perf-basic-prof.";

void *tk_v8_open(const struct tk_vm *vm, const struct tk_remote *remote,
                 __attribute__((unused)) struct tk_map *cache)
{
	static const struct tk_routine labels[TK_V8_LABEL_COUNT] = {
		[TK_V8_UNKNOWN] = { "[unknown JavaScript function]", .kind = TK_KIND_JAVASCRIPT,
		                    .flags = TK_FUNCTION_UNNAMED },
		[TK_V8_STUB] = { "[V8 stub]", .kind = TK_KIND_JIT, .flags = TK_FUNCTION_PLUMBING },
		[TK_V8_REGEXP] = { "[regular expression]", .kind = TK_KIND_RUNTIME_STATE },
		[TK_V8_WASM] = { "[WebAssembly]", .kind = TK_KIND_RUNTIME_STATE },
		[TK_V8_GC] = { "[garbage collection]", .kind = TK_KIND_RUNTIME_STATE },
	};
	const struct tk_v8_layout *layout = vm->layout;
	struct tk_v8 *v8 = calloc(1, sizeof(*v8));

	if (!v8)
		return NULL;
	memcpy(v8->labels, labels, sizeof(labels));
	v8->guide = (struct tk_guide){ .leave_generated_code = tk_v8_leave, .module = vm->module };
	v8->functions.heap = (struct tk_v8_heap){ layout->at, *remote };
	v8->codes.layout = layout;
	return v8;
}

static void sweep(struct tk_v8 *v8, const struct tk_aging *aging)
{
	size_t size =
		tk_v8_codes_sweep(&v8->codes, aging) + tk_v8_bytecodes_sweep(&v8->bytecodes, aging);

	v8->functions.size = size + tk_v8_functions_sweep(&v8->functions, aging);
}

static void forget_all(struct tk_v8 *v8)
{
	sweep(v8, TK_AGING_END);
	tk_map_clear(&v8->threads);
	tk_v8_isolates_clear(&v8->functions.isolates);
}

void tk_v8_close(void *state)
{
	struct tk_v8 *v8 = state;

	forget_all(v8);
	tk_v8_functions_clear(&v8->functions);
	tk_map_clear(&v8->builtin_sites);
	tk_table_clear(&v8->builtin_rules);
	tk_vec_clear(&v8->steps);
	free(v8);
}

static bool is_collector(const struct tk_v8 *v8, const struct tk_site *site)
{
	const struct tk_v8_layout *layout = v8->codes.layout;

	for (size_t i = 0; site->module == v8->guide.module && i < layout->collector_count; i++) {
		if (layout->collector_elf_addrs[i] == site->next_elf_addr - site->function_offset)
			return true;
	}
	return false;
}

/* A marker comes once for a run of its frames. */
static bool add_frame(struct tk_merged *merged, struct tk_merged_frame frame,
                      const struct tk_routine **marker)
{
	bool is_marker = frame.routine && frame.routine->kind == TK_KIND_RUNTIME_STATE;

	if (is_marker && frame.routine == *marker)
		return true;
	if (frame.routine && frame.routine->kind != TK_KIND_JIT)
		*marker = is_marker ? frame.routine : NULL;
	return tk_vec_push(&merged->frames, frame);
}

static bool merge(struct tk_v8 *v8, const struct tk_unwinder *unwinder, struct tk_merged *merged)
{
	const struct tk_routine *marker = NULL;
	size_t step = v8->steps.len;
	bool ok = !v8->has_failed;

	for (size_t i = unwinder->frames.len; ok && i--;) {
		const struct tk_unwound *unwound = &unwinder->frames.at[i];
		struct tk_merged_frame native = { .site = unwound->site,
			                              .mem_addr = unwound->mem_addr - (i > 0) };

		if (is_collector(v8, &unwinder->sites.list.at[native.site]))
			ok = add_frame(merged, (struct tk_merged_frame){ &v8->labels[TK_V8_GC] }, &marker);
		if (!step || v8->steps.at[step - 1].index != i)
			ok = ok && add_frame(merged, native, &marker);
		for (; ok && step && v8->steps.at[step - 1].index == i; step--) {
			struct tk_merged_frame own = v8->steps.at[step - 1].frame;

			ok = add_frame(merged, own.routine ? own : native, &marker);
		}
	}
	return ok;
}

bool tk_v8_unwind(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged)
{
	struct tk_v8 *v8 = state;
	uint64_t unnamed_before = v8->unnamed_count;
	struct tk_v8_functions *functions = &v8->functions;

	if (functions->isolates.all.len > MOST_ISOLATES)
		forget_all(v8);
	if (v8->threads.len > MOST_THREADS)
		tk_map_clear(&v8->threads);
	if (tk_aging_begin_sweep(&functions->aging, sample->time_ns, functions->size / ENTRY_SIZE)) {
		sweep(v8, &functions->aging);
		tk_aging_end_sweep(&functions->aging, functions->size / ENTRY_SIZE);
	}
	v8->sample = sample;
	v8->steps.len = 0;
	v8->running = (struct tk_generated_code){ 0 };
	/* Each sample of its thread narrows down when an isolate has collected. */
	v8->isolate = tk_map_get_pointer(&v8->threads, (uint64_t)sample->tid);
	if (v8->isolate)
		tk_v8_isolate_catch_up(v8->isolate, &v8->functions.heap, sample->time_ns);
	merged->stop = tk_unwind(sample->unwinder, sample->space, sample->snapshot, &v8->guide);
	if (v8->isolate)
		tk_map_put_pointer(&v8->threads, (uint64_t)sample->tid, v8->isolate);
	if (v8->unnamed_count > unnamed_before && v8->isolate && v8->isolate->is_gone)
		merged->stop = TK_STOP_EXITED;
	else if (v8->unnamed_count > unnamed_before &&
	         v8->unnamed_count > FRAMES_TO_JUDGE + 4 * v8->named_count &&
	         tk_remote_word(&v8->functions.heap.remote, sample->snapshot->regs.pc))
		merged->warning = misfit_warning;
	merged->running = v8->running;
	return merge(v8, sample->unwinder, merged);
}
