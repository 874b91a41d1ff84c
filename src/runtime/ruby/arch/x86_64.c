#include "unwind/arch/x86_64.h"
#include "runtime/ruby/arch/arch.h"

#define MAX_INSTRUCTIONS 48
#define WORD 8

/* Enough of a CPU for a getter. Registers go by their numbers in instructions. */
struct machine {
	const struct tk_remote *remote;
	uint64_t pc;
	uint64_t return_mem_addr; /* of the one call that may be open */
	uint64_t regs[16];
	struct tk_getter *getter;
	enum tk_getter_result result;
	bool has_stopped;
};

static void stop(struct machine *m, enum tk_getter_result result)
{
	m->result = result;
	m->has_stopped = true;
}

static bool skips(struct tk_reader *r, const char *bytes, size_t operand_len)
{
	size_t len = strlen(bytes);

	if (tk_reader_left(r) < len + operand_len || memcmp(r->data + r->pos, bytes, len) != 0)
		return false;
	tk_reader_skip(r, len + operand_len);
	return true;
}

/* The making and unmaking of a frame, a test for null that is not taken, and a mask. */
static bool skips_the_irrelevant(struct tk_reader *r)
{
	return skips(r, "\xf3\x0f\x1e\xfa", 0) || skips(r, "\x55", 0) || skips(r, "\x5d", 0) ||
	       skips(r, "\x48\x89\xe5", 0) || skips(r, "\x48\x83\xec", 1) ||
	       skips(r, "\x48\x83\xc4", 1) || skips(r, "\x48\x85", 1) || skips(r, "\x74", 1) ||
	       skips(r, "\x0f\x84", 4) || skips(r, "\x83\xe0\x01", 0) || skips(r, "\x24\x01", 0) ||
	       skips(r, "\x31\xc0", 0) || skips(r, "\x0f\xb6\xc0", 0) || skips(r, "\x0f\xb7\xc0", 0);
}

/* For the forms without an index: disp(%reg) and disp(%rip). */
static bool read_address(struct machine *m, struct tk_reader *r, uint8_t rex, unsigned *reg,
                         uint64_t *mem_addr)
{
	uint8_t modrm = tk_read_u8(r);
	unsigned mode = modrm >> 6;
	unsigned base = modrm & 7;
	bool is_relative = mode == 0 && base == 5;

	if (mode == 3 || base == 4)
		return false;
	*reg = (modrm >> 3 & 7) | (rex & 4) << 1;
	*mem_addr = (uint64_t)(mode == 2 || is_relative ? tk_read_int(r, 4)
	                       : mode == 1              ? tk_read_int(r, 1)
	                                                : 0);
	*mem_addr += is_relative ? m->pc + r->pos : m->regs[base | (rex & 1) << 3];
	return !r->bad;
}

static void run_load(struct machine *m, struct tk_reader *r)
{
	uint8_t rex = (r->data[0] & 0xf0) == 0x40 ? tk_read_u8(r) : 0;
	bool is_lea = skips(r, "\x8d", 0);
	uint64_t mem_addr;
	unsigned reg;

	if (!(is_lea || skips(r, "\x8b", 0) || skips(r, "\x0f\xb6", 0) || skips(r, "\x0f\xb7", 0)) ||
	    !read_address(m, r, rex, &reg, &mem_addr))
		stop(m, TK_GETTER_OBSCURE);
	else if (is_lea)
		m->regs[reg] = mem_addr;
	else if (tk_remote_read(m->remote, mem_addr, &m->regs[reg], WORD))
		*m->getter = (struct tk_getter){ mem_addr };
	else
		stop(m, TK_GETTER_TOO_EARLY);
}

/* A call or a jump, straight or through the GOT. */
static bool run_branch(struct machine *m, struct tk_reader *r)
{
	bool is_call = skips(r, "\xe8", 0) || skips(r, "\x67\xe8", 0) || skips(r, "\xff\x15", 0);

	if (!is_call && !skips(r, "\xe9", 0) && !skips(r, "\xff\x25", 0))
		return false;
	bool is_indirect = r->data[0] == 0xff;
	uint64_t target = (uint64_t)tk_read_int(r, 4);
	uint64_t next = m->pc + r->pos;

	if (is_call && m->return_mem_addr)
		stop(m, TK_GETTER_OBSCURE);
	if (is_call)
		m->return_mem_addr = next;
	m->pc = is_indirect ? tk_remote_word(m->remote, next + target) : next + target;
	return true;
}

static void run_instruction(struct machine *m)
{
	uint8_t bytes[16];
	struct tk_reader r = tk_reader_of(bytes, sizeof(bytes));

	if (!tk_remote_read(m->remote, m->pc, bytes, sizeof(bytes))) {
		stop(m, TK_GETTER_TOO_EARLY);
	} else if (skips(&r, "\xc3", 0)) {
		m->pc = m->return_mem_addr;
		m->return_mem_addr = 0;
		if (!m->pc)
			stop(m, m->getter->mem_addr ? TK_GETTER_FOUND : TK_GETTER_OBSCURE);
	} else if (!run_branch(m, &r)) {
		if (skips(&r, "\xc0\xe8", 0) || skips(&r, "\xc1\xe8", 0) || skips(&r, "\x66\xc1\xe8", 0))
			m->getter->shift = tk_read_u8(&r) % 32;
		else if (!skips_the_irrelevant(&r))
			run_load(m, &r);
		m->pc += r.pos;
	}
}

enum tk_getter_result tk_ruby_read_getter(const struct tk_remote *remote, uint64_t mem_addr,
                                          struct tk_getter *getter)
{
	struct machine m = { remote, mem_addr, .getter = getter, .result = TK_GETTER_OBSCURE };

	*getter = (struct tk_getter){ 0 };
	for (int i = 0; i < MAX_INSTRUCTIONS && !m.has_stopped; i++)
		run_instruction(&m);
	if (m.result != TK_GETTER_FOUND)
		*getter = (struct tk_getter){ 0 };
	return m.result;
}

/* In glibc and musl a pthread_t is the thread pointer, and what it points at begins with itself. */
uint64_t tk_ruby_dtv_of(const struct tk_remote *remote, uint64_t handle)
{
	uint64_t words[2];

	return tk_remote_read(remote, handle, words, sizeof(words)) && words[0] == handle ? words[1]
	                                                                                  : 0;
}

/* See coroutine/amd64/Context.S. */
void tk_ruby_coroutine_regs(const struct tk_remote *remote, uint64_t mem_addr, struct tk_regs *regs)
{
	static const uint8_t saved[] = { TK_X86_R15, TK_X86_R14, TK_X86_R13,
		                             TK_X86_R12, TK_X86_RBX, TK_X86_RBP };
	uint64_t sp = tk_remote_word(remote, mem_addr);
	uint64_t words[TK_COUNT(saved) + 1];

	if (!tk_remote_read(remote, sp, words, sizeof(words)))
		return;
	for (size_t i = 0; i < TK_COUNT(saved); i++)
		tk_regs_set(regs, saved[i], words[i]);
	tk_regs_set(regs, TK_X86_RSP, sp + sizeof(words));
	regs->pc = words[TK_COUNT(saved)];
}

/* Both compilers keep the control frame in r13. */
static bool is_surely_ours(const struct tk_vm_thread *thread, const struct tk_regs *regs)
{
	return tk_regs_has(regs, TK_X86_R13) &&
	       regs->at[TK_X86_R13] - thread->values_mem_addr < thread->values_size;
}

/* With frame pointers on, each of the compiled frames is a link. Without, rbp is left alone. */
static void skip_frame_pointers(const struct tk_memory *stack, uint64_t from, uint64_t to,
                                struct tk_regs *regs)
{
	uint64_t *fp = &regs->at[TK_X86_RBP];

	while (tk_regs_has(regs, TK_X86_RBP) && *fp >= from && *fp < to) {
		from = *fp + WORD;
		if (!tk_memory_read(stack, *fp, WORD, fp))
			regs->known &= ~(UINT64_C(1) << TK_X86_RBP);
	}
}

/* YJIT's methods call each other by jumps, so one native frame holds them all, with a few saved
 * registers in it. ZJIT's have a frame each. Either is entered by a call through a register. */
bool tk_ruby_leave_jit(struct tk_walk *walk, const struct tk_module *interpreter,
                       const struct tk_vm_thread *thread, const struct tk_cursor *frame,
                       struct tk_cursor *caller)
{
	const struct tk_memory *stack = &walk->snapshot->stack;
	uint64_t sp = frame->regs.at[TK_X86_RSP];
	uint64_t limit = is_surely_ours(thread, &frame->regs) ? TK_MIB : 160;
	uint64_t word;

	/* A call leaves its return address 8 bytes off the alignment. */
	for (uint64_t at = sp | WORD; at - sp < limit && tk_memory_read(stack, at, WORD, &word);
	     at += 2 * (uint64_t)WORD) {
		uint32_t id = tk_walk_find_site(walk, word, true);

		if (tk_walk_site(walk, id)->module != interpreter)
			continue;
		const struct tk_site *site = tk_sites_checked(walk->sites, id);
		if (!site->call.found || !site->call.is_by_register)
			continue;
		*caller = (struct tk_cursor){ frame->regs, id, .is_return = true };
		caller->regs.known &= UINT64_C(1) << TK_X86_RBP | UINT64_C(3) << TK_X86_R14;
		skip_frame_pointers(stack, sp, at, &caller->regs);
		tk_regs_set(&caller->regs, TK_X86_RSP, at + WORD);
		tk_regs_set(&caller->regs, walk->arch->pc_reg, caller->regs.pc = word);
		return true;
	}
	return false;
}
