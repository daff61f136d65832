import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.kstream.Aggregator;
import org.apache.kafka.streams.kstream.CogroupedKStream;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KGroupedTable;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.SessionWindowedKStream;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.SlidingWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindowedKStream;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.UnlimitedWindows;
import org.apache.kafka.streams.kstream.WindowedSerdes;
import org.apache.kafka.streams.kstream.internals.suppress.FinalResultsSuppressionBuilder;
import org.apache.kafka.streams.processor.StateStore;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;

/** Aggregations of streams and tables, their windows, and suppression. */
@SuppressWarnings({"unchecked", "rawtypes"})
final class Aggregations {
    private static final Grouped<Object, String> GROUPED =
            Grouped.with(Node.PLAIN_KEYS, Text.SERDE);
    private static final long LONGER_THAN_ANY_INPUT = 100_000_000;

    private final Plan plan;
    private final Step step;
    private final Functions f;
    private final Node in;
    private final Duration grace;
    private Aggregator<Object, String, String> adder;

    Aggregations(Plan plan, Step step) {
        this.plan = plan;
        this.step = step;
        f = new Functions(step);
        in = plan.input(step, 0);
        grace = Duration.ofMillis(step.get("grace"));
        adder = adder(0);
    }

    Node build() {
        if (in.table != null) return Node.of(ofTable());
        boolean windowed =
                step.has("size") || step.has("sliding") || step.has("gap") || step.has("start");
        Node node;
        if (!is("cogroup")) node = windowed ? inWindows(group(in.stream)) : Node.of(unwindowed());
        else if (!windowed) node = Node.of(cogroup().aggregate(f::initial, store(Text.SERDE)));
        else if (!plan.defects) node = inWindows(group(mergedInputs()));
        else
            node =
                    windowedNode(
                            cogroup()
                                    .windowedBy(timeWindows())
                                    .aggregate(f::initial, store(Text.SERDE)));
        boolean oldIsTrue = is("reduce") && !step.has("sliding") && !step.has("gap");
        return oldIsTrue ? node : plan.withTrueOldValues(step, node);
    }

    private boolean is(String operation) {
        return step.operation().equals(operation);
    }

    private Aggregator<Object, String, String> adder(int input) {
        return (key, value, aggregate) -> f.add(input, aggregate, value);
    }

    private String reduce(String aggregate, String value) {
        return f.add(0, aggregate, value);
    }

    private KGroupedStream<Object, String> group(KStream<Object, String> stream) {
        return step.on("regroup") ? stream.groupBy(f::key, GROUPED) : stream.groupByKey(GROUPED);
    }

    private <V, S extends StateStore> Materialized<Object, V, S> store(Serde<V> values) {
        Materialized<Object, V, S> store =
                Materialized.<Object, V, S>as(step.name())
                        .withKeySerde(Node.PLAIN_KEYS)
                        .withValueSerde(values)
                        .withCachingDisabled()
                        .withLoggingDisabled();
        return retention() > 0 ? store.withRetention(Duration.ofMillis(retention())) : store;
    }

    /**
     * Kafka's sliding and session stores hide a window 1 ms early; its final results expire unsent.
     */
    private long retention() {
        long asked = step.get("retention");
        if (plan.defects || step.has("start")) return asked;
        if (step.has("gap")) return Math.max(asked, step.get("gap") + step.get("grace")) + 1;
        if (step.on("final")) return LONGER_THAN_ANY_INPUT;
        if (step.has("sliding"))
            return Math.max(asked, 2 * step.get("sliding") + step.get("grace")) + 1;
        return asked;
    }

    private static <K> KTable<K, String> asBytes(KTable<K, Long> counts) {
        return counts.mapValues(count -> Text.of(ByteBuffer.allocate(8).putLong(count).array()));
    }

    private KTable<Object, String> ofTable() {
        KGroupedTable<Object, String> rows =
                in.table.groupBy(
                        (k, v) ->
                                KeyValue.pair(f.key(k, v), step.on("revalue") ? f.value(k, v) : v),
                        GROUPED);
        if (is("count")) return asBytes(rows.count(store(Serdes.Long())));
        if (is("reduce")) return rows.reduce(this::reduce, f::subtract, store(Text.SERDE));
        return rows.aggregate(
                f::initial,
                adder,
                (k, v, aggregate) -> f.subtract(aggregate, v),
                store(Text.SERDE));
    }

    private KTable<Object, String> unwindowed() {
        KGroupedStream<Object, String> records = group(in.stream);
        if (is("count")) return asBytes(records.count(store(Serdes.Long())));
        if (is("reduce")) return records.reduce(this::reduce, store(Text.SERDE));
        return records.aggregate(f::initial, adder, store(Text.SERDE));
    }

    private CogroupedKStream<Object, String> cogroup() {
        var first = in.stream.groupByKey(GROUPED.withName(step.name() + "-first"));
        var second =
                plan.input(step, 1).stream.groupByKey(GROUPED.withName(step.name() + "-second"));
        return first.cogroup(adder(0)).cogroup(second, adder(1));
    }

    /** A windowed cogroup with one clock is an aggregate of the merged inputs. */
    private KStream<Object, String> mergedInputs() {
        adder =
                (key, tagged, aggregate) ->
                        tagged == null
                                ? f.add(0, aggregate, null)
                                : f.add(tagged.charAt(0) - '0', aggregate, tagged.substring(1));
        return in.placed()
                .mapValues(v -> v == null ? null : "0" + v)
                .merge(plan.input(step, 1).placed().mapValues(v -> v == null ? null : "1" + v));
    }

    /** Kafka refuses gaps between windows, but the arithmetic behind that check allows them. */
    private TimeWindows timeWindows() {
        long size = step.get("size");
        long advance = step.has("advance") ? step.get("advance") : size;
        if (advance <= size || plan.defects)
            return TimeWindows.ofSizeAndGrace(Duration.ofMillis(size), grace)
                    .advanceBy(Duration.ofMillis(advance));
        try {
            TimeWindows windows = TimeWindows.ofSizeAndGrace(Duration.ofMillis(size), grace);
            var field = TimeWindows.class.getField("advanceMs");
            field.setAccessible(true);
            field.setLong(windows, advance);
            return windows;
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private Node inWindows(KGroupedStream<Object, String> records) {
        if (step.has("gap"))
            return inSessions(
                    records.windowedBy(
                            SessionWindows.ofInactivityGapAndGrace(millis("gap"), grace)));
        TimeWindowedKStream<Object, String> windows;
        if (step.has("sliding"))
            windows =
                    records.windowedBy(
                            SlidingWindows.ofTimeDifferenceAndGrace(millis("sliding"), grace));
        else if (step.has("size")) windows = records.windowedBy(timeWindows());
        else
            windows =
                    records.windowedBy(
                            UnlimitedWindows.of().startOn(Instant.ofEpochMilli(step.get("start"))));
        if (step.on("final")) windows = windows.emitStrategy(EmitStrategy.onWindowClose());
        if (is("count")) return windowedNode(asBytes(windows.count(store(Serdes.Long()))));
        if (is("reduce")) return windowedNode(windows.reduce(this::reduce, store(Text.SERDE)));
        return windowedNode(windows.aggregate(f::initial, adder, store(Text.SERDE)));
    }

    private Node inSessions(SessionWindowedKStream<Object, String> sessions) {
        if (step.on("final")) sessions = sessions.emitStrategy(EmitStrategy.onWindowClose());
        if (is("count")) return windowedNode(asBytes(sessions.count(store(Serdes.Long()))));
        if (is("reduce")) return windowedNode(sessions.reduce(this::reduce, store(Text.SERDE)));
        return windowedNode(
                sessions.aggregate(
                        f::initial, adder, (k, a, b) -> f.merge(a, b), store(Text.SERDE)));
    }

    private Duration millis(String option) {
        return Duration.ofMillis(step.get(option));
    }

    private Node windowedNode(KTable table) {
        Node node = Node.of(table);
        long size = step.has("start") ? Long.MAX_VALUE : step.get("size") + step.get("sliding");
        node.keys =
                step.has("gap")
                        ? (Serde) new WindowedSerdes.SessionWindowedSerde<>(Text.SERDE)
                        : (Serde) new WindowedSerdes.TimeWindowedSerde<>(Text.SERDE, size);
        node.windows = step;
        return node;
    }

    KTable<Object, String> suppress() {
        Suppressed.BufferConfig buffer = Suppressed.BufferConfig.unbounded();
        if (step.has("max_records"))
            buffer = Suppressed.BufferConfig.maxRecords(step.get("max_records"));
        if (step.has("limit"))
            return in.table.suppress(Suppressed.untilTimeLimit(millis("limit"), buffer));
        Suppressed untilClosed = Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded());
        if (plan.defects || in.windows.has("size")) return in.table.suppress(untilClosed);
        // Kafka releases sliding and session windows 1 ms before they close.
        Duration delay = Duration.ofMillis(in.windows.get("grace") + in.windows.get("gap") + 1);
        return in.table.suppress(
                ((FinalResultsSuppressionBuilder) untilClosed).buildFinalResultsSuppression(delay));
    }
}
