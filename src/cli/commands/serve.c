/* It reads its files again whenever they change, so a recording can be watched as it grows. */
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/hash.h"
#include "cli/commands/commands.h"
#include "cli/commands/store_page.h"
#include "cli/say.h"

#define WAIT_MS 100

struct serving {
	struct tk_inputs inputs;
	struct tk_outputs outputs;
	struct tk_server_options server;
	struct tk_store_page page; /* with a name if a store is served */
	char **names;
	char **command; /* from its "--" on, or NULL */
	pid_t recorder;
	int name_fd; /* on which the recorder tells where its recording is */
	struct tk_buffer notice;
	struct tk_buffer told; /* those names, each with its NUL */
	char *recording[2];    /* the last of them, as a list */
	struct tk_profile *profile;
	uint64_t print; /* of the files that it was read from */
};

enum {
	PORT = TK_LONG_ONLY,
	ADDRESS,
};

static const char usage[] = "Usage: takibi serve [OPTIONS] [FILE... | DIR]\n"
							"       takibi serve [OPTIONS] -- COMMAND...\n\n"
							"Serves a profile to the viewer and to profiler.firefox.com, until "
							"Ctrl-C. A command is recorded\n"
							"to takibi.tkb, and can be watched as it runs. An agent's folder is "
							"shown as a chart over time.";

static const char *const examples[] = {
	"serve takibi.tkb",
	"serve -- ruby app.rb",
	NULL,
};

static const struct tk_option options[] = {
	{ PORT, "port", "PORT", "the port to listen on (default: any that is free)" },
	{ ADDRESS, "address", "IP", "the address to listen on (default: 127.0.0.1)" },
	{ 0 },
};

static char *usual_names[] = { "takibi.tkb", NULL };

static void serving_clear(struct serving *s)
{
	tk_inputs_clear(&s->inputs);
	tk_outputs_clear(&s->outputs);
	tk_store_page_clear(&s->page);
	tk_profile_free(s->profile);
	tk_buffer_clear(&s->told);
	tk_buffer_clear(&s->notice);
	tk_close(&s->name_fd);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_server_options *server = context;
	uint64_t port;

	if (id == ADDRESS)
		return (server->address = argument);
	if (!tk_parse_count(argument, 0, UINT16_MAX, &port, err))
		return false;
	server->port = (uint16_t)port;
	return true;
}

static uint64_t print_of(char **names)
{
	uint64_t print = 1;

	for (struct stat file; *names; names++) {
		tk_auto(tk_selection_clear) struct tk_selection selection = { 0 };

		if (tk_selection_parse(&selection, *names, NULL) && stat(selection.path, &file) == 0)
			print = tk_hash_bytes((uint64_t[]){ print, file.st_ino, (uint64_t)file.st_size,
			                                    tk_timespec_ns(file.st_mtim) },
			                      4 * sizeof(uint64_t));
	}
	return print;
}

/* It is not takibi.tkb if another recorder is at work in this folder. False until there is one. */
static bool find_recording(struct serving *s)
{
	tk_buffer_add_fd(&s->told, s->name_fd);
	if (!s->told.len)
		return false;
	char *end_of_earlier = memrchr(s->told.data, '\0', s->told.len - 1);
	*s->recording = end_of_earlier ? end_of_earlier + 1 : (char *)s->told.data;
	s->names = s->recording;
	return true;
}

static bool catch_up(struct serving *s, struct tk_error *err)
{
	if (s->command && !find_recording(s))
		return tk_fail(err, 0, "the recording has not begun yet");
	uint64_t print = print_of(s->names);
	if (s->profile && print == s->print)
		return true;
	struct tk_view view = s->outputs.options.view;
	s->inputs.reading.was_damaged = false;
	struct tk_profile *profile = tk_inputs_read(&s->inputs, s->names, &view, err);
	s->notice.len = 0;
	if (!profile)
		tk_buffer_printf(&s->notice, "This is the profile as it was before: %.*s.",
		                 (int)strcspn(err->message, "\n"), err->message);
	else if (s->inputs.reading.was_damaged)
		tk_buffer_add_string(&s->notice,
		                     "The file is damaged. This is the part before the damage.");
	s->outputs.options.notice = tk_buffer_string(&s->notice);
	s->print = 0;
	if (profile) {
		tk_profile_free(s->profile);
		s->profile = profile;
		s->outputs.options.view = view;
		s->print = print;
	}
	return s->profile && tk_outputs_suit(&s->outputs, s->profile, err);
}

static void add_source(const struct serving *s, const char *file, struct tk_reply *reply)
{
	tk_auto(tk_source_clear) struct tk_source_text source = { 0 };
	bool is_named = false;

	for (size_t id = 1; !is_named && id < s->profile->frames.len; id++)
		is_named = strcmp(tk_profile_text(s->profile, s->profile->frames.at[id].file), file) == 0;
	if (!is_named || !tk_source_read(&source, &s->outputs.options.sources, s->profile, file) ||
	    !source.may_be_shared)
		return;
	reply->type = "text/plain; charset=utf-8";
	tk_buffer_add(&reply->body, source.text.data, source.text.len);
}

/* Leaves the type NULL for a path that there is not. */
static bool write_answer(struct serving *s, const struct tk_request *request,
                         struct tk_reply *reply, FILE *out, struct tk_error *err)
{
	bool is_json = strcmp(request->path, "profile.json") == 0;

	if (s->page.name)
		return tk_store_page_answer(&s->page, request, &reply->type, out, err);
	if (!catch_up(s, err))
		return false;
	if (request->file && strcmp(request->path, "source") == 0)
		add_source(s, request->file, reply);
	if (*request->path && !is_json)
		return true;
	reply->type = is_json ? TK_TYPE_JSON : TK_TYPE_HTML;
	return tk_format_write(is_json ? &tk_format_firefox : &tk_format_html, "", s->profile,
	                       &s->outputs.options, out, err);
}

static bool answer(void *context, const struct tk_request *request, struct tk_reply *reply,
                   struct tk_error *err)
{
	FILE *memory = tk_buffer_open(&reply->body);
	bool ok = memory && write_answer(context, request, reply, memory, err);

	return tk_buffer_close(memory) ? ok : tk_fail_memory(err);
}

/* One store gets a page of its own. Anything else is read now, so that a mistake shows at once. */
static bool open_inputs(struct serving *s, struct tk_error *err)
{
	tk_auto(tk_selection_clear) struct tk_selection selection = { 0 };
	tk_auto(tk_store_close) struct tk_store store = TK_STORE_CLOSED;

	if (!tk_selection_parse(&selection, *s->names, err))
		return false;
	if (!selection.is_store || s->names[1])
		return catch_up(s, err);
	s->page = (struct tk_store_page){ *s->names, &s->inputs, &s->outputs };
	return tk_store_open(&store, selection.path, err);
}

static void print_escaped(const char *text)
{
	for (; *text; text++)
		printf(isalnum((unsigned char)*text) || *text == '.' ? "%c" : "%%%02X", *text);
}

static void announce(const struct serving *s, const char *url)
{
	printf("Viewer            %s/\n", url);
	if (!s->page.name) {
		fputs("Firefox Profiler  https://profiler.firefox.com/from-url/", stdout);
		print_escaped(url);
		fputs("%2Fprofile.json/?symbolServer=", stdout);
		print_escaped(url);
		putchar('\n');
	}
	fflush(stdout);
	tk_say("serving until Ctrl-C");
}

static bool start_recorder(struct serving *s, struct tk_error *err)
{
	tk_auto(tk_vec_clear) TK_VEC(char *) words = { 0 };
	bool ok = tk_vec_push(&words, "record") && tk_vec_push(&words, "-o") &&
	          tk_vec_push(&words, *usual_names) &&
	          (!s->inputs.reading.keeps_arguments || tk_vec_push(&words, "--arguments"));
	int ends[2];

	for (char **word = s->command; ok && *word; word++)
		ok = tk_vec_push(&words, *word);
	if (!ok || !tk_vec_push(&words, NULL) || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
		return tk_fail(err, errno, "cannot start the recorder");
	tk_auto_close int write_end = ends[1];
	s->name_fd = ends[0];
	if ((s->recorder = fork()) < 0)
		return tk_fail(err, errno, "cannot start the recorder");
	if (s->recorder)
		return true;
	struct tk_invocation call = { &tk_command_record, (int)words.len - 1, words.at };
	_exit(tk_record_and_tell(&call, write_end));
}

/* Ctrl-C reaches a running command by itself, and then there is still its profile to look at. */
static int serve(struct serving *s, struct tk_server *server)
{
	sigset_t ends;
	int status = 0;

	sigemptyset(&ends);
	sigaddset(&ends, SIGINT);
	sigaddset(&ends, SIGTERM);
	sigprocmask(SIG_BLOCK, &ends, NULL);
	signal(SIGPIPE, SIG_IGN);
	announce(s, tk_server_url(server));
	for (bool is_last = false; !is_last || s->recorder; tk_server_work(server, WAIT_MS)) {
		siginfo_t info;
		bool is_signalled = sigtimedwait(&ends, &info, &(struct timespec){ 0 }) > 0;

		if (is_signalled && s->recorder && info.si_code != SI_KERNEL)
			kill(s->recorder, info.si_signo);
		is_last |= is_signalled && (!s->recorder || info.si_code != SI_KERNEL);
		if (!s->recorder || waitpid(s->recorder, &status, WNOHANG) <= 0)
			continue;
		s->recorder = 0;
		if (!find_recording(s))
			return WIFEXITED(status) ? WEXITSTATUS(status) : TK_EXIT_FAILURE;
		if (!is_last)
			announce(s, tk_server_url(server));
	}
	return TK_EXIT_OK;
}

static int run(struct tk_invocation *call)
{
	tk_auto(serving_clear) struct serving s = { .server = { "127.0.0.1", 0, answer, &s },
		                                        .name_fd = -1,
		                                        .inputs.reading.is_quiet = true };
	struct tk_option_group groups[] = {
		{ options, take, &s.server },
		tk_reading_options(&s.inputs.reading),
		tk_inputs_options(&s.inputs),
		tk_outputs_view_options(&s.outputs),
		{ 0 },
	};
	struct tk_error err = { 0 };
	char **argv = call->argv;
	int argc = call->argc;
	int own = 1;

	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	argv[own] = NULL;
	call->argc = own;
	if (!tk_parse_options(call, groups))
		return tk_exit_early(call);
	if (own < argc && (*call->words || own + 1 == argc)) {
		tk_error_set(&call->err, 0, "give either files, or a command after --");
		return tk_exit_early(call);
	}
	s.names = *call->words ? call->words : usual_names;
	if (own < argc)
		*(s.command = argv + own) = "--";
	if (!s.command && !open_inputs(&s, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	tk_auto(tk_server_free_local) struct tk_server *server = tk_server_new(&s.server, &err);
	if (!server || (s.command && !start_recorder(&s, &err)))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	return serve(&s, server);
}

const struct tk_command tk_command_serve = {
	"serve", "serve a profile, or a running command's, to a browser", run, usage, examples,
};
