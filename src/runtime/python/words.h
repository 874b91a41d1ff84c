/* Making sense of the first words of Python's objects, in the same way at a tick and later. The BPF
 * program includes this too. */
#pragma once

#include "runtime/python/recipe.h"
#include "runtime/walk.h"

#define TK_PYTHON_WORDS 32
#define TK_PYTHON_CODE_BYTES 160
#define TK_PYTHON_PRINTED_BYTES 128
/* From 3.14 the low bits of a reference in a frame say how it is counted. */
#define TK_PYTHON_TAGS 3ULL

/* The words of a string, from its length on. */
enum {
	TK_PYTHON_STRING_LENGTH = 0,
	TK_PYTHON_STRING_STATE = 2,
	TK_PYTHON_STRING_HEAD_BYTES = 24,
};

/* The member at that offset is in the lowest bits. */
TK_WALK_INLINE __u64 tk_python_member(const __u64 *words, __u64 offset)
{
	__u64 index = offset / sizeof(__u64);

	TK_WALK_OPAQUE(index);
	return words[index % TK_PYTHON_WORDS] >> offset % sizeof(__u64) * 8;
}

TK_WALK_INLINE __u64 tk_python_mix(__u64 print, __u64 word)
{
	print = (print ^ word) * 0x9e3779b97f4a7c15ULL;
	return print ^ print >> 32;
}

struct tk_python_text {
	__u64 start; /* from the string's length */
	__u64 width; /* of a character; 0 if this is no string with its text inside it */
	__u64 bytes;
};

TK_WALK_INLINE struct tk_python_text tk_python_text_of(const struct tk_python_offsets *offsets,
                                                       const __u64 *words)
{
	enum {
		WIDTH = 7,
		IS_COMPACT = 8,
		IS_ASCII = 16,
		LONGEST = 1 << 20
	};
	__u64 state = words[TK_PYTHON_STRING_STATE] >> offsets->string_kind_bit % 64;
	__u64 length = words[TK_PYTHON_STRING_LENGTH];
	__u64 width = state & WIDTH;

	if (!(state & IS_COMPACT) || width & (width - 1) || length > LONGEST)
		width = 0;
	return (struct tk_python_text){
		(__u64)(state & IS_ASCII ? offsets->string_ascii : offsets->string_other) -
			offsets->string_length,
		width,
		length * width,
	};
}

/* Of a string's size and its first characters, which `words` must hold. Never 0. */
TK_WALK_INLINE __u64 tk_python_print(const __u64 *words, struct tk_python_text text)
{
	__u64 print = tk_python_mix(text.width, text.bytes << 3);

	for (__u64 done = 0; done < TK_PYTHON_PRINTED_BYTES; done += sizeof(__u64)) {
		__u64 word = tk_python_member(words, text.start + done);
		__u64 left = text.bytes - done;

		TK_WALK_OPAQUE(left);
		if (left < sizeof(word))
			return tk_python_mix(print, word & ((1ULL << left * 8) - 1)) | 1;
		print = tk_python_mix(print, word);
	}
	return print | 1;
}

/* A longer string adds as many of its last bytes, since paths often differ only there. */
TK_WALK_INLINE __u64 tk_python_print_end(__u64 print, const __u64 *words)
{
	for (__u64 i = 0; i < TK_PYTHON_PRINTED_BYTES / sizeof(__u64); i++)
		print = tk_python_mix(print, words[i]);
	return print | 1;
}

TK_WALK_INLINE __u64 tk_python_swap_halves(__u64 print)
{
	return print << 32 | print >> 32;
}

/* Given this and one of the two, the other follows. */
TK_WALK_INLINE __u64 tk_python_frame_print(__u64 name_print, __u64 file_print)
{
	return name_print + tk_python_swap_halves(file_print);
}
