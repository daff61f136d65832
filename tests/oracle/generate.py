"""Makes the scenario of a seed: one to four operations in a chain, each with a sink, and input.

Kafka Streams does not define the order in which it reads two repartition topics that both hold
records, so no scenario depends on that. relational_test.c covers those races.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from oracle.events import FOR_EVER, make_events
from oracle.scenario import Scenario, Step

CI_SEEDS = range(600)


@dataclass(frozen=True)
class Node:
    """What later steps need to know of a step's output."""

    name: str
    sources: frozenset[str]
    table: bool = False
    versioned: bool = False
    windowed: bool = False
    rekeyed: bool = False  # a step that depends on keys will put a hop first
    hopped: bool = False  # there is a hop upstream
    bursts: bool = False  # one event may update a key more than once
    suppressed: bool = False  # there is a suppress upstream
    unsound: bool = False  # Kafka's lookups in this table differ from what it sent


class Chain:
    """A topology in the making. Each operation takes any node, and converts it as need be."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.steps: list[Step] = []
        self.nodes: list[Node] = []
        self.sealed = False

    def chance(self, percent: int) -> int:
        return int(self.random.randrange(100) < percent)

    def salt(self) -> int:
        return self.random.randrange(1, 1000)

    def span(self) -> int:
        return self.random.choice([1, 2, 3, 4, 5, 5, 7, 10])

    def slack(self) -> int:
        return self.random.choice([0, 0, 0, 1, 2, 3, 5, 12])

    def step(self, operation: str, inputs: list[Node], **options: int) -> str:
        name = f"s{len(self.steps)}"
        meaningful_zeros = {"history", "limit", "gap", "start", "grace"}
        options = {k: v for k, v in options.items() if v or k in meaningful_zeros}
        self.steps.append(Step(name, operation, tuple(node.name for node in inputs), options))
        return name

    def add(self, operation: str, inputs: list[Node], like: Node, **options: int) -> Node:
        node = replace(
            like,
            name=self.step(operation, inputs, **options),
            sources=frozenset().union(*(node.sources for node in inputs)),
            hopped=like.hopped or any(node.hopped for node in inputs),
            bursts=like.bursts or any(node.bursts for node in inputs),
            suppressed=operation == "suppress" or any(node.suppressed for node in inputs),
        )
        self.nodes.append(node)
        return node

    # Sources and conversions

    def source(self, operation: str, **options: int) -> Node:
        if operation != "global" and self.chance(6):
            options |= {"salt": self.salt()} if self.chance(70) else {"processing_time": 1}
        name = self.step(operation, [], **options)
        node = Node(name, frozenset([name]), operation == "table", "history" in options)
        if operation != "global":
            self.nodes.append(node)
        return node

    def storage(self) -> dict[str, int]:
        return {"history": self.slack() * 2} if self.chance(25) else {"stored": self.chance(35)}

    def stream(self, node: Node | None) -> Node:
        if node is None:
            return self.source("stream", two_topics=self.chance(10))
        if node.table:
            like = replace(node, table=False, versioned=False, unsound=False)
            return self.add("to_stream", [node], like)
        return node

    def plain_stream(self, node: Node | None) -> Node:
        node = self.stream(node)
        return self.select_key(node) if node.windowed else node

    def table(self, node: Node | None) -> Node:
        if node is None:
            return self.source("table", **self.storage())
        return node if node.table else self.to_table(node)

    def plain_table(self, node: Node | None) -> Node:
        node = self.table(node)
        return self.to_table(node) if node.windowed or node.unsound else node

    def to_table(self, node: Node | None, **storage: int) -> Node:
        node = self.plain_stream(node)
        storage = storage or self.storage()
        like = replace(placed(node), table=True, versioned="history" in storage)
        return self.add("to_table", [node], like, **storage)

    def partner(self, node: Node, convert: Callable[[Node | None], Node], hops: bool) -> Node:
        """The other input of a step: a new source, or else an earlier node if no hop can race."""
        earlier = [n for n in self.nodes if not (n.hopped or n.rekeyed or n.windowed or n.unsound)]
        if earlier and not (hops or node.hopped or node.rekeyed) and self.chance(30):
            other = self.random.choice(earlier)
            # Kafka's lookups miss an update while suppress releases it; see test_differences.py.
            looks_up = node.table or convert == self.plain_table
            if not (looks_up and node.suppressed and other.suppressed):
                return convert(other)
        other = convert(None)
        if self.chance(35):
            on_tables = [self.filter_table, self.map_table, self.aggregate, self.to_table]
            on_streams = [self.filter, self.map, self.select_key, self.flat_map_values]
            choices = on_tables if other.table else on_streams
            operation = self.random.choice(choices)
            other = convert(operation(other))
        return other

    # Streams

    def stateless(self, operation: str, node: Node | None, rekeys: bool, **options: int) -> Node:
        node = self.plain_stream(node) if operation == "stamp" else self.stream(node)
        like = replace(node, rekeyed=True, windowed=False) if rekeys else node
        like = replace(like, bursts=operation.startswith("flat"))
        return self.add(operation, [node], like, salt=self.salt(), **options)

    def filter(self, node: Node | None) -> Node:
        return self.stateless("filter", node, False, negate=self.chance(25), fails=self.chance(10))

    def map(self, node: Node | None) -> Node:
        return self.stateless(self.random.choice(["map", "stamp"]), node, True)

    def map_values(self, node: Node | None) -> Node:
        return self.stateless("map_values", node, False, fails=self.chance(15))

    def select_key(self, node: Node | None) -> Node:
        return self.stateless("select_key", node, True)

    def flat_map(self, node: Node | None) -> Node:
        return self.stateless("flat_map", node, True, fails=self.chance(10))

    def flat_map_values(self, node: Node | None) -> Node:
        return self.stateless("flat_map_values", node, False)

    def peek(self, node: Node | None) -> Node:
        node = self.stateless("peek", node, False)
        self.step("foreach", [node])
        return node

    def branch(self, node: Node | None) -> Node:
        node = self.stream(node)
        name = self.step("branch", [node], salt=self.salt())
        self.nodes += [replace(node, name=f"{name}.{index}") for index in (0, 1)]
        return self.random.choice(self.nodes[-2:])

    def merge(self, node: Node | None) -> Node:
        node = self.plain_stream(node)
        other = self.partner(node, self.plain_stream, hops=False)
        like = replace(node, rekeyed=node.rekeyed or other.rekeyed, bursts=related(node, other))
        return self.add("merge", self.either_way(node, other), like)

    def repartition(self, node: Node | None) -> Node:
        node = self.plain_stream(node)
        return self.add("repartition", [node], replace(node, rekeyed=False, hopped=True))

    def either_way(self, node: Node, other: Node) -> list[Node]:
        return [other, node] if self.chance(40) else [node, other]

    # Tables

    def derive(self, operation: str, node: Node | None, stored: int, **options: int) -> Node:
        node = self.table(node)
        like = replace(node, versioned=node.versioned and not stored)
        return self.add(operation, [node], like, salt=self.salt(), stored=stored, **options)

    def filter_table(self, node: Node | None) -> Node:
        return self.derive("filter", node, self.chance(25), negate=self.chance(25))

    def map_table(self, node: Node | None) -> Node:
        return self.derive("map_values", node, self.chance(25))

    def transform_table(self, node: Node | None) -> Node:
        """Kafka also transforms an old value that is absent, so only a store makes it true."""
        stored = self.chance(50)
        node = self.derive("map_values", node, stored, tombstones=1)
        if stored:
            return node
        self.nodes[-1] = replace(node, unsound=True)
        return self.stream(node)

    def suppress(self, node: Node | None) -> Node:
        node = self.table(node)
        if node.versioned:
            node = self.to_table(node, stored=self.chance(50))
        limits = {"limit": self.slack() * 2, "max_records": self.random.choice([0, 0, 1, 2])}
        return self.add("suppress", [node], node, **limits)

    def coalesce(self, node: Node | None) -> Node:
        """Kafka's cache is on for all stores or none, so this stands alone."""
        node = self.flat_map_values(node)
        node = self.add("count", [node], replace(node, table=True))
        self.sealed = True
        return self.add("coalesce", [node], node)

    # Aggregations

    def fold(self) -> tuple[str, dict[str, int]]:
        operation = self.random.choice(["aggregate", "aggregate", "count", "reduce"])
        return operation, {"salt": self.salt(), "nulls": self.chance(20)}

    def aggregate(self, node: Node | None, only: str | None = None, **window: int) -> Node:
        operation, options = self.fold()
        regroup = self.chance(25)
        node = self.stream(node) if regroup else self.plain_stream(node)
        inputs = [node]
        if not (only or regroup or window.get("final")) and self.chance(18):
            operation = "cogroup"
            inputs = self.either_way(node, self.partner(node, self.plain_stream, hops=False))
        like = Node("", node.sources, table=True, windowed=bool(window))
        like = replace(like, hopped=bool(regroup) or any(n.rekeyed for n in inputs))
        like = replace(like, bursts=bool(window) or len(inputs) > 1 and related(*inputs))
        options["fails"] = int(not window and self.chance(10))
        return self.add(only or operation, inputs, like, regroup=regroup, **options, **window)

    def aggregate_table(self, node: Node | None) -> Node:
        node = self.table(node)
        operation, options = self.fold()
        like = Node("", node.sources, table=True, hopped=True)
        return self.add(operation, [node], like, revalue=self.chance(40), **options)

    def in_windows(self, node: Node | None, shortest_retention: int, **window: int) -> Node:
        grace = self.slack()
        if self.chance(15):
            window["retention"] = shortest_retention + grace + self.span()
        ending = self.random.choice(["updates", "updates", "final", "suppress"])
        if ending == "final" and window.get("advance", 0) > window.get("size", 0):
            ending = "suppress"  # Kafka's search for closed windows cannot cross gaps
        if ending == "final" and "gap" in window:
            window.pop("retention", None)  # a revived session has no one last value
        node = self.aggregate(node, grace=grace, final=int(ending == "final"), **window)
        return self.add("suppress", [node], node) if ending == "suppress" else node

    def tumbling(self, node: Node | None) -> Node:
        size = self.span()
        return self.in_windows(node, size, size=size)

    def hopping(self, node: Node | None) -> Node:
        size = self.span() + 1
        advance = self.random.randint(max(1, size // 4), size + 3)
        return self.in_windows(node, size, size=size, advance=advance)

    def sliding(self, node: Node | None) -> Node:
        difference = self.span()
        return self.in_windows(node, 2 * difference, sliding=difference)

    def session(self, node: Node | None) -> Node:
        gap = self.span() - self.chance(30)
        return self.in_windows(node, gap, gap=gap)

    def unlimited(self, node: Node | None) -> Node:
        return self.aggregate(node, start=self.slack())

    # Joins

    def joining(self, *types: str) -> dict[str, int]:
        chosen = self.random.choice(["inner", *types])
        options = {"salt": self.salt(), "nulls": self.chance(15)}
        return options if chosen == "inner" else options | {chosen: 1}

    def join_streams(self, node: Node | None) -> Node:
        node = self.plain_stream(node)
        inputs = self.either_way(node, self.partner(node, self.plain_stream, hops=False))
        before = self.random.choice([-2, -1, 0, 0, 1, 2, 3, 5, 8])
        after = max(-before, self.random.choice([-2, -1, 0, 1, 2, 3, 5, before]))
        timing = {"eager": 1} if self.chance(10) else {"grace": self.slack()}
        like = Node("", node.sources, hopped=any(n.rekeyed for n in inputs), bursts=True)
        options = self.joining("left", "outer") | timing
        return self.add("join_streams", inputs, like, before=before, after=after, **options)

    def join_table(self, node: Node | None) -> Node:
        options = self.joining("left") | {"regroup": self.chance(15)}
        if node and node.table and self.chance(60):
            table = self.plain_table(node)
            stream = self.partner(table, self.plain_stream, hops=bool(options["regroup"]))
        else:
            stream = self.plain_stream(node)
            table = self.partner(stream, self.plain_table, hops=bool(options["regroup"]))
        hopped = stream.rekeyed or bool(options["regroup"])
        return self.add(
            "join_table", [stream, table], Node("", stream.sources, hopped=hopped), **options
        )

    def join_versioned(self, node: Node | None) -> Node:
        stream = self.plain_stream(node)
        history = self.slack() * 2
        table = self.source("table", history=history)
        if self.chance(25):
            table = self.derive(self.random.choice(["filter", "map_values"]), table, stored=0)
        options = self.joining("left")
        if self.chance(60):
            options["grace"] = self.random.randint(0, history)
        like = Node("", stream.sources, hopped=stream.rekeyed, bursts="grace" in options)
        return self.add("join_table", [stream, table], like, **options)

    def join_global(self, node: Node | None) -> Node:
        stream = self.stream(node)
        return self.add(
            "join_table", [stream, self.source("global")], stream, **self.joining("left")
        )

    def join_tables(self, node: Node | None) -> Node:
        node = self.plain_table(node)
        other = self.partner(node, self.plain_table, hops=node.versioned)
        if related(node, other) and other.versioned:
            other = self.plain_table(None)
        one_origin = related(node, other)
        like = Node("", node.sources, table=True, bursts=one_origin, unsound=one_origin)
        options = self.joining("left", "outer") | {"stored": self.chance(25)}
        inputs = self.either_way(node, other)
        return self.add("join_tables", inputs, like, one_origin=int(one_origin), **options)

    def join_windowed(self, node: Node | None) -> Node:
        """Only Kafka's reduce has true old values as it is, so only there do windows expire."""
        size = self.span()
        expires = self.chance(50)
        inputs = []
        for side in (node, None):
            grace = self.slack()
            retention = size + grace + self.slack() if expires else FOR_EVER
            window = {"size": size, "grace": grace, "retention": retention}
            inputs.append(self.aggregate(side, "reduce" if expires else None, **window))
        return self.add("join_tables", inputs, inputs[0], **self.joining("left", "outer"))

    def join_foreign(self, node: Node | None) -> Node:
        node = self.plain_table(node)
        other = self.partner(node, self.plain_table, hops=True)
        inputs = [other, node] if node.bursts else self.either_way(node, other)
        like = Node("", node.sources, table=True, hopped=True)
        options = self.joining("left") | {"stored": self.chance(25)}
        return self.add("join_foreign", inputs, like, **options)

    # The Processor API

    def process(self, node: Node | None) -> Node:
        node = self.plain_stream(node)
        span = self.span()
        retention = span + self.slack()
        store = self.random.choice(
            [
                {},
                {"size": span, "retention": retention, "duplicates": self.chance(40)},
                {"gap": span, "retention": retention},
                {"history": self.slack() * 2},
            ]
        )
        keep_key = self.chance(50)
        like = replace(node, rekeyed=node.rekeyed or not keep_key)
        return self.add("process", [node], like, salt=self.salt(), keep_key=keep_key, **store)

    def punctuate(self, node: Node | None) -> Node:
        """Kafka's driver has one stream time for all tasks, so this must see every source."""
        node = self.plain_stream(node)
        timer = {"every": self.span(), "wall": self.chance(40), "cancels": self.chance(25)}
        if self.chance(40):
            timer["start"] = self.slack()
        like = replace(node, rekeyed=True, bursts=True)
        return self.add("process", [node], like, salt=self.salt(), **timer)


def placed(node: Node) -> Node:
    return replace(node, rekeyed=False, hopped=node.hopped or node.rekeyed)


def related(node: Node, other: Node) -> bool:
    return bool(node.sources & other.sources)


Operation = Callable[[Chain, Node | None], Node]

ONE_INPUT: list[Operation] = [
    *(Chain.filter, Chain.map, Chain.map_values, Chain.select_key, Chain.flat_map),
    *(Chain.flat_map_values, Chain.peek, Chain.branch, Chain.repartition, Chain.to_table),
    *(Chain.filter_table, Chain.map_table, Chain.transform_table, Chain.suppress),
    *(Chain.aggregate_table, Chain.process),
]
AGGREGATIONS: list[Operation] = [
    *(Chain.aggregate, Chain.tumbling, Chain.hopping, Chain.sliding, Chain.session),
    Chain.unlimited,
]
JOINS: list[Operation] = [
    *(Chain.join_streams, Chain.join_table, Chain.join_versioned, Chain.join_global),
    *(Chain.join_tables, Chain.join_foreign),
]
ANYWHERE = [*ONE_INPUT, Chain.merge, Chain.join_windowed, *AGGREGATIONS, *JOINS]
# Consecutive seeds take turns over these, so any range of a few dozen has every operation.
LEADING = [
    *ANYWHERE,
    *AGGREGATIONS[:-1],
    *JOINS,
    *(Chain.join_streams, Chain.process, Chain.punctuate, Chain.punctuate, Chain.coalesce),
]


def generate(seed: int) -> Scenario:
    random = Random(seed)
    chain = Chain(random)
    leading = LEADING[seed % len(LEADING)]
    others = ONE_INPUT if leading is Chain.punctuate else ANYWHERE
    operations = random.choices(others, k=random.choice([0, 1, 1, 2, 2, 3]))
    comes_first = leading in (Chain.punctuate, Chain.coalesce)
    operations.insert(0 if comes_first else random.randint(0, len(operations)), leading)
    node = None
    for operation in operations:
        if not chain.sealed:
            node = operation(chain, node)
    for node in chain.nodes:
        if node.table or node.sources != {node.name}:
            routed = {"salt": chain.salt()} if not node.table and chain.chance(5) else {}
            name = node.name.replace(".", "_") + "-out"
            chain.steps.append(Step(name, "sink", (node.name,), routed))
    return Scenario(tuple(chain.steps), tuple(make_events(random, chain.steps)))
