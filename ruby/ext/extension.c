#include "extension.h"

RUBY_FUNC_EXPORTED void Init_takibi(void);

void tk_rb_raise(const struct tk_error *err)
{
	rb_exc_raise(
		rb_exc_new_str(rb_path2class("Takibi::Error"), rb_utf8_str_new_cstr(err->message)));
}

VALUE tk_rb_option(VALUE options, const char *key)
{
	return rb_hash_lookup(options, ID2SYM(rb_intern(key)));
}

void Init_takibi(void)
{
	VALUE takibi = rb_define_module("Takibi");

	rb_ext_ractor_safe(true);
	rb_define_const(takibi, "VERSION", rb_obj_freeze(rb_usascii_str_new_cstr(TK_VERSION)));
	tk_rb_define_sampler(takibi);
	tk_rb_define_recording(takibi);
}
