/* Unwind rules for code that has none, found by following its branches and keeping track of what
 * happens to the stack pointer: onwards to a return, or from the function's start to the pc. */
#include "unwind/arch/x86_64.h"
#include "unwind/paths.h"

#define MAX_FRAME_SIZE (1 << 28)
#define GENERAL_REGS TK_X86_RIP

/* What a register held when the walk began, plus an offset. From TK_X86_RIP, it is an address in
 * the binary; from TK_X86_NO_REG, it is unknown. */
struct value {
	uint8_t from;
	uint64_t offset;
};

static const struct value unknown = { .from = TK_X86_NO_REG };

/* FROM_SLOT + N is what was loaded from N words below the frame pointer. */
#define FROM_SLOT (TK_X86_NO_REG + 1)
#define SLOT_COUNT 8

struct path {
	uint64_t elf_addr;
	struct value regs[GENERAL_REGS];
	struct value pushed_to[GENERAL_REGS];
	struct value popped_from[GENERAL_REGS];
	struct value sp_at_call;  /* the highest of those passed */
	struct value sp_at_start; /* of this straight run */
};

enum flow {
	FLOW_ON,
	FLOW_ENDS,
	FLOW_RETURNS,
	FLOW_JUMPS_BLINDLY,
};

struct walk {
	struct tk_code *code;
	struct tk_paths paths;
};

static void walk_clear(struct walk *walk)
{
	tk_paths_clear(&walk->paths);
}

static struct value plus(struct value value, int64_t distance)
{
	return (struct value){ value.from, value.offset + (uint64_t)distance };
}

static bool same(struct value a, struct value b)
{
	return a.from == b.from && a.offset == b.offset;
}

static struct path path_from(uint64_t elf_addr)
{
	struct path path = { .elf_addr = elf_addr, .sp_at_call = unknown };

	for (unsigned reg = 0; reg < GENERAL_REGS; reg++) {
		path.regs[reg].from = (uint8_t)reg;
		path.pushed_to[reg] = path.popped_from[reg] = unknown;
	}
	path.sp_at_start = path.regs[TK_X86_RSP];
	return path;
}

static void push(struct path *path, uint8_t reg)
{
	path->regs[TK_X86_RSP] = plus(path->regs[TK_X86_RSP], -8);
	if (reg < GENERAL_REGS && path->pushed_to[reg].from == TK_X86_NO_REG)
		path->pushed_to[reg] = path->regs[TK_X86_RSP];
}

static void load(struct path *path, uint8_t reg, struct value slot)
{
	uint64_t below = -slot.offset;

	path->popped_from[reg] = slot;
	path->regs[reg] = unknown;
	if (slot.from == TK_X86_RBP && below && below % 8 == 0 && below / 8 < SLOT_COUNT)
		path->regs[reg] = (struct value){ (uint8_t)(FROM_SLOT + below / 8), 0 };
}

static void pop(struct path *path, uint8_t reg)
{
	struct value slot = path->regs[TK_X86_RSP];

	path->regs[TK_X86_RSP] = plus(slot, 8);
	if (reg < GENERAL_REGS)
		load(path, reg, slot);
}

static bool is_above(struct value a, struct value b)
{
	return a.from != b.from || (int64_t)(a.offset - b.offset) > 0;
}

static void call(struct path *path)
{
	if (is_above(path->regs[TK_X86_RSP], path->sp_at_call))
		path->sp_at_call = path->regs[TK_X86_RSP];
	for (unsigned reg = 0; reg < GENERAL_REGS; reg++) {
		if (reg != TK_X86_RSP && !(TK_X86_PRESERVED >> reg & 1))
			path->regs[reg] = unknown;
	}
}

static struct value address_of(const struct path *path, const struct tk_x86_insn *insn)
{
	if (insn->indexed || insn->base == TK_X86_NO_REG || !insn->wide)
		return unknown;
	if (insn->base == TK_X86_RIP)
		return plus((struct value){ TK_X86_RIP, path->elf_addr }, insn->displacement);
	return plus(path->regs[insn->base], insn->displacement);
}

static struct value add_immediate(struct value value, const struct tk_x86_insn *insn)
{
	enum {
		ADD = 0,
		SUB = 5,
		CMP = 7
	};

	if (insn->extension == CMP)
		return value;
	if (!insn->wide || (insn->extension != ADD && insn->extension != SUB))
		return unknown;
	return plus(value, insn->extension == ADD ? insn->immediate : -insn->immediate);
}

/* Other writes go unseen, which is harmless: compilers do not get the stack pointer from them. */
static void track_registers(struct path *path, const struct tk_x86_insn *insn)
{
	struct value ignored = unknown;
	struct value *reg = &path->regs[insn->reg];
	struct value *other = insn->in_memory ? &ignored : &path->regs[insn->base];

	switch (insn->opcode) {
	case 0x50 ... 0x57:
		return push(path, insn->reg);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return push(path, TK_X86_NO_REG);
	case 0x58 ... 0x5f:
		return pop(path, insn->reg);
	case 0x8f:
	case 0x9d:
		return pop(path, TK_X86_NO_REG);
	case 0xc9: /* leave */
		path->regs[TK_X86_RSP] = path->regs[TK_X86_RBP];
		return pop(path, TK_X86_RBP);
	case 0x81:
	case 0x83:
		*other = add_immediate(*other, insn);
		return;
	case 0x89: /* mov */
		*other = insn->wide ? *reg : unknown;
		return;
	case 0x8b:
		if (insn->in_memory)
			return load(path, insn->reg, address_of(path, insn));
		*reg = insn->wide ? *other : unknown;
		return;
	case 0x8d: /* lea */
		*reg = insn->in_memory ? address_of(path, insn) : unknown;
		return;
	case 0x87: /* xchg */
		*reg = *other = unknown;
		return;
	case 0x01: /* add, and, sub and xor, in each direction */
	case 0x21:
	case 0x29:
	case 0x31:
		*other = unknown;
		return;
	case 0x03:
	case 0x23:
	case 0x2b:
	case 0x33:
	case 0x63: /* movslq */
		*reg = unknown;
		return;
	default:
		return;
	}
}

static enum flow jump_indirectly(struct walk *walk, struct path *path,
                                 const struct tk_x86_insn *insn)
{
	tk_paths_note_gap(&walk->paths, path->elf_addr);
	if (insn->in_memory)
		return insn->base == TK_X86_RIP ? FLOW_RETURNS : FLOW_JUMPS_BLINDLY;
	if (path->regs[insn->base].from != TK_X86_RIP)
		return FLOW_JUMPS_BLINDLY;
	path->elf_addr = path->regs[insn->base].offset;
	return FLOW_ON;
}

/* Runs one instruction, unless some path has been there. A jump through the GOT is a tail call, so
 * it counts as a return. */
static enum flow advance(struct walk *walk, struct path *path, struct tk_x86_insn *insn)
{
	if (!tk_paths_visit(&walk->paths, path->elf_addr) ||
	    !tk_x86_decode(tk_code_at(walk->code, path->elf_addr, TK_X86_LONGEST), insn))
		return FLOW_ENDS;
	path->elf_addr += insn->len;
	switch (insn->opcode) {
	case 0xc2:
	case 0xc3:
		tk_paths_note_gap(&walk->paths, path->elf_addr);
		return FLOW_RETURNS;
	case 0xcc: /* int3, hlt, ud2 */
	case 0xf4:
	case TK_X86_0F(0x0b):
		return FLOW_ENDS;
	case 0xe9:
	case 0xeb:
		tk_paths_note_gap(&walk->paths, path->elf_addr);
		path->elf_addr += (uint64_t)insn->immediate;
		return FLOW_ON;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case TK_X86_0F(0x80)... TK_X86_0F(0x8f):
		path->sp_at_start = path->regs[TK_X86_RSP];
		tk_paths_fork(&walk->paths, path, path->elf_addr + (uint64_t)insn->immediate);
		return FLOW_ON;
	case 0xe8:
		call(path);
		return FLOW_ON;
	case 0xff:
		if (insn->extension == 2)
			call(path);
		else if (insn->extension == 6)
			push(path, TK_X86_NO_REG);
		return insn->extension == 4 ? jump_indirectly(walk, path, insn) : FLOW_ON;
	default:
		track_registers(path, insn);
		return FLOW_ON;
	}
}

/* The CFA is `reg` plus cfa_off now, and `cfa` in terms of the walk's start, like the slots. */
static bool make_rule(uint8_t reg, uint64_t cfa_off, struct value cfa, const struct value *slots,
                      struct tk_rule *rule)
{
	if (reg >= GENERAL_REGS || cfa_off < 8 || cfa_off > MAX_FRAME_SIZE)
		return false;
	*rule = (struct tk_rule){ .cfa_reg = reg, .cfa_off = (int32_t)cfa_off, .ra_reg = TK_X86_RIP };
	for (unsigned saved = 0; saved < GENERAL_REGS; saved++) {
		uint64_t depth = cfa.offset - slots[saved].offset;

		if (TK_X86_PRESERVED >> saved & 1 && slots[saved].from == cfa.from && depth > 8 &&
		    depth <= MAX_FRAME_SIZE && (reg != TK_X86_RSP || depth <= cfa_off))
			tk_rule_add(rule, saved, TK_REG_AT_OFFSET, -(int32_t)depth);
	}
	tk_rule_add(rule, TK_X86_RIP, TK_REG_AT_OFFSET, -8);
	return true;
}

/* A jump through a pointer is a tail call, and no switch, if the frame was just taken down. */
static bool leaves(const struct path *path, enum flow flow)
{
	struct value sp = path->regs[TK_X86_RSP];

	/* A call that never returns runs on into the next function, which returns at this depth. */
	if (!is_above(sp, path->sp_at_call))
		return false;
	return flow == FLOW_RETURNS || (flow == FLOW_JUMPS_BLINDLY && is_above(sp, path->sp_at_start));
}

/* gcc keeps the CFA of a frame that it realigns in a slot of that frame. */
static void make_realigned_rule(unsigned slot, struct tk_rule *rule)
{
	/* DW_OP_breg6 0; then, for each further slot, DW_OP_breg6 -8 * N and DW_OP_deref. */
	static const uint8_t exprs[SLOT_COUNT][4] = {
		{ 2, 0x76, 0x00 },    { 3, 0x76, 0x78, 6 }, { 3, 0x76, 0x70, 6 }, { 3, 0x76, 0x68, 6 },
		{ 3, 0x76, 0x60, 6 }, { 3, 0x76, 0x58, 6 }, { 3, 0x76, 0x50, 6 }, { 3, 0x76, 0x48, 6 },
	};

	*rule = (struct tk_rule){
		.exprs = (const uint8_t *)exprs,
		.exprs_len = sizeof(exprs),
		.cfa_is_expr = true,
		.cfa_off = (int32_t)(slot * sizeof(exprs[0])),
		.ra_reg = TK_X86_RIP,
	};
	tk_rule_add(rule, TK_X86_RBP, TK_REG_AT_EXPR, 0);
	tk_rule_add(rule, TK_X86_RIP, TK_REG_AT_OFFSET, -8);
}

static bool rule_at_return(const struct path *path, struct tk_rule *rule)
{
	struct value frame_pointer = { TK_X86_RBP, 0 };
	struct value cfa = plus(path->regs[TK_X86_RSP], 8);

	if (cfa.from > FROM_SLOT && !cfa.offset) {
		make_realigned_rule(cfa.from - FROM_SLOT, rule);
		return true;
	}
	/* Trust it over sp, which in V8's code is moved by callees that pop their arguments. */
	if (same(path->popped_from[TK_X86_RBP], frame_pointer))
		cfa = plus(frame_pointer, 16);
	return make_rule(cfa.from, cfa.offset, cfa, path->popped_from, rule);
}

bool tk_x86_epilogue_rule(struct tk_code *code, uint64_t elf_addr, bool is_return,
                          struct tk_rule *rule)
{
	tk_auto(walk_clear) struct walk walk = { code, { sizeof(struct path) } };
	struct path path = path_from(elf_addr);
	struct tk_x86_insn insn;

	if (is_return)
		call(&path);
	do {
		enum flow flow;

		while ((flow = advance(&walk, &path, &insn)) == FLOW_ON)
			continue;
		if (leaves(&path, flow) && rule_at_return(&path, rule))
			return true;
	} while (tk_paths_next(&walk.paths, &path));
	return false;
}

static bool rule_since_start(const struct path *path, struct tk_rule *rule)
{
	struct value cfa = { TK_X86_RSP, 8 };
	uint8_t reg = path->regs[TK_X86_RSP].from == TK_X86_RSP ? TK_X86_RSP : TK_X86_RBP;

	return path->regs[reg].from == TK_X86_RSP &&
	       make_rule(reg, cfa.offset - path->regs[reg].offset, cfa, path->pushed_to, rule);
}

enum tk_reach tk_x86_prologue_rule(struct tk_code *code, uint64_t start_elf_addr, uint64_t elf_addr,
                                   struct tk_rule *rule)
{
	tk_auto(walk_clear) struct walk walk = { code, { sizeof(struct path) } };
	struct path path = path_from(start_elf_addr);
	struct value empty_frame = path.regs[TK_X86_RSP];
	enum tk_reach reach = TK_REACH_NO;
	struct tk_x86_insn insn = { 0 };

	do {
		enum flow flow = FLOW_ON;

		while (flow == FLOW_ON && path.elf_addr != elf_addr)
			flow = advance(&walk, &path, &insn);
		if (flow == FLOW_ON)
			return rule_since_start(&path, rule) ? TK_REACH_YES : TK_REACH_NO;
		if (flow == FLOW_ENDS || insn.opcode != 0xff)
			continue;
		if (same(path.regs[TK_X86_RSP], empty_frame))
			reach = TK_REACH_PERHAPS;
		else
			tk_paths_note_switch(&walk.paths, &path);
	} while (tk_paths_next(&walk.paths, &path));
	return reach;
}

/* A switch adds its table's address to an entry just before it jumps, or has that address in the
 * jump. */
static bool is_dispatch(const struct tk_x86_insn *jump, uint16_t opcode_before)
{
	return jump->in_memory ? jump->base < GENERAL_REGS : opcode_before != 0x01;
}

bool tk_x86_dispatch_rule(struct tk_code *code, uint64_t start_elf_addr, struct tk_rule *rule)
{
	tk_auto(walk_clear) struct walk walk = { code, { sizeof(struct path) } };
	struct path path = path_from(start_elf_addr);
	struct tk_x86_insn insn = { 0 };

	do {
		uint16_t opcode_before;
		enum flow flow;

		do {
			opcode_before = insn.opcode;
			flow = advance(&walk, &path, &insn);
		} while (flow == FLOW_ON);
		if (flow == FLOW_JUMPS_BLINDLY && is_dispatch(&insn, opcode_before))
			return rule_since_start(&path, rule);
	} while (tk_paths_next(&walk.paths, &path));
	return false;
}
