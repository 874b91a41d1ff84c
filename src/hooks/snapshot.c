#include "hooks/snapshot.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/hash.h"
#include "event/stack_top.h"
#include "hooks/arch/arch.h"
#include "process/own_memory.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"

#define PAGE_BYTES 4096
#define MOST_STACK_BYTES TK_MIB
#define SPACES 16
#define LARGE_BYTES TK_MIB
#define MOST_WAITS 256

/* For a thread that copies a runtime's frames. */
static struct space {
	atomic_bool is_taken;
	void *bytes;
} spaces[SPACES];

/* The part of the thread's own stack that is known to be there. */
static __thread uint64_t known_top, known_bottom;

static size_t read_through_proc(uint64_t mem_addr, void *bytes, size_t len)
{
	long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
	long got = fd < 0 ? 0 : syscall(SYS_pread64, fd, bytes, len, mem_addr);

	if (fd >= 0)
		syscall(SYS_close, fd);
	return (size_t)TK_MAX(got, 0);
}

size_t tk_hook_read(uint64_t mem_addr, void *bytes, size_t len)
{
	if (tk_own_memory_is_open())
		return tk_own_memory_read(mem_addr, bytes, len);
	long got = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &(struct iovec){ bytes, len }, 1,
	                   &(struct iovec){ tk_map_pointer(mem_addr), len }, 1, 0);

	if (got < 0 && (errno == EPERM || errno == ENOSYS))
		return read_through_proc(mem_addr, bytes, len);
	return (size_t)TK_MAX(got, 0);
}

static size_t read_own(__attribute__((unused)) const struct tk_remote *remote, uint64_t mem_addr,
                       uint8_t *bytes, size_t len)
{
	return tk_hook_read(mem_addr, bytes, len);
}

/* The kernel reads the set of signals before it looks at the first argument. No sandbox forbids it.
 */
static bool is_readable(uint64_t mem_addr)
{
	return syscall(SYS_rt_sigprocmask, -1, mem_addr, NULL, sizeof(uint64_t)) != 0 &&
	       errno == EINVAL;
}

/* 0 unless sp is on the thread's own stack. That has a guard below it, which lies between it and
 * any coroutine's. The first thread's has the random bytes of its auxiliary vector near its top. */
static uint64_t own_stack_top(uint64_t sp)
{
	if (!known_top) {
		uint64_t first = getauxval(AT_RANDOM) & ~UINT64_C(15);

		known_bottom = known_top =
			tk_usual_stack_top(sp, (uintptr_t)__builtin_thread_pointer(), first - sizeof(uint64_t));
	}
	if (!tk_is_top_for(known_top, sp))
		return 0;
	for (uint64_t page = sp & -(uint64_t)PAGE_BYTES; page < known_bottom; page += PAGE_BYTES) {
		if (!is_readable(page))
			return 0;
	}
	known_bottom = TK_MIN(known_bottom, sp & -(uint64_t)PAGE_BYTES);
	return known_top;
}

static struct space *take_space(void)
{
	for (struct space *space = spaces; space < spaces + SPACES; space++) {
		if (atomic_exchange(&space->is_taken, true))
			continue;
		if (space->bytes ||
		    (space->bytes = tk_hook_map(TK_MAX(tk_ruby_copy_space(), tk_python_copy_space()))))
			return space;
		space->is_taken = false;
		break;
	}
	return NULL;
}

static void give_back(struct space **space)
{
	if (*space)
		(*space)->is_taken = false;
}

static uint64_t plan_span(struct tk_ring_sample *sample, size_t index, uint64_t start, uint64_t top)
{
	uint64_t len = top ? top - start : TK_MOST_BYTES_WITHOUT_TOP;

	sample->spans[index].mem_addr = start;
	sample->is_cut |= len > MOST_STACK_BYTES;
	return sample->spans[index].len = TK_MIN(len, MOST_STACK_BYTES) & -sizeof(uint64_t);
}

static void copy_spans(struct tk_ring_sample *sample, uint8_t *to, uint64_t own_top)
{
	for (size_t i = 0; i < TK_COUNT(sample->spans) && sample->spans[i].len; i++) {
		uint64_t start = sample->spans[i].mem_addr;
		uint64_t wanted = sample->spans[i].len;

		if (start + wanted <= own_top) {
			tk_hook_copy_stack(to, start, wanted);
		} else {
			sample->spans[i].len = tk_hook_read(start, to, wanted);
			sample->is_cut |= sample->spans[i].len == TK_MOST_BYTES_WITHOUT_TOP;
		}
		to += sample->spans[i].len;
	}
}

/* A large block often sets off Ruby's collector, after which a name that takibi has not read before
 * cannot be proved. So the first from each stack waits for that. */
static bool is_first_from(struct tk_span managed)
{
	static atomic_bool has_waited[MOST_WAITS];
	const struct tk_vm_thread *thread = (const void *)managed.bytes;
	const struct tk_vm_frame *frames = (const void *)(thread + 1);
	uint64_t hash = 0;

	for (size_t i = 0; i < thread->frame_count; i++)
		hash = tk_hash_u64(hash ^ frames[i].pc);
	return !atomic_exchange(&has_waited[hash % MOST_WAITS], true);
}

size_t tk_send_snapshot(struct tk_alloc_ring *ring, struct tk_ring_sample *sample,
                        const struct tk_hook_allocation *allocation)
{
	tk_auto(give_back) struct space *space =
		ring->recipe_state == TK_RING_RECIPE_READY ? take_space() : NULL;
	bool is_ruby = ring->recipe.runtime == TK_RECIPE_OF_RUBY;
	uint64_t sp = sample->regs[TK_HOOK_SP];
	uint64_t own_top = own_stack_top(sp);
	struct tk_stack_plan plan = { own_top };
	struct tk_span managed = { 0 };
	char class_name[TK_RING_CLASS_SIZE];
	uint64_t position;

	if (space) {
		managed = (is_ruby ? tk_ruby_copy_frames : tk_python_copy_frames)(
			space->bytes, &ring->recipe, &(struct tk_remote){ read_own },
			(struct tk_copy_request){ .own_sp = sp,
		                              .thread_pointer = (uintptr_t)__builtin_thread_pointer() });
		plan = tk_vm_plan_stack((const void *)managed.bytes, sp, own_top);
	}
	if (allocation->name_class) {
		allocation->name_class(allocation, memset(class_name, 0, sizeof(class_name)));
		sample->class_size = (uint32_t)(strlen(class_name) + sizeof(uint64_t)) & -sizeof(uint64_t);
	}
	sample->managed_len = (uint32_t)managed.len;
	size_t size = sizeof(*sample) + sample->class_size + managed.len +
	              plan_span(sample, 0, sp, plan.top) +
	              (plan.again ? plan_span(sample, 1, plan.again, plan.end) : 0);
	struct tk_ring_record *record = tk_ring_reserve(ring, TK_RING_SAMPLE, size, &position);
	if (!record)
		return 0;
	uint8_t *to = (uint8_t *)record + sizeof(*sample);
	memcpy(to, class_name, sample->class_size);
	if (managed.len)
		memcpy(to + sample->class_size, managed.bytes, managed.len);
	copy_spans(sample, to + sample->class_size + managed.len, own_top);
	memcpy(record + 1, &sample->record + 1, sizeof(*sample) - sizeof(*record));
	tk_ring_commit(record, position);
	if (sample->size >= LARGE_BYTES && managed.len && is_ruby && is_first_from(managed))
		tk_ring_drain();
	return size;
}
