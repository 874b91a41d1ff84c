#include "cli/options/perf_habits.h"

#include <stdbool.h>
#include <string.h>

#include "base/slice.h"
#include "base/util.h"

/* A table ends with an empty row. */
struct habit {
	const char *spellings; /* with spaces between them */
	const char *instead;
};

#define NOT_NEEDED "Leave it out: takibi has no need of it."
#define NOT_BY_CPU "takibi follows processes, not CPUs. Choose them with -p, --cgroup or -a."
#define NO_CPU_NUMBERS "A profile has no CPU numbers. --process and --thread choose samples."
#define DOCTOR "'takibi doctor' says which samplers work here, and why."
#define NO_BRANCHES "takibi takes no branch records. It unwinds whole stacks without them."
#define KERNEL_NAMES "Kernel names come from the running kernel, or from --kallsyms FILE."
#define BY_BINARY "Use --kind to choose whose code is shown, or --focus REGEX for its stacks."

static const struct habit sampling[] = {
	{ "--all-cpus", "Use -a, or --all." },
	{ "-C --cpu", NOT_BY_CPU },
	{ "-G", "Use --cgroup PATH, or --container NAME." },
	{ "-u --uid", "Give that user's processes: -p \"$(pgrep -d, -u USER)\"." },
	{ "-b --branch-any -j --branch-filter", NO_BRANCHES },
	{ "-v --verbose", DOCTOR },
	{ "-m --mmap-pages -r --realtime --proc-map-timeout --all-cgroups --namespaces --no-bpf-event",
	  NOT_NEEDED },
	{ 0 },
};

static const struct habit record[] = {
	{ "-D", "Use --delay SECONDS, as in --delay 500ms." },
	{ "-d --data --phys-data -W", "takibi records no data addresses. Its -d is a duration." },
	{ "--off-cpu --switch-events", "Use --mode offcpu, or --mode wall." },
	{ "--all-user --user-callchains", "Add :u to the event, as in -e cpu-clock:u." },
	{ "--all-kernel --kernel-callchains", "Add :k to the event, as in -e cpu-clock:k." },
	{ "-i --no-inherit", "Children are always followed. 'takibi report --process' picks one." },
	{ "-s --stat --per-thread", "Each sample has its thread: use 'takibi report --by tid'." },
	{ "--switch-output --switch-max-files --overwrite --max-size --timestamp-filename",
	  "'takibi agent --dir DIR' keeps a rolling folder of recordings." },
	{ "--filter -R --raw-samples", "takibi keeps a tracepoint's stacks, and not its fields." },
	{ "--control", "Use --delay and -d, or start and stop from the program with libtakibi." },
	{ "--debuginfod", "Set DEBUGINFOD_URLS." },
	{ "--dry-run", DOCTOR },
	{ "-z --compression-level", "Leave it out: a recording is always compressed." },
	{ "-T --timestamp -P --period -k --clockid -B --no-buildid -N --no-buildid-cache "
	  "--buildid-all --buildid-mmap --aio --threads --no-buffering --strict-freq --kcore "
	  "--vmlinux --sample-cpu --user-regs",
	  NOT_NEEDED },
	{ 0 },
};

static const struct habit top[] = {
	{ "-E --entries", "Use -n, or --limit." },
	{ "--delay", "Use -i, or --interval." },
	{ "-s --children", "Use --sort self, or --sort total." },
	{ "-e --event -c --count", "top samples CPU time. Use 'takibi record -e EVENT'." },
	{ "-g --call-graph --hierarchy", "Use 'takibi record', and then 'takibi report --tree'." },
	{ "-t --tid", "Use -p PID, or 'takibi record -t TID'." },
	{ "-K --hide_kernel_symbols -U --hide_user_symbols --comms --dsos --symbols",
	  "Use 'takibi record', and then report's --kind, --process or --focus." },
	{ "--stdio --tui --no-children -z --zero -k --vmlinux", NOT_NEEDED },
	{ 0 },
};

static const struct habit stat[] = {
	{ "-a --all-cpus -C --cpu -A --no-aggr --per-core --per-die --per-node --per-socket -G "
	  "--cgroup --for-each-cgroup",
	  "stat counts a command, or the processes of -p. 'takibi top' takes -a and --cgroup." },
	{ "-t --tid --per-thread -i --no-inherit",
	  "stat counts all threads and children. 'takibi record' tells them apart." },
	{ "-j --json-output", "Use --json." },
	{ "--timeout --interval-count", "With -p, use -d SECONDS. Start a command with timeout(1)." },
	{ "-D --delay", "Start the program first, and attach with -p." },
	{ "--all-user --all-kernel", "Add :u or :k to each event of -e." },
	{ "--append --log-fd", "Use -o FILE, or redirect the output." },
	{ "--pre --post --table", "'takibi compare' runs two commands by turns. -r repeats one." },
	{ "-M --metrics --topdown --metric-only -T --transaction",
	  "takibi has no formulas. Give the events to -e; 'takibi list' names them." },
	{ "-v --verbose", DOCTOR },
	{ "-B --big-num --no-big-num -n --null -g --group -S --sync --scale", NOT_NEEDED },
	{ 0 },
};

static const struct habit reading[] = {
	{ "--pid --comms", "Use --process REGEX|PID." },
	{ "--tid", "Use --thread REGEX|TID." },
	{ "-S --symbols --symbol-filter -p --parent", "Use --focus REGEX." },
	{ "--dsos", BY_BINARY },
	{ "--time", "Use --from SECONDS and --to SECONDS." },
	{ "--cpu", NO_CPU_NUMBERS },
	{ "-k --vmlinux -m --modules", KERNEL_NAMES },
	{ "-D --dump-raw-trace", "'takibi script' prints each sample." },
	{ "-f --force -v --verbose -q --quiet --demangle --demangle-kernel", NOT_NEEDED },
	{ 0 },
};

static const struct habit report[] = {
	{ "-c", "Use --process REGEX|PID." },
	{ "-C", NO_CPU_NUMBERS },
	{ "-d", BY_BINARY },
	{ "-s", "Use --sort." },
	{ "-F --fields -t --field-separator -w --column-widths", "For a script, use --json." },
	{ "-n --show-nr-samples --show-total-period",
	  "The table has the counts already. takibi's -n is the number of rows." },
	{ "--percent-limit", "Use -n ROWS, or --min-percent with --tree." },
	{ "-T --threads --tasks", "Use --list threads, or --by tid." },
	{ "--hierarchy --call-graph", "Use --tree." },
	{ "-G --inverted", "Use --tree, or --callers FUNCTION." },
	{ "--header --header-only --stats -I --show-info",
	  "The summary says what was recorded, and --json has more." },
	{ "--tui --gtk", "Use -o takibi.html, or 'takibi serve'." },
	{ "-b --branch-stack --branch-history --total-cycles", NO_BRANCHES },
	{ "--mem-mode", "takibi records no data addresses. 'record -e alloc' shows what allocates." },
	{ "--group", "Use --event NAME for each event." },
	{ "--inline --no-inline --max-stack --stdio-color -U --hide-unresolved", NOT_NEEDED },
	{ 0 },
};

static const struct habit script[] = {
	{ "-c", "Use --process REGEX|PID." },
	{ "-C", NO_CPU_NUMBERS },
	{ "-s --script -g --gen-script -l --list --dlfilter",
	  "takibi runs no scripts. Pipe its text to yours, or use 'takibi report --json'." },
	{ "-G --hide-call-graph", "Leave the frames out with -F, as in -F comm,tid,time." },
	{ "--header-only -I --show-info", "Use --header, or 'takibi report --json'." },
	{ "--show-task-events --show-mmap-events --show-switch-events --show-lost-events",
	  "A profile has only samples. 'takibi report' says what was lost." },
	{ "--itrace --insn-trace --call-trace --xed", "takibi reads no hardware traces." },
	{ "--ns --reltime --deltatime", "Times are always seconds, with six decimal places." },
	{ "--max-stack --full-source-path --show-kernel-path", NOT_NEEDED },
	{ 0 },
};

static const struct habit diff[] = {
	{ "-C", "Use --process REGEX|PID." },
	{ "-d", BY_BINARY },
	{ "-c --compute -p --period -F --formula --percentage",
	  "Shares are compared by default, and amounts with --absolute." },
	{ "-b --baseline-only --order", "Use --sort self|total and --limit N." },
	{ "-t --field-separator", "For a script, use --json." },
	{ 0 },
};

static const struct {
	const char *command;
	const struct habit *tables[2];
} by_command[] = {
	{ "record", { record, sampling } },
	{ "top", { top, sampling } },
	{ "stat", { stat } },
	{ "report", { report, reading } },
	{ "script", { script, reading } },
	{ "diff", { diff, reading } },
};

static const struct habit commands[] = {
	{ "archive buildid-cache inject",
	  "There is no need: a recording has all its names, those of generated code too." },
	{ "buildid-list", "Use 'takibi report --list binaries'." },
	{ "evlist", "'takibi report --json' lists a profile's events." },
	{ "data", "'takibi report -o FILE' converts a profile." },
	{ "daemon", "Use 'takibi agent'." },
	{ "sched timechart kwork",
	  "'takibi record --mode wall' shows what threads wait for, and --wakers who wakes them." },
	{ "lock", "Use 'takibi record --mode wall', and then 'takibi report --list locks'." },
	{ "mem kmem c2c", "takibi records no data addresses. 'record -e alloc' shows what allocates." },
	{ "trace ftrace probe",
	  "takibi does not trace. 'takibi record -e syscalls:sys_enter_read' shows who makes a call." },
	{ "bench", "'takibi stat -r N' times a command, and 'takibi compare' two." },
	{ "config test", DOCTOR },
	{ "kallsyms kvm iostat", "takibi has nothing like it." },
	{ 0 },
};

static const char *find(const struct habit *table, struct tk_slice wanted)
{
	for (; table && table->spellings; table++) {
		for (struct tk_slice rest = tk_slice_of(table->spellings); rest.len;) {
			struct tk_slice spelling = tk_slice_take(&rest, ' ');

			if (spelling.len == wanted.len && memcmp(spelling.at, wanted.at, wanted.len) == 0)
				return table->instead;
		}
	}
	return NULL;
}

const char *tk_instead_of_perf_option(const char *command, const char *option)
{
	struct tk_slice name = { option, strcspn(option, "=") };

	for (size_t i = 0; i < TK_COUNT(by_command); i++) {
		if (strcmp(by_command[i].command, command) == 0)
			return find(by_command[i].tables[0], name) ?: find(by_command[i].tables[1], name);
	}
	return NULL;
}

const char *tk_instead_of_perf_command(const char *command)
{
	return find(commands, tk_slice_of(command));
}
