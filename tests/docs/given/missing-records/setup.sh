#!/usr/bin/env bash
# Has an order rejected, and then mends the cause.
weir run pipeline.sql --brokers localhost:9092 --app shop --exit-at-end
echo 'c2={"tier": "silver"}' | kcat -b localhost:9092 -P -t customers -K =
