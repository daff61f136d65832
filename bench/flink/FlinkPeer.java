import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Runs Flink SQL scripts in this JVM. Each line of standard input is the path of one. It prints
 * "running" once the script is planned and submitted, and "done" once all its output is committed.
 */
public final class FlinkPeer {
    /** A windowed key in the bytes that Kafka Streams and Weir write. */
    public static final class WindowKey extends ScalarFunction {
        public byte[] eval(String key, Instant start) {
            byte[] text = key.getBytes(StandardCharsets.UTF_8);
            return ByteBuffer.allocate(text.length + 8).put(text).putLong(start.toEpochMilli()).array();
        }
    }

    private static Configuration settings(String folder) {
        return Configuration.fromMap(Map.ofEntries(
                Map.entry("parallelism.default", "1"),
                Map.entry("pipeline.object-reuse", "true"),
                Map.entry("restart-strategy.type", "none"),
                // All state fits in memory, where Flink is at its fastest. Such a backend copies its
                // whole state at each checkpoint, so those are far apart.
                Map.entry("state.backend.type", "hashmap"),
                Map.entry("execution.checkpointing.interval", "10 s"),
                Map.entry("execution.checkpointing.dir", Path.of(folder).toUri().toString()),
                Map.entry("table.local-time-zone", "UTC"),
                Map.entry("jobmanager.bind-host", "127.0.0.1"),
                Map.entry("taskmanager.bind-host", "127.0.0.1"),
                Map.entry("rest.bind-address", "127.0.0.1"),
                Map.entry("rest.bind-port", "0")));
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
        for (String path; (path = orders.readLine()) != null; ) {
            TableEnvironment tables = TableEnvironment.create(settings(arguments[0]));
            tables.createTemporarySystemFunction("WINDOW_KEY", WindowKey.class);
            TableResult job = null;
            for (String statement : Files.readString(Path.of(path)).split(";\n")) {
                job = tables.executeSql(statement);
            }
            System.out.println("running");
            job.await();
            System.out.println("done");
        }
    }
}
