/* Prints the offsets that the recorder assumes, as one interpreter's own headers define them. */
#define Py_BUILD_CORE
#include <Python.h>
#include <stddef.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#define SHOW(name, value) printf(#name " %zu\n", (size_t)(value))
#define FIELD(name, type, field) SHOW(name, offsetof(type, field))
#define FRAME(name, field) FIELD(frame_##name, _PyInterpreterFrame, field)
#define CODE(field) FIELD(code_##field, PyCodeObject, co_##field)
#define TYPE(field) FIELD(type_##field, PyTypeObject, tp_##field)

int main(void) {
#if PY_MINOR_VERSION == 11
    FRAME(function, f_func);
    FIELD(code_framesize, PyCodeObject, co_stacksize);
    FIELD(function_version, PyFunctionObject, func_version);
    SHOW(code_monitoring, 0);
    FIELD(thread_recursion, PyThreadState, recursion_remaining);
#else
    SHOW(thread_recursion, 0);
    FRAME(function, f_funcobj);
    CODE(framesize);
    SHOW(function_version, 0);
    FIELD(code_monitoring, PyCodeObject, _co_monitoring);
#endif
#if PY_MINOR_VERSION <= 12
    FRAME(code, f_code);
    FRAME(instruction, prev_instr);
    FIELD(thread_frame, PyThreadState, cframe);
    FIELD(cframe_frame, _PyCFrame, current_frame);
#else
    FRAME(code, f_executable);
    FRAME(instruction, instr_ptr);
    FIELD(thread_frame, PyThreadState, current_frame);
    SHOW(cframe_frame, 0);
#endif
#if PY_MINOR_VERSION == 12 || PY_MINOR_VERSION == 13
    FIELD(thread_c_recursion, PyThreadState, c_recursion_remaining);
#else
    SHOW(thread_c_recursion, 0);
#endif
#if PY_MINOR_VERSION >= 14
    FIELD(runtime_interpreter_size, _PyRuntimeState, debug_offsets.interpreter_state.size);
    SHOW(constants_to_jit, offsetof(PyInterpreterState, jit) - offsetof(PyInterpreterState, common_consts));
#else
    SHOW(runtime_interpreter_size, 0);
    SHOW(constants_to_jit, 0);
#endif
#if PY_MINOR_VERSION <= 12
    SHOW(thread_requests, 0);
    FIELD(runtime_signal_due, _PyRuntimeState, ceval.signals_pending);
#else
    FIELD(thread_requests, PyThreadState, eval_breaker);
    SHOW(runtime_signal_due, 0);
#endif
#if PY_MINOR_VERSION == 12
    FIELD(interpreter_collection_due, PyInterpreterState, ceval.gc_scheduled);
#else
    SHOW(interpreter_collection_due, 0);
#endif
#if PY_MINOR_VERSION >= 14
    FIELD(thread_debugger_call, PyThreadState, remote_debugger_support.debugger_pending_call);
#else
    SHOW(thread_debugger_call, 0);
#endif
    SHOW(newest_to_main_thread, offsetof(_PyRuntimeState, main_thread) - offsetof(_PyRuntimeState, interpreters.head));
    FIELD(thread_interpreter, PyThreadState, interp);
    FIELD(thread_profiler, PyThreadState, c_profilefunc);
    FRAME(previous, previous);
    FRAME(globals, f_globals);
    FRAME(namespace, f_locals);
    FRAME(object, frame_obj);
    FRAME(owner, owner);
    FRAME(slots, localsplus);
    FIELD(thread_datastack_top, PyThreadState, datastack_top);
    FIELD(thread_id, PyThreadState, id);
    FIELD(thread_tracer, PyThreadState, c_tracefunc);
    CODE(stacksize);
    CODE(firstlineno);
    CODE(nlocals);
    CODE(localsplusnames);
    CODE(argcount);
    CODE(extra);
    CODE(code_adaptive);
    FIELD(class_name, PyHeapTypeObject, ht_name);
    FIELD(class_qualname, PyHeapTypeObject, ht_qualname);
    FIELD(class_keys, PyHeapTypeObject, ht_cached_keys);
    FIELD(generator_qualname, PyGenObject, gi_qualname);
    FIELD(generator_frame, PyGenObject, gi_iframe);
    FIELD(tuple_items, PyTupleObject, ob_item);
    SHOW(str_ascii_data, sizeof(PyASCIIObject));
    SHOW(str_compact_data, sizeof(PyCompactUnicodeObject));
    FIELD(values_items, PyDictValues, values);

    FIELD(frame_object_frame, PyFrameObject, f_frame);
    CODE(consts);
    CODE(names);
    CODE(exceptiontable);
    CODE(flags);
    SHOW(code_posonlyargcount, offsetof(PyCodeObject, co_posonlyargcount) - offsetof(PyCodeObject, co_argcount));
    SHOW(code_kwonlyargcount, offsetof(PyCodeObject, co_kwonlyargcount) - offsetof(PyCodeObject, co_argcount));
    SHOW(code_localspluskinds, offsetof(PyCodeObject, co_localspluskinds) - offsetof(PyCodeObject, co_localsplusnames));
    SHOW(code_filename, offsetof(PyCodeObject, co_filename) - offsetof(PyCodeObject, co_localsplusnames));
    SHOW(code_name, offsetof(PyCodeObject, co_name) - offsetof(PyCodeObject, co_localsplusnames));
    SHOW(code_qualname, offsetof(PyCodeObject, co_qualname) - offsetof(PyCodeObject, co_localsplusnames));
    SHOW(code_linetable, offsetof(PyCodeObject, co_linetable) - offsetof(PyCodeObject, co_localsplusnames));
    TYPE(name); TYPE(basicsize); TYPE(itemsize); TYPE(dealloc); TYPE(repr); TYPE(hash); TYPE(setattro);
    TYPE(flags); TYPE(traverse); TYPE(clear); TYPE(iternext); TYPE(members); TYPE(base); TYPE(dict);
    TYPE(descr_set); TYPE(dictoffset); TYPE(init); TYPE(alloc); TYPE(new); TYPE(mro); TYPE(version_tag);
    TYPE(descr_get); TYPE(call); TYPE(finalize); TYPE(as_number); TYPE(as_sequence);
    FIELD(size, PyVarObject, ob_size);
    FIELD(float_value, PyFloatObject, ob_fval);
    FIELD(str_length, PyASCIIObject, length);
    FIELD(str_hash, PyASCIIObject, hash);
    FIELD(str_state, PyASCIIObject, state);
    FIELD(bytes_data, PyBytesObject, ob_sval);
    FIELD(bytearray_data, PyByteArrayObject, ob_start);
    FIELD(bytearray_exports, PyByteArrayObject, ob_exports);
    FIELD(view_flags, PyMemoryViewObject, flags);
    FIELD(view_object, PyMemoryViewObject, view.obj);
    FIELD(thread_previous, PyThreadState, prev);
    FIELD(thread_next, PyThreadState, next);
    TYPE(as_mapping); TYPE(as_buffer); TYPE(methods);
    FIELD(list_items, PyListObject, ob_item);
    FIELD(cell_content, PyCellObject, ob_ref);
    FIELD(dict_used, PyDictObject, ma_used);
    FIELD(dict_keys, PyDictObject, ma_keys);
    FIELD(dict_values, PyDictObject, ma_values);
    FIELD(keys_log2_size, PyDictKeysObject, dk_log2_size);
    FIELD(keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
    FIELD(keys_kind, PyDictKeysObject, dk_kind);
    FIELD(keys_usable, PyDictKeysObject, dk_usable);
    FIELD(keys_entry_count, PyDictKeysObject, dk_nentries);
    FIELD(keys_indices, PyDictKeysObject, dk_indices);
    FIELD(set_fill, PySetObject, fill);
    FIELD(set_used, PySetObject, used);
    FIELD(set_mask, PySetObject, mask);
    FIELD(set_table, PySetObject, table);
    FIELD(set_finger, PySetObject, finger);
    FIELD(function_qualname, PyFunctionObject, func_qualname);
    FIELD(function_code, PyFunctionObject, func_code);
    FIELD(function_defaults, PyFunctionObject, func_defaults);
    FIELD(function_kwdefaults, PyFunctionObject, func_kwdefaults);
    FIELD(function_closure, PyFunctionObject, func_closure);
    FIELD(method_function, PyMethodObject, im_func);
    FIELD(builtin_definition, PyCFunctionObject, m_ml);
    FIELD(builtin_self, PyCFunctionObject, m_self);
    FIELD(descriptor_class, PyDescrObject, d_type);
    FIELD(descriptor_name, PyDescrObject, d_name);
    FIELD(descriptor_definition, PyMethodDescrObject, d_method);
    FIELD(wrapper_implementation, PyWrapperDescrObject, d_wrapped);
    FIELD(exception_args, PyBaseExceptionObject, args);
    FIELD(exception_context, PyBaseExceptionObject, context);
    FIELD(exception_cause, PyBaseExceptionObject, cause);
    FIELD(exception_traceback, PyBaseExceptionObject, traceback);
    FIELD(traceback_frame, PyTracebackObject, tb_frame);
    FIELD(traceback_lasti, PyTracebackObject, tb_lasti);
    return 0;
}
