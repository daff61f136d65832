import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Branched;
import org.apache.kafka.streams.kstream.BranchedKStream;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.ValueTransformerWithKey;
import org.apache.kafka.streams.kstream.internals.KTableImpl;
import org.apache.kafka.streams.processor.ProcessorContext;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Turns a scenario's steps into a topology, and collects what it writes. */
final class Plan {
    final StreamsBuilder builder = new StreamsBuilder();
    final StringBuilder output = new StringBuilder();

    /** Leaves Kafka's defects in. Otherwise each is replaced by Weir's rule for it. */
    final boolean defects;

    /** Run after each event; they throw if a model has strayed from Kafka. */
    final List<Runnable> checks = new ArrayList<>();

    int event;
    long wallClock;

    private final List<Step> steps;
    private final Map<String, Node> nodes = new HashMap<>();

    Plan(List<Step> steps, boolean defects) {
        this.steps = steps;
        this.defects = defects;
        for (Step step : steps) nodes.put(step.name(), build(step));
    }

    static String describe(String key, String value, long timestamp, Headers headers) {
        StringBuilder line =
                new StringBuilder(Text.escape(key) + " " + Text.escape(value) + " " + timestamp);
        for (Header header : headers)
            line.append(" " + header.key() + " " + Text.escape(Text.of(header.value())));
        return line.toString();
    }

    void write(String topic, String line) {
        output.append(event).append(' ').append(topic).append(' ').append(line).append('\n');
    }

    Node input(Step step, int index) {
        return nodes.get(step.inputs().get(index));
    }

    private Node build(Step step) {
        Node node = buildAlone(step);
        if (node == null || node.table == null || defects) return node;
        if (step.has("history")) {
            node.history = new History(step.get("history"));
            Joins.through(node.updates(), (update, send) -> node.history.note(update));
        } else if (List.of("filter", "map_values").contains(step.operation()) && !isStored(step)) {
            node.history = input(step, 0).history;
        }
        return node;
    }

    private Node buildAlone(Step step) {
        Functions f = new Functions(step);
        Node in = step.inputs().isEmpty() ? null : input(step, 0);
        return switch (step.operation()) {
            case "stream" -> Node.of(builder.stream(topics(step), consumed(step)), false);
            case "table" ->
                    Node.of(
                            isStored(step)
                                    ? builder.table(
                                            step.name(),
                                            consumed(step),
                                            store(step, Node.PLAIN_KEYS))
                                    : builder.table(step.name(), consumed(step)));
            case "global" -> global(step);
            case "filter" ->
                    in.table != null
                            ? in.then(filterTable(step, in))
                            : in.then(
                                    step.on("negate")
                                            ? in.stream.filterNot(f::keep)
                                            : in.stream.filter(f::keep));
            case "map_values" ->
                    in.table != null
                            ? in.then(mapTable(step, in))
                            : in.then(in.stream.mapValues(f::value));
            case "map" ->
                    Node.of(
                            in.stream.map((k, v) -> KeyValue.pair(f.key(k, v), f.value(k, v))),
                            true);
            case "stamp" -> Node.of(in.stream.process(() -> new Stamp(f)), true);
            case "select_key" -> Node.of(in.stream.selectKey(f::key), true);
            case "flat_map" ->
                    Node.of(
                            in.stream.flatMap(
                                    (k, v) ->
                                            f.values(k, v).stream()
                                                    .map(
                                                            part ->
                                                                    KeyValue.pair(
                                                                            f.key(k, part), part))
                                                    .toList()),
                            true);
            case "flat_map_values" -> in.then(in.stream.flatMapValues(f::values));
            case "peek" -> in.then(in.stream.peek((k, v) -> visit(step, v)));
            case "foreach" -> end(() -> in.stream.foreach((k, v) -> visit(step, v)));
            case "branch" -> end(() -> branch(step, in));
            case "merge" ->
                    Node.of(
                            in.stream.merge(input(step, 1).stream),
                            in.rekeyed || input(step, 1).rekeyed);
            case "repartition" -> Node.of(in.stream.repartition(), false);
            case "to_stream" -> in.then(in.table.toStream());
            case "to_table" ->
                    in.then(
                            isStored(step)
                                    ? in.stream.toTable(store(step, in.keys))
                                    : in.stream.toTable(Materialized.with(in.keys, Text.SERDE)));
            case "coalesce" ->
                    in.then(in.updates().toTable(store(step, in.keys).withCachingEnabled()));
            case "suppress" ->
                    withTrueOldValues(step, in.then(new Aggregations(this, step).suppress()));
            case "aggregate", "count", "reduce", "cogroup" -> new Aggregations(this, step).build();
            case "join_streams", "join_table", "join_tables", "join_foreign" ->
                    new Joins(this, step).build();
            case "process" -> Processors.add(this, step, in);
            case "sink" -> end(() -> sink(step, in));
            default -> throw new IllegalArgumentException("no operation " + step.operation());
        };
    }

    private static Node end(Runnable action) {
        action.run();
        return null;
    }

    private static List<String> topics(Step step) {
        return step.on("two_topics")
                ? List.of(step.name(), step.name() + "-2")
                : List.of(step.name());
    }

    private Consumed<Object, String> consumed(Step step) {
        Consumed<Object, String> consumed = Consumed.with(Node.PLAIN_KEYS, Text.SERDE);
        if (step.on("processing_time"))
            return consumed.withTimestampExtractor((record, time) -> wallClock);
        if (!step.on("salt")) return consumed;
        return consumed.withTimestampExtractor(
                (record, time) ->
                        new Functions(step)
                                .time(record.key(), (String) record.value(), record.timestamp()));
    }

    private Node global(Step step) {
        Node node = new Node();
        node.global =
                builder.globalTable(step.name(), consumed(step), store(step, Node.PLAIN_KEYS));
        return node;
    }

    private static boolean isStored(Step step) {
        return step.on("stored") || step.has("history");
    }

    static Materialized<Object, String, KeyValueStore<Bytes, byte[]>> store(
            Step step, Serde<Object> keys) {
        Materialized<Object, String, KeyValueStore<Bytes, byte[]>> store =
                step.has("history")
                        ? Materialized.as(
                                Stores.persistentVersionedKeyValueStore(
                                        step.name(), Duration.ofMillis(step.get("history"))))
                        : Materialized.as(step.name());
        return store.withKeySerde(keys)
                .withValueSerde(Text.SERDE)
                .withCachingDisabled()
                .withLoggingDisabled();
    }

    /** Weir's old value is the value last sent. Kafka gives that once the table is stored again. */
    Node withTrueOldValues(Step step, Node node) {
        boolean readAsTable =
                steps.stream()
                        .anyMatch(
                                later ->
                                        later.inputs().contains(step.name())
                                                && !List.of("sink", "to_stream", "coalesce")
                                                        .contains(later.operation()));
        if (defects || !readAsTable) return node;
        Step again = new Step(step.name() + "-again", "to_table", List.of(), Map.of());
        Node stored = node.then(node.updates().toTable(store(again, node.keys)));
        if (step.operation().equals("suppress")) lookUpIn(node.table, stored.table);
        return stored;
    }

    /** A lookup through suppress gives a held row no timestamp, which a stored copy would hide. */
    private static void lookUpIn(KTable<?, ?> original, KTable<?, ?> copy) {
        ((KTableImpl<?, ?, ?>) copy).enableSendingOldValues(true);
        try {
            var supplier = KTableImpl.class.getDeclaredField("processorSupplier");
            supplier.setAccessible(true);
            supplier.set(copy, supplier.get(original));
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static KTable<Object, String> filterTable(Step step, Node in) {
        Functions f = new Functions(step);
        if (!step.on("stored"))
            return step.on("negate") ? in.table.filterNot(f::keep) : in.table.filter(f::keep);
        var store = store(step, in.keys);
        return step.on("negate")
                ? in.table.filterNot(f::keep, store)
                : in.table.filter(f::keep, store);
    }

    private static KTable<Object, String> mapTable(Step step, Node in) {
        Functions f = new Functions(step);
        if (!step.on("tombstones"))
            return step.on("stored")
                    ? in.table.mapValues(f::value, store(step, in.keys))
                    : in.table.mapValues(f::value);
        return step.on("stored")
                ? in.table.transformValues(() -> new Transformer(f), store(step, in.keys))
                : in.table.transformValues(() -> new Transformer(f));
    }

    private void visit(Step step, String value) {
        write(step.name() + ".seen", "~ " + Text.escape(value) + " 0");
    }

    /** Rolls of 0 and 1 take the first branch, although they also meet the second's condition. */
    private void branch(Step step, Node in) {
        Functions f = new Functions(step);
        BranchedKStream<Object, String> split = in.stream.split();
        for (int i = 0; i < 2; i++) {
            String name = step.name() + "." + i;
            int limit = 2 * i + 2;
            split =
                    split.branch(
                            (k, v) -> f.roll(k, v, 5) < limit,
                            Branched.withConsumer(branch -> nodes.put(name, in.then(branch))));
        }
        split.noDefaultBranch();
    }

    private static void sink(Step step, Node in) {
        KStream<Object, String> updates = in.updates();
        Produced<Object, String> produced = Produced.with(in.keys, Text.SERDE);
        if (!step.on("salt")) updates.to(step.name(), produced);
        else
            updates.to(
                    (k, v, context) -> step.name() + "-" + new Functions(step).roll(k, v, 2),
                    produced);
    }

    private record Transformer(Functions f)
            implements ValueTransformerWithKey<Object, String, String> {
        @Override
        public void init(ProcessorContext context) {}

        @Override
        public String transform(Object key, String value) {
            return f.value(key, value);
        }

        @Override
        public void close() {}
    }

    /** Adds a header and moves the timestamp back. */
    private static final class Stamp extends ContextualProcessor<Object, String, Object, String> {
        private final Functions f;

        Stamp(Functions f) {
            this.f = f;
        }

        @Override
        public void process(Record<Object, String> record) {
            long timestamp =
                    Math.max(0, record.timestamp() - f.roll(record.key(), record.value(), 4));
            Record<Object, String> copy = record.withTimestamp(timestamp);
            copy.headers().add("stamp", Text.bytes(record.value()));
            context().forward(copy);
        }
    }
}
