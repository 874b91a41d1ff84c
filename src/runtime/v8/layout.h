/* Where V8 keeps things. It exports most of that for debuggers, as 32-bit values named v8dbg_*.
 * What it leaves out follows from which of those exist. Any thread. */
#pragma once

#include "base/error.h"
#include "object/elf.h"

/* clang-format off */
/* X(name, its symbol without "v8dbg_", the value if there is none). A symbol's name can go on with
 * "__" and a C++ type. */
#define TK_V8_REQUIRED (-1)
#define TK_V8_VALUES(X) \
	X(TAGGED_SIZE, "TaggedSize", TK_V8_REQUIRED) \
	X(MAP_TYPE, "class_Map__instance_type", TK_V8_REQUIRED) \
	X(FIRST_NON_STRING, "FirstNonstringType", TK_V8_REQUIRED) \
	X(TYPE_BYTECODE, "type_BytecodeArray", TK_V8_REQUIRED) \
	X(TYPE_CODE, "type_Code", TK_V8_REQUIRED) \
	X(TYPE_INSTRUCTIONS, "type_InstructionStream", 0) \
	X(TYPE_INTERPRETER_DATA, "type_InterpreterData", TK_V8_REQUIRED) \
	X(TYPE_SHARED, "type_SharedFunctionInfo", TK_V8_REQUIRED) \
	X(TYPE_SHARED_WRAPPER, "type_SharedFunctionInfoWrapper", 0) \
	X(TYPE_SCRIPT, "type_Script", TK_V8_REQUIRED) \
	X(TYPE_DEBUG_INFO, "type_DebugInfo", TK_V8_REQUIRED) \
	X(TYPE_SCOPE, "type_ScopeInfo", TK_V8_REQUIRED) \
	X(TYPE_BYTES, "type_ByteArray", TK_V8_REQUIRED) \
	X(TYPE_TRUSTED_BYTES, "type_TrustedByteArray", 0) \
	X(CLOSURE_SHARED, "class_JSFunction__shared", TK_V8_REQUIRED) \
	X(SHARED_DATA, "class_SharedFunctionInfo__function_data", 8) \
	X(SHARED_SCOPE, "class_SharedFunctionInfo__name_or_scope_info", TK_V8_REQUIRED) \
	X(SHARED_SCRIPT, "class_SharedFunctionInfo__script", 32) \
	X(SHARED_FLAGS, "class_SharedFunctionInfo__flags", TK_V8_REQUIRED) \
	X(SCRIPT_SOURCE, "class_Script__source", TK_V8_REQUIRED) \
	X(SCRIPT_NAME, "class_Script__name", TK_V8_REQUIRED) \
	X(SCRIPT_LINE_ENDS, "class_Script__line_ends", TK_V8_REQUIRED) \
	X(SCOPE_LOCAL_COUNT, "scopeinfo_idx_ncontextlocals", TK_V8_REQUIRED) \
	X(SCOPE_LOCALS, "scopeinfo_idx_first_vars", TK_V8_REQUIRED) \
	X(BYTECODE_START, "class_BytecodeArray__data", TK_V8_REQUIRED) \
	X(BYTECODE_WRAPPER, "class_BytecodeArray__wrapper", 0) \
	X(CODE_WRAPPER, "class_Code__wrapper", 0) \
	X(CODE_START, "class_Code__instruction_start", 40) \
	X(CODE_SIZE, "class_Code__instruction_size", 56) \
	X(CODE_FLAGS, "class_Code__flags", 48) \
	X(KIND_MASK, "CodeKindFieldMask", TK_V8_REQUIRED) \
	X(KIND_BASELINE, "CodeKindBaseline", TK_V8_REQUIRED) \
	X(DEOPT_LITERALS, "DeoptimizationDataLiteralArrayIndex", 2) \
	X(DEOPT_ID, "DeoptimizationDataOptimizationIdIndex", 5) \
	X(DEOPT_INLININGS, "DeoptimizationDataInliningPositionsIndex", 7) \
	X(FRAME_CLOSURE, "off_fp_function", TK_V8_REQUIRED) \
	X(FRAME_CONTEXT, "off_fp_context", TK_V8_REQUIRED) \
	X(FRAME_BYTECODE, "off_fp_bytecode_array", TK_V8_REQUIRED) \
	X(FRAME_OFFSET, "off_fp_bytecode_offset", TK_V8_REQUIRED) \
	X(FRAME_OF_WASM, "frametype_WasmFrame", TK_V8_REQUIRED) \
	X(BYTECODE_REGISTER, "InterpreterBytecodeArrayRegister", 0) \
	X(OFFSET_REGISTER, "InterpreterBytecodeOffsetRegister", 0)
/* clang-format on */

#define TK_V8_ENUMERATOR(name, ...) TK_V8_##name,
enum tk_v8_value {
	TK_V8_VALUES(TK_V8_ENUMERATOR) TK_V8_VALUE_COUNT
};

#define TK_V8_MOST_COLLECTORS 32
#define TK_V8_SCALES 3

struct tk_v8_layout {
	int32_t at[TK_V8_VALUE_COUNT];
	/* These come from other symbols, which a file may lack. */
	uint64_t collector_elf_addrs[TK_V8_MOST_COLLECTORS]; /* of functions that collect garbage */
	size_t collector_count;
	uint8_t bytecode_sizes[TK_V8_SCALES][256]; /* by the scale of its operands */
};

/* For the binary that holds V8. NULL if takibi cannot read that V8. The caller frees it. */
struct tk_v8_layout *tk_v8_layout_of(const struct tk_elf *elf, struct tk_error *err);
