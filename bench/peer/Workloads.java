import static java.time.Duration.ofDays;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;

import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.processor.internals.InternalProcessorContext;
import org.apache.kafka.streams.state.WindowStore;

/** The benchmark's queries, as a Kafka Streams user would write them. */
final class Workloads {
    public record Sale(String user_id, String item, String category, long amount, long quantity) {}
    public record Sold(String user_id, String item, long total) {}
    public record Order(String user_id, String item, long amount) {}
    public record Line(String id, String user_id, String item, long amount) {}
    public record User(String name, String region) {}
    public record Enriched(String id, String item, long amount, String name, String region) {}
    public record Amount(long amount) {}
    public record Sum(long n, long total) {}
    public record Paid(String id, long amount) {}
    public record Click(String id, String campaign) {}
    public record Attributed(String id, long amount, String click_id, String campaign) {}
    public record Owned(String user_id, String item, long amount, String name, String region) {}
    public record Profiled(String name, String region, String profile) {}
    public record Text(String text) {}
    public record Latest(long n, String text) {}
    public record Tail(long n, String tail) {}
    public record Buyer(String user_id) {}
    public record Tier(String tier) {}
    public record Count(long n) {}

    private static final Serde<String> KEY = Serdes.String();
    private final StreamsBuilder builder = new StreamsBuilder();
    private final String input;
    private final String output;

    Workloads(String input, String output) {
        this.input = input;
        this.output = output;
    }

    StreamsBuilder build(String name) {
        switch (name) {
            case "filter" -> filter();
            case "enrich" -> enrich();
            case "window" -> window();
            case "attribute" -> attribute();
            case "fk" -> foreignKey();
            case "large-enrich" -> largeEnrich();
            case "large-window" -> largeWindow();
            case "backfill" -> backfill();
            default -> throw new IllegalArgumentException(name);
        }
        return builder;
    }

    private <T> KStream<String, T> stream(String topic, Class<T> type) {
        return builder.stream(input + topic, Consumed.with(KEY, Json.of(type)));
    }

    private <T> KTable<String, T> table(String topic, Class<T> type) {
        return builder.table(input + topic, Consumed.with(KEY, Json.of(type)));
    }

    private <T> void write(KStream<String, T> results, Class<T> type) {
        results.to(output, Produced.with(KEY, Json.of(type)));
    }

    /** Streams looks for closed windows once a wall second, so the last record moves that clock. */
    private static <T> KStream<String, T> closable(KStream<String, T> stream) {
        return stream.processValues(() -> new ContextualFixedKeyProcessor<String, T, T>() {
            @Override
            public void process(FixedKeyRecord<String, T> record) {
                if (record.key().charAt(0) == '~') {
                    var task = (InternalProcessorContext<?, ?>) context();
                    task.setSystemTimeMs(task.currentSystemTimeMs() + 10_000);
                }
                context().forward(record);
            }
        });
    }

    private void filter() {
        write(stream("purchases", Sale.class)
            .filter((id, s) -> s.amount >= 5000 && !s.category.equals("gifts"))
            .mapValues(s -> new Sold(s.user_id, s.item, s.amount * s.quantity)), Sold.class);
    }

    private void enrich() {
        write(stream("purchases", Line.class).selectKey((id, p) -> p.user_id)
            .join(table("users", User.class),
                (p, u) -> new Enriched(p.id, p.item, p.amount, u.name, u.region),
                Joined.with(KEY, Json.of(Line.class), Json.of(User.class))), Enriched.class);
    }

    private void window() {
        closable(stream("purchases", Amount.class))
            .groupByKey(Grouped.with(KEY, Json.of(Amount.class)))
            .windowedBy(TimeWindows.ofSizeAndGrace(ofMinutes(1), ofSeconds(5)))
            .emitStrategy(EmitStrategy.onWindowClose())
            // With a shorter retention, windows expire before they are emitted.
            .aggregate(() -> new Sum(0, 0), (user, p, sum) -> new Sum(sum.n + 1, sum.total + p.amount),
                Materialized.<String, Sum, WindowStore<Bytes, byte[]>>with(KEY, Json.of(Sum.class))
                    .withRetention(ofMinutes(5)))
            .toStream()
            .to(output, Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, 60_000), Json.of(Sum.class)));
    }

    private void attribute() {
        write(closable(stream("purchases", Paid.class)).leftJoin(stream("clicks", Click.class),
            (p, c) -> new Attributed(p.id, p.amount, c == null ? null : c.id, c == null ? null : c.campaign),
            JoinWindows.ofTimeDifferenceAndGrace(ofSeconds(10), ofSeconds(5)),
            StreamJoined.with(KEY, Json.of(Paid.class), Json.of(Click.class))), Attributed.class);
    }

    private void foreignKey() {
        write(table("purchases", Order.class)
            .join(table("users", User.class), Order::user_id,
                (p, u) -> new Owned(p.user_id, p.item, p.amount, u.name, u.region))
            .toStream(), Owned.class);
    }

    private void largeEnrich() {
        write(stream("purchases", Line.class).selectKey((id, p) -> p.user_id)
            .join(table("users", Profiled.class),
                (p, u) -> new Enriched(p.id, p.item, p.amount, u.name, u.region),
                Joined.with(KEY, Json.of(Line.class), Json.of(Profiled.class))), Enriched.class);
    }

    private void largeWindow() {
        closable(stream("wide", Text.class))
            .groupByKey(Grouped.with(KEY, Json.of(Text.class)))
            .windowedBy(TimeWindows.ofSizeWithNoGrace(ofDays(1)))
            .emitStrategy(EmitStrategy.onWindowClose())
            .aggregate(() -> new Latest(0, null),
                (key, row, kept) -> new Latest(kept.n + 1, row.text == null ? kept.text : row.text),
                Materialized.<String, Latest, WindowStore<Bytes, byte[]>>with(KEY, Json.of(Latest.class))
                    .withRetention(ofDays(5)))
            .toStream()
            .mapValues(kept -> new Tail(kept.n, kept.text.substring(kept.text.length() - 10)))
            .to(output, Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, 86_400_000), Json.of(Tail.class)));
    }

    private void backfill() {
        KStream<String, Tier> joined = stream("purchases", Buyer.class).selectKey((id, p) -> p.user_id)
            .join(table("users", Tier.class), (p, u) -> u,
                Joined.with(KEY, Json.of(Buyer.class), Json.of(Tier.class)));
        write(joined, Tier.class);
        joined.groupByKey(Grouped.with(KEY, Json.of(Tier.class)))
            .windowedBy(TimeWindows.ofSizeWithNoGrace(ofSeconds(10)))
            .count().toStream().mapValues(Count::new)
            .to(output + "-counts", Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, 10_000), Json.of(Count.class)));
    }
}
