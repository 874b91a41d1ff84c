#include "profile/origins.h"

#include "base/map.h"
#include "base/pattern.h"
#include "base/text.h"
#include "profile/packages.h"

/* What the functions of one binary tell together. */
struct traits {
	bool is_go;
	bool is_rust;
	bool has_own_sources;
	bool has_named_functions; /* of a script: more than its top level */
	uint32_t main_package;    /* that its main function is in */
};

struct judge {
	struct tk_profile *profile;
	struct traits *binaries;
	struct tk_map digests; /* the source files that were there as it was recorded */
	struct tk_strings own_publishers;
	bool has_managed_frames;
	bool failed;
};

static void judge_clear(struct judge *j)
{
	free(j->binaries);
	tk_map_clear(&j->digests);
	tk_strings_clear(&j->own_publishers);
}

static void set_owner(struct judge *j, uint32_t id, struct tk_owner owner)
{
	struct tk_description *description = &j->profile->descriptions.at[id];

	description->origin = owner.origin;
	description->package =
		owner.package.len
			? tk_strings_intern(&j->profile->description_texts, owner.package.at, owner.package.len)
			: 0;
}

static bool is_main(const char *name)
{
	const char *scope = strstr(name, "::");

	return strcmp(name, "main") == 0 || strcmp(name, "main.main") == 0 ||
	       (scope && strcmp(scope, "::main") == 0);
}

static void learn(struct judge *j, uint32_t id)
{
	static const char *const rust[] = { "std::rt::*",   "std::sys::*",     "std::sys_common::*",
		                                "core::ops::*", "core::ptr::*",    "core::slice::*",
		                                "core::fmt::*", "alloc::raw_vec*", NULL };
	static const char *const top_levels[] = { "<main>", "<module>", "<top (required)>", NULL };
	const struct tk_function *function = &j->profile->functions.at[id];
	const struct tk_description *description = &j->profile->descriptions.at[id];
	const char *name = tk_profile_function_name(j->profile, id);
	struct traits *binary = &j->binaries[function->binary];

	if (function->kind == TK_KIND_NATIVE) {
		binary->is_go |= tk_starts_with(name, "runtime.");
		binary->is_rust = binary->is_rust || (strchr("sca", *name) && tk_matches_any(name, rust));
		return;
	}
	/* Another tool's profile may not say. */
	if (tk_kind_is_managed(function->kind) && !description->origin && !function->binary &&
	    !(function->flags & TK_FUNCTION_UNNAMED))
		set_owner(j, id, (struct tk_owner){ TK_ORIGIN_APP });
	binary->has_named_functions = binary->has_named_functions || !tk_matches_any(name, top_levels);
	if (function->kind != TK_KIND_JAVA || description->origin != TK_ORIGIN_APP ||
	    tk_owner_of_java_name(name).origin != TK_ORIGIN_APP)
		return;
	struct tk_slice publisher = tk_java_publisher(name);
	if (publisher.len &&
	    (tk_ends_with(name, ".main") || tk_map_get(&j->digests, description->file)))
		j->failed |= !tk_strings_intern(&j->own_publishers, publisher.at, publisher.len);
}

static bool is_own_publisher(const struct judge *j, struct tk_slice publisher)
{
	for (uint32_t id = 1; id < tk_strings_count(&j->own_publishers); id++) {
		if (tk_slice_is(publisher, tk_strings_get(&j->own_publishers, id)))
			return true;
	}
	return tk_strings_count(&j->own_publishers) == 1;
}

/* Once the app's domain is known, every other domain is a package's. */
static struct tk_owner java_owner(const struct judge *j, const char *name)
{
	struct tk_owner owner = tk_owner_of_java_name(name);
	struct tk_slice publisher = tk_java_publisher(name);

	if (owner.origin == TK_ORIGIN_APP && publisher.len && !is_own_publisher(j, publisher))
		return (struct tk_owner){ TK_ORIGIN_GEM, tk_slice_between(name, tk_slice_end(publisher)) };
	return owner;
}

static struct tk_owner rust_owner(const char *name)
{
	struct tk_slice crate = tk_rust_crate(name);

	if (tk_slice_is(crate, "std") || tk_slice_is(crate, "core") || tk_slice_is(crate, "alloc"))
		return (struct tk_owner){ TK_ORIGIN_STANDARD_LIBRARY };
	return (struct tk_owner){ TK_ORIGIN_GEM, crate };
}

static struct tk_owner native_owner(const struct judge *j, uint32_t id)
{
	const struct tk_profile *profile = j->profile;
	const struct traits *binary = &j->binaries[profile->functions.at[id].binary];
	const char *name = tk_profile_function_name(profile, id);
	uint32_t file_id = profile->descriptions.at[id].file;
	const char *file = tk_profile_text(profile, file_id);
	struct tk_owner owner = tk_owner_of_source(file);

	if (*name == '[' || tk_ends_with(name, "@plt") ||
	    tk_is_system_library(tk_profile_function_path(profile, id)))
		return (struct tk_owner){ TK_ORIGIN_NONE };
	/* Beside a runtime, native code is its launcher and its libraries, unless it was built here. */
	if (j->has_managed_frames && (!tk_map_get(&j->digests, file_id) ||
	                              (owner.origin == TK_ORIGIN_APP && tk_starts_with(file, "/usr/"))))
		return (struct tk_owner){ TK_ORIGIN_NONE };
	if (owner.origin != TK_ORIGIN_APP || tk_ends_with(file, ".rs"))
		return owner;
	if (binary->is_go && (strchr(name, '.') || tk_ends_with(file, ".s")))
		return strchr(name, '.') ? tk_owner_of_go_name(name)
		                         : (struct tk_owner){ TK_ORIGIN_STANDARD_LIBRARY };
	if (binary->is_rust && !*file && tk_rust_crate(name).len)
		return rust_owner(name);
	if (!*file && tk_is_c_library_name(name))
		return (struct tk_owner){ TK_ORIGIN_NONE };
	return tk_owner_of_cxx_name(name);
}

/* What a package manager puts in a `bin` folder only loads the package. */
static bool is_launcher(const struct judge *j, uint32_t id)
{
	const char *path = tk_profile_function_path(j->profile, id);
	struct tk_slice folder = tk_slice_between(path, tk_basename(path));

	return tk_slice_ends(folder, "/bin/") && !strchr(tk_basename(path), '.') &&
	       !j->binaries[j->profile->functions.at[id].binary].has_named_functions &&
	       (tk_starts_with(path, "/usr/") || strstr(path, "env") || strstr(path, "/gem") ||
	        strstr(path, "/.local/"));
}

/* Cargo names a crate as its program, but with underscores. */
static bool is_named_as(const char *crate, const char *program)
{
	while (*crate && (*crate == *program || (*crate == '_' && *program == '-')))
		crate++, program++;
	return !*crate && !*program;
}

static void judge_function(struct judge *j, uint32_t id)
{
	const struct tk_function *function = &j->profile->functions.at[id];
	const struct tk_description *description = &j->profile->descriptions.at[id];
	const char *name = tk_profile_function_name(j->profile, id);
	struct traits *binary = &j->binaries[function->binary];

	if (function->kind == TK_KIND_NATIVE && description->origin == TK_ORIGIN_NONE) {
		set_owner(j, id, native_owner(j, id));
		binary->has_own_sources |= description->file && description->origin == TK_ORIGIN_APP;
		if (description->package &&
		    (is_main(name) || (!binary->main_package &&
		                       is_named_as(tk_profile_package(j->profile, id),
		                                   tk_basename(tk_profile_function_path(j->profile, id))))))
			binary->main_package = description->package;
	} else if (function->kind == TK_KIND_JAVA && description->origin == TK_ORIGIN_APP) {
		set_owner(j, id, java_owner(j, name));
	} else if (description->origin == TK_ORIGIN_APP && is_launcher(j, id)) {
		set_owner(j, id,
		          (struct tk_owner){
					  TK_ORIGIN_GEM,
					  tk_slice_of(tk_basename(tk_profile_function_path(j->profile, id))) });
	}
}

/* The package that a program starts in is the app, wherever it lies. Until that is known, so is
 * any crate. Where the app has source files, what has none was linked in from a library. */
static void revise(struct judge *j, uint32_t id)
{
	const struct tk_profile *profile = j->profile;
	const struct tk_description *description = &profile->descriptions.at[id];
	const struct traits *binary = &j->binaries[profile->functions.at[id].binary];

	if (description->origin == TK_ORIGIN_GEM &&
	    (binary->main_package ? description->package == binary->main_package
	                          : binary->is_rust && !description->file))
		set_owner(j, id, (struct tk_owner){ TK_ORIGIN_APP });
	else if (description->origin == TK_ORIGIN_APP && !description->file && binary->has_own_sources)
		set_owner(j, id, (struct tk_owner){ TK_ORIGIN_NONE });
}

bool tk_judge_origins(struct tk_profile *profile)
{
	tk_auto(judge_clear) struct judge j = {
		profile,
		calloc(profile->binaries.len, sizeof(*j.binaries)),
		.has_managed_frames = tk_profile_has_managed_frames(profile),
	};

	if (!j.binaries)
		return false;
	for (size_t id = 1; id < profile->digests.len; id++)
		j.failed |= profile->digests.at[id].path &&
		            !tk_map_put(&j.digests, profile->digests.at[id].path, 1);
	for (uint32_t id = 1; id < profile->functions.len; id++)
		learn(&j, id);
	for (uint32_t id = 1; id < profile->functions.len; id++)
		judge_function(&j, id);
	for (uint32_t id = 1; id < profile->functions.len; id++) {
		const struct tk_function *function = &profile->functions.at[id];

		if (function->kind == TK_KIND_NATIVE && !profile->binaries.at[function->binary].origin)
			revise(&j, id);
	}
	return !j.failed;
}
