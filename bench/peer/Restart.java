import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * The job of restart.py, as a static member under exactly-once. Arguments: brokers, a state folder,
 * the application id, the input, the output, and whether its stores are transactional.
 */
public final class Restart implements StateRestoreListener {
    public record Row(String text) {}
    public record Kept(long n, String text) {}
    public record Shown(long n, String tail) {}

    @Override
    public void onRestoreStart(TopicPartition partition, String store, long from, long to) {
        System.err.println("replaying " + (to - from) + " offsets");
    }

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long to, long count) {}

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long count) {}

    public static void main(String[] args) {
        Properties settings = new Properties();
        settings.putAll(Map.of(
            "bootstrap.servers", args[0],
            "state.dir", args[1],
            "application.id", args[2],
            "enable.transactional.statestores", args[5],
            "processing.guarantee", "exactly_once_v2",
            "main.consumer.group.instance.id", "only",
            "statestore.cache.max.bytes", 0,
            "producer.batch.size", 256 << 10,
            "producer.compression.type", "lz4",
            "consumer.fetch.max.wait.ms", 20));
        StreamsBuilder builder = new StreamsBuilder();
        builder.stream(args[3], Consumed.with(Serdes.String(), Json.of(Row.class)))
            .groupByKey()
            .aggregate(() -> new Kept(0, ""), (key, row, kept) -> new Kept(kept.n + 1, row.text),
                Materialized.with(Serdes.String(), Json.of(Kept.class)))
            .toStream()
            .mapValues(kept -> new Shown(kept.n, kept.text.substring(kept.text.length() - 10)))
            .to(args[4], Produced.with(Serdes.String(), Json.of(Shown.class)));
        KafkaStreams streams = new KafkaStreams(builder.build(), settings);
        streams.setGlobalStateRestoreListener(new Restart());
        streams.start();
    }
}
