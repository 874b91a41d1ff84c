/* Where one build of HotSpot keeps things, from the tables that it exports for debuggers. Two
 * builds of one version differ, so layouts go by which members exist. Immutable once it is final.
 */
#pragma once

#include "runtime/runtime.h"

/* X(name, whether it is needed, the names that it has had) */
#define TK_HOTSPOT_MEMBERS(X) \
	X(MAJOR_VERSION, 0, "Abstract_VM_Version::_vm_major_version") \
	X(ONE_HEAP, 0, "CodeCache::_heap") \
	X(HEAPS, 0, "CodeCache::_heaps") \
	X(LIST_LEN, 1, "GenericGrowableArray::_len", "GrowableArrayBase::_len") \
	X(LIST_DATA, 1, "GrowableArray<int>::_data") \
	X(HEAP_MEMORY, 1, "CodeHeap::_memory") \
	X(HEAP_MAP, 1, "CodeHeap::_segmap") \
	X(HEAP_SHIFT, 1, "CodeHeap::_log2_segment_size") \
	X(SPACE_LOW, 1, "VirtualSpace::_low") \
	X(SPACE_LIMIT, 1, "VirtualSpace::_high_boundary") \
	X(BLOCK_SIZE, 1, "sizeof HeapBlock") \
	X(BLOCK_USED, 1, "HeapBlock::Header::_used") \
	X(BLOB_NAME, 1, "CodeBlob::_name") \
	X(BLOB_SIZE, 1, "CodeBlob::_size") \
	X(BLOB_FRAME_WORDS, 1, "CodeBlob::_frame_size") \
	X(BLOB_FRAME_COMPLETE, 1, "CodeBlob::_frame_complete_offset") \
	X(BLOB_CODE, 1, "CodeBlob::_code_offset", "CodeBlob::_code_begin") \
	X(BLOB_DATA, 0, "CodeBlob::_data_offset") \
	X(BLOB_MUTABLE, 0, "CodeBlob::_mutable_data") \
	X(BLOB_RELOCATIONS, 0, "CodeBlob::_relocation_size") \
	X(CODE_METHOD, 1, "nmethod::_method", "CompiledMethod::_method") \
	X(CODE_ID, 1, "nmethod::_compile_id") \
	X(CODE_LEVEL, 1, "nmethod::_comp_level") \
	X(CODE_ENTRY, 1, "nmethod::_verified_entry_point", "nmethod::_verified_entry_offset") \
	X(CODE_STUBS, 1, "nmethod::_stub_offset") \
	X(CODE_ORIGINAL_PC, 1, "nmethod::_orig_pc_offset") \
	X(CODE_IMMUTABLE, 0, "nmethod::_immutable_data") \
	X(CODE_PCS, 1, "nmethod::_scopes_pcs_offset") \
	X(CODE_DEPENDENCIES, 0, "nmethod::_dependencies_offset") \
	X(CODE_SCOPES, 1, "nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin") \
	X(CODE_METADATA, 0, "nmethod::_metadata_offset") \
	X(PC_SIZE, 1, "sizeof PcDesc") \
	X(PC_OFFSET, 1, "PcDesc::_pc_offset") \
	X(PC_SCOPE, 1, "PcDesc::_scope_decode_offset") \
	X(CALL_STUB_RETURN, 1, "StubRoutines::_call_stub_return_address") \
	X(INTERPRETER, 1, "AbstractInterpreter::_code") \
	X(QUEUE_BUFFER, 1, "StubQueue::_stub_buffer") \
	X(QUEUE_END, 1, "StubQueue::_queue_end") \
	X(CODELET_SIZE, 1, "InterpreterCodelet::_size") \
	X(CODELET_DESCRIPTION, 1, "InterpreterCodelet::_description") \
	X(METHOD_CONSTANT, 1, "Method::_constMethod") \
	X(CONSTANT_SIZE, 1, "sizeof ConstMethod") \
	X(CONSTANT_WORDS, 1, "ConstMethod::_constMethod_size") \
	X(CONSTANT_POOL, 1, "ConstMethod::_constants") \
	X(CONSTANT_FLAGS, 1, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
	X(CONSTANT_NAME, 1, "ConstMethod::_name_index") \
	X(CONSTANT_SIGNATURE, 1, "ConstMethod::_signature_index") \
	X(CONSTANT_CODE_SIZE, 1, "ConstMethod::_code_size") \
	X(POOL_SIZE, 1, "sizeof ConstantPool") \
	X(POOL_CLASS, 1, "ConstantPool::_pool_holder") \
	X(POOL_SOURCE, 0, "ConstantPool::_source_file_name_index") \
	X(CLASS_NAME, 1, "Klass::_name") \
	X(CLASS_SUPER, 0, "Klass::_super") \
	X(CLASS_POOL, 1, "InstanceKlass::_constants") \
	X(CLASS_SOURCE, 0, "InstanceKlass::_source_file_name_index") \
	X(CLASS_FIELDS, 0, "InstanceKlass::_fields") \
	X(CLASS_FIELD_COUNT, 0, "InstanceKlass::_java_fields_count") \
	X(CLASS_FIELD_STREAM, 0, "InstanceKlass::_fieldinfo_stream") \
	X(SYMBOL_LEN, 1, "Symbol::_length") \
	X(SYMBOL_BODY, 1, "Symbol::_body") \
	X(FIRST_THREAD, 0, "Threads::_thread_list") \
	X(THREAD_NEXT, 0, "JavaThread::_next") \
	X(THREADS, 0, "ThreadsSMRSupport::_java_thread_list") \
	X(THREADS_LEN, 0, "ThreadsList::_length") \
	X(THREADS_DATA, 0, "ThreadsList::_threads") \
	X(THREAD_OS, 0, "JavaThread::_osthread", "Thread::_osthread") \
	X(THREAD_OBJECT, 0, "JavaThread::_threadObj") \
	X(STACK_BASE, 0, "JavaThread::_stack_base", "Thread::_stack_base") \
	X(STACK_SIZE, 0, "JavaThread::_stack_size", "Thread::_stack_size") \
	X(PENDING_MONITOR, 0, "JavaThread::_current_pending_monitor", \
	  "Thread::_current_pending_monitor") \
	X(OWNER_ID, 0, "JavaThread::_monitor_owner_id") \
	X(LOCK_STACK, 0, "JavaThread::_lock_stack") \
	X(LOCK_STACK_TOP, 0, "LockStack::_top") \
	X(LOCK_STACK_BASE, 0, "LockStack::_base[0]") \
	X(MONITOR_OBJECT, 0, "ObjectMonitor::_object") \
	X(MONITOR_OWNER, 0, "ObjectMonitor::_owner") \
	X(OS_THREAD_ID, 0, "OSThread::_thread_id") \
	X(HANDLE_TARGET, 0, "OopHandle::_obj") \
	X(THREAD_CLASS, 0, "*::Thread_klass_knum*") \
	X(STRING_CLASS, 0, "*::String_klass_knum*") \
	X(OOP_BASE, 0, "*::_narrow_oop._base", "CompressedOops::_base") \
	X(OOP_SHIFT, 0, "*::_narrow_oop._shift", "CompressedOops::_shift") \
	X(CLASS_BASE, 0, "*::_narrow_klass._base", "CompressedKlassPointers::_base") \
	X(CLASS_SHIFT, 0, "*::_narrow_klass._shift", "CompressedKlassPointers::_shift") \
	X(COUNTERS, 0, "PerfMemory::_prologue") \
	X(JAVA_HEAP, 1, "Universe::_collectedHeap") \
	X(COLLECTIONS, 1, "CollectedHeap::_total_collections") \
	X(FLAGS, 0, "Flag::flags", "JVMFlag::flags") \
	X(FLAG_SIZE, 0, "sizeof Flag", "sizeof JVMFlag") \
	X(FLAG_NAME, 0, "Flag::_name", "JVMFlag::_name") \
	X(FLAG_VALUE, 0, "Flag::_addr", "JVMFlag::_addr") \
	X(TELLS_INLINING, 0, "flag DebugNonSafepoints") \
	X(NARROW_OOPS, 0, "flag UseCompressedOops") \
	X(NARROW_CLASSES, 0, "flag UseCompressedClassPointers") \
	X(COMPACT_HEADERS, 0, "flag UseCompactObjectHeaders") \
	X(REFUSES_ATTACH, 0, "flag DisableAttachMechanism") \
	X(USES_ZGC, 0, "flag UseZGC")

#define TK_HOTSPOT_ENUMERATOR(name, ...) TK_JVM_##name,
enum tk_hotspot_member {
	TK_HOTSPOT_MEMBERS(TK_HOTSPOT_ENUMERATOR) TK_JVM_MEMBER_COUNT
};

struct tk_hotspot_place {
	uint64_t offset; /* the elf_addr of a static one, and the value of a sizeof */
	uint8_t size;    /* 0 if there is no such member */
	bool is_signed;
};

struct tk_hotspot_tables {
	struct tk_hotspot_place at[TK_JVM_MEMBER_COUNT];
	uint64_t exports[16]; /* for tables.c */
	bool is_final;
};

/* Fills the exports of zeroed tables. False unless the binary is HotSpot. */
bool tk_hotspot_find_tables(struct tk_hotspot_tables *tables, const struct tk_elf *elf);

/* Reads them from a process, where they are filled in as libjvm is loaded. Returns the name of a
 * needed member that is missing, or NULL. */
const char *tk_hotspot_read_tables(struct tk_hotspot_tables *tables, const struct tk_remote *remote,
                                   uint64_t bias);
