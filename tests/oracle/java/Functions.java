import org.apache.kafka.streams.kstream.Windowed;

import java.util.ArrayList;
import java.util.List;

/**
 * The user functions of a step; runner/functions.c has the same. With a salt they are arbitrary but
 * pure. Without one they are plain, for examples written by hand.
 */
record Functions(Step step) {
    /** The one exception after which a scenario goes on. */
    static final class PlannedFailure extends RuntimeException {}

    private static final String[] KEYS = {"a", "b", "a", "b", "ab", "\u00e9", "", null};
    private static final int LONGEST_VALUE = 48;

    static long digest(long seed, String text) {
        long hash = seed % 1000003;
        if (text == null) return (hash * 31 + 7) % 1000003;
        for (int i = 0; i < text.length(); i++) hash = (hash * 131 + text.charAt(i)) % 1000003;
        return (hash * 8191 + 1) % 1000003;
    }

    /** A number below {@code count} that depends on key, window and value. */
    int roll(Object key, String value, int count) {
        long seed = step.get("salt");
        if (key instanceof Windowed<?> windowed) {
            seed += windowed.window().start() % 1009 + 3 * (windowed.window().end() % 1009);
            key = windowed.key();
        }
        return (int) (digest(digest(seed, (String) key), value) % count);
    }

    private static String shown(String value) {
        return value == null ? "-" : value;
    }

    private void failSometimes(Object key, String value) {
        if (step.on("fails") && roll(key, value, 5) == 0) throw new PlannedFailure();
    }

    /** Keeps values short, and makes some of them null if the step asks for that. */
    private String finish(String value) {
        long hash = digest(step.get("salt"), value);
        if (step.on("nulls") && hash % 6 == 0) return null;
        return value.length() > LONGEST_VALUE ? "#" + hash : value;
    }

    boolean keep(Object key, String value) {
        failSometimes(key, value);
        if (step.on("salt")) return roll(key, value, 3) != 0;
        return value != null && !value.isEmpty() && value.charAt(0) - '0' > step.get("above");
    }

    Object key(Object key, String value) {
        if (step.on("salt")) return KEYS[roll(key, value, KEYS.length)];
        if (value == null || value.isEmpty() || value.endsWith("/")) return null;
        return value.substring(value.lastIndexOf('/') + 1);
    }

    String value(Object key, String value) {
        failSometimes(key, value);
        int roll = step.on("salt") ? roll(key, value, 11) : 2;
        return roll == 0 ? null : roll == 1 ? "" : shown(value) + "'";
    }

    List<String> values(Object key, String value) {
        failSometimes(key, value);
        List<String> values = new ArrayList<>();
        if (step.on("salt")) {
            for (int i = 0; i < roll(key, value, 4); i++) values.add(value(key, shown(value) + i));
        } else {
            for (String part : shown(value).split(",", -1))
                values.add(part.equals("-") ? null : part);
        }
        return values;
    }

    /** Some timestamps are moved a little, and a few below zero. */
    long time(Object key, String value, long timestamp) {
        int roll = roll(key, value, 13);
        return roll == 0 ? -1 : timestamp + roll % 5;
    }

    String join(String left, String right) {
        return finish(shown(left) + "+" + shown(right));
    }

    String initial() {
        return step.on("salt") ? "^" : "";
    }

    String add(int input, String aggregate, String value) {
        failSometimes(null, value);
        return finish(shown(aggregate) + (value == null ? "-" : "*".repeat(input) + value));
    }

    String subtract(String aggregate, String value) {
        return finish(shown(aggregate) + "(" + shown(value) + ")");
    }

    String merge(String aggregate, String session) {
        return finish(shown(aggregate) + (step.on("salt") ? "|" : "") + shown(session));
    }
}
