"""What queries give, record by record."""

from support.cases import record as r


def stream(name, columns, more=""):
    return f"CREATE STREAM {name} ({columns}) WITH (KAFKA_TOPIC='{name}', FORMAT='JSON'{more});"


def table(name, columns, more=""):
    return stream(name, columns, more).replace("STREAM", "TABLE")


ORDERS = stream("orders", "id STRING KEY, buyer INT, cents INT")
LOOKUP = (
    "CREATE STREAM out AS SELECT buyer, cents, tier FROM orders JOIN users u {} ON buyer = u.id;"
)


def users(more=""):
    return table("users", "id INT PRIMARY KEY, tier STRING", more)


def order(buyer, cents, time=0):
    return r("orders", "o", {"buyer": buyer, "cents": cents}, time)


def user(key, tier, time=0):
    return r("users", key, tier and {"tier": tier}, time)


def joined(buyer, cents, tier):
    return r("OUT", buyer, {"CENTS": cents, "TIER": tier})


def test_filter_projection_and_names(run_case):
    run_case(
        stream("s", "k INT KEY, `mixed Case` INT, p STRUCT<k INT, q INT>")
        + "CREATE STREAM out AS SELECT k AS id, -`mixed Case`, p->k, p->q, ROWTIME t -- comment\n"
        "FROM s /* another */ WHERE p->q <> 0",
        inputs=[
            r("s", 1, {"mixed Case": 5, "p": {"k": 2, "q": 3}}, 9),
            r("s", 2, {"p": {"q": 0}}),
            r("s", 3, None),
        ],
        outputs=[r("OUT", 1, {"KSQL_COL_0": -5, "K_1": 2, "Q": 3, "T": 9}, 9)],
    )


def test_a_waiting_join_holds_a_miss_and_lets_hits_pass(run_case):
    run_case(
        ORDERS + users() + LOOKUP.format("WAIT 30 SECONDS"),
        inputs=[user(2, "b"), order(1, 10, 1), order(2, 20, 2), order(3, 30, 3), user(1, "a", 9)],
        outputs=[joined(2, 20, "b"), joined(1, 10, "a")],
        finish=True,
        rejects={"no match": 1},
    )


def test_history_gives_the_row_as_of_the_record(run_case):
    inputs = [user(1, "old", 10), order(1, 1, 25), user(1, "new", 20), order(1, 2, 15)]
    versioned = ORDERS + users(", HISTORY='1 HOUR'")
    outputs = [joined(1, 1, "old"), joined(1, 2, "old")]
    run_case(versioned + LOOKUP.format(""), inputs=inputs, outputs=outputs)
    outputs = [joined(1, 2, "old"), joined(1, 1, "new")]
    delayed = versioned + LOOKUP.format("GRACE PERIOD 1 MINUTE")
    run_case(delayed, inputs=inputs, outputs=outputs, finish=True)


def test_a_global_table_gives_the_same_key_and_value(run_case):
    run_case(
        ORDERS + users(", GLOBAL=true") + LOOKUP.format(""),
        inputs=[user(1, "a"), order(1, 10)],
        outputs=[joined(1, 10, "a")],
    )


def test_ttl_deletes_rows(run_case):
    run_case(
        users(", TTL='10 SECONDS'") + "CREATE TABLE out AS SELECT * FROM users",
        inputs=[user(1, "a"), user(2, "b", 5000), user(2, "c", 12000)],
        outputs=[
            r("OUT", 1, {"TIER": "a"}),
            r("OUT", 2, {"TIER": "b"}),
            r("OUT", 1, None),
            r("OUT", 2, {"TIER": "c"}),
        ],
    )


def test_the_future_guard_and_processing_time(run_case):
    copy = "CREATE STREAM out AS SELECT * FROM s"
    inputs = [r("s", None, {"v": 1}, 4102444800000)]
    guarded = stream("s", "v INT", ", MAX_FUTURE='1 DAY'") + copy
    run_case(guarded, inputs=inputs, outputs=[], rejects={"future timestamp": 1})
    by_wall = stream("s", "v INT", ", TIME='processing'") + copy
    run_case(by_wall, inputs=inputs, outputs=[r("OUT", None, {"V": 1}, 0)])


def test_an_int_key_widens_on_either_side(run_case):
    wide_stream = ORDERS.replace("buyer INT", "buyer BIGINT") + users()
    wide_table = ORDERS + users().replace("id INT", "id BIGINT")
    for sources in wide_stream, wide_table:
        sql = sources.replace("FORMAT=", "VALUE_FORMAT=") + LOOKUP.format("")
        inputs = [user(42, "a"), order(42, 1), user(42, None), order(42, 2)]
        run_case(sql, inputs=inputs, outputs=[joined(42, 1, "a")], rejects={"no match": 1})


def test_json_keys_match_however_they_are_spelt(run_case):
    run_case(
        stream("s", "k STRUCT<a INT, b INT> KEY, v INT")
        + table("t", "k STRUCT<a INT, b INT> PRIMARY KEY, w INT")
        + "CREATE STREAM out AS SELECT s.k, w FROM s JOIN t ON s.k = t.k",
        inputs=[r("t", {"b": 2, "a": 1}, {"w": 7}), r("s", {"A": 1, "B": 2, "x": 0}, {})],
        outputs=[r("OUT", {"A": 1, "B": 2}, {"W": 7})],
    )


def test_a_right_join_keeps_the_direction_of_within(run_case):
    run_case(
        stream("a", "k INT KEY, x INT")
        + stream("b", "k INT KEY, y INT")
        + "CREATE STREAM out AS SELECT a.k, x, y FROM a RIGHT JOIN b "
        "WITHIN (0 SECONDS, 5 SECONDS) GRACE PERIOD 1 MINUTE ON a.k = b.k",
        inputs=[r("b", 1, {"y": 1}, 9000), r("a", 1, {"x": 0}, 10000), r("b", 1, {"y": 2}, 14000)],
        outputs=[r("OUT", 1, {"X": 0, "Y": 2}), r("OUT", 1, {"X": None, "Y": 1})],
        finish=True,
    )


def test_a_foreign_key_join_feeds_a_second_join_and_a_group(run_case):
    run_case(
        table("items", "id STRING PRIMARY KEY, owner INT")
        + users()
        + table("stock", "id STRING PRIMARY KEY, n INT")
        + "CREATE TABLE out AS SELECT tier, SUM(n) AS n FROM items i JOIN users u ON owner = u.id "
        "JOIN stock s ON i.id = s.id GROUP BY tier",
        inputs=[
            user(1, "a"),
            r("items", "i", {"owner": 1}),
            r("stock", "i", {"n": 5}),
            user(1, "b"),
        ],
        outputs=[r("OUT", "a", {"N": 5}), r("OUT", "a", {"N": 0}), r("OUT", "b", {"N": 5})],
    )


def test_a_tables_rowtime_is_that_of_the_row_taken_out(run_case):
    run_case(
        users() + "CREATE TABLE out AS SELECT tier, SUM(ROWTIME) AS t FROM users GROUP BY tier",
        inputs=[user(1, "a", 10), user(1, None, 25)],
        outputs=[r("OUT", "a", {"T": 10}), r("OUT", "a", {"T": 0})],
    )


def counts(window, emit="FINAL"):
    query = f"SELECT id, COUNT(*) AS n FROM orders WINDOW {window} GROUP BY id EMIT {emit}"
    return f"{ORDERS} CREATE TABLE out AS {query};"


def test_sliding_windows(run_case):
    run_case(
        counts("SLIDING (SIZE 10 MILLISECONDS)"),
        inputs=[order(1, 1, 20), order(1, 1, 25)],
        outputs=[
            r("OUT", "o", {"N": 1}, window=(10, 20)),
            r("OUT", "o", {"N": 2}, window=(15, 25)),
            r("OUT", "o", {"N": 1}, window=(21, 31)),
        ],
        finish=True,
    )


def test_hopping_windows_with_gaps(run_case):
    run_case(
        counts("HOPPING (SIZE 10 MILLISECONDS, ADVANCE BY 12 MILLISECONDS)"),
        inputs=[order(1, 1, time) for time in (0, 11, 12)],
        outputs=[r("OUT", "o", {"N": 1}, window=w) for w in ((0, 10), (12, 22))],
        finish=True,
        rejects={},
    )


def test_having_on_final_results_sends_no_deletes(run_case):
    run_case(
        counts("TUMBLING (SIZE 10 MILLISECONDS)").replace("EMIT", "HAVING COUNT(*) > 1 EMIT"),
        inputs=[order(1, 1, time) for time in (0, 10, 11)],
        outputs=[r("OUT", "o", {"N": 2}, window=(10, 20))],
        finish=True,
    )


def test_a_windowed_result_can_be_rolled_up(run_case):
    run_case(
        counts("TUMBLING (SIZE 10 MILLISECONDS)", "CHANGES")
        + "CREATE TABLE up AS SELECT WINDOWSTART / 20 AS w, SUM(n) AS n FROM out "
        "GROUP BY WINDOWSTART / 20",
        inputs=[order(1, 1, time) for time in (0, 1, 10, 20)],
        outputs=[r("UP", w, {"N": n}) for w, n in ((0, 1), (0, 2), (0, 3), (1, 1))],
    )


def test_window_bounds_after_a_join(run_case):
    run_case(
        ORDERS + users() + "CREATE TABLE out AS SELECT tier, o.WINDOWEND AS e, SUM(cents) AS c "
        "FROM orders o JOIN users u ON buyer = u.id WINDOW SESSION (1 SECOND) GROUP BY tier",
        inputs=[user(1, "a"), order(1, 5, 7)],
        outputs=[r("OUT", "a", {"E": 7, "C": 5}, window=(7, 7, "session"))],
    )


def test_partition_by_keeps_a_window(run_case):
    run_case(
        stream("w", "k INT KEY, v INT", ", WINDOW_TYPE='tumbling', WINDOW_SIZE='1 SECOND'")
        + "CREATE STREAM out AS SELECT * FROM w WHERE v > 0 PARTITION BY v",
        inputs=[r("w", 1, {"v": v}, window=(0, 1000)) for v in (0, 2)],
        outputs=[r("OUT", 2, {"K": 1}, window=(0, 1000))],
    )


def test_explode_with_a_new_key(run_case):
    run_case(
        stream("s", "v INT, a ARRAY<INT>")
        + "CREATE STREAM out AS SELECT v, EXPLODE(a) * 2 AS x FROM s PARTITION BY v",
        inputs=[r("s", None, {"v": 9, "a": [1, 2]}), r("s", None, {"v": 8}), r("s", None, None)],
        outputs=[r("OUT", 9, {"X": 2}), r("OUT", 9, {"X": 4})],
    )


def test_a_results_timestamp_column_holds_for_later_queries(run_case):
    run_case(
        ORDERS + "CREATE STREAM mid WITH (TIMESTAMP='t') AS "
        "SELECT id, CAST(cents AS BIGINT) AS t FROM orders;"
        "CREATE STREAM out AS SELECT id, ROWTIME AS seen FROM mid",
        inputs=[order(1, 70, 5), order(1, -1, 6)],
        outputs=[r("OUT", "o", {"SEEN": 70}, 70)],
        rejects={"bad timestamp": 1},
    )


def test_an_insert_reaches_readers_that_were_created_before_it(run_case):
    run_case(
        ORDERS
        + stream("more", "id STRING KEY, cents INT").replace(" FORMAT=", " VALUE_FORMAT=")
        + "CREATE STREAM paid AS SELECT id, cents FROM orders;"
        "CREATE TABLE out AS SELECT id, SUM(cents) AS total FROM paid GROUP BY id;"
        "INSERT INTO paid SELECT * FROM more;"
        "INSERT INTO more (cents, id, ROWTIME) VALUES (2 + 3, 'o', 4)",
        inputs=[order(1, 10, 9)],
        outputs=[r("OUT", "o", {"TOTAL": 5}, 4), r("OUT", "o", {"TOTAL": 15}, 9)],
    )


def test_a_table_declared_on_a_results_topic(run_case):
    run_case(
        ORDERS + "CREATE STREAM by_buyer WITH (KAFKA_TOPIC='last') AS "
        "SELECT buyer, cents FROM orders PARTITION BY buyer;"
        + table("last", "buyer INT PRIMARY KEY, cents INT")
        + "CREATE TABLE out AS SELECT 1 AS one, SUM(cents) AS c FROM last GROUP BY 1",
        inputs=[order(1, 10), order(2, 5), order(1, 1)],
        outputs=[r("OUT", 1, {"C": c}) for c in (10, 15, 6)],
    )


def test_two_sources_on_one_topic_can_be_joined(run_case):
    run_case(
        ORDERS
        + ORDERS.replace("STREAM orders", "STREAM again")
        + "CREATE STREAM out AS SELECT o.id, a.cents - o.cents AS rise FROM orders o "
        "JOIN again a WITHIN 1 SECOND ON o.id = a.id WHERE a.ROWTIME > o.ROWTIME",
        inputs=[order(1, 10, 1), order(1, 17, 2)],
        outputs=[r("OUT", "o", {"RISE": 7})],
    )


def test_replace_drop_types_variables_and_settings(run_case):
    run_case(
        "SET 'ksql.persistence.default.format.value' = 'JSON';"
        "SET 'ksql.output.topic.name.prefix' = 'p-';"
        "DEFINE env = 'dev'; DEFINE least = '-2'; DEFINE text = 'it''s';"
        "CREATE TYPE pair AS STRUCT<a INT>; CREATE TYPE IF NOT EXISTS pair AS INT;"
        "CREATE STREAM s_${env} (p pair) WITH (KAFKA_TOPIC='${env}');"
        "CREATE STREAM IF NOT EXISTS s_prod (other INT);"
        "CREATE STREAM gone AS SELECT * FROM s_prod; DROP STREAM gone; DROP TABLE IF EXISTS gone;"
        "CREATE STREAM mid AS SELECT p->a FROM s_prod;"
        "CREATE STREAM out AS SELECT *, '${text} $${x}' AS t FROM mid WHERE a > ${least};"
        "CREATE OR REPLACE STREAM mid AS SELECT p->a * 2 AS a, p FROM s_prod",
        defines={"env": "prod"},
        inputs=[r("prod", None, {"p": {"a": a}}) for a in (-1, 4)],
        outputs=[r("p-OUT", None, {"A": 8, "T": "it's ${x}"})],
    )


def test_a_bare_select_need_not_hold_its_key(run_case):
    run_case(
        ORDERS + "SELECT SUM(cents) AS c FROM orders GROUP BY buyer",
        inputs=[order(3, 10)],
        outputs=[r("RESULT", 3, {"C": 10})],
    )
