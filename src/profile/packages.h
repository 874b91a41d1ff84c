/* What the paths and the names of compiled languages say about whose code they are. Any thread. */
#pragma once

#include "base/slice.h"
#include "profile/tables.h"

/* The package is a part of the text that was judged, or empty. */
struct tk_owner {
	enum tk_origin origin;
	struct tk_slice package;
};

/* These give the app for whatever they know nothing about. */
struct tk_owner tk_owner_of_source(const char *path);
struct tk_owner tk_owner_of_cxx_name(const char *name);
struct tk_owner tk_owner_of_go_name(const char *name);
struct tk_owner tk_owner_of_java_name(const char *name);

/* Whether it is the C library's or the toolchain's, for a function that has no source file. */
bool tk_is_c_library_name(const char *name);
bool tk_is_system_library(const char *path);

/* The crate that defines a Rust function, or empty. */
struct tk_slice tk_rust_crate(const char *name);
/* "acme" of "com.acme.shop.Cart.add", or empty if it is not named for a domain. */
struct tk_slice tk_java_publisher(const char *name);
