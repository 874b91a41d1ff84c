#include "runtime/ruby/code.h"

#include "base/text.h"

#define WORD sizeof(uint64_t)
#define MOST_LINES (1 << 20)

/* Members, in words. */
enum {
	ISEQ_BODY = 2,
	BODY_TYPE_AND_SIZE = 0,
	BODY_INSTRUCTIONS = 1,
	BODY_PATH = 8,
	BODY_BASE_LABEL = 9,
	BODY_LABEL = 10,
	LINES_ENTRIES = 0,
	LINES_COUNT = 2,
	LINES_INDEX = 3,
	ENTRY_CLASS = 1,
	ENTRY_DEFINITION = 2,
	ENTRY_OWNER = 4,
	DEFINITION_TYPE = 0,
	DEFINITION_CODE = 1,
	DEFINITION_ID = 4,
	DEFINITION_SERIAL = 5,
};

enum {
	METHOD_TYPE_MASK = 0xf,
	METHOD_IS_ISEQ = 0,
	METHOD_IS_C = 1,
	METHOD_IS_BLOCK = 4,
	ISEQ_IS_EVAL = 6,
};

static bool is_c(const struct tk_vm_frame *frame)
{
	return frame->flags & TK_RUBY_IS_C;
}

static unsigned method_type(const struct tk_ruby_identity *identity)
{
	return identity->definition[DEFINITION_TYPE] & METHOD_TYPE_MASK;
}

static bool identify_method(struct tk_ruby_heap *heap, const struct tk_vm_frame *frame,
                            struct tk_ruby_identity *identity)
{
	struct tk_ruby_object entry = tk_ruby_object_at(heap, frame->method);

	identity->is_old &= tk_ruby_is_old(heap, &entry, frame->method);
	if ((entry.words[0] & TK_RUBY_IMEMO_MASK) == TK_RUBY_SVAR)
		entry = tk_ruby_object_at(heap, entry.words[1]);
	if ((entry.words[0] & TK_RUBY_IMEMO_MASK) != TK_RUBY_METHOD_ENTRY ||
	    !tk_remote_read(&heap->remote, entry.words[ENTRY_DEFINITION], identity->definition,
	                    sizeof(identity->definition)))
		return false;
	identity->class = entry.words[ENTRY_CLASS] ?: entry.words[ENTRY_OWNER];
	/* Each class that includes a module gets entries of its own, much later than the definition. */
	if (!is_c(frame) || identity->class == entry.words[ENTRY_OWNER])
		identity->serial = identity->definition[DEFINITION_SERIAL];
	uint64_t words[] = { frame->method, entry.words[ENTRY_DEFINITION],
		                 identity->definition[DEFINITION_SERIAL] };
	identity->print = tk_hash_bytes(words, sizeof(words));
	return true;
}

static uint64_t body_in(struct tk_ruby_object iseq)
{
	return (iseq.words[0] & TK_RUBY_IMEMO_MASK) == TK_RUBY_ISEQ ? iseq.words[ISEQ_BODY] : 0;
}

static uint64_t body_of(const struct tk_ruby_heap *heap, uint64_t iseq)
{
	return body_in(tk_ruby_object_at(heap, iseq));
}

/* It is a String, or an Array of that and the real path. */
static bool add_path(const struct tk_ruby_heap *heap, uint64_t path, struct tk_buffer *text)
{
	return tk_ruby_add_string(heap, path, text) ||
	       tk_ruby_add_string(heap, tk_ruby_element(heap, path, 1), text) ||
	       tk_ruby_add_string(heap, tk_ruby_element(heap, path, 0), text);
}

static bool identify_iseq(struct tk_ruby_heap *heap, const struct tk_vm_frame *frame,
                          struct tk_ruby_identity *identity)
{
	tk_auto(tk_buffer_clear) struct tk_buffer marks = { 0 };
	const uint64_t *body = identity->body;
	struct tk_ruby_object iseq = tk_ruby_object_at(heap, frame->iseq);
	uint64_t body_mem_addr = body_in(iseq);

	identity->is_old &= tk_ruby_is_old(heap, &iseq, frame->iseq);
	if (!tk_remote_read(&heap->remote, body_mem_addr, identity->body, sizeof(identity->body)))
		return false;
	uint64_t words[] = { identity->print, body_mem_addr, body[BODY_TYPE_AND_SIZE],
		                 body[BODY_INSTRUCTIONS] };
	tk_buffer_add(&marks, words, sizeof(words));
	/* Without a definition to date it, new code at the same addresses shows only by its texts. */
	if (!frame->method || (uint32_t)body[BODY_TYPE_AND_SIZE] == ISEQ_IS_EVAL) {
		identity->serial = 0;
		if (!tk_ruby_add_string(heap, body[BODY_LABEL], &marks) ||
		    !add_path(heap, body[BODY_PATH], &marks))
			return false;
	}
	identity->print = tk_hash_bytes(marks.data, marks.len);
	return !marks.failed;
}

bool tk_ruby_identify(struct tk_ruby_heap *heap, const struct tk_vm_frame *frame,
                      struct tk_ruby_identity *identity)
{
	*identity = (struct tk_ruby_identity){ .is_old = true };
	if (frame->method && !identify_method(heap, frame, identity))
		return false;
	if (is_c(frame))
		return frame->method && method_type(identity) == METHOD_IS_C;
	return identify_iseq(heap, frame, identity);
}

/* The words at which entries begin are the set bits of iseq.c's succ_index_table. For the first 54
 * it has running counts, of 7 bits each. Then come blocks of 2 words of counts and 8 of bits. */
static bool begins_entry(const uint64_t *index, uint64_t word, size_t entries_so_far)
{
	enum {
		COUNTED = 54
	};

	if (word < COUNTED)
		return (index[word / 9] >> word % 9 * 7 & 0x7f) > entries_so_far;
	word -= COUNTED;
	return index[COUNTED / 9 + word / 512 * 10 + 2 + word % 512 / 64] >> word % 64 & 1;
}

static bool read_lines(const struct tk_ruby_heap *heap, const uint64_t *body,
                       struct tk_ruby_code *code)
{
	const uint64_t *info = &body[heap->layout->body_lines / WORD];
	uint64_t words = body[BODY_TYPE_AND_SIZE] >> 32;
	uint32_t count = (uint32_t)info[LINES_COUNT];
	size_t index_words = words <= 54 ? (words + 8) / 9 : 6 + (words - 54 + 511) / 512 * 10;

	if (!count || count > words || words > MOST_LINES)
		return true;
	tk_auto_free struct {
		int32_t line, node, events;
	} *entries = calloc(count, sizeof(*entries));
	tk_auto_free uint64_t *index = calloc(index_words, WORD);
	if (!entries || !index ||
	    !tk_remote_read(&heap->remote, info[LINES_ENTRIES], entries, count * sizeof(*entries)) ||
	    (count > 1 && !tk_remote_read(&heap->remote, info[LINES_INDEX], index, index_words * WORD)))
		return false;
	for (uint64_t word = 0, next = 0; word < words && next < count; word++) {
		if (word && !begins_entry(index, word, next))
			continue;
		uint32_t line = (uint32_t)TK_MAX(entries[next].line, 0);
		if ((!next++ || line != code->lines.at[code->lines.len - 1].line) &&
		    !tk_vec_push(&code->lines, (struct tk_ruby_line){ word, line }))
			return false;
	}
	return true;
}

/* A label is "NAME", "block in NAME", "rescue in NAME" and so on, and its base is NAME. */
static bool name_iseq(struct tk_ruby_heap *heap, const struct tk_vm_frame *frame,
                      const struct tk_ruby_identity *identity, struct tk_buffer *name)
{
	tk_auto(tk_buffer_clear) struct tk_buffer base = { 0 };
	const uint64_t *body = identity->body;

	if (!tk_ruby_add_string(heap, body[BODY_LABEL], name) ||
	    !tk_ruby_add_string(heap, body[BODY_BASE_LABEL], &base))
		return false;
	if (frame->method && method_type(identity) == METHOD_IS_BLOCK) {
		/* Its own label tells only where define_method was called. */
		name->len = 0;
		tk_buffer_add_string(name, frame->flags & TK_RUBY_IS_BMETHOD ? "" : "block in ");
		return tk_ruby_add_qualifier(heap, identity->class, name) &&
		       tk_ruby_add_symbol(heap, identity->definition[DEFINITION_ID], name);
	}
	if (!frame->method || method_type(identity) != METHOD_IS_ISEQ ||
	    !tk_ends_with(tk_buffer_string(name), tk_buffer_string(&base)))
		return true;
	/* Code from eval has the method of its binding, and a method's leaner twin that of the full. */
	if (body_of(heap, identity->definition[DEFINITION_CODE]) !=
	    body_of(heap, body[heap->layout->body_local_iseq / WORD])) {
		tk_auto(tk_buffer_clear) struct tk_buffer own = { 0 };

		if (!tk_ruby_add_symbol(heap, identity->definition[DEFINITION_ID], &own))
			return false;
		if (strcmp(tk_buffer_string(&own), tk_buffer_string(&base)) != 0)
			return (frame->flags & TK_RUBY_MAGIC_MASK) != TK_RUBY_MAGIC_METHOD;
	}
	name->len -= base.len;
	if (!tk_ruby_add_qualifier(heap, identity->class, name))
		return false;
	tk_buffer_add(name, base.data, base.len);
	return true;
}

bool tk_ruby_read_code(struct tk_ruby_heap *heap, const struct tk_vm_frame *frame,
                       const struct tk_ruby_identity *identity, struct tk_ruby_code *code)
{
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer path = { 0 };
	const uint64_t *body = identity->body;

	code->routine.kind = TK_KIND_RUBY;
	if (is_c(frame)) {
		code->function_mem_addr = identity->definition[DEFINITION_CODE];
		return tk_ruby_add_qualifier(heap, identity->class, &name) &&
		       tk_ruby_add_symbol(heap, identity->definition[DEFINITION_ID], &name) &&
		       (code->routine.name = strdup(tk_buffer_string(&name)));
	}
	code->start_mem_addr = body[BODY_INSTRUCTIONS];
	code->end_mem_addr = code->start_mem_addr + (body[BODY_TYPE_AND_SIZE] >> 32) * WORD;
	code->handler_mem_addr = tk_remote_word(&heap->remote, code->start_mem_addr);
	return name_iseq(heap, frame, identity, &name) && add_path(heap, body[BODY_PATH], &path) &&
	       read_lines(heap, body, code) && (code->routine.name = strdup(tk_buffer_string(&name))) &&
	       (code->routine.file = strdup(tk_buffer_string(&path)));
}

void tk_ruby_code_clear(struct tk_ruby_code *code)
{
	free(code->routine.name);
	free(code->routine.file);
	tk_vec_clear(&code->lines);
	*code = (struct tk_ruby_code){ 0 };
}

/* The pc has moved past the instruction that is running, if any has begun. */
uint32_t tk_ruby_line_at(struct tk_ruby_code *code, uint64_t pc)
{
	if (pc == code->last_pc)
		return code->last_line;
	uint64_t word = (pc - code->start_mem_addr) / WORD;
	size_t rank = tk_vec_rank(&code->lines, word - (word > 0));

	code->last_pc = pc;
	return code->last_line = rank && tk_ruby_code_has(code, pc) ? code->lines.at[rank - 1].line : 0;
}
