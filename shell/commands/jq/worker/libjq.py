"""libjq's C functions, as the `jq` wheel's extension module exports them.

This uses cffi's backend alone: `cffi.FFI` would load a C parser, which takes longer than the rest of start-up,
and ctypes cannot make a callback that returns a struct.

A function consumes each `Jv` that it is given, unless noted.
"""

import os
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any, Final, TypeAlias

#: A reference-counted jq value.
Jv: TypeAlias = Any

# A value's kind is `value.flags & KIND`.
KIND: Final = 15
INVALID: Final = 0
NULL: Final = 1
FALSE: Final = 2
NUMBER: Final = 4
TEXT: Final = 5


def installed_at(module: str) -> str:
    spec = PathFinder.find_spec(module)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"the '{module}' package is not installed")
    return spec.origin


PATH: Final = installed_at("jq")
_cffi: Any = import_module("_cffi_backend")
_library = _cffi.load_library(PATH)


def _struct(name: str, **fields: Any) -> Any:
    struct = _cffi.new_struct_type(name)
    _cffi.complete_struct_or_union(struct, [(field, kind, -1) for field, kind in fields.items()])
    return struct


_primitive, _pointer = _cffi.new_primitive_type, _cffi.new_pointer_type
_VOID, _BYTE, _INT, _ADDRESS = _cffi.new_void_type(), _primitive("uint8_t"), _primitive("int"), _primitive("uintptr_t")
_CODE = _pointer(_VOID)
_BLOCK = _struct("block", first=_ADDRESS, last=_ADDRESS)
_TYPES = {
    "void": _VOID,
    "int": _INT,
    "long": _primitive("long"),
    "size": _primitive("size_t"),
    "double": _primitive("double"),
    "address": _ADDRESS,
    "address*": _pointer(_ADDRESS),
    "char*": _pointer(_primitive("char")),
    "code": _CODE,
    "jv": _struct("jv", flags=_BYTE, pad=_BYTE, offset=_primitive("uint16_t"), size=_INT, payload=_ADDRESS),
    "block": _BLOCK,
    "block*": _pointer(_BLOCK),
}


def _signature(result: str, parameters: str) -> Any:
    return _cffi.new_function_type(tuple(_TYPES[name] for name in parameters.split()), _TYPES[result])


def _function(result: str, name: str, parameters: str = "") -> Any:
    return _library.load_function(_signature(result, parameters), name)


jq_init = _function("address", "jq_init")
jq_teardown = _function("void", "jq_teardown", "address*")
jq_compile_args = _function("int", "jq_compile_args", "address char* jv")
jq_start = _function("void", "jq_start", "address jv int")
jq_next = _function("jv", "jq_next", "address")
jq_halt = _function("void", "jq_halt", "address jv jv")
jq_halted = _function("int", "jq_halted", "address")
jq_get_exit_code = _function("jv", "jq_get_exit_code", "address")
jq_get_error_message = _function("jv", "jq_get_error_message", "address")
jq_format_error = _function("jv", "jq_format_error", "jv")
jq_set_attr = _function("void", "jq_set_attr", "address jv jv")
jq_set_error_cb = _function("void", "jq_set_error_cb", "address code address")
jq_set_input_cb = _function("void", "jq_set_input_cb", "address code address")
jq_set_debug_cb = _function("void", "jq_set_debug_cb", "address code address")
jq_set_stderr_cb = _function("void", "jq_set_stderr_cb", "address code address")

locfile_init = _function("address", "locfile_init", "address char* char* int")
locfile_free = _function("void", "locfile_free", "address")
jq_parse = _function("int", "jq_parse", "address block*")
block_take_imports = _function("jv", "block_take_imports", "block*")
block_free = _function("void", "block_free", "block")

jv_copy = _function("jv", "jv_copy", "jv")  # Does not consume.
jv_free = _function("void", "jv_free", "jv")
jv_null = _function("jv", "jv_null")
jv_number = _function("jv", "jv_number", "double")
jv_number_value = _function("double", "jv_number_value", "jv")  # Does not consume.
jv_invalid = _function("jv", "jv_invalid")
jv_invalid_with_msg = _function("jv", "jv_invalid_with_msg", "jv")
jv_invalid_has_msg = _function("int", "jv_invalid_has_msg", "jv")
jv_invalid_get_msg = _function("jv", "jv_invalid_get_msg", "jv")
jv_array = _function("jv", "jv_array")
jv_array_append = _function("jv", "jv_array_append", "jv jv")
jv_array_length = _function("int", "jv_array_length", "jv")
jv_object = _function("jv", "jv_object")
jv_object_set = _function("jv", "jv_object_set", "jv jv jv")
jv_string_sized = _function("jv", "jv_string_sized", "char* int")
jv_string_value = _function("char*", "jv_string_value", "jv")  # Does not consume.
jv_string_length_bytes = _function("int", "jv_string_length_bytes", "jv")
jv_dump_string = _function("jv", "jv_dump_string", "jv int")
jv_dumpf = _function("void", "jv_dumpf", "jv address int")
jv_parse_sized = _function("jv", "jv_parse_sized", "char* int")
jv_parser_new = _function("address", "jv_parser_new", "int")
jv_parser_free = _function("void", "jv_parser_free", "address")
jv_parser_set_buf = _function("void", "jv_parser_set_buf", "address char* int int")
jv_parser_remaining = _function("int", "jv_parser_remaining", "address")
jv_parser_next = _function("jv", "jv_parser_next", "address")

# From the C library, which libjq links.
mprotect = _function("int", "mprotect", "address size int")
tzset = _function("void", "tzset")
malloc = _function("char*", "malloc", "size")
free = _function("void", "free", "char*")
fmemopen = _function("address", "fmemopen", "char* size char*")
flockfile = _function("void", "flockfile", "address")
funlockfile = _function("void", "funlockfile", "address")
ftell = _function("long", "ftell", "address")
rewind = _function("void", "rewind", "address")
fclose = _function("int", "fclose", "address")
fwrite = _function("size", "fwrite", "char* size size address")
fputc = _function("int", "putc_unlocked", "int address")
fflush = _function("int", "fflush", "address")

#: The bytes at a `char*`, given their number.
unpack: Callable[[Any, int], bytes] = _cffi.unpack


def new(pointer_type: str, *value: int) -> Any:
    return _cffi.newp(_TYPES[pointer_type], *value)


def memory(address: int, size: int) -> memoryview:
    return memoryview(_cffi.buffer(_cffi.cast(_TYPES["char*"], address), size))


def callback(result: str, parameters: str, function: Callable[..., Any]) -> Any:
    return _cffi.callback(_signature(result, parameters), function, None, _die)


def _die(kind: type[BaseException], error: BaseException, trace: object) -> None:
    """An exception cannot pass through libjq, and carrying on without it would give a wrong answer."""
    os.write(2, kind.__name__.encode())
    os._exit(1)


def string(data: bytes) -> Jv:
    return jv_string_sized(data, len(data))


def array(*items: Jv) -> Jv:
    result = jv_array()
    for item in items:
        result = jv_array_append(result, item)
    return result


def take_string(value: Jv) -> bytes:
    data = unpack(jv_string_value(value), jv_string_length_bytes(jv_copy(value)))
    jv_free(value)
    return data


def take_json(value: Jv, flags: int = 0) -> bytes:
    return take_string(jv_dump_string(value, flags))


def take_text(value: Jv) -> bytes:
    """A string as it is, and anything else as JSON."""
    return take_string(value) if value.flags & KIND == TEXT else take_json(value)


def is_error(invalid: Jv) -> bool:
    """Whether an invalid value stands for an error, rather than for the end. Does not consume."""
    return bool(invalid.payload and jv_invalid_has_msg(jv_copy(invalid)))
