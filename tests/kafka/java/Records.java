import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import static java.nio.charset.StandardCharsets.UTF_8;

/**
 * Does with Java's clients what records.c does with Weir's, for several topics in a row. Arguments:
 * "read" or "write", the brokers, and the topics. A topic that is written is named after its codec,
 * up to an underscore.
 */
public final class Records {
    private static String show(byte[] bytes) {
        return bytes == null ? " -" : " x" + HexFormat.of().formatHex(bytes);
    }

    private static byte[] parse(String word) {
        return word.equals("-") ? null : HexFormat.of().parseHex(word.substring(1));
    }

    private static void read(String brokers, String topic) {
        Map<String, Object> settings = Map.of("bootstrap.servers", brokers, "isolation.level",
            "read_committed", "fetch.max.wait.ms", 10);
        var bytes = new ByteArrayDeserializer();
        var partition = new TopicPartition(topic, 0);
        var lines = new StringBuilder();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < end) {
                for (var record : consumer.poll(Duration.ofMillis(50))) {
                    lines.append(record.offset() + " " + record.timestamp());
                    lines.append(show(record.key()) + show(record.value()));
                    for (var header : record.headers())
                        lines.append(show(header.key().getBytes(UTF_8)) + show(header.value()));
                    lines.append("\n");
                }
            }
        }
        System.out.print(lines);
    }

    private static void write(String brokers, String topic, List<String> lines) {
        Map<String, Object> settings = Map.of("bootstrap.servers", brokers, "transactional.id",
            topic, "compression.type", topic.split("_")[0], "batch.size", 200000, "linger.ms", 1000,
            "retry.backoff.ms", 5);
        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
            producer.initTransactions();
            boolean isOpen = false;
            for (String line : lines) {
                String[] words = line.split(" ");
                if (!isOpen) producer.beginTransaction();
                isOpen = words.length > 1;
                if (!isOpen) {
                    producer.flush();
                    if (line.equals("commit")) producer.commitTransaction();
                    else producer.abortTransaction();
                    continue;
                }
                var record = new ProducerRecord<>(
                    topic, 0, Long.valueOf(words[1]), parse(words[2]), parse(words[3]));
                for (int i = 4; i < words.length; i += 2)
                    record.headers().add(new String(parse(words[i]), UTF_8), parse(words[i + 1]));
                producer.send(record);
            }
        }
    }

    public static void main(String[] args) throws IOException {
        List<String> lines = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
        for (int i = 2; i < args.length; i++) {
            if (args[0].equals("read")) read(args[1], args[i]);
            else write(args[1], args[i], lines);
        }
    }
}
