CREATE STREAM purchases (country STRING KEY, cents INT)
    WITH (KAFKA_TOPIC='purchases', VALUE_FORMAT='JSON', PARTITIONS=2);
INSERT INTO purchases (ROWTIME, country, cents) VALUES (1772618400000, 'NZ', 1250);
CREATE TABLE sales AS SELECT country, SUM(cents) AS cents FROM purchases GROUP BY country;
