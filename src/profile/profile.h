/* The model that every format reads into and writes from.
 *
 * A profile is a set of append-only tables (tables.h) whose rows name each other by id. Row 0 of
 * each is zeroed and stands for "none". A row only points at rows that existed before it, so any
 * prefix of a profile's history is a valid profile: that is what lets a recording be appended to,
 * and opened after a crash.
 *
 *   sample -> stack -> location -> frame -> function
 *
 * A location is an address in a binary. It gets its frames from a naming, which can come much
 * later: from the naming thread, or from `report --debug-dir`.
 *
 * A failed allocation yields id 0 and latches `failed`. One thread at a time. */
#pragma once

#include "profile/tables.h"

/* NULL when memory runs out. */
struct tk_profile *tk_profile_new(void);
void tk_profile_free(struct tk_profile *profile);
TK_DEFINE_AUTO(tk_profile_free, struct tk_profile)

static inline uint32_t tk_profile_checked(struct tk_profile *profile, uint32_t id)
{
	profile->failed |= !id;
	return id;
}

/* The id of that row of the table, added if it is new. Only a stack may be all zeros. */
uint32_t tk_profile_intern_row(struct tk_profile *profile, struct tk_raw_table *table,
                               const void *row, size_t row_size);

/* The same for the row with these members:
 *   tk_profile_intern(profile, stacks, .caller = caller, .location = location) */
#define tk_profile_intern(profile, rows, ...) \
	tk_profile_intern_row(profile, &(profile)->rows.table, \
	                      &(__typeof__(*(profile)->rows.at)){ __VA_ARGS__ }, \
	                      sizeof(*(profile)->rows.at))

/* Adds a row without looking for its like. */
#define tk_profile_append(profile, rows, ...) \
	((void)tk_profile_checked( \
		profile, tk_vec_push(&(profile)->rows, (__typeof__(*(profile)->rows.at)){ __VA_ARGS__ })))

uint32_t tk_profile_string(struct tk_profile *profile, const char *text);

/* Valid until tk_profile_free(). */
static inline const char *tk_profile_text(const struct tk_profile *profile, uint32_t string)
{
	return tk_strings_get(&profile->strings, string);
}

static inline const char *tk_profile_function_name(const struct tk_profile *profile,
                                                   uint32_t function)
{
	return function ? tk_profile_text(profile, profile->functions.at[function].name) : "[unknown]";
}

/* Of its binary, or its source file. */
static inline const char *tk_profile_function_path(const struct tk_profile *profile,
                                                   uint32_t function)
{
	return tk_profile_text(profile,
	                       profile->binaries.at[profile->functions.at[function].binary].path);
}

void tk_profile_set_text(struct tk_profile *profile, const char *key, const char *text);
/* Adds nothing if the fact has that value already. */
void tk_profile_set_number(struct tk_profile *profile, const char *key, uint64_t number);
/* Adds nothing if the same warning stands already. */
void tk_profile_warn(struct tk_profile *profile, const char *text);

/* "" or 0 for a fact that is not there. */
const char *tk_profile_fact_text(const struct tk_profile *profile, const char *key);
uint64_t tk_profile_fact_number(const struct tk_profile *profile, const char *key);

/* A location that is only a name, such as "[incomplete: stack too deep]". */
uint32_t tk_profile_label_location(struct tk_profile *profile, const char *name, enum tk_kind kind,
                                   uint32_t flags);

/* The function that stands in for code without a name: file+0xSTART. */
uint32_t tk_profile_unnamed_function(struct tk_profile *profile, uint32_t binary,
                                     uint64_t start_elf_addr);

/* Gives a stand-in to every location that has no frame, as in a recording that was cut short. */
void tk_profile_name_the_rest(struct tk_profile *profile);

/* The innermost frame of each location, by id, or NULL. The caller frees it. */
uint32_t *tk_profile_location_frames(const struct tk_profile *profile);

/* These change rows, so they are not for a profile that is being written out. The first keeps the
 * facts of a week's recordings few enough to search. The second moves the start on each clock that
 * is known. */
void tk_profile_replace_number(struct tk_profile *profile, const char *key, uint64_t number);
void tk_profile_move_start(struct tk_profile *profile, int64_t later_ns);

/* Whether a runtime keeps frames of this kind. */
static inline bool tk_kind_is_managed(uint32_t kind)
{
	return kind == TK_KIND_RUBY || kind == TK_KIND_JAVA || kind == TK_KIND_PYTHON ||
	       kind == TK_KIND_JAVASCRIPT;
}

/* As describe.h has judged it, or else as its binary has it. One from a later release reads as
 * none. */
enum tk_origin tk_profile_origin(const struct tk_profile *profile, uint32_t function);
const char *tk_profile_package(const struct tk_profile *profile, uint32_t function);
/* "app", "gem", "stdlib" and so on. */
const char *tk_origin_name(enum tk_origin origin);

/* Whether the default view hides it: as plumbing, or as a part of a VM that has no name. */
bool tk_profile_is_plumbing(const struct tk_profile *profile, uint32_t function);
/* Whether it is of a managed kind, or generated code that its compiler has named. */
bool tk_profile_is_managed(const struct tk_profile *profile, uint32_t function);
bool tk_profile_has_managed_frames(const struct tk_profile *profile);

/* "native", "kernel" and so on. A kind from a later release reads as "native". */
const char *tk_kind_name(uint32_t kind);
