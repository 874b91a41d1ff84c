#include "profile/packages.h"

#include <ctype.h>

#include "base/pattern.h"
#include "base/text.h"

static const struct tk_owner app = { TK_ORIGIN_APP };
static const struct tk_owner standard = { TK_ORIGIN_STANDARD_LIBRARY };

static struct tk_owner package_of(const char *name, size_t len)
{
	return (struct tk_owner){ TK_ORIGIN_GEM, { name, len } };
}

/* The words have a space before and after each. */
static bool is_among(struct tk_slice word, const char *words)
{
	for (const char *at = words; word.len && (at = strchr(at, ' ')) && at[1]; at++) {
		if (strncmp(at + 1, word.at, word.len) == 0 && at[word.len + 1] == ' ')
			return true;
	}
	return false;
}

static struct tk_slice up_to(const char *text, const char *stops)
{
	return (struct tk_slice){ text, strcspn(text, stops) };
}

/* NAME-1.2.3, NAME-HASH or NAME-src. */
static size_t len_without_version(struct tk_slice folder, bool has_suffix)
{
	const char *dash = memrchr(folder.at, '-', folder.len);

	for (size_t i = 1; i + 2 < folder.len; i++) {
		if (folder.at[i] == '-' && isdigit((unsigned char)folder.at[i + 1]) &&
		    folder.at[i + 1 + strspn(folder.at + i + 1, "0123456789")] == '.')
			return i;
	}
	return has_suffix && dash ? (size_t)(dash - folder.at) : folder.len;
}

/* MODULE@VERSION/FILE, in the module cache or after -trimpath. */
static bool find_go_module(const char *path, struct tk_owner *owner)
{
	const char *version = strstr(path, "@v");
	const char *cache = strstr(path, "/pkg/mod/");
	const char *start = cache ? cache + strlen("/pkg/mod/") : path;

	if (!version || version < start || *start == '/' || !isdigit((unsigned char)version[2]))
		return false;
	*owner = tk_starts_with(start, "golang.org/toolchain@")
	             ? standard
	             : package_of(start, (size_t)(version - start));
	return true;
}

/* The folders in which package managers and build systems put other people's code. */
static bool find_package_folder(const char *path, struct tk_owner *owner)
{
	static const struct {
		const char *folder;
		unsigned skipped; /* folders between it and the package's */
		bool has_suffix;
	} places[] = {
		{ "/registry/src/", 1 }, { "/cargo/registry/" },     { "/git/checkouts/", 0, true },
		{ "/_deps/", 0, true },  { "/vcpkg_installed/", 2 }, { "/.conan2/p/", 2 },
		{ "/.conan/data/" },     { "/subprojects/" },        { "/third_party/" },
		{ "/third-party/" },     { "/3rdparty/" },           { "/vendor/" },
		{ "/external/" },        { "/usr/local/include/" },  { "/usr/include/" },
	};

	for (size_t i = 0; i < TK_COUNT(places); i++) {
		const char *name = strstr(path, places[i].folder);

		if (!name)
			continue;
		name += strlen(places[i].folder);
		for (unsigned n = 0; n < places[i].skipped && strchr(name, '/'); n++)
			name = strchr(name, '/') + 1;
		struct tk_slice folder = up_to(name, strchr(name, '/') ? "/" : ".");
		/* Go vendors a module under its host and its owner. */
		for (int n = 0; n < 2 && tk_ends_with(path, ".go") && folder.at[folder.len] == '/' &&
		                strchr(tk_slice_end(folder) + 1, '/');
		     n++)
			folder.len += 1 + strcspn(tk_slice_end(folder) + 1, "/");
		*owner = package_of(name, len_without_version(folder, places[i].has_suffix));
		return true;
	}
	return false;
}

struct tk_owner tk_owner_of_source(const char *path)
{
	static const char *const toolchains[] = {
		"/include/c++/",           "/lib/gcc/",         "/lib/clang/",
		"-linux-gnu/bits/",        "/include/bits/",    "-linux-musl/",
		"/libstdc++-v3/",          "/libgcc/",          "/sysdeps/",
		"/rustlib/src/rust/",      "/usr/src/rustc-",   "/rust/deps/",
		"/library/core/src/",      "/library/std/src/", "/library/alloc/src/",
		"/src/vendor/golang.org/", "-linux-gnu/c++/",
	};
	struct tk_owner owner = app;

	for (size_t i = 0; i < TK_COUNT(toolchains); i++) {
		if (strstr(path, toolchains[i]))
			return standard;
	}
	if (tk_starts_with(path, "/rustc/") ||
	    (tk_starts_with(path, "/usr/include/") && !strchr(path + strlen("/usr/include/"), '/')))
		return standard;
	if (!find_go_module(path, &owner))
		find_package_folder(path, &owner);
	return owner;
}

struct tk_owner tk_owner_of_cxx_name(const char *name)
{
	struct tk_slice space = up_to(name, ":");

	if (name[space.len] != ':')
		return app;
	if (is_among(space, " std __gnu_cxx __gnu_debug __cxxabiv1 "))
		return standard;
	return is_among(space, " absl asio boost Eigen fmt folly google grpc grpc_core nlohmann "
	                       "rapidjson re2 spdlog tbb testing ")
	           ? package_of(space.at, space.len)
	           : app;
}

/* A module's name need not have a dot, so only a list tells the standard library from an app. */
struct tk_owner tk_owner_of_go_name(const char *name)
{
	struct tk_slice root = up_to(name, "/.:[");
	bool is_host = name[root.len] == '.' && name[strcspn(name, "/([")] == '/';

	return !is_host &&
	               is_among(root, " archive bufio bytes cmp compress container context crypto "
	                              "database debug embed encoding errors expvar flag fmt go hash "
	                              "html image index internal io iter log maps math mime net os "
	                              "path plugin reflect regexp runtime slices sort strconv strings "
	                              "structs sync syscall testing text time type unicode unique "
	                              "vendor weak ")
	           ? standard
	           : app;
}

/* The first `count` parts of a name with dots. */
static size_t len_of_parts(const char *name, unsigned count)
{
	size_t len = strcspn(name, ".");

	while (--count && name[len])
		len += 1 + strcspn(name + len + 1, ".");
	return len;
}

struct tk_owner tk_owner_of_java_name(const char *name)
{
	/* By the number of parts that name a package. */
	static const char *const publishers[] = {
		" akka cats clojure feign groovy jakarta junit kafka kotlin kotlinx lombok okhttp3 okio "
		"picocli reactor retrofit2 scala zio ",
		" ch.qos com.amazonaws com.codahale com.datastax com.hazelcast com.lmax com.mongodb "
		"com.mysql com.netflix com.rabbitmq com.squareup com.typesafe com.zaxxer io.dropwizard "
		"io.grpc io.ktor io.lettuce io.micrometer io.micronaut io.netty io.opentelemetry "
		"io.prometheus io.quarkus io.reactivex io.smallrye io.undertow io.vertx net.bytebuddy "
		"oracle.jdbc org.antlr org.aspectj org.bouncycastle org.bson org.codehaus org.flywaydb "
		"org.glassfish org.gradle org.h2 org.hibernate org.hsqldb org.jboss org.jetbrains org.joda "
		"org.jooq org.jruby org.json org.jsoup org.junit org.mariadb org.mockito org.mybatis "
		"org.objectweb org.openjdk org.postgresql org.redisson org.rocksdb org.slf4j "
		"org.springframework org.sqlite org.thymeleaf org.xerial org.xnio org.yaml redis.clients "
		"software.amazon ",
		" com.fasterxml com.google org.apache org.eclipse ",
	};

	if (tk_starts_with(name, "org.w3c.") || tk_starts_with(name, "org.xml."))
		return standard;
	for (unsigned parts = 1; parts <= TK_COUNT(publishers); parts++) {
		if (is_among((struct tk_slice){ name, len_of_parts(name, TK_MIN(parts, 2)) },
		             publishers[parts - 1]))
			return package_of(name, len_of_parts(name, parts));
	}
	return app;
}

struct tk_slice tk_java_publisher(const char *name)
{
	struct tk_slice domain = up_to(name, ".");
	bool has_domain = name[domain.len] && islower((unsigned char)*name) &&
	                  (domain.len == 2 || is_among(domain, " com org net edu dev info software "));

	return has_domain ? up_to(name + domain.len + 1, ".") : (struct tk_slice){ name, 0 };
}

bool tk_is_c_library_name(const char *name)
{
	static const char *const reserved[] = {
		"__*",       "_dl_*",    "_int_*",  "_IO_*",         "_nl_*",
		"_Unwind_*", "_cgo_*",   "x_cgo*",  "operator new*", "operator delete*",
		"pthread_*", "tcache_*", "msort_*", "sysmalloc*",    NULL,
	};
	struct tk_slice whole = tk_slice_of(name);

	return tk_matches_any(name, reserved) ||
	       is_among(
			   whole,
			   " _start _itoa_word calloc clock_gettime clone clone3 close cos crosscall2 exit "
			   "exp fprintf fputs fread free fwrite libc_start_main_stage2 log malloc "
			   "malloc_consolidate memchr memcmp memcpy memmove memset mmap munmap nanosleep "
			   "open poll pow printf qsort qsort_r rand random read realloc sin snprintf "
			   "sprintf start_thread strchr strcmp strcpy strlen strncmp strstr syscall "
			   "unlink_chunk vfprintf vsnprintf write ");
}

bool tk_is_system_library(const char *path)
{
	static const char *const everywhere[] = { "libc.*",    "libc-*",      "libm.*",
		                                      "ld-*",      "libstdc++.*", "libc++*.so*",
		                                      "libgcc_s*", "libpthread*", NULL };
	const char *file = tk_basename(path);

	return *path == '[' ||
	       (strstr(file, ".so") && (tk_starts_with(path, "/usr/") || tk_starts_with(path, "/lib") ||
	                                tk_matches_any(file, everywhere)));
}

/* Of `<Type as Trait>::f` it is the type's, unless that is a primitive or a parameter. */
struct tk_slice tk_rust_crate(const char *name)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	const char *end = strstr(name, "::") ?: name;
	const char *start = end;

	while (start > name && strchr(letters, start[-1]))
		start--;
	return tk_slice_between(start, end);
}
