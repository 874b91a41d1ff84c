/* The format is that of the kernel's Documentation/bpf/btf.rst. The bytes are the kernel's own, and
 * aligned, so they are used in place. */
#include "source/bpf/kernel_types.h"

#if TK_HAVE_BPF
#include <bpf/btf.h>
#include <fcntl.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/util.h"
#include "base/vec.h"

struct selection {
	struct tk_buffer bytes;
	const char *names;
	TK_VEC(uint32_t) offsets; /* in the bytes, by id */
	struct tk_map wanted;     /* hashes of names */
	struct tk_map copied;     /* the ids in `out`, by the kernel's */
	struct btf *out;
};

static void selection_clear(struct selection *s)
{
	tk_buffer_clear(&s->bytes);
	tk_vec_clear(&s->offsets);
	tk_map_clear(&s->wanted);
	tk_map_clear(&s->copied);
	btf__free(s->out);
}

/* The 32-bit words that follow a type of each kind: once, and for each of its members. */
static const struct {
	uint8_t once;
	uint8_t each;
} words[] = {
	[BTF_KIND_INT] = { 1 },       [BTF_KIND_ARRAY] = { 3 },      [BTF_KIND_STRUCT] = { 0, 3 },
	[BTF_KIND_UNION] = { 0, 3 },  [BTF_KIND_ENUM] = { 0, 2 },    [BTF_KIND_FUNC_PROTO] = { 0, 2 },
	[BTF_KIND_VAR] = { 1 },       [BTF_KIND_DATASEC] = { 0, 3 }, [BTF_KIND_DECL_TAG] = { 1 },
	[BTF_KIND_ENUM64] = { 0, 3 },
};

static const struct btf_type *type_at(const struct selection *s, size_t offset)
{
	return (const void *)(s->bytes.data + offset);
}

static bool index_types(struct selection *s, struct tk_error *err)
{
	const struct btf_header *header = (const void *)s->bytes.data;

	if (s->bytes.len < sizeof(*header) || header->magic != BTF_MAGIC)
		return tk_fail(err, 0, TK_KERNEL_TYPES_PATH " is not BTF");
	size_t offset = header->hdr_len + header->type_off;
	size_t end = TK_MIN(offset + header->type_len, s->bytes.len);
	s->names = (const char *)s->bytes.data + header->hdr_len + header->str_off;
	if (!tk_vec_resize(&s->offsets, 1))
		return tk_fail_memory(err);
	while (offset < end) {
		const struct btf_type *type = type_at(s, offset);
		size_t kind = btf_kind(type);

		if (kind >= TK_COUNT(words))
			return tk_fail(err, 0,
			               "this kernel describes its types in a way that takibi does not know");
		if (!tk_vec_push(&s->offsets, (uint32_t)offset))
			return tk_fail_memory(err);
		offset += sizeof(*type) +
		          sizeof(uint32_t) * (words[kind].once + words[kind].each * btf_vlen(type));
	}
	return true;
}

static int copy(struct selection *s, uint32_t id);

/* NOLINTNEXTLINE(misc-no-recursion): no struct contains itself. */
static int copy_struct(struct selection *s, const struct btf_type *type)
{
	const struct btf_member *members = btf_members(type);

	/* Nothing may be added between a struct and its members. */
	for (uint32_t i = 0; i < btf_vlen(type); i++) {
		if (copy(s, members[i].type) < 0)
			return -1;
	}
	int id = (btf_is_union(type) ? btf__add_union
	                             : btf__add_struct)(s->out, s->names + type->name_off, type->size);
	for (uint32_t i = 0; id > 0 && i < btf_vlen(type); i++) {
		if (btf__add_field(s->out, s->names + members[i].name_off, copy(s, members[i].type),
		                   btf_member_bit_offset(type, i), btf_member_bitfield_size(type, i)) != 0)
			return -1;
	}
	return id;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int add_copy(struct selection *s, const struct btf_type *type)
{
	if (btf_is_composite(type))
		return copy_struct(s, type);
	if (btf_is_mod(type) || btf_is_typedef(type))
		return copy(s, type->type);
	if (btf_is_ptr(type))
		return btf__add_ptr(s->out, 0);
	if (btf_is_array(type))
		return btf__add_array(s->out, copy(s, btf_array(type)->index_type),
		                      copy(s, btf_array(type)->type), btf_array(type)->nelems);
	return btf__add_int(s->out, "number", type->size,
	                    btf_is_int(type) ? btf_int_encoding(type) : 0);
}

/* Its id in the output, or a negative number. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int copy(struct selection *s, uint32_t id)
{
	int copied = (int)tk_map_get(&s->copied, id) ?: add_copy(s, type_at(s, s->offsets.at[id]));

	return copied > 0 && tk_map_put(&s->copied, id, (uint64_t)copied) ? copied : -1;
}

static uint64_t key_of(const char *name)
{
	return tk_hash_bytes(name, strlen(name)) | 1;
}

static bool select_structs(struct selection *s, const struct btf *own)
{
	bool ok = (s->out = btf__new_empty()) && btf__set_pointer_size(s->out, sizeof(void *)) == 0;

	for (uint32_t id = 1; ok && id < btf__type_cnt(own); id++) {
		const struct btf_type *type = btf__type_by_id(own, id);

		if (btf_is_struct(type) && type->name_off)
			ok = tk_map_put(&s->wanted, key_of(btf__name_by_offset(own, type->name_off)), 1);
	}
	for (uint32_t id = 1; ok && id < s->offsets.len; id++) {
		const struct btf_type *type = type_at(s, s->offsets.at[id]);

		if (btf_is_struct(type) && tk_map_get(&s->wanted, key_of(s->names + type->name_off)))
			ok = copy(s, id) > 0;
	}
	return ok;
}

bool tk_write_kernel_types(const struct btf *own, int fd, struct tk_error *err)
{
	tk_auto(selection_clear) struct selection s = { 0 };
	tk_auto_close int all = open(TK_KERNEL_TYPES_PATH, O_RDONLY | O_CLOEXEC);
	uint32_t len = 0;

	if (all < 0 || !tk_buffer_add_fd(&s.bytes, all))
		return tk_fail(err, errno, "cannot read " TK_KERNEL_TYPES_PATH);
	if (!index_types(&s, err))
		return false;
	const void *bytes = select_structs(&s, own) ? btf__raw_data(s.out, &len) : NULL;
	return (bytes && tk_write_all(fd, bytes, len)) ||
	       tk_fail(err, errno, "cannot copy the kernel's types");
}
#endif
