import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.kstream.WindowedSerdes;

/**
 * Prints windowed counts, read with Kafka's own serdes, as "TOPIC KEY START END COUNT". Arguments:
 * brokers, a topic of time windows, their size, and a topic of sessions.
 */
public final class WindowReader {
    private static void print(String brokers, String topic, Serde<Windowed<String>> keys) {
        Map<String, Object> settings =
            Map.of("bootstrap.servers", brokers, "isolation.level", "read_committed");
        try (var consumer =
                 new KafkaConsumer<>(settings, keys.deserializer(), Serdes.Long().deserializer())) {
            List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                .map(info -> new TopicPartition(topic, info.partition())).toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (var record : consumer.poll(Duration.ofMillis(50))) {
                    Windowed<String> key = record.key();
                    System.out.printf("%s %s %d %d %s%n", topic, key.key(), key.window().start(),
                        key.window().end(), record.value());
                }
            }
        }
    }

    public static void main(String[] args) {
        long size = Long.parseLong(args[2]);
        print(args[0], args[1], WindowedSerdes.timeWindowedSerdeFrom(String.class, size));
        print(args[0], args[3], WindowedSerdes.sessionWindowedSerdeFrom(String.class));
    }
}
