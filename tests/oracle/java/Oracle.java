import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.errors.ErrorHandlerContext;
import org.apache.kafka.streams.errors.ProcessingExceptionHandler;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.apache.kafka.streams.test.TestRecord;
import org.rocksdb.InfoLogLevel;
import org.rocksdb.Options;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** Runs each scenario of standard input on Kafka Streams. The argument is a folder for state. */
public final class Oracle {
    public static void main(String[] args) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        List<String[]> lines = new ArrayList<>();
        for (String line; (line = input.readLine()) != null; ) {
            if (!line.equals("end")) {
                lines.add(line.split(" "));
                continue;
            }
            System.out.println(answer(lines, args[0]) + "end");
            lines.clear();
        }
    }

    private static String answer(List<String[]> lines, String stateFolder) {
        try {
            return run(lines, stateFolder);
        } catch (RuntimeException failure) {
            Throwable cause = failure;
            while (cause.getCause() != null) cause = cause.getCause();
            return "error " + cause.toString().replace('\n', ' ') + "\n";
        }
    }

    private static String run(List<String[]> lines, String stateFolder) {
        List<Step> steps =
                lines.stream().filter(words -> words[0].equals("step")).map(Step::parse).toList();
        Plan plan = new Plan(steps, lines.stream().anyMatch(words -> words[0].equals("defects")));
        boolean cached = steps.stream().anyMatch(step -> step.operation().equals("coalesce"));
        try (var driver =
                new TopologyTestDriver(
                        plan.builder.build(), settings(stateFolder, cached), Instant.EPOCH)) {
            for (String[] words : lines) {
                if (words[0].equals("record")) push(driver, words);
                else if (words[0].equals("advance"))
                    advance(driver, plan, Long.parseLong(words[1]));
                else continue;
                collect(driver, plan);
                plan.checks.forEach(Runnable::run);
                plan.event++;
            }
        }
        return plan.output.toString();
    }

    private static Properties settings(String stateFolder, boolean cached) {
        Properties settings = new Properties();
        settings.put("application.id", "oracle");
        settings.put("state.dir", stateFolder);
        settings.put("statestore.cache.max.bytes", cached ? 1 << 20 : 0);
        settings.put("default.key.serde", Text.class);
        settings.put("default.value.serde", Text.class);
        settings.put("processing.exception.handler", ResumeIfPlanned.class);
        settings.put("rocksdb.config.setter", ShortLived.class);
        settings.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);
        return settings;
    }

    private static void push(TopologyTestDriver driver, String[] words) {
        Headers headers = new RecordHeaders();
        for (int i = 5; i < words.length; i += 2)
            headers.add(words[i], Text.bytes(Text.unescape(words[i + 1])));
        driver.createInputTopic(words[1], Text.SERDE.serializer(), Text.SERDE.serializer())
                .pipeInput(
                        new TestRecord<>(
                                Text.unescape(words[2]),
                                Text.unescape(words[3]),
                                headers,
                                Long.valueOf(words[4])));
    }

    private static void advance(TopologyTestDriver driver, Plan plan, long elapsed) {
        plan.wallClock += elapsed;
        driver.advanceWallClockTime(Duration.ofMillis(elapsed));
    }

    private static void collect(TopologyTestDriver driver, Plan plan) {
        for (String topic : driver.producedTopicNames()) {
            if (topic.startsWith("oracle-")) continue;
            var output =
                    driver.createOutputTopic(
                            topic, Text.SERDE.deserializer(), Text.SERDE.deserializer());
            for (TestRecord<String, String> record : output.readRecordsToList())
                plan.write(
                        topic,
                        Plan.describe(
                                record.key(),
                                record.value(),
                                record.timestamp(),
                                record.headers()));
        }
    }

    /** These stores live for milliseconds, so opening them is most of their cost. */
    public static final class ShortLived implements RocksDBConfigSetter {
        @Override
        public void setConfig(String store, Options options, Map<String, Object> settings) {
            options.setAllowFAllocate(false);
            options.setMaxFileOpeningThreads(1);
            options.setAvoidFlushDuringShutdown(true);
            options.setStatsDumpPeriodSec(0);
            options.setInfoLogLevel(InfoLogLevel.HEADER_LEVEL);
        }

        @Override
        public void close(String store, Options options) {}
    }

    public static final class ResumeIfPlanned implements ProcessingExceptionHandler {
        @Override
        public Response handleError(
                ErrorHandlerContext context, Record<?, ?> record, Exception exception) {
            return exception instanceof Functions.PlannedFailure
                    ? Response.resume()
                    : Response.fail();
        }

        @Override
        public void configure(Map<String, ?> settings) {}
    }
}
