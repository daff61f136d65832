"""The off-by-one that is planted in each operator family."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    file: str  # in src/operators
    right: str
    wrong: str

    def planted_in(self, source: str) -> str:
        if source.count(self.right) != 1:
            raise ValueError(f"{self.file} must hold {self.right!r} once; update faults.py")
        return source.replace(self.right, self.wrong)


FAULTS = {
    "stateless": Fault("stateless.c", "parent->chosen == *", "parent->chosen + 1 == *"),
    "source-time": Fault(
        "source.c", "if (record->timestamp_ms < 0) {", "if (record->timestamp_ms < 1) {"
    ),
    "table": Fault(
        "rows.c",
        "update->value, update->timestamp_ms);",
        "update->value, update->timestamp_ms + 1);",
    ),
    "versioned-table": Fault(
        "versions.c", "timestamp_ms >= last.timestamp_ms;", "timestamp_ms > last.timestamp_ms;"
    ),
    "aggregate": Fault(
        "aggregate.c",
        "weir_max(record->timestamp_ms, row.timestamp_ms)",
        "weir_max(record->timestamp_ms, row.timestamp_ms - 1)",
    ),
    "table-aggregate": Fault(
        "fold.c", "add_to_count(aggregate, -1)", "add_to_count(aggregate, -2)"
    ),
    "time-windows": Fault("time_windows.c", "- shape->size_ms + 1, 0)", "- shape->size_ms, 0)"),
    "unlimited-window": Fault(
        "time_windows.c", "seen->timestamp_ms < start_ms", "seen->timestamp_ms <= start_ms"
    ),
    "sliding-windows": Fault(
        "sliding_windows.c",
        "window.timestamp_ms >= left.start_ms",
        "window.timestamp_ms > left.start_ms",
    ),
    "session-windows": Fault(
        "session_windows.c", "found.start_ms > reach_ms", "found.start_ms >= reach_ms"
    ),
    "window-closing": Fault(
        "windowed.h", "time_ms < self->saved->open_ms ||", "time_ms <= self->saved->open_ms ||"
    ),
    "suppress": Fault("suppress.c", "s->first_ms <= weir_time_sub", "s->first_ms < weir_time_sub"),
    "coalesce": Fault("coalesce.c", "if (position >= 0) {", "if (position > 0) {"),
    "stream-join": Fault(
        "join_log.c", "timestamp_ms <= search->to_ms", "timestamp_ms < search->to_ms"
    ),
    "stream-join-non-match": Fault(
        "stream_join.c",
        "return weir_max(earlier_by(now_ms, reach_of(step, side),",
        "return weir_max(earlier_by(now_ms, reach_of(step, side) + 1,",
    ),
    "stream-table-join": Fault(
        "lookup_join.c",
        "step, 1, record, record->timestamp_ms, &row",
        "step, 1, record, record->timestamp_ms - 1, &row",
    ),
    "grace-buffer": Fault(
        "grace_join.c", "|| step->held_ms > horizon_ms ||", "|| step->held_ms >= horizon_ms ||"
    ),
    "global-join": Fault("lookup_join.c", "probe.key.data)", "probe.key.size > 0)"),
    "table-join": Fault(
        "table_join.c",
        "weir_max(update.timestamp_ms, other.timestamp_ms)",
        "weir_max(update.timestamp_ms, other.timestamp_ms - 1)",
    ),
    "foreign-key-join": Fault(
        "foreign_join.c",
        "weir_max(cause.timestamp_ms, row.timestamp_ms)",
        "weir_max(cause.timestamp_ms, row.timestamp_ms - 1)",
    ),
    "processor-stores": Fault(
        "store.c", "entry->timestamp_ms < horizon_ms", "entry->timestamp_ms <= horizon_ms"
    ),
    "timers": Fault(
        "timers.c",
        "(now_ms - due_ms) % interval_ms, interval_ms)",
        "(now_ms - due_ms) % interval_ms, interval_ms + 1)",
    ),
}
