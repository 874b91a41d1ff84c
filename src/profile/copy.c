#include "profile/copy.h"

#include "profile/profile.h"

void tk_copier_clear(struct tk_copier *copier)
{
	free(tk_move(copier->location_frames));
	tk_map_clear(&copier->copies);
}

static uint32_t copy_location(struct tk_copier *copier, uint32_t id)
{
	if (!copier->location_frames)
		copier->location_frames = tk_profile_location_frames(copier->from);
	if (!copier->location_frames)
		return tk_profile_checked(copier->into, 0);
	uint32_t frame = tk_copy_row(copier, TK_FRAMES, copier->location_frames[id]);
	return frame ? tk_profile_intern(copier->into, locations, .frame = frame) : 0;
}

static uint32_t copy_columns(struct tk_copier *copier, enum tk_table_id table, uint32_t id)
{
	const struct tk_schema *schema = &tk_schemas[table];
	uint64_t row[8] = { 0 };
	uint64_t any = 0;

	for (const struct tk_column *column = schema->columns; column->size; column++) {
		uint64_t value = tk_profile_cell(copier->from, table, id, column);

		if (column->refers_to)
			value = tk_copy_row(copier, column->refers_to, (uint32_t)value);
		/* A program that goes on from an earlier profile was there at the start. */
		if (table == TK_PROGRAMS && column == schema->columns)
			value = 0;
		tk_column_set(column, (char *)row + column->offset, value);
		any |= value;
	}
	return any ? tk_profile_intern_row(copier->into, tk_profile_table(copier->into, table), row,
	                                   schema->row_size)
	           : 0;
}

static uint32_t known_copy(const struct tk_copier *copier, enum tk_table_id table, uint32_t id)
{
	return (uint32_t)tk_map_get(&copier->copies, tk_map_pair(table, id));
}

static uint32_t copy_one(struct tk_copier *copier, enum tk_table_id table, uint32_t id)
{
	uint32_t copy =
		table == TK_LOCATIONS ? copy_location(copier, id) : copy_columns(copier, table, id);

	copier->into->failed |= copy && !tk_map_put(&copier->copies, tk_map_pair(table, id), copy);
	return copy;
}

/* From the root on, since a stack can be too deep to recurse over. */
static uint32_t copy_stack(struct tk_copier *copier, uint32_t id)
{
	tk_auto(tk_vec_clear) TK_VEC(uint32_t) path = { 0 };
	uint32_t copy = 0;

	for (; id && !known_copy(copier, TK_STACKS, id); id = copier->from->stacks.at[id].caller)
		copier->into->failed |= !tk_vec_push(&path, id);
	while (path.len && !copier->into->failed)
		copy = copy_one(copier, TK_STACKS, path.at[--path.len]);
	return copy;
}

uint32_t tk_copy_row(struct tk_copier *copier, enum tk_table_id table, uint32_t id)
{
	if (!id || copier->into->failed)
		return 0;
	if (table == TK_STRINGS)
		return tk_profile_string(copier->into, tk_profile_text(copier->from, id));
	return known_copy(copier, table, id)
	           ?: table == TK_STACKS ? copy_stack(copier, id)
	                                 : copy_one(copier, table, id);
}
