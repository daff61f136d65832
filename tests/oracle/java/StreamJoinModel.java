import org.apache.kafka.streams.processor.api.Record;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;

/**
 * A join of two streams, on plain lists. With {@code defects} it is Kafka's, record for record;
 * without, Weir's. Each use of that switch is one difference between them.
 */
final class StreamJoinModel {
    static final int RIGHT = 0;
    static final int LEFT = 1;
    private static final long UNSET = Long.MAX_VALUE;

    private record Entry(int side, Record<Object, String> record) {
        long time() {
            return record.timestamp();
        }

        String key() {
            return (String) record.key();
        }
    }

    private final Step step;
    private final boolean defects;
    private final long grace;
    private final long[] reach;
    private final long[] storeClock = {-1, -1};
    private final List<Entry> stored = new ArrayList<>();
    private final List<Entry> pending = new ArrayList<>();
    private long clock = -1;
    private long hint = UNSET;

    StreamJoinModel(Step step, boolean defects) {
        this.step = step;
        this.defects = defects;
        grace = step.get("grace");
        reach = new long[] {step.get("before"), step.get("after")};
    }

    void process(int side, Record<Object, String> record, Consumer<Record<Object, String>> send) {
        Entry entry = new Entry(side, record);
        boolean preserved = isPreserved(side);
        clock = Math.max(clock, entry.time());
        if (!defects) flush(record, send);
        if (record.value() == null) return;
        if (record.key() == null) {
            if (preserved) send.accept(result(entry, null));
            return;
        }
        boolean hintPasses =
                hint == UNSET ? reach[side] + grace > 0 : hint + reach[side] + grace < clock;
        if (defects && entry.time() == clock && hintPasses) flush(record, send);

        List<Entry> hits = partners(entry);
        boolean isLate = !defects && isClosed(entry);
        if (!defects && isPreserved(1 - side)) isLate |= hits.removeIf(this::isClosed);
        for (Entry hit : hits) {
            pending.removeIf(e -> e == hit);
            send.accept(
                    result(entry, hit.record.value())
                            .withTimestamp(Math.max(entry.time(), hit.time())));
        }
        if (hits.isEmpty() && preserved && !isLate) {
            if (defects && Math.max(0, entry.time() + reach[side]) < clock) {
                send.accept(result(entry, null));
            } else {
                pending.add(entry);
                hint = Math.min(hint, entry.time());
            }
        }
        stored.add(entry);
        storeClock[side] = Math.max(storeClock[side], entry.time());
    }

    private boolean isPreserved(int side) {
        return step.on("outer") || (side == LEFT && step.on("left"));
    }

    private List<Entry> partners(Entry entry) {
        int other = 1 - entry.side;
        long width = reach[LEFT] + reach[RIGHT];
        long kept = defects ? width + grace - 1 : Math.max(width, reach[other]) + grace;
        long oldestVisible = storeClock[other] - kept;
        long from = Math.max(Math.max(0, entry.time() - reach[other]), oldestVisible);
        long to = Math.max(0, entry.time() + reach[entry.side]);
        return new ArrayList<>(
                stored.stream()
                        .filter(
                                e ->
                                        e.side == other
                                                && e.key().equals(entry.key())
                                                && from <= e.time()
                                                && e.time() <= to)
                        .sorted(Comparator.comparingLong(Entry::time))
                        .toList());
    }

    private void flush(Record<Object, String> trigger, Consumer<Record<Object, String>> send) {
        pending.sort(
                Comparator.comparingLong(Entry::time)
                        .thenComparingInt(Entry::side)
                        .thenComparing(Entry::key));
        boolean[] sawOpen = {false, false};
        hint = UNSET;
        for (Entry entry : List.copyOf(pending)) {
            hint = entry.time();
            if (defects && sawOpen[LEFT] && sawOpen[RIGHT]) break;
            if (!isClosed(entry)) {
                sawOpen[entry.side] = true;
                continue;
            }
            pending.removeIf(e -> e == entry);
            send.accept(
                    defects
                            ? result(entry, null).withHeaders(trigger.headers())
                            : result(entry, null));
        }
    }

    private boolean isClosed(Entry entry) {
        return entry.time() + reach[entry.side] + grace < clock;
    }

    private Record<Object, String> result(Entry entry, String partner) {
        Functions f = new Functions(step);
        String own = entry.record.value();
        return entry.record.withValue(
                entry.side == LEFT ? f.join(own, partner) : f.join(partner, own));
    }
}
