#include "process/mapped_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/text.h"
#include "object/loaded.h"

#define MOST_DESCRIPTORS 4096
/* After that, another library may have taken the path, the inode and the address of a deleted one.
 */
#define LATEST_COPY_NS (250 * TK_MS)

/* Anyone can set mtime, and a rename moves ctime, but only a write moves both. */
static bool written_since(const struct stat *file, uint64_t time_ns)
{
	/* In this order, a pause between the clocks cannot put a write just before time_ns after it. */
	uint64_t age_ns = tk_now_ns() - time_ns;
	uint64_t now_unix_ns = tk_clock_ns(CLOCK_REALTIME);
	uint64_t then_unix_ns = now_unix_ns - age_ns;
	uint64_t modified_unix_ns = tk_timespec_ns(file->st_mtim);

	return modified_unix_ns > then_unix_ns && modified_unix_ns <= now_unix_ns &&
	       tk_timespec_ns(file->st_ctim) > then_unix_ns;
}

/* These tell stat() of another device than the one that they give for a mapping. */
static bool renumbers_devices(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 &&
	       (fs.f_type == OVERLAYFS_SUPER_MAGIC || (uint32_t)fs.f_type == BTRFS_SUPER_MAGIC);
}

static bool is_the_file(const struct tk_file_search *search, int fd)
{
	struct stat file;

	return tk_region_has_inode_of(search->region, fd, &file) &&
	       (file.st_dev == search->region->device || renumbers_devices(fd)) &&
	       !written_since(&file, search->time_ns);
}

/* Takes fd, and gives it back if it is the file that was mapped. */
static int checked(const struct tk_file_search *search, int fd)
{
	if (fd >= 0 && !is_the_file(search, fd))
		tk_close(&fd);
	return fd;
}

static int open_mapped(struct tk_file_search *search, struct tk_roots *roots)
{
	pid_t tid = tk_proc_live_thread(search->pid);
	char mapping[64];

	snprintf(mapping, sizeof(mapping), "map_files/%" PRIx64 "-%" PRIx64,
	         search->region->start_mem_addr, search->region->end_mem_addr);
	int fd = checked(search, tk_reopen_regular(tk_proc_open(tid, mapping, O_PATH)));
	const struct tk_root *root = tk_roots_get(roots, search->pid, search->time_ns);
	if (root)
		search->files = tk_root_opener(root);
	if (fd < 0 && root)
		fd = checked(search, tk_root_open_file(root, search->path));
	if (fd < 0)
		fd = checked(search, tk_reopen_regular(tk_proc_open(tid, "exe", O_PATH)));
	/* A process that has exited already most likely shared its root with one that we know, but
	 * perhaps not its user. */
	for (size_t i = roots->all.len; fd < 0 && i--;) {
		search->files = tk_root_strangers_opener(roots->all.at[i]);
		fd = checked(search, tk_root_open_file(roots->all.at[i], search->path));
	}
	return fd;
}

static int open_descriptor(const struct tk_file_search *search, pid_t tid)
{
	tk_auto_close int folder_fd = tk_proc_open(tid, "fd", O_RDONLY | O_DIRECTORY);
	DIR *folder = folder_fd < 0 ? NULL : fdopendir(folder_fd);
	int fd = -1;

	if (!folder)
		return -1;
	tk_move_fd(&folder_fd);
	const struct dirent *entry;
	for (int i = 0; fd < 0 && i < MOST_DESCRIPTORS && (entry = readdir(folder)); i++) {
		char target[PATH_MAX] = "";

		if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0 &&
		    tk_starts_with(target, search->path))
			fd = checked(search, tk_reopen_regular(
									 openat(dirfd(folder), entry->d_name, O_PATH | O_CLOEXEC)));
	}
	closedir(folder);
	return fd;
}

/* A JIT compiler's shared memory comes in very many mappings, so it is ruled out first. */
static bool may_be_binary(const struct tk_file_search *search, const struct tk_remote *remote)
{
	uint64_t mem_addr = search->region->start_mem_addr - search->region->file_off;
	/* A linker can put code one or two of its pages further than it is in the file. In KiB. */
	static const uint64_t skews[] = { 0, 4, 8, 64, 128 };
	char magic[SELFMAG];

	for (size_t i = 0; tk_is_shared_memory(search->path); i++) {
		if (i == TK_COUNT(skews))
			return false;
		if (tk_remote_read(remote, mem_addr - skews[i] * TK_KIB, magic, SELFMAG) &&
		    memcmp(magic, ELFMAG, SELFMAG) == 0)
			break;
	}
	return true;
}

/* The mapping of the file's start, as it is now. Its inode is 0 if there is none. */
static struct tk_region find_header(const struct tk_file_search *search, struct tk_buffer *maps)
{
	const struct tk_region *wanted = search->region;
	struct tk_region header = { 0 };
	struct tk_region region;

	if (!tk_proc_read_maps(search->pid, maps) || !*tk_buffer_string(maps))
		return header;
	for (char *text = (char *)maps->data;
	     tk_proc_next_mapping(&text, &region) && region.start_mem_addr <= wanted->start_mem_addr;) {
		/* Under lld the code's own mapping can have offset 0 too. */
		if (region.inode != wanted->inode)
			header.inode = 0;
		else if (!header.inode && !region.file_off)
			header = region;
	}
	return header;
}

static bool read_remote(const void *remote, uint64_t mem_addr, void *bytes, size_t len)
{
	return tk_remote_read(remote, mem_addr, bytes, len);
}

/* Only root can open a file through its mapping. But one that has lost its path may have another,
 * or be open in the process. If not, this gives -1, and what the process has loaded of it as the
 * copy.
 */
static int open_lost(struct tk_file_search *search, struct tk_roots *roots)
{
	tk_auto(tk_buffer_clear) struct tk_buffer maps = { 0 };
	struct tk_remote remote = tk_remote_of(search->pid);
	const struct tk_root *root = tk_roots_get(roots, search->pid, search->time_ns);

	if (!root || !may_be_binary(search, &remote))
		return -1;
	struct tk_region header = find_header(search, &maps);
	if (!header.inode)
		return -1;
	search->files = tk_root_opener(root);
	if (tk_region_path(&header).len == strlen(header.path))
		return checked(search, tk_root_open_file(root, header.path));
	int fd = open_descriptor(search, tk_proc_live_thread(search->pid));
	if (fd < 0 && tk_now_ns() - search->time_ns < LATEST_COPY_NS)
		search->copy =
			tk_elf_from_loaded(&(struct tk_loaded){ read_remote, &remote, header.start_mem_addr });
	return fd;
}

int tk_open_mapped_file(struct tk_file_search *search, struct tk_roots *roots)
{
	snprintf(search->path, sizeof(search->path), "%.*s",
	         TK_SLICE_ARGS(tk_region_path(search->region)));
	int fd = open_mapped(search, roots);
	return fd < 0 && errno != EMFILE ? open_lost(search, roots) : fd;
}
