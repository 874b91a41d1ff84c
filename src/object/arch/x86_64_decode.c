/* Instruction lengths and operands, after the opcode maps in Intel's manual, volume 2, appendix A.
 *
 * A map has one letter for each opcode, which says what follows it:
 *   .  nothing     b  1 byte       w  2 bytes       e  3 bytes     d  4 bytes     o  8 bytes
 *   z  2 or 4 bytes, by operand size                v  2, 4 or 8
 *   m  ModRM       B  ModRM and b  Z  ModRM and z   g, G  ModRM, and b or z if it is a `test`
 *   p  a prefix    r  REX          V  VEX or EVEX   #  another map                x  invalid */
#include "object/arch/x86_64_decode.h"

static const char one_byte_map[] = "mmmmbzxxmmmmbzx#"
								   "mmmmbzxxmmmmbzxx"
								   "mmmmbzpxmmmmbzpx"
								   "mmmmbzpxmmmmbzpx"
								   "rrrrrrrrrrrrrrrr"
								   "................"
								   "xxVmppppzZbB...."
								   "bbbbbbbbbbbbbbbb"
								   "BZxBmmmmmmmmmmmm"
								   "..........x....."
								   "oooo....bz......"
								   "bbbbbbbbvvvvvvvv"
								   "BBw.VVBZe.w..bx."
								   "mmmmxxx.mmmmmmmm"
								   "bbbbbbbbddxb...."
								   "p.pp..gG......mm";

static const char two_byte_map[] = "mmmmx.....x.xm.B"
								   "mmmmmmmmmmmmmmmm"
								   "mmmmxxxxmmmmmmmm"
								   "......x.mxBxxxxx"
								   "mmmmmmmmmmmmmmmm"
								   "mmmmmmmmmmmmmmmm"
								   "mmmmmmmmmmmmmmmm"
								   "BBBBmmm.mmmmmmmm"
								   "dddddddddddddddd"
								   "mmmmmmmmmmmmmmmm"
								   "...mBmxx...mBmmm"
								   "mmmmmmmmmmBmmmmm"
								   "mmBmBBBm........"
								   "mmmmmmmmmmmmmmmm"
								   "mmmmmmmmmmmmmmmm"
								   "mmmmmmmmmmmmmmmm";

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
};

/* From three bits of an instruction, and the REX bit that extends them, to DWARF's number. */
static uint8_t register_of(unsigned bits, bool extended)
{
	static const uint8_t low[] = { TK_X86_RAX, TK_X86_RCX, TK_X86_RDX, TK_X86_RBX,
		                           TK_X86_RSP, TK_X86_RBP, TK_X86_RSI, TK_X86_RDI };

	return extended ? (uint8_t)(TK_X86_R8 + (bits & 7)) : low[bits & 7];
}

static void read_modrm(struct tk_reader *r, uint8_t rex, struct tk_x86_insn *insn)
{
	uint8_t modrm = tk_read_u8(r);
	unsigned mod = modrm >> 6;
	unsigned base = modrm & 7;
	bool has_sib = mod != 3 && base == 4;

	insn->extension = modrm >> 3 & 7;
	insn->reg = register_of(insn->extension, rex & REX_R);
	insn->in_memory = mod != 3;
	if (has_sib) {
		uint8_t sib = tk_read_u8(r);

		insn->indexed = register_of(sib >> 3, rex & REX_X) != TK_X86_RSP;
		base = sib & 7;
	}
	insn->base = register_of(base, rex & REX_B);
	if (mod == 0 && base == 5) {
		insn->base = has_sib ? TK_X86_NO_REG : TK_X86_RIP;
		mod = 2;
	}
	if (mod == 1 || mod == 2)
		insn->displacement = tk_read_int(r, mod == 1 ? 1 : 4);
}

static char read_vector_opcode(struct tk_reader *r, uint8_t first, struct tk_x86_insn *insn)
{
	uint8_t second = tk_read_u8(r);
	unsigned map = first == 0xc5 ? 1 : second & 7;

	tk_reader_skip(r, first == 0xc5 ? 0 : first == 0xc4 ? 1 : 2);
	uint8_t opcode = tk_read_u8(r);
	insn->opcode = TK_X86_VECTOR;
	if (map == 1)
		return two_byte_map[opcode];
	return map == 3 ? 'B' : 'm';
}

static char read_two_byte_opcode(struct tk_reader *r, struct tk_x86_insn *insn)
{
	uint8_t opcode = tk_read_u8(r);

	insn->opcode = TK_X86_0F(opcode);
	if (opcode == 0x38 || opcode == 0x3a)
		tk_reader_skip(r, 1);
	return two_byte_map[opcode];
}

static size_t immediate_size(char form, const struct tk_x86_insn *insn, bool narrow)
{
	size_t z = narrow && !insn->wide ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'o':
		return 8;
	case 'z':
	case 'Z':
		return z;
	case 'v':
		return insn->wide ? 8 : z;
	case 'g':
		return insn->extension < 2;
	case 'G':
		return insn->extension < 2 ? z : 0;
	default:
		return 0;
	}
}

bool tk_x86_decode(struct tk_reader bytes, struct tk_x86_insn *insn)
{
	bool narrow = false;
	uint8_t rex = 0;
	uint8_t opcode = tk_read_u8(&bytes);
	char form = one_byte_map[opcode];

	while (form == 'p' || form == 'r') {
		narrow |= opcode == 0x66;
		rex = form == 'r' ? opcode : 0;
		opcode = tk_read_u8(&bytes);
		form = one_byte_map[opcode];
	}
	*insn = (struct tk_x86_insn){
		.opcode = opcode,
		.wide = rex & REX_W,
		.reg = register_of(opcode, rex & REX_B),
	};
	if (form == 'V')
		form = read_vector_opcode(&bytes, opcode, insn);
	else if (form == '#')
		form = read_two_byte_opcode(&bytes, insn);
	if (strchr("mBZgG", form))
		read_modrm(&bytes, rex, insn);
	size_t size = immediate_size(form, insn, narrow);
	if (size)
		insn->immediate = tk_read_int(&bytes, size);
	insn->len = (uint8_t)bytes.pos;
	return form != 'x' && !bytes.bad && bytes.pos <= TK_X86_LONGEST;
}
