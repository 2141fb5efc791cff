"""Named tuples that kernels take by address.

numba passes a tuple as all its scalars, which are eight for each matrix. A monitor's state has
hundreds, and copying them into every step would make it slow to compile.
"""

import zlib
from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.core.typing.typeof import typeof_impl
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

Class = TypeVar("Class", bound=type)


class _Reference(types.Type):  # type: ignore[misc]
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"{record.instance_class.__name__}_{zlib.crc32(str(record).encode()):x}")


def by_reference(cls: Class) -> Class:
    """Mark a named tuple. Kernels can then read its fields by name, but not unpack or make one."""

    def type_of(value: Any, context: Any) -> _Reference:
        return _Reference(typeof_impl.dispatch(tuple)(value, context))

    typeof_impl.register(cls, type_of)
    return cls


def _model(manager: Any, reference: _Reference) -> Any:
    return models.PrimitiveModel(manager, reference, cgutils.voidptr_t)


def _unbox(reference: _Reference, value: Any, c: Any) -> Any:
    # The caller's tuple keeps the arrays alive, so they need no reference counts.
    uncounted = c.context.subtarget(enable_nrt=False).get_python_api(c.builder)
    native = uncounted.to_native_value(reference.record, value)
    place = cgutils.alloca_once_value(c.builder, native.value)
    return NativeValue(c.builder.bitcast(place, cgutils.voidptr_t), native.is_error)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return reference.record[reference.record.fields.index(name)]


def _read(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    record, index = reference.record, reference.record.fields.index(name)
    typed = builder.bitcast(pointer, context.get_value_type(record).as_pointer())
    value = builder.load(cgutils.gep_inbounds(builder, typed, 0, index))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return impl_ret_borrowed(context, builder, record[index], value)


register_model(_Reference)(_model)
unbox(_Reference)(_unbox)
infer_getattr(_Fields)
lower_getattr_generic(_Reference)(_read)
