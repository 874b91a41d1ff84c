#include "cli/options/alloc.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "cli/options/library_file.h"
#include "object/elf.h"
#include "process/launch.h"
#include "process/root.h"

#define LARGEST_INTERVAL (1024 * TK_MIB)

extern const char tk_embedded_preload[], tk_embedded_jvm_agent[];
extern const size_t tk_embedded_preload_size, tk_embedded_jvm_agent_size;

enum {
	INTERVAL = TK_LONG_ONLY,
	PROBES,
	GO_HEAP_PROFILE,
};

static const struct tk_option options[] = {
	{ INTERVAL, "alloc-interval", "SIZE",
	  "mean bytes between samples of memory (default: 512K; 0 for all)" },
	{ PROBES, "alloc-probes", NULL,
	  "probe malloc in a running process; root, and 1 µs or more a call" },
	{ GO_HEAP_PROFILE, "go-heap-profile", NULL, "turn Go's heap profile on, at that interval" },
	{ 0 },
};

void tk_alloc_choice_clear(struct tk_alloc_choice *choice)
{
	tk_listener_close(&choice->listener);
	tk_buffer_clear(&choice->java_flag);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_alloc_choice *choice = context;

	choice->needs_event = options[id - INTERVAL].name;
	if (id == PROBES)
		return choice->options.uses_probes = true;
	if (id == GO_HEAP_PROFILE)
		return choice->options.sets_go_rate = true;
	return tk_parse_size(argument, &choice->options.interval, err) &&
	       (choice->options.interval <= LARGEST_INTERVAL ||
	        tk_fail(err, 0, "the interval can be 1G at most"));
}

struct tk_option_group tk_alloc_choice_options(struct tk_alloc_choice *choice)
{
	return (struct tk_option_group){ options, take, choice };
}

/* The loader then ignores LD_PRELOAD, and the kernel takes its events off. */
static bool gains_rights(int fd, const struct tk_target *target)
{
	uid_t uid = target->has_user ? target->user.uid : getuid();
	gid_t gid = target->has_user ? target->user.gid : getgid();
	struct statvfs mount;
	struct stat file;

	if (fstat(fd, &file) != 0 || fstatvfs(fd, &mount) != 0 || mount.f_flag & ST_NOSUID)
		return false;
	return (file.st_mode & S_ISUID && file.st_uid != uid) ||
	       (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != gid) ||
	       (uid && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static bool has_segment(const struct tk_elf *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		if (elf->segments.at[i].type == type)
			return true;
	}
	return false;
}

static bool check_command(struct tk_alloc_choice *choice, const struct tk_target *target,
                          struct tk_error *err)
{
	tk_auto_close int path_fd = tk_find_program(target->command[0]);
	tk_auto_close int fd = tk_reopen_regular(dup(path_fd));

	if (gains_rights(fd < 0 ? path_fd : fd, target)) {
		tk_error_set(err, 0,
		             "cannot follow the memory of %s: it is setuid, setgid or has capabilities, so "
		             "the loader would ignore takibi's hooks",
		             target->command[0]);
		tk_error_advise(err, "Record a plain copy of it, or run takibi as its owner.");
		return false;
	}
	tk_auto(tk_elf_free_local) struct tk_elf *elf =
		fd < 0 ? NULL : tk_elf_open(tk_move_fd(&fd), &(struct tk_error){ 0 });
	choice->options.command_is_static =
		elf && !has_segment(elf, PT_INTERP) && !tk_elf_section(elf, ".go.buildinfo");
	if (elf && elf->word_size != sizeof(uint64_t))
		return tk_fail(err, 0, "cannot follow the memory of %s, which is a 32-bit program",
		               target->command[0]);
	return true;
}

static bool put_in_front(const char *variable, const char *value, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	const char *rest = getenv(variable) ?: "";

	tk_buffer_printf(&text, "%s%s%s", value, *rest ? ":" : "", rest);
	return (!text.failed && setenv(variable, tk_buffer_string(&text), 1) == 0) ||
	       tk_fail_memory(err);
}

/* AddressSanitizer would refuse to start behind another library. */
static bool prepare_launch(struct tk_alloc_choice *choice, struct tk_java_launch *java,
                           const struct tk_target *target, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer path = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer config = { 0 };

	if (!tk_listener_open(&choice->listener, choice->options.interval, NULL, err) ||
	    !tk_library_file(TK_PRELOAD_NAME,
	                     tk_reader_of(tk_embedded_preload, tk_embedded_preload_size), &path, err))
		return false;
	choice->options.listener = &choice->listener;
	tk_hook_config_add(&choice->listener.config, &config);
	if (!put_in_front("LD_PRELOAD", tk_buffer_string(&path), err) ||
	    !put_in_front("ASAN_OPTIONS", "verify_asan_link_order=0", err))
		return false;
	if (setenv(TK_HOOK_VARIABLE, tk_buffer_string(&config), 1) != 0)
		return tk_fail_memory(err);
	if (!tk_is_java_command(target))
		return true;
	if (!tk_library_file("takibi-jvm", choice->options.jvm_agent, &path, err))
		return false;
	tk_buffer_printf(&choice->java_flag, "-agentpath:%s=%s", tk_buffer_string(&path),
	                 tk_buffer_string(&config));
	java->agent_flag = (char *)tk_buffer_string(&choice->java_flag);
	return !choice->java_flag.failed || tk_fail_memory(err);
}

bool tk_alloc_choice_settle(struct tk_alloc_choice *choice, struct tk_record_options *wanted,
                            const struct tk_target *target, struct tk_java_launch *java,
                            struct tk_error *err)
{
	if (!tk_samples_memory(wanted))
		return !choice->needs_event || tk_fail(err, 0, "--%s needs -e alloc", choice->needs_event);
	wanted->alloc = &choice->options;
	choice->options.jvm_agent = tk_reader_of(tk_embedded_jvm_agent, tk_embedded_jvm_agent_size);
	if (!tk_target_is_launched(target) || choice->options.uses_probes)
		return true;
	return check_command(choice, target, err) && prepare_launch(choice, java, target, err);
}
