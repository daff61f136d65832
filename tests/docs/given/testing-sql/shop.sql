CREATE STREAM purchases (id STRING KEY, user_id STRING, cents BIGINT)
    WITH (KAFKA_TOPIC='purchases', VALUE_FORMAT='JSON');
CREATE TABLE users (id STRING PRIMARY KEY, region STRING)
    WITH (KAFKA_TOPIC='users', VALUE_FORMAT='JSON');
CREATE STREAM enriched AS SELECT user_id, cents, region FROM purchases JOIN users u ON user_id = u.id;
