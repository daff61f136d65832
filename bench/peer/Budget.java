import java.util.Map;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.WriteBufferManager;

/** Keeps the caches and write buffers of all stores within the property "peer.rocksdb.bytes". */
public final class Budget implements RocksDBConfigSetter {
    static final long BYTES = Long.getLong("peer.rocksdb.bytes", 0);

    private static final class Shared {
        static final Cache CACHE = new LRUCache(BYTES, -1, false, 0.25);
        static final WriteBufferManager BUFFERS = new WriteBufferManager(BYTES / 2, CACHE);
    }

    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
        BlockBasedTableConfig table = (BlockBasedTableConfig) options.tableFormatConfig();
        table.setBlockCache(Shared.CACHE);
        table.setCacheIndexAndFilterBlocks(true);
        table.setCacheIndexAndFilterBlocksWithHighPriority(true);
        table.setPinTopLevelIndexAndFilter(true);
        options.setWriteBufferManager(Shared.BUFFERS);
        options.setTableFormatConfig(table);
    }

    @Override
    public void close(String store, Options options) {}
}
