/* Following Python's recipe. This is compiled both into the BPF program and for user space, so
 * indexes are masked for the verifier's sake. The includer defines tk_python_fetch(). */
#pragma once

#include "runtime/python/words.h"

#define TK_PYTHON_KNOWN_FILES 16
#define TK_PYTHON_KNOWN_CODES 512
#define TK_PYTHON_BLOCK_BYTES 2048
/* The owners from this on, in Include/internal/pycore_frame.h, have frames on the C stack. */
#define TK_PYTHON_OWNED_BY_C 3

enum tk_python_progress {
	TK_PYTHON_GOES_ON,
	TK_PYTHON_IS_DONE,
	TK_PYTHON_IS_TORN,
};

struct tk_python_walk {
	void *source; /* for the includer */
	__u64 pid;    /* which it sets */
	struct tk_python_offsets offsets;
	__u64 frame;
	__u64 inner_frame;
	__u64 outermost_frame;
	/* In 3.11 and 3.12 each call of the loop has a C frame, which names its innermost frame. */
	__u64 c_frame, outer_c_frame, outer_frame;
	__u32 may_skip_c_frame;
	__u32 progress;
	__u32 count; /* of the frames in this chunk */
	/* These hold for one walk. */
	struct tk_python_frame last;
	struct {
		__u64 mem_addr, print;
	} files[TK_PYTHON_KNOWN_FILES];
	__u64 words[TK_PYTHON_WORDS];
	__u64 block_mem_addr; /* or 0 */
	__u64 block[TK_PYTHON_BLOCK_BYTES / sizeof(__u64) + TK_PYTHON_WORDS];
	/* From earlier walks too, by a hash of all that identifies a code object with a version. */
	struct {
		__u64 key, print;
	} codes[TK_PYTHON_KNOWN_CODES];
};

/* False, with the bytes zeroed, unless all were read. */
TK_WALK_INLINE bool tk_python_fetch(const struct tk_python_walk *walk, void *bytes, __u32 len,
                                    __u64 mem_addr);

TK_WALK_INLINE __u64 tk_python_word(const struct tk_python_walk *walk, __u64 mem_addr)
{
	__u64 word;

	tk_python_fetch(walk, &word, sizeof(word), mem_addr);
	return word;
}

/* For a length from 1 to the size of `words`. */
TK_WALK_INLINE bool tk_python_load(struct tk_python_walk *walk, __u64 mem_addr, __u64 len)
{
	len--;
	TK_WALK_OPAQUE(len);
	return tk_python_fetch(walk, walk->words, len % sizeof(walk->words) + 1, mem_addr);
}

/* 0 if it is no string. One read serves for most, unless it would run on to another page. */
TK_WALK_INLINE __u64 tk_python_print_string(struct tk_python_walk *walk, __u64 string)
{
	enum {
		PAGE = 4096,
		USUAL_BYTES = 80
	};
	__u64 mem_addr = string + walk->offsets.string_length;
	__u64 len = PAGE - mem_addr % PAGE < USUAL_BYTES ? TK_PYTHON_STRING_HEAD_BYTES : USUAL_BYTES;

	tk_python_load(walk, mem_addr, len);
	struct tk_python_text text = tk_python_text_of(&walk->offsets, walk->words);
	__u64 needed =
		text.start + (text.bytes < TK_PYTHON_PRINTED_BYTES ? text.bytes : TK_PYTHON_PRINTED_BYTES);
	if (!text.width || (needed > len && !tk_python_load(walk, mem_addr, needed)))
		return 0;
	__u64 print = tk_python_print(walk->words, text);
	if (text.bytes <= TK_PYTHON_PRINTED_BYTES)
		return print;
	tk_python_load(walk, mem_addr + text.start + text.bytes - TK_PYTHON_PRINTED_BYTES,
	               TK_PYTHON_PRINTED_BYTES);
	return tk_python_print_end(print, walk->words);
}

/* The includer's way to call that, which the verifier then looks at only once. */
TK_WALK_INLINE __u64 tk_python_string_print(struct tk_python_walk *walk, __u64 string);

/* Of the name and the file in `last`, or 0. */
TK_WALK_INLINE __u64 tk_python_print_code(struct tk_python_walk *walk)
{
	__u64 name_print = tk_python_string_print(walk, walk->last.name_mem_addr);
	__u64 string = walk->last.file_mem_addr;
	__u64 slot = tk_python_mix(0, string);

	TK_WALK_OPAQUE(slot);
	__typeof__(&walk->files[0]) file = &walk->files[slot % TK_PYTHON_KNOWN_FILES];
	if (file->mem_addr != string) {
		file->mem_addr = string;
		file->print = tk_python_string_print(walk, string);
	}
	return name_print && file->print ? tk_python_frame_print(name_print, file->print) : 0;
}

/* Fills `last`, but for its position. False if that is no code object. */
TK_WALK_INLINE bool tk_python_load_code(struct tk_python_walk *walk, __u64 code)
{
	const struct tk_python_offsets *offsets = &walk->offsets;
	struct tk_python_frame *last = &walk->last;

	if (code && code == last->mem_addr)
		return true;
	last->mem_addr = 0;
	__u64 first = offsets->code_first_line & -sizeof(__u64);
	if (!tk_python_load(walk, code + first, offsets->code_name + sizeof(__u64) - first))
		return false;
	last->name_mem_addr = tk_python_member(walk->words, offsets->code_name - first);
	last->file_mem_addr = tk_python_member(walk->words, offsets->code_file - first);
	last->first_line = (__u32)tk_python_member(walk->words, offsets->code_first_line - first);
	__u32 version = offsets->code_version
	                    ? (__u32)tk_python_member(walk->words, offsets->code_version - first)
	                    : 0;
	__u64 key = tk_python_mix(
		tk_python_mix(tk_python_mix(walk->pid << 32 | version, code << 16), last->name_mem_addr),
		last->file_mem_addr);

	TK_WALK_OPAQUE(key);
	__typeof__(&walk->codes[0]) known = &walk->codes[key % TK_PYTHON_KNOWN_CODES];
	last->print = version && known->key == key ? known->print : tk_python_print_code(walk);
	if (!last->print)
		return false;
	if (version)
		*known = (__typeof__(*known)){ key, last->print };
	last->mem_addr = code;
	return true;
}

/* A frame's words, or NULL. From 3.11 most frames lie just above their callers, so that one read
 * serves for many. */
TK_WALK_INLINE const __u64 *tk_python_load_frame(struct tk_python_walk *walk, __u64 frame)
{
	const struct tk_python_offsets *offsets = &walk->offsets;
	__u64 len =
		offsets->code_bytecode ? offsets->frame_locals : offsets->frame_position + sizeof(__u64);
	__u64 offset = frame % TK_PYTHON_BLOCK_BYTES;
	__u64 start = frame - offset;
	/* A generator's frame, or one on the C stack, is alone. */
	bool has_neighbour = start == walk->inner_frame - walk->inner_frame % TK_PYTHON_BLOCK_BYTES;

	walk->inner_frame = frame;
	if (!start || offset + len > TK_PYTHON_BLOCK_BYTES ||
	    (start != walk->block_mem_addr && !has_neighbour))
		return tk_python_load(walk, frame, len) ? walk->words : 0;
	if (start != walk->block_mem_addr)
		walk->block_mem_addr =
			tk_python_fetch(walk, walk->block, TK_PYTHON_BLOCK_BYTES, start) ? start : 0;
	TK_WALK_OPAQUE(offset);
	return walk->block_mem_addr ? &walk->block[offset % TK_PYTHON_BLOCK_BYTES / sizeof(__u64)] : 0;
}

TK_WALK_INLINE void tk_python_enter_c_frame(struct tk_python_walk *walk, __u64 c_frame)
{
	walk->c_frame = c_frame;
	walk->outer_c_frame = tk_python_word(walk, c_frame + walk->offsets.c_frame_previous);
	walk->outer_frame = tk_python_word(walk, walk->outer_c_frame + walk->offsets.c_frame_current);
}

/* Starts at that frame, with no C frames. */
TK_WALK_INLINE void tk_python_begin_at(struct tk_python_walk *walk,
                                       const struct tk_python_recipe *recipe, __u64 frame)
{
	walk->offsets = recipe->offsets;
	walk->frame = frame;
	walk->outermost_frame = walk->outer_c_frame = walk->last.mem_addr = 0;
	walk->inner_frame = walk->block_mem_addr = 0;
	walk->may_skip_c_frame = walk->count = 0;
	walk->progress = TK_PYTHON_GOES_ON;
	for (int i = 0; i < TK_PYTHON_KNOWN_FILES; i++)
		walk->files[i].mem_addr = walk->files[i].print = 0;
}

/* The thread's PyThreadState, or 0. A recipe that outlived an exec finds none. */
TK_WALK_INLINE __u64 tk_python_state_of(const struct tk_python_walk *walk,
                                        const struct tk_python_recipe *recipe, __u64 handle)
{
	__u64 keys = recipe->block.keys ? tk_python_word(walk, handle + recipe->block.keys) : handle;
	__u64 state = keys ? tk_python_word(walk, keys + recipe->block.state) : 0;

	return state && tk_python_word(walk, state + recipe->offsets.thread_id) == handle ? state : 0;
}

/* Fills a zeroed thread, but for what tk_python_end() does. */
TK_WALK_INLINE void tk_python_begin(struct tk_python_walk *walk,
                                    const struct tk_python_recipe *recipe, __u64 thread_pointer,
                                    struct tk_vm_thread *thread)
{
	__u64 handle = thread_pointer - recipe->block.to_thread_pointer;
	__u64 state = tk_python_state_of(walk, recipe, handle);

	thread->vm_mem_addr = recipe->vm_mem_addr;
	thread->mem_addr = state;
	tk_python_begin_at(walk, recipe,
	                   state ? tk_python_word(walk, state + recipe->offsets.thread_frame) : 0);
	if (!state)
		return;
	thread->inner_tid = (__u32)tk_python_word(walk, handle + recipe->block.tid);
	if (recipe->collecting_mem_addr && (__u32)tk_python_word(walk, recipe->collecting_mem_addr) &&
	    tk_python_word(walk, recipe->gil_holder_mem_addr) == state &&
	    (__u32)tk_python_word(walk, recipe->gil_holder_mem_addr + sizeof(__u64)))
		thread->flags |= TK_VM_IN_GC;
	if (!recipe->offsets.c_frame_previous)
		return;
	tk_python_enter_c_frame(walk, walk->frame);
	walk->frame = tk_python_word(walk, walk->c_frame + recipe->offsets.c_frame_current);
	walk->may_skip_c_frame = walk->outer_c_frame != 0;
}

/* The loop publishes its C frame a moment before it fills that in. */
TK_WALK_INLINE void tk_python_fail(struct tk_python_walk *walk)
{
	if (!walk->may_skip_c_frame) {
		walk->progress = TK_PYTHON_IS_TORN;
		return;
	}
	walk->may_skip_c_frame = walk->count = 0;
	walk->frame = walk->outer_frame;
	tk_python_enter_c_frame(walk, walk->outer_c_frame);
}

TK_WALK_INLINE __u64 tk_python_bytecode(const struct tk_python_walk *walk, __u64 code, __u32 copy)
{
	const struct tk_python_offsets *offsets = &walk->offsets;

	if (!copy)
		return offsets->code_bytecode ? code + offsets->code_bytecode : 0;
	/* Their count comes first. */
	return tk_python_word(walk, tk_python_word(walk, code + offsets->code_copies) +
	                                (copy + 1ULL) * sizeof(__u64));
}

/* Adds at most one frame to the chunk, which must have room. */
TK_WALK_INLINE void tk_python_step(struct tk_python_walk *walk, struct tk_python_frame *chunk)
{
	const struct tk_python_offsets *offsets = &walk->offsets;
	__u64 index = walk->count;
	__u64 frame = walk->frame;

	TK_WALK_OPAQUE(index);
	if (index >= TK_PYTHON_CHUNK_FRAMES)
		return;
	if (walk->outer_c_frame && frame == walk->outer_frame) {
		chunk[index] = (struct tk_python_frame){ walk->c_frame };
		walk->count++;
		walk->may_skip_c_frame = false;
		tk_python_enter_c_frame(walk, walk->outer_c_frame);
		return;
	}
	if (!frame && !walk->outer_c_frame) {
		walk->progress = TK_PYTHON_IS_DONE;
		return;
	}
	const __u64 *words = tk_python_load_frame(walk, frame);
	if (!words)
		return tk_python_fail(walk);
	__u64 code = tk_python_member(words, offsets->frame_code) & ~TK_PYTHON_TAGS;
	__u64 position = tk_python_member(words, offsets->frame_position);
	__u32 copy =
		offsets->frame_copy_index ? (__u32)tk_python_member(words, offsets->frame_copy_index) : 0;

	walk->frame = tk_python_member(words, offsets->frame_previous);
	bool is_of_c = offsets->frame_owner &&
	               (__u8)tk_python_member(words, offsets->frame_owner) >= TK_PYTHON_OWNED_BY_C;
	bool is_entry =
		offsets->frame_is_entry && (__u16)tk_python_member(words, offsets->frame_is_entry) == 1;
	/* What an earlier call left on the C stack leads elsewhere. */
	if ((is_of_c || is_entry) && offsets->c_frame_previous && walk->frame != walk->outer_frame)
		return tk_python_fail(walk);
	if (is_of_c) {
		chunk[index] = (struct tk_python_frame){ frame };
	} else if (tk_python_load_code(walk, code)) {
		chunk[index] = walk->last;
		chunk[index].position = (__s32)(position - tk_python_bytecode(walk, code, copy));
		walk->outermost_frame = frame;
	} else {
		return tk_python_fail(walk);
	}
	walk->count++;
}

/* A thread's outermost frame has its Thread object for its first variable. */
TK_WALK_INLINE void tk_python_end(const struct tk_python_walk *walk, struct tk_vm_thread *thread)
{
	if (walk->progress != TK_PYTHON_IS_DONE)
		thread->flags |= walk->progress == TK_PYTHON_IS_TORN ? TK_VM_IS_TORN : TK_VM_IS_CUT;
	else if (walk->outermost_frame)
		thread->name = tk_python_word(walk, walk->outermost_frame + walk->offsets.frame_locals) &
		               ~TK_PYTHON_TAGS;
}
