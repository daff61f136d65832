-- The key 10 holds a newline byte, and the query does not use `note`.
CREATE STREAM orders (id INT KEY, customer STRING, item STRING, note STRING)
    WITH (KAFKA_TOPIC='orders', VALUE_FORMAT='JSON', PARTITIONS=1);
CREATE TABLE customers (id STRING PRIMARY KEY, tier STRING)
    WITH (KAFKA_TOPIC='customers', VALUE_FORMAT='JSON', PARTITIONS=1);
INSERT INTO customers VALUES ('c1', 'gold');
INSERT INTO orders VALUES (9, 'c1', 'tea', 'loose');
INSERT INTO orders VALUES (10, 'c2', 'teapot', 'fragile');
CREATE STREAM enriched AS SELECT customer, item, tier FROM orders JOIN customers c ON customer = c.id;
