/* Reading goroutines and their labels. */
#include "base/clock.h"
#include "base/text.h"
#include "runtime/go/go.h"
#include "unwind/arch/arch.h"

#define MOST_GOROUTINES (1 << 24)
#define LARGEST_STACK (1024 * TK_MIB)
#define MOST_LABELS 16
#define LONGEST_LABEL 256
#define BUCKET_SLOTS 8
#define FIRST_USED_HASH 5
/* Labels are immutable, and freed only by a whole collection that starts after their last use. */
#define LATEST_LABELS_NS (20 * TK_MS)

/* As in runtime/runtime2.go. */
enum {
	RUNNABLE = 1,
	WAITING = 4,
	PREEMPTED = 9,
	LAST_STATUS = 15,
	BEING_SCANNED = 0x1000,
};

struct tk_span tk_go_list(const struct tk_vm *vm, const struct tk_remote *remote)
{
	const struct tk_go_layout *layout = vm->layout;
	uint64_t slice[3];

	tk_remote_read(remote, vm->bias + layout->list_elf_addr, slice, sizeof(slice));
	return (struct tk_span){ slice[0],
		                     .len = slice[1] <= TK_MIN(slice[2], MOST_GOROUTINES) ? slice[1] : 0 };
}

static uint64_t member(const uint8_t *bytes, uint32_t offset, size_t size)
{
	struct tk_reader all = tk_reader_of(bytes, TK_GOROUTINE_BYTES);
	struct tk_reader r = tk_reader_at(&all, offset);

	return tk_read_uint(&r, size);
}

/* None for the runtime's own workers, which would add a few idle threads to every profile. */
static enum tk_reason reason_for(const char *name)
{
	static const struct {
		const char *part;
		enum tk_reason reason;
	} known[] = {
		{ "Mutex", TK_REASON_LOCK },          { "WaitGroup", TK_REASON_CHILD },
		{ "IO wait", TK_REASON_NETWORK },     { "sleep", TK_REASON_SLEEP },
		{ "(idle)", TK_REASON_NONE },         { "GC sweep wait", TK_REASON_NONE },
		{ "GC scavenge", TK_REASON_NONE },    { "GC worker", TK_REASON_NONE },
		{ "finalizer wait", TK_REASON_NONE }, { "cleanup wait", TK_REASON_NONE },
		{ "GOMAXPROCS", TK_REASON_NONE },     { "GC", TK_REASON_GC },
		{ "garbage", TK_REASON_GC },          { "the world", TK_REASON_GC },
		{ "preempted", TK_REASON_GC },        { "chan ", TK_REASON_IDLE },
		{ "select", TK_REASON_IDLE },         { "sync.Cond", TK_REASON_IDLE },
		{ "semacquire", TK_REASON_IDLE },     { "coroutine", TK_REASON_IDLE },
	};

	for (size_t i = 0; i < TK_COUNT(known); i++) {
		if (strstr(name, known[i].part))
			return known[i].reason;
	}
	return TK_REASON_OTHER;
}

enum tk_goroutine_look tk_go_inspect(const struct tk_vm *vm, struct tk_goroutine *goroutine)
{
	const struct tk_go_layout *layout = vm->layout;
	const struct tk_arch *arch = tk_arch_host();
	const uint8_t *bytes = goroutine->bytes;
	uint64_t status = member(bytes, layout->status, 4) & ~(uint64_t)BEING_SCANNED;
	uint64_t reason = member(bytes, layout->reason, 1);
	uint64_t low = member(bytes, 0, 8);
	uint64_t high = member(bytes, 8, 8);
	uint64_t sp = member(bytes, layout->context, 8);

	if (status != RUNNABLE && status != WAITING && status != PREEMPTED)
		return status <= LAST_STATUS ? TK_GOROUTINE_ELSEWHERE : TK_GOROUTINE_GARBLED;
	if (low > sp || sp >= high || high - low > LARGEST_STACK)
		return TK_GOROUTINE_GARBLED;
	/* The reason is stale unless it waits. */
	const char *name =
		status == WAITING && reason < TK_GO_MOST_REASONS ? layout->reasons[reason] : "";
	goroutine->is_runnable = status != WAITING;
	goroutine->wait = (struct tk_wait){ 0 };
	tk_wait_set(&goroutine->wait, goroutine->is_runnable ? TK_REASON_CPU : reason_for(name), name);
	goroutine->stack_top_mem_addr = high;
	goroutine->regs = (struct tk_regs){ .pc = member(bytes, layout->context + 8, 8) };
	tk_regs_set(&goroutine->regs, arch->sp_reg, sp);
	tk_regs_set(&goroutine->regs, arch->fp_reg, member(bytes, layout->context_bp, 8));
	/* One that was stopped as it began a function has its return address only there. */
	if (tk_arch_has_link(arch))
		tk_regs_set(&goroutine->regs, arch->link_reg, member(bytes, layout->context_bp - 8, 8));
	return goroutine->wait.reason ? TK_GOROUTINE_PARKED : TK_GOROUTINE_ELSEWHERE;
}

/* Its struct has a count of its runs, beside its status, its context and its stack's bounds. The
 * collector changes only the scanning bit, and what follows the labels. */
bool tk_go_is_still(const struct tk_vm *vm, const struct tk_remote *remote,
                    const struct tk_goroutine *goroutine)
{
	const struct tk_go_layout *layout = vm->layout;
	uint8_t now[TK_GOROUTINE_BYTES];
	size_t len = TK_MIN(layout->labels, sizeof(now));

	return tk_remote_read(remote, goroutine->mem_addr, now, len) &&
	       memcmp(now, goroutine->bytes, len) == 0;
}

static bool add_text(const struct tk_remote *remote, const uint64_t text[2],
                     struct tk_buffer *labels)
{
	char bytes[LONGEST_LABEL + 1] = "";

	if (text[1] && !tk_remote_read(remote, text[0], bytes, TK_MIN(text[1], LONGEST_LABEL)))
		return false;
	tk_buffer_add(labels, bytes, strlen(bytes) + 1);
	return true;
}

static bool add_list(const struct tk_remote *remote, uint64_t mem_addr, struct tk_buffer *labels)
{
	uint64_t slice[3];
	uint64_t pairs[MOST_LABELS][2][2];
	bool ok = tk_remote_read(remote, mem_addr, slice, sizeof(slice)) && slice[1] <= slice[2];
	size_t count = TK_MIN(slice[1], MOST_LABELS);

	ok = ok && tk_remote_read(remote, slice[0], pairs, count * sizeof(*pairs));
	for (size_t i = 0; ok && i < count; i++)
		ok = add_text(remote, pairs[i][0], labels) && add_text(remote, pairs[i][1], labels);
	return ok;
}

/* A map of up to 8 labels is one bucket, as in runtime/map.go. */
static bool add_map(const struct tk_remote *remote, uint64_t mem_addr, struct tk_buffer *labels)
{
	uint64_t header[3];
	struct {
		uint8_t hashes[BUCKET_SLOTS];
		uint64_t keys[BUCKET_SLOTS][2];
		uint64_t values[BUCKET_SLOTS][2];
	} bucket;
	bool ok = tk_remote_read(remote, tk_remote_word(remote, mem_addr), header, sizeof(header)) &&
	          header[0] <= BUCKET_SLOTS && !(header[1] >> 8 & UINT8_MAX) &&
	          tk_remote_read(remote, header[2], &bucket, sizeof(bucket));

	for (size_t i = 0; ok && i < BUCKET_SLOTS; i++) {
		if (bucket.hashes[i] >= FIRST_USED_HASH)
			ok = add_text(remote, bucket.keys[i], labels) &&
			     add_text(remote, bucket.values[i], labels);
	}
	return ok;
}

bool tk_go_read_labels(const struct tk_go_layout *layout, const struct tk_remote *remote,
                       uint64_t mem_addr, struct tk_buffer *labels)
{
	return (layout->has_label_list ? add_list : add_map)(remote, mem_addr, labels);
}

void tk_go_add_labels(const struct tk_vm_sample *sample, pid_t pid, struct tk_buffer *labels)
{
	const struct tk_go_layout *layout = sample->vm->layout;
	const struct tk_snapshot *snapshot = sample->snapshot;
	struct tk_remote remote = tk_remote_of(pid);
	size_t len = labels->len;
	uint64_t mem_addr;

	if (!sample->vm->has_labels || !snapshot->goroutine_mem_addr ||
	    !tk_memory_read(&snapshot->stack, snapshot->goroutine_mem_addr + layout->labels, 8,
	                    &mem_addr) ||
	    !mem_addr)
		return;
	if (!tk_go_read_labels(layout, &remote, mem_addr, labels) ||
	    tk_now_ns() - sample->time_ns > LATEST_LABELS_NS) {
		static const char unread[] = "go_labels\0unread";

		labels->len = len;
		tk_buffer_add(labels, unread, sizeof(unread));
	}
}
