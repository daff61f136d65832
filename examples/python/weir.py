"""As much of a ctypes binding as orders.py needs. Each struct follows its header."""

import ctypes as c
from collections.abc import Callable, Iterator, Sequence
from typing import Any

Pointer, Text, Size, I32, I64 = c.c_void_p, c.c_char_p, c.c_size_t, c.c_int32, c.c_int64
Value = None | int | float | str
BIGINT, DECIMAL, DOUBLE, STRING = 3, 4, 5, 9
OK, FAILED = 0, -3

# Loading libweir-sql makes the functions of libweir available too.
lib = c.CDLL("libweir-sql.so.0")


class Error(Exception):
    pass


def fields(*groups: tuple[str, Any]) -> list[tuple[str, Any]]:
    return [(name, kind) for names, kind in groups for name in names.split()]


class Bytes(c.Structure):
    _fields_ = fields(("data", Pointer), ("size", Size))

    def read(self) -> bytes:
        return c.string_at(self.data, self.size)


class Scalar(c.Structure):
    _fields_ = fields(("is_null integer", I64), ("real", c.c_double), ("bytes", Bytes))


class Sized(c.Structure):
    """A struct that starts with its size. One that Weir lends may be declared only in part."""

    _fields_ = fields(("struct_size", Size))

    def __init__(self, **given: Any):
        super().__init__(struct_size=c.sizeof(self), **given)


class Record(Sized):
    _fields_ = fields(
        ("key value old_value headers", Bytes),
        ("timestamp_ms window_start_ms window_end_ms", I64),
        ("topic", Text),
        ("offset", I64),
        ("partition flags", I32),
        ("input", Size),
    )


class Column(Sized):
    _fields_ = fields(("name", Text), ("type", Pointer))


class Relation(Sized):
    _fields_ = fields(
        ("name topic driver_topic step", Text),
        ("row_type", Pointer),
        ("columns", c.POINTER(c.POINTER(Column))),
        ("column_count", Size),
    )


class Event(Sized):
    _fields_ = fields(
        ("step", Pointer),
        ("record rendered", c.POINTER(Record)),
        ("detail", Text),
        ("fate reason", I32),
    )


ScalarFn = c.CFUNCTYPE(I32, Pointer, c.POINTER(Scalar), c.POINTER(Scalar), Pointer)
EventFn = c.CFUNCTYPE(I32, Pointer, c.POINTER(Event))


class FunctionOptions(Sized):
    _fields_ = fields(
        ("user release", Pointer),
        ("call", ScalarFn),
        ("parameters", c.POINTER(I32)),
        ("parameter_count", Size),
        ("result takes_nulls", I32),
    )


class SqlOptions(Sized):
    _fields_ = fields(
        ("user name defines functions on_log partitions_of is_shared", Pointer), ("rows", I64)
    )


class DriverOptions(Sized):
    _fields_ = fields(
        ("user", Pointer),
        ("on_reject", EventFn),
        ("on_trace on_output partitions_of spill_dir", Pointer),
        ("memory_bytes wall_clock_ms", I64),
        ("partition_count hop_delay_seed", I32),
    )


class Handle(c.c_void_p):
    """As a result type, a subclass stays a pointer where c_void_p would turn into an int."""


for _name in ("builder_new", "sql_functions_new", "sql_converter_new"):
    getattr(lib, f"weir_{_name}").restype = Handle
lib.weir_error_message.restype = lib.weir_reason_name.restype = Text
lib.weir_sql_source.restype = lib.weir_sql_result.restype = c.POINTER(Relation)
lib.weir_driver_pull.restype = Size


def call(function: Any, *arguments: Any) -> None:
    """Calls a function whose last parameter is `error`, and raises what it reports."""
    error = Handle()
    if function(*arguments, c.byref(error)) < OK:
        message = lib.weir_error_message(error).decode()
        lib.weir_error_free(error)
        raise Error(message)


def to_python(scalar: Scalar, kind: int) -> Value:
    if scalar.is_null:
        return None
    is_text = kind == DECIMAL or kind >= STRING
    value: Value = scalar.real if kind == DOUBLE else scalar.integer
    return scalar.bytes.read().decode(errors="replace") if is_text else value


def to_scalar(value: Value, kind: int) -> Scalar:
    if value is None:
        return Scalar(is_null=1)
    if kind == DECIMAL or kind >= STRING:
        scalar = Scalar()
        scalar.kept = data = str(value).encode()  # a scalar only borrows its bytes
        scalar.bytes = Bytes(c.cast(Text(data), Pointer), len(data))
        return scalar
    return Scalar(real=float(value)) if kind == DOUBLE else Scalar(integer=int(value))


class Function:
    """A Python function for SQL. If it raises, its result is null and a warning is counted."""

    def __init__(self, body: Callable[..., Value], parameters: Sequence[int], result: int):
        self.body, self.parameters, self.result = body, parameters, result
        self.options = FunctionOptions(
            call=ScalarFn(self.invoke),
            parameters=(I32 * len(parameters))(*parameters),
            parameter_count=len(parameters),
            result=result,
        )

    def invoke(self, _user: int, arguments: Any, result: Any, out: int) -> Any:
        # ctypes would swallow an exception, and Weir would get a status that nobody set.
        try:
            values = [to_python(arguments[i], kind) for i, kind in enumerate(self.parameters)]
            made = to_scalar(self.body(*values), self.result)
        except Exception as failure:
            return lib.weir_buf_fail(Handle(out), repr(failure).encode())
        result[0] = Scalar(made.is_null, made.integer, made.real)
        return lib.weir_buf_append(Handle(out), Handle(made.bytes.data), Size(made.bytes.size))


class Topic:
    """A source or a result of a plan, and its converter."""

    def __init__(self, relation: Any):
        self.name = relation[0].name.decode()
        self.converter = lib.weir_sql_converter_new(relation)
        if not self.converter:
            raise MemoryError
        columns = [relation[0].columns[i][0] for i in range(relation[0].column_count)]
        self.kinds = {col.name.decode(): lib.weir_type_kind(Handle(col.type)) for col in columns}


def listed(nth: Any, plan: Handle) -> Iterator[Any]:
    index = 0
    while relation := nth(plan, Size(index)):
        yield relation
        index += 1


class Pipeline:
    """Runs a SQL script in process. Rows are dicts, and `rejects` has (topic, offset, reason)."""

    def __init__(self, script: str, functions: Sequence[Function] = ()):
        self.functions = functions  # their callbacks must live as long as the driver
        self.rejects: list[tuple[str, int, str]] = []
        self.options = DriverOptions(on_reject=EventFn(self.note_reject), partition_count=4)
        self.plan, self.driver = Handle(), Handle()
        self.sources: dict[str, Topic] = {}
        self.results: dict[bytes, Topic] = {}
        builder, own = lib.weir_builder_new(), lib.weir_sql_functions_new()
        try:
            for function in functions:
                name = function.body.__name__.encode()
                call(lib.weir_sql_functions_add, own, name, c.byref(function.options))
            text, options = script.encode(), SqlOptions(functions=own, rows=1)
            call(lib.weir_sql_new, text, Size(len(text)), c.byref(options), c.byref(self.plan))
            call(lib.weir_sql_build, self.plan, builder, None)
            call(lib.weir_driver_new, builder, c.byref(self.options), c.byref(self.driver))
            for source in listed(lib.weir_sql_source, self.plan):
                self.sources[source[0].name.decode()] = Topic(source)
            for result in listed(lib.weir_sql_result, self.plan):
                self.results[result[0].driver_topic] = Topic(result)
        except BaseException:
            self.close()
            raise
        finally:
            lib.weir_builder_free(builder)
            lib.weir_sql_functions_free(own)

    def close(self) -> None:
        for topic in [*self.sources.values(), *self.results.values()]:
            lib.weir_sql_converter_free(topic.converter)
        lib.weir_driver_free(self.driver)
        lib.weir_sql_free(self.plan)

    def note_reject(self, _user: int, event: Any) -> int:
        try:
            record, reason = event[0].record[0], lib.weir_reason_name(event[0].reason)
            self.rejects.append(((record.topic or b"").decode(), record.offset, reason.decode()))
        except Exception:
            return FAILED
        return OK

    def push(self, source: str, **row: Value) -> list[tuple[str, dict[str, Value]]]:
        """Processes one row, and returns the rows that it causes, with their results' names."""
        topic = self.sources[source.upper()]
        scalars = [to_scalar(row.get(name.lower()), kind) for name, kind in topic.kinds.items()]
        values, record = (Scalar * len(scalars))(*scalars), Record(partition=-1, offset=-1)
        call(lib.weir_sql_converter_to_record, topic.converter, values, 0, c.byref(record))
        call(lib.weir_driver_push, self.driver, c.byref(record), Size(1))
        return list(self.pull())

    def finish(self) -> list[tuple[str, dict[str, Value]]]:
        """Ends the input, which closes every window."""
        call(lib.weir_driver_finish, self.driver)
        return list(self.pull())

    def pull(self) -> Iterator[tuple[str, dict[str, Value]]]:
        record, row = c.POINTER(Record)(), c.POINTER(Scalar)()
        while lib.weir_driver_pull(self.driver, c.byref(record), Size(1)):
            topic = self.results[record[0].topic]
            call(lib.weir_sql_converter_to_row, topic.converter, record, c.byref(row))
            kinds = enumerate(topic.kinds.items())
            yield topic.name, {name.lower(): to_python(row[i], kind) for i, (name, kind) in kinds}
