"""Finds the steps of a scenario for which Kafka Streams is no reference, since Weir orders their
records in another way on purpose. docs/differences.md has these cases, under "Order".

- Weir gives a held result, such as a non-match or a final window, its place among the other
  records, and never lets it be late. Kafka Streams sends it with whichever record comes next.
- A record that updates the table which it looks up meets that update. In Kafka Streams the order in
  which the steps were added decides.
- A versioned table keeps the versions that held records need, however far it runs ahead of them.
"""

from dataclasses import replace

from oracle.scenario import Scenario, Step

AGGREGATES = {"aggregate", "count", "reduce", "cogroup"}
MAKE_TABLES = {
    *AGGREGATES,
    "table",
    "to_table",
    "suppress",
    "coalesce",
    "join_tables",
    "join_foreign",
}
KEEP_TABLES = {"filter", "map_values"}


def holds_results(step: Step) -> bool:
    options = step.options
    if step.operation == "join_streams":
        return ("left" in options or "outer" in options) and "eager" not in options
    if step.operation == "join_table":
        return bool(options.get("grace"))
    return step.operation == "suppress" or "final" in options


def depends_on_order(step: Step, reads_table: bool, is_global_join: bool) -> bool:
    if step.operation in AGGREGATES:
        return not reads_table
    ordered = {"join_streams", "join_table", "to_table", "process", "suppress"}
    return step.operation in ordered and not is_global_join


def precedes_its_table(join: Step, steps: tuple[Step, ...]) -> bool:
    """Whether some step hands a record on towards the join's stream before its table."""

    def leading_to(name: str) -> set[str]:
        step = next(step for step in steps if step.name == name.split(".")[0])
        causes = step.inputs[:1] if step.operation == "join_table" else step.inputs
        return {step.name}.union(*map(leading_to, causes))

    stream, table = map(leading_to, join.inputs)
    for shared in (step for step in steps if step.name in stream & table):
        children = [step.name for step in steps if step.reads(shared)]
        later = (b for n, a in enumerate(children) if a in stream for b in children[n + 1 :])
        if any(b in table or (b == join.name and join.inputs[1] == shared.name) for b in later):
            return True
    return False


def without_reordered_steps(scenario: Scenario) -> Scenario:
    """Also leaves out all that follows them."""
    tables, global_tables, held, dropped = set(), set(), set(), set()
    for step in scenario.steps:
        inputs = [name.split(".")[0] for name in step.inputs]
        reads_table = bool(inputs) and inputs[0] in tables
        reads_held = not held.isdisjoint(inputs)
        is_global_join = not global_tables.isdisjoint(inputs)
        if step.operation in MAKE_TABLES or (step.operation in KEEP_TABLES and reads_table):
            tables.add(step.name)
        if step.operation == "global":
            global_tables.add(step.name)
        if reads_held or holds_results(step):
            held.add(step.name)
        if (
            not dropped.isdisjoint(inputs)
            or (reads_held and depends_on_order(step, reads_table, is_global_join))
            or (step.operation == "join_table" and precedes_its_table(step, scenario.steps))
        ):
            dropped.add(step.name)
    return replace(scenario, steps=tuple(s for s in scenario.steps if s.name not in dropped))


def until_history_is_kept(outputs: list[str], weirs_answer: list[str]) -> list[str]:
    """Leaves out what follows the first update that makes Kafka forget a held record's version."""
    events = [int(line.split()[-1]) for line in weirs_answer if line.startswith("weir keeps")]
    return [line for line in outputs if not events or int(line.split()[0]) <= events[0]]
