import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.ValueJoiner;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.processor.api.InternalFixedKeyRecordFactory;
import org.apache.kafka.streams.processor.api.Record;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** Every kind of join. A step's options {@code left} and {@code outer} give its type. */
final class Joins {
    private final Plan plan;
    private final Step step;
    private final Functions f;
    private final ValueJoiner<String, String, String> joiner;
    private final Node left;
    private final Node right;
    private final boolean inner;

    Joins(Plan plan, Step step) {
        this.plan = plan;
        this.step = step;
        f = new Functions(step);
        joiner = f::join;
        left = plan.input(step, 0);
        right = plan.input(step, 1);
        inner = !step.on("left") && !step.on("outer");
    }

    Node build() {
        return switch (step.operation()) {
            case "join_streams" -> Node.of(streams(), false);
            case "join_table" ->
                    right.global != null ? left.then(global()) : Node.of(withoutExpired(), false);
            case "join_tables" -> tables();
            default -> Node.of(foreign());
        };
    }

    /** Runs {@code logic} on each record. It may send any records, and causes no repartition. */
    static KStream<Object, String> through(
            KStream<Object, String> stream,
            BiConsumer<Record<Object, String>, Consumer<Record<Object, String>>> logic) {
        return stream.processValues(
                () ->
                        new ContextualFixedKeyProcessor<Object, String, String>() {
                            @Override
                            public void process(FixedKeyRecord<Object, String> record) {
                                logic.accept(
                                        new Record<>(
                                                record.key(),
                                                record.value(),
                                                record.timestamp(),
                                                record.headers()),
                                        result ->
                                                context()
                                                        .forward(
                                                                InternalFixedKeyRecordFactory
                                                                        .create(result)));
                            }
                        });
    }

    @SuppressWarnings("deprecation")
    private KStream<Object, String> kafkaJoin(
            KStream<Object, String> a, KStream<Object, String> b, long grace) {
        long before = step.get("before");
        long after = step.get("after");
        Duration widest = Duration.ofMillis(Math.max(before, after));
        JoinWindows windows =
                step.on("eager")
                        ? JoinWindows.of(widest)
                        : JoinWindows.ofTimeDifferenceAndGrace(widest, Duration.ofMillis(grace));
        windows = windows.before(Duration.ofMillis(before)).after(Duration.ofMillis(after));
        var stores =
                StreamJoined.with(Node.PLAIN_KEYS, Text.SERDE, Text.SERDE).withLoggingDisabled();
        if (inner) return a.join(b, joiner, windows, stores);
        return step.on("left")
                ? a.leftJoin(b, joiner, windows, stores)
                : a.outerJoin(b, joiner, windows, stores);
    }

    /**
     * Weir's inner join is Kafka's with 1 ms more grace. No setting mends Kafka's left and outer
     * joins or its negative bounds, so a model gives those. With the defects on, the model runs
     * beside Kafka's join and must agree with it.
     */
    private KStream<Object, String> streams() {
        if (plan.defects || step.on("eager"))
            return kafkaJoin(left.stream, right.stream, step.get("grace"));
        if (inner && step.get("before") >= 0 && step.get("after") >= 0)
            return kafkaJoin(left.stream, right.stream, step.get("grace") + 1);
        KStream<Object, String> a = left.placed();
        KStream<Object, String> b = right.placed();
        List<Record<Object, String>> real = new ArrayList<>();
        List<Record<Object, String>> modelled = new ArrayList<>();
        through(kafkaJoin(a, b, step.get("grace")), (record, send) -> real.add(record));
        through(model(a, b, true), (record, send) -> modelled.add(record));
        plan.checks.add(
                () -> {
                    if (!real.equals(modelled))
                        throw new IllegalStateException(
                                "Kafka gave " + real + ", its model " + modelled);
                    real.clear();
                    modelled.clear();
                });
        return model(a, b, false);
    }

    private KStream<Object, String> model(
            KStream<Object, String> a, KStream<Object, String> b, boolean defects) {
        StreamJoinModel model = new StreamJoinModel(step, defects);
        return through(a, (record, send) -> model.process(StreamJoinModel.LEFT, record, send))
                .merge(
                        through(
                                b,
                                (record, send) ->
                                        model.process(StreamJoinModel.RIGHT, record, send)));
    }

    private KStream<Object, String> global() {
        if (inner) return left.stream.join(right.global, f::key, joiner);
        return left.stream.leftJoin(right.global, f::key, joiner);
    }

    /** Kafka's left join says "no row" where the history is gone. Weir rejects such a record. */
    private KStream<Object, String> withoutExpired() {
        if (plan.defects || right.history == null) return table();
        return through(
                table(),
                (result, send) -> {
                    if (!right.history.hasExpired(result)) send.accept(result);
                });
    }

    private KStream<Object, String> table() {
        Node stream = step.on("regroup") ? Node.of(left.stream.selectKey(f::key), true) : left;
        Joined<Object, String, String> joined =
                Joined.with(Node.PLAIN_KEYS, Text.SERDE, Text.SERDE);
        if (step.has("grace"))
            joined = joined.withGracePeriod(Duration.ofMillis(step.get("grace")));
        if (inner) return stream.stream.join(right.table, joiner, joined);
        if (plan.defects || !step.has("grace"))
            return stream.stream.leftJoin(right.table, joiner, joined);
        // A null key would throw in the grace buffer, so it takes a join that has none.
        KStream<Object, String> placed = stream.placed();
        return placed.filter((k, v) -> k != null)
                .leftJoin(right.table, joiner, joined)
                .merge(placed.filter((k, v) -> k == null).leftJoin(right.table, joiner));
    }

    private Node tables() {
        KTable<Object, String> a = left.table;
        KTable<Object, String> b = right.table;
        KTable<Object, String> result;
        if (step.on("stored")) {
            var store = Plan.store(step, left.keys);
            result =
                    inner
                            ? a.join(b, joiner, store)
                            : step.on("left")
                                    ? a.leftJoin(b, joiner, store)
                                    : a.outerJoin(b, joiner, store);
        } else {
            result =
                    inner
                            ? a.join(b, joiner)
                            : step.on("left") ? a.leftJoin(b, joiner) : a.outerJoin(b, joiner);
        }
        if (plan.defects || !step.on("one_origin")) return left.then(result);
        return plan.withTrueOldValues(step, left.then(inner ? withMissingDeletes(result) : result));
    }

    /**
     * When one update removes both rows of an inner result, Kafka sends nothing, and Weir one
     * delete.
     */
    private KTable<Object, String> withMissingDeletes(KTable<Object, String> result) {
        Set<Object> live = new HashSet<>();
        KStream<Object, String> sent =
                result.toStream()
                        .peek(
                                (key, value) -> {
                                    if (value == null) live.remove(key);
                                    else live.add(key);
                                });
        KStream<Object, String> missing =
                left.updates()
                        .merge(right.updates())
                        .filter((key, value) -> value == null && live.remove(key));
        return sent.merge(missing).toTable();
    }

    /** Kafka takes an empty right value for none, so each gets a prefix on the way. */
    private KTable<Object, String> foreign() {
        KTable<Object, String> rows =
                plan.defects ? right.table : right.table.mapValues(v -> "." + v);
        ValueJoiner<String, String, String> join =
                plan.defects ? joiner : (a, b) -> f.join(a, b == null ? null : b.substring(1));
        if (!step.on("stored"))
            return inner
                    ? left.table.join(rows, f::key, join)
                    : left.table.leftJoin(rows, f::key, join);
        var store = Plan.store(step, left.keys);
        return inner
                ? left.table.join(rows, f::key, join, store)
                : left.table.leftJoin(rows, f::key, join, store);
    }
}
