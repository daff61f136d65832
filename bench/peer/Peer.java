import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/**
 * Kafka Streams, tuned for throughput under exactly-once. Arguments: brokers, a state folder, and
 * "rocksDB" or "in_memory". Each line of input, "WORKLOAD APP INPUT_PREFIX OUTPUT", starts a run and
 * is answered by "running"; the next line stops it. One JVM thus warms up and is then measured.
 */
public final class Peer {
    private static boolean isInMemory(String[] args) {
        return args[2].equals("in_memory");
    }

    /** Streams silently ignores some ways of choosing stores. */
    private static void checkStores(String[] args, String app) throws IOException {
        Path folder = Path.of(args[1], app);
        if (!isInMemory(args) || !Files.exists(folder)) return;
        try (var paths = Files.walk(folder)) {
            if (paths.anyMatch(path -> path.endsWith("CURRENT"))) {
                System.err.println("the in-memory run used RocksDB");
                System.exit(1);
            }
        }
    }

    private static Properties settings(String[] args, String app) {
        Properties settings = new Properties();
        settings.putAll(Map.of(
            "application.id", app,
            "bootstrap.servers", args[0],
            "state.dir", args[1],
            "dsl.store.suppliers.class", isInMemory(args)
                ? BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class
                : BuiltInDslStoreSuppliers.RocksDBDslStoreSuppliers.class,
            "processing.guarantee", "exactly_once_v2",
            "commit.interval.ms", 100,
            "topology.optimization", "all",
            "statestore.cache.max.bytes", 0,
            "buffered.records.per.partition", 20_000));
        settings.putAll(Map.of(
            "producer.batch.size", 256 << 10,
            "producer.compression.type", "lz4",
            "consumer.max.poll.records", 5000,
            "consumer.fetch.max.wait.ms", 20,
            "__emit.interval.ms.kstreams.windowed.aggregation__", 100L));
        if (Budget.BYTES > 0) {
            settings.putAll(Map.of(
                "rocksdb.config.setter", Budget.class,
                "producer.transaction.timeout.ms", 600_000, // one record closes all windows
                "buffered.records.per.partition", 1000,
                "consumer.max.poll.records", 500,
                "consumer.max.partition.fetch.bytes", 256 << 10));
        }
        return settings;
    }

    public static void main(String[] args) throws Exception {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = orders.readLine()) != null; ) {
            String[] run = line.split(" ");
            Properties settings = settings(args, run[1]);
            var topology = new Workloads(run[2], run[3]).build(run[0]).build(settings);
            try (KafkaStreams streams = new KafkaStreams(topology, settings)) {
                streams.setUncaughtExceptionHandler(failure -> {
                    failure.printStackTrace();
                    Runtime.getRuntime().halt(1);
                    return null;
                });
                streams.start();
                while (streams.state() != KafkaStreams.State.RUNNING) {
                    if (!streams.state().isRunningOrRebalancing()) System.exit(1);
                    Thread.sleep(5);
                }
                System.out.println("running");
                orders.readLine();
            }
            checkStores(args, run[1]);
            System.out.println("stopped");
        }
    }
}
