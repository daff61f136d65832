import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.kstream.internals.SessionWindow;
import org.apache.kafka.streams.processor.Cancellable;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.processor.api.ProcessingContext;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.SessionStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.VersionedKeyValueStore;
import org.apache.kafka.streams.state.VersionedRecord;
import org.apache.kafka.streams.state.WindowStore;

import java.time.Duration;
import java.time.Instant;
import java.util.function.Function;

/** A processor writes each record to its store, then reads the store and forwards what it saw. */
@SuppressWarnings("unchecked")
record Processors(Step step, Functions f) {
    static Node add(Plan plan, Step step, Node in) {
        Processors logic = new Processors(step, new Functions(step));
        plan.builder.addStateStore(logic.store().withLoggingDisabled());
        if (step.on("keep_key"))
            return in.then(in.stream.processValues(() -> logic.new OfValues(), step.name()));
        return Node.of(in.stream.process(() -> logic.new WithTimer(), step.name()), true);
    }

    private Duration millis(String option) {
        return Duration.ofMillis(step.get(option));
    }

    private StoreBuilder<?> store() {
        String name = step.name();
        if (step.has("size"))
            return Stores.windowStoreBuilder(
                    Stores.persistentWindowStore(
                            name, millis("retention"), millis("size"), step.on("duplicates")),
                    Text.SERDE,
                    Text.SERDE);
        if (step.has("gap"))
            return Stores.sessionStoreBuilder(
                    Stores.persistentSessionStore(name, millis("retention")),
                    Text.SERDE,
                    Text.SERDE);
        if (step.has("history"))
            return Stores.versionedKeyValueStoreBuilder(
                    Stores.persistentVersionedKeyValueStore(name, millis("history")),
                    Text.SERDE,
                    Text.SERDE);
        return Stores.keyValueStoreBuilder(
                Stores.persistentKeyValueStore(name), Text.SERDE, Text.SERDE);
    }

    private String use(ProcessingContext context, String key, String value, long time) {
        StateStore store = context.getStateStore(step.name());
        int roll = f.roll(key, value, 12);
        if (step.has("size"))
            return useWindows((WindowStore<String, String>) store, key, value, time, roll);
        if (step.has("gap"))
            return useSessions((SessionStore<String, String>) store, key, value, time, roll);
        if (step.has("history"))
            return useVersions(
                    (VersionedKeyValueStore<String, String>) store, key, value, time, roll);
        return useRows((KeyValueStore<String, String>) store, key, value, roll);
    }

    private static <K> String list(KeyValueIterator<K, String> rows, Function<K, String> label) {
        StringBuilder text = new StringBuilder();
        try (rows) {
            rows.forEachRemaining(
                    row ->
                            text.append(label.apply(row.key))
                                    .append('=')
                                    .append(row.value)
                                    .append(';'));
        }
        return text.toString();
    }

    private static String useRows(
            KeyValueStore<String, String> store, String key, String value, int roll) {
        String before = store.get(key);
        store.put(key, value);
        return switch (roll % 6) {
            case 0 -> list(store.range(key, null), k -> k);
            case 1 -> list(store.reverseRange(null, key), k -> k);
            case 2 -> list(store.range("a", "b"), k -> k);
            case 3 -> list(store.prefixScan("a", Text.SERDE.serializer()), k -> k);
            default -> before;
        };
    }

    private String useWindows(
            WindowStore<String, String> store, String key, String value, long time, int roll) {
        long start = time - time % step.get("size");
        if (value != null || !step.on("duplicates")) store.put(key, value, start);
        long from = Math.max(0, time - roll);
        if (roll % 3 == 0) return list(store.backwardFetch(key, from, time + 2), t -> "@" + t);
        if (roll % 3 == 1 || step.on("duplicates"))
            return list(store.fetch(key, from, time + 2), t -> "@" + t);
        return store.fetch(key, from - from % step.get("size"));
    }

    private String useSessions(
            SessionStore<String, String> store, String key, String value, long time, int roll) {
        store.put(
                new Windowed<>(key, new SessionWindow(Math.max(0, time - roll % 3), time)), value);
        long from = Math.max(0, time - step.get("gap"));
        long to = time + step.get("gap");
        if (roll % 4 == 3) return store.fetchSession(key, from, from);
        return list(
                roll % 4 == 0
                        ? store.backwardFindSessions(key, from, to)
                        : store.findSessions(key, from, to),
                k -> "@" + k.window().start() + "-" + k.window().end());
    }

    private static String useVersions(
            VersionedKeyValueStore<String, String> store,
            String key,
            String value,
            long time,
            int roll) {
        store.put(key, value, time);
        return show(store.get(key, time))
                + show(roll > 9 ? store.get(key) : store.get(key, Math.max(0, time - roll)));
    }

    private static String show(VersionedRecord<String> row) {
        return row == null ? "none;" : "@" + row.timestamp() + "=" + row.value() + ";";
    }

    private final class OfValues extends ContextualFixedKeyProcessor<Object, String, String> {
        @Override
        public void process(FixedKeyRecord<Object, String> record) {
            if (record.key() == null) return;
            String seen = use(context(), (String) record.key(), record.value(), record.timestamp());
            context().forward(record.withValue(seen));
        }
    }

    /** Its timer, which needs a key-value store, reports the task's time and then every row. */
    private final class WithTimer extends ContextualProcessor<Object, String, Object, String> {
        private Cancellable timer;

        @Override
        public void init(ProcessorContext<Object, String> context) {
            super.init(context);
            if (!step.has("every")) return;
            PunctuationType clock =
                    step.on("wall") ? PunctuationType.WALL_CLOCK_TIME : PunctuationType.STREAM_TIME;
            timer =
                    step.has("start")
                            ? context.schedule(
                                    Instant.ofEpochMilli(step.get("start")),
                                    millis("every"),
                                    clock,
                                    this::punctuate)
                            : context.schedule(millis("every"), clock, this::punctuate);
        }

        /** The driver's one clock also follows what a wall-clock timer sends through a topic. */
        private long streamTime() {
            return step.on("wall") ? 0 : context().currentStreamTimeMs();
        }

        private void punctuate(long time) {
            KeyValueStore<String, String> store = context().getStateStore(step.name());
            context().forward(new Record<>("timer", "@" + streamTime(), time));
            try (var rows = store.all()) {
                while (rows.hasNext()) {
                    KeyValue<String, String> row = rows.next();
                    context().forward(new Record<>(row.key, row.value, time));
                }
            }
            if (step.on("cancels") && time % 5 == 4) {
                timer.cancel();
                store.put("cancelled", "");
            }
        }

        @Override
        public void process(Record<Object, String> record) {
            if (record.key() == null) return;
            String seen = use(context(), (String) record.key(), record.value(), record.timestamp());
            context().forward(record.withValue(seen));
        }
    }
}
