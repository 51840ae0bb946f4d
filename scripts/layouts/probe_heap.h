/* Measures a struct heap_layout. */
#include "probe.h"

#if SINCE(6) && !SINCE(11)
/* These versions install no header that declares it. */
struct _dictkeysobject {
    Py_ssize_t dk_refcnt, dk_size;
    void *dk_lookup;
    Py_ssize_t dk_usable, dk_nentries;
    char dk_indices[];
};
#endif

void measure_roots(void)
{
#if SINCE(12)
    OFFSET(heap.roots.modules, PyInterpreterState, imports.modules);
#else
    OFFSET(heap.roots.modules, PyInterpreterState, modules);
#endif
#if SINCE(8) && !defined(Py_GIL_DISABLED)
    VALUE(heap.roots.gc_header_size, sizeof(PyGC_Head));
    VALUE(heap.roots.generation_size, sizeof(struct gc_generation));
#if SINCE(9)
#define COLLECTOR(member) offsetof(PyInterpreterState, gc.member)
#else
#define COLLECTOR(member) offsetof(_PyRuntimeState, gc.member)
#endif
    VALUE(heap.roots.frozen, COLLECTOR(permanent_generation));
#if SINCE(14)
    /* They are renamed within 3.14, but stay just before the permanent one. */
    VALUE(heap.roots.generations,
          COLLECTOR(permanent_generation) - NUM_GENERATIONS * sizeof(struct gc_generation));
#else
    VALUE(heap.roots.generations, COLLECTOR(generations));
#endif
#endif
}

void measure_attributes(void)
{
    OFFSET(heap.type.name, PyTypeObject, tp_name);
    OFFSET(heap.type.basic_size, PyTypeObject, tp_basicsize);
    OFFSET(heap.type.dealloc, PyTypeObject, tp_dealloc);
    OFFSET(heap.type.base, PyTypeObject, tp_base);
    OFFSET(heap.type.dict_offset, PyTypeObject, tp_dictoffset);
    VALUE(heap.instance.header_size, sizeof(PyObject));
    VALUE(heap.instance.dict_or_values, SINCE(12) && !SINCE(13));
#if SINCE(11)
    OFFSET(heap.type.cached_keys, PyHeapTypeObject, ht_cached_keys);
    VALUE(heap.type.managed_dict_flag, Py_TPFLAGS_MANAGED_DICT);
#else
    VALUE(heap.type.managed_dict_flag, 0);
#endif
#if SINCE(13)
    VALUE(heap.type.inline_values_flag, Py_TPFLAGS_INLINE_VALUES);
#else
    VALUE(heap.type.inline_values_flag, 0);
#endif

    PyObject room[8], *object = &room[4];
#if SINCE(13)
    VALUE(heap.instance.dict_distance, -MANAGED_DICT_OFFSET);
#elif SINCE(12)
    VALUE(heap.instance.dict_distance, (char *)object - (char *)_PyObject_DictOrValuesPointer(object));
#elif SINCE(11)
    VALUE(heap.instance.dict_distance, -MANAGED_DICT_OFFSET);
    VALUE(heap.instance.values_distance, (char *)object - (char *)_PyObject_ValuesPointer(object));
#endif
}

void measure_containers(void)
{
#if SINCE(6)
    OFFSET(heap.dict.keys, PyDictObject, ma_keys);
    OFFSET(heap.dict.values, PyDictObject, ma_values);
    OFFSET(heap.dict.keys_count, PyDictKeysObject, dk_nentries);
    OFFSET(heap.dict.keys_indices, PyDictKeysObject, dk_indices);
#else
    OFFSET(heap.dict.keys, PyDictObject, ma_table);
    OFFSET(heap.dict.mask, PyDictObject, ma_mask);
#endif
#if SINCE(11)
    _Static_assert(DICT_KEYS_GENERAL == 0, "");
    OFFSET(heap.dict.keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
    OFFSET(heap.dict.keys_kind, PyDictKeysObject, dk_kind);
    OFFSET(heap.dict.values_items, PyDictValues, values);
#elif SINCE(6)
    OFFSET(heap.dict.keys_size, PyDictKeysObject, dk_size);
    VALUE(heap.dict.values_items, 0);
#endif
#if SINCE(13)
    OFFSET(heap.dict.values_capacity, PyDictValues, capacity);
    OFFSET(heap.dict.values_count, PyDictValues, size);
    OFFSET(heap.dict.values_valid, PyDictValues, valid);
#endif
    OFFSET(heap.set.mask, PySetObject, mask);
    OFFSET(heap.set.table, PySetObject, table);
    OFFSET(heap.set.entry_key, setentry, key);
    OFFSET(heap.set.entry_hash, setentry, hash);
}

void measure_values(void)
{
    /* Readers take these to be the first member. */
    _Static_assert(offsetof(PyFloatObject, ob_fval) == sizeof(PyObject), "");
    _Static_assert(offsetof(PyComplexObject, cval) == sizeof(PyObject), "");
    _Static_assert(offsetof(PyCellObject, ob_ref) == sizeof(PyObject), "");
    _Static_assert(offsetof(PyWeakReference, wr_object) == sizeof(PyObject), "");
#if SINCE(12)
    OFFSET(heap.value.long_digits, PyLongObject, long_value.ob_digit);
#else
    OFFSET(heap.value.long_digits, PyLongObject, ob_digit);
#endif
    VALUE(heap.value.long_is_tagged, SINCE(12));
#if !SINCE(6)
    VALUE(heap.value.int_size, sizeof(long));
    OFFSET(heap.value.unicode_data, PyUnicodeObject, str);
    OFFSET(heap.value.bytearray_data, PyByteArrayObject, ob_bytes);
#else
    OFFSET(heap.value.bytearray_data, PyByteArrayObject, ob_start);
#endif
    OFFSET(heap.value.tuple_items, PyTupleObject, ob_item);
    OFFSET(heap.value.list_items, PyListObject, ob_item);

    OFFSET(heap.function.code, PyFunctionObject, func_code);
    OFFSET(heap.function.closure, PyFunctionObject, func_closure);
    OFFSET(heap.function.method_self, PyMethodObject, im_self);
    OFFSET(heap.function.builtin_self, PyCFunctionObject, m_self);
}

void measure_locals(void)
{
    OFFSET(heap.locals.argument_count, PyCodeObject, co_argcount);
    OFFSET(heap.locals.flags, PyCodeObject, co_flags);
#if SINCE(6)
    OFFSET(heap.locals.keyword_only_count, PyCodeObject, co_kwonlyargcount);
#endif
#if SINCE(11)
    OFFSET(heap.locals.slots, _PyInterpreterFrame, localsplus);
    OFFSET(heap.locals.names, PyCodeObject, co_localsplusnames);
    OFFSET(heap.locals.kinds, PyCodeObject, co_localspluskinds);
#else
    OFFSET(heap.locals.slots, PyFrameObject, f_localsplus);
    OFFSET(heap.locals.names, PyCodeObject, co_varnames);
    OFFSET(heap.locals.cell_names, PyCodeObject, co_cellvars);
    OFFSET(heap.locals.free_names, PyCodeObject, co_freevars);
#endif
}

#if SINCE(8)
void measure_generators(void)
{
    OFFSET(heap.generator.exc_state, PyGenObject, gi_exc_state);
    OFFSET(heap.generator.thread_exc_state, PyThreadState, exc_state);
    /* No header declares a task. Until 3.14 published it, this was found in running interpreters. */
#if !SINCE(14)
    VALUE(heap.generator.task_coroutine, SINCE(13) ? 16 : 8);
#endif
    VALUE(heap.generator.awaited_depth, SINCE(15) ? 2 : 1);
#if SINCE(11)
    OFFSET(heap.generator.frame, PyGenObject, gi_iframe);
    OFFSET(heap.generator.state, PyGenObject, gi_frame_state);
    OFFSET(heap.generator.frame_of_object, PyFrameObject, f_frame);
#else
    OFFSET(heap.generator.frame, PyGenObject, gi_frame);
#endif
#if SINCE(10)
    VALUE(heap.generator.state_executing, FRAME_EXECUTING);
#endif
#if SINCE(14)
    OFFSET(heap.generator.stack_pointer, _PyInterpreterFrame, stackpointer);
#elif SINCE(11)
    OFFSET(heap.generator.stack_depth, _PyInterpreterFrame, stacktop);
#elif SINCE(10)
    OFFSET(heap.generator.state, PyFrameObject, f_state);
    OFFSET(heap.generator.stack_depth, PyFrameObject, f_stackdepth);
    OFFSET(heap.generator.stack_base, PyFrameObject, f_valuestack);
#else
    OFFSET(heap.generator.stack_pointer, PyFrameObject, f_stacktop);
    OFFSET(heap.generator.stack_base, PyFrameObject, f_valuestack);
#endif
}
#endif

#if SINCE(13)
void measure_published_heap(void)
{
    PUBLISHED(heap.roots.modules, interpreter_state.imports_modules);
    PUBLISHED(heap.type.name, type_object.tp_name);
    PUBLISHED(heap.instance.header_size, pyobject.size);
    PUBLISHED(heap.dict.keys, dict_object.ma_keys);
    PUBLISHED(heap.dict.values, dict_object.ma_values);
    PUBLISHED(heap.value.long_digits, long_object.ob_digit);
    PUBLISHED(heap.value.tuple_items, tuple_object.ob_item);
    PUBLISHED(heap.value.list_items, list_object.ob_item);
    PUBLISHED(heap.locals.slots, interpreter_frame.localsplus);
    PUBLISHED(heap.locals.argument_count, code_object.argcount);
    PUBLISHED(heap.locals.names, code_object.localsplusnames);
    PUBLISHED(heap.locals.kinds, code_object.localspluskinds);
#if SINCE(14)
    PUBLISHED(heap.set.mask, set_object.mask);
    PUBLISHED(heap.set.table, set_object.table);
    PUBLISHED(heap.generator.frame, gen_object.gi_iframe);
    PUBLISHED(heap.generator.state, gen_object.gi_frame_state);
    PUBLISHED(heap.generator.stack_pointer, interpreter_frame.stackpointer);
#endif
#if SINCE(15)
    PUBLISHED(heap.type.basic_size, type_object.tp_basicsize);
    PUBLISHED(heap.type.dict_offset, type_object.tp_dictoffset);
    PUBLISHED(heap.type.cached_keys, heap_type_object.ht_cached_keys);
#endif
}
#endif
