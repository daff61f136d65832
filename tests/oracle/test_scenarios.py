"""Seeded scenarios give the same output on Weir as on Kafka Streams."""

import pytest

from oracle.compare import find_difference, report
from oracle.generate import CI_SEEDS, generate

# A timer's output that crosses a hop before any record; a table joined with itself; a timer's
# output that expires a later processor's store, after a record and before any.
RARE_SEEDS = [9197, 16599, 7358, 9290]


@pytest.mark.parametrize(
    "seeds", [*(CI_SEEDS[n : n + 100] for n in CI_SEEDS[::100]), RARE_SEEDS], ids=str
)
def test_weir_answers_as_kafka_streams_does(kafka_streams, weir_runner, seeds):
    for seed in seeds:
        scenario = generate(seed)
        if found := find_difference(scenario, kafka_streams, weir_runner):
            pytest.fail(report(seed, scenario, found, kafka_streams, weir_runner), pytrace=False)


def test_the_seeds_reach_every_operation_and_option():
    used = set()
    for step in (step for seed in CI_SEEDS for step in generate(seed).steps):
        used |= {step.operation, *(f"{step.operation}.{option}" for option in step.options)}
    wanted = """
        stream.two_topics stream.salt stream.processing_time table.history table.stored global
        filter.negate filter.stored filter.fails map stamp map_values.tombstones select_key flat_map
        flat_map_values peek foreach branch merge repartition to_stream to_table.history sink.salt
        coalesce suppress.limit suppress.max_records cogroup.size count.regroup reduce.revalue
        aggregate.advance aggregate.sliding aggregate.gap aggregate.start aggregate.final
        aggregate.retention join_streams.left join_streams.outer join_streams.eager
        join_table.left join_table.grace join_table.regroup join_tables.left join_tables.outer
        join_tables.one_origin join_foreign.left process.size process.duplicates process.gap
        process.history process.keep_key process.wall process.start process.cancels
    """
    assert not set(wanted.split()) - used


class Tampered:
    """Weir, except that it loses its deletes."""

    def __init__(self, weir):
        self.weir = weir

    def run(self, scenario):
        lines = self.weir.run(scenario)
        return [line for line in lines if not (line[0].isdigit() and line.split()[3] == "~")]


def test_a_difference_is_reported_with_its_seed_and_shrunk(kafka_streams, weir_runner):
    weir = Tampered(weir_runner)
    seed = next(seed for seed in CI_SEEDS if find_difference(generate(seed), kafka_streams, weir))
    found = find_difference(generate(seed), kafka_streams, weir)
    text = report(seed, generate(seed), found, kafka_streams, weir)
    assert text.startswith(f"Seed {seed}: Kafka Streams (-) and Weir (+) differ")
    assert 1 <= text.count("\nrecord ") <= 2
