import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.streams.kstream.GlobalKTable;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;

/** What a step made: a stream, a table or a global table. A key is a string, perhaps windowed. */
final class Node {
    @SuppressWarnings("unchecked")
    static final Serde<Object> PLAIN_KEYS = (Serde<Object>) (Serde<?>) Text.SERDE;

    KStream<Object, String> stream;
    KTable<Object, String> table;
    GlobalKTable<Object, String> global;
    Serde<Object> keys = PLAIN_KEYS;

    /** Kafka Streams would repartition it before a step that depends on keys. */
    boolean rekeyed;

    /** The aggregation that made its windows, or null. */
    Step windows;

    /** Of a versioned table, or null. */
    History history;

    static Node of(KStream<Object, String> stream, boolean rekeyed) {
        Node node = new Node();
        node.stream = stream;
        node.rekeyed = rekeyed;
        return node;
    }

    static Node of(KTable<Object, String> table) {
        Node node = new Node();
        node.table = table;
        return node;
    }

    /** A stream with this node's keys. */
    Node then(KStream<Object, String> next) {
        return withKeys(of(next, rekeyed));
    }

    /** A table with this node's keys. */
    Node then(KTable<Object, String> next) {
        return withKeys(of(next));
    }

    private Node withKeys(Node next) {
        next.keys = keys;
        next.windows = windows;
        return next;
    }

    KStream<Object, String> updates() {
        return stream != null ? stream : table.toStream();
    }

    /** The stream behind the repartition that a keyed step would insert. */
    KStream<Object, String> placed() {
        return rekeyed ? stream.repartition() : stream;
    }
}
