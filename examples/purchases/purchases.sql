-- Gives each purchase its buyer's name and region. job.c is the same job in C.
--
--   weir run examples/purchases/purchases.sql --rejects rejects.jsonl
--
-- That reads purchases.csv and users.csv from this folder. Three purchases have no user: the
-- summary counts them, and rejects.jsonl has them. The formats matter only on Kafka.

CREATE STREAM purchases (id STRING KEY, user_id STRING, item STRING, cents BIGINT)
    WITH (KAFKA_TOPIC='purchases', VALUE_FORMAT='DELIMITED');

CREATE TABLE users (id STRING PRIMARY KEY, name STRING, region STRING)
    WITH (KAFKA_TOPIC='users', VALUE_FORMAT='DELIMITED', LOAD='first');

CREATE STREAM enriched WITH (KAFKA_TOPIC='enriched') AS
    SELECT p.user_id, p.item, p.cents, u.name, u.region
    FROM purchases p
    JOIN users u ON p.user_id = u.id
    EMIT CHANGES;
