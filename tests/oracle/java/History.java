import org.apache.kafka.streams.processor.api.Record;

import java.util.HashMap;
import java.util.Map;

/** Follows a versioned table's updates, to tell which lookups its history no longer covers. */
final class History {
    private final long length;
    private final Map<Object, Record<Object, String>> newest = new HashMap<>();
    private long clock = -1;
    private long latestDelete = -1;

    History(long length) {
        this.length = length;
    }

    void note(Record<Object, String> update) {
        clock = Math.max(clock, update.timestamp());
        if (update.value() == null) latestDelete = Math.max(latestDelete, update.timestamp());
        newest.merge(update.key(), update, (a, b) -> b.timestamp() >= a.timestamp() ? b : a);
    }

    boolean hasExpired(Record<Object, String> lookup) {
        if (lookup.key() == null || lookup.timestamp() >= clock - length) return false;
        Record<Object, String> row = newest.get(lookup.key());
        boolean isLive = row != null && row.value() != null;
        return lookup.timestamp() < (isLive ? row.timestamp() : latestDelete);
    }
}
