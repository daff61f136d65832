-- The SQL half of every_store.c: packed rows of every type, and the state of every aggregate.
CREATE STREAM sales (id STRING KEY, shop STRING, n INT, big BIGINT, real DOUBLE,
                     price DECIMAL(9, 2), paid BOOLEAN, tags ARRAY<STRING>)
    WITH (KAFKA_TOPIC='sales', VALUE_FORMAT='JSON');
CREATE TABLE shops (id STRING PRIMARY KEY, opened DATE, opens TIME, seen TIMESTAMP, logo BYTES,
                    stock MAP<STRING, INT>, owner STRUCT<name STRING, age INT>)
    WITH (KAFKA_TOPIC='shops', VALUE_FORMAT='JSON');
CREATE STREAM notes (id STRING KEY, note STRING)
    WITH (KAFKA_TOPIC='stream.notes', VALUE_FORMAT='JSON', PARTITIONS=2);

INSERT INTO notes VALUES ('only', 'once');

CREATE STREAM located WITH (KAFKA_TOPIC='stream.located') AS
    SELECT * FROM sales s LEFT JOIN shops p ON s.shop = p.id;

CREATE TABLE by_shop WITH (KAFKA_TOPIC='table.by-shop') AS
    SELECT shop, COUNT(*) AS sales, SUM(n) AS n, SUM(big) AS big, SUM(real) AS real,
           SUM(price) AS price, AVG(big) AS mean, AVG(real) AS real_mean, MIN(price) AS low,
           MAX(id) AS high, COUNT_DISTINCT(n) AS kinds, TOPK(big, 3) AS top,
           TOPKDISTINCT(n, 3) AS top_kinds, HISTOGRAM(id) AS by_id
    FROM sales GROUP BY shop;

-- These depend on the order of arrival, so they keep the source's key.
CREATE TABLE by_id WITH (KAFKA_TOPIC='table.by-id') AS
    SELECT id, COLLECT_LIST(tags) AS tags, COLLECT_SET(paid) AS paid, STDDEV_SAMPLE(real) AS spread,
           EARLIEST_BY_OFFSET(price) AS earliest, LATEST_BY_OFFSET(n, 20) AS latest
    FROM sales WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY id;
