"""What statements do to those after them: types, settings, replacements and inserts."""

from support.cases import record as r

JSON = "SET 'ksql.persistence.default.format.value' = 'JSON';"


def test_a_dropped_type_frees_its_name_and_leaves_its_columns(run_case):
    run_case(
        JSON + "DROP TYPE IF EXISTS t; CREATE TYPE other AS STRUCT<>; CREATE TYPE t AS INT;"
        "CREATE TYPE IF NOT EXISTS t AS BOOLEAN; CREATE STREAM a (v t);"
        "DROP TYPE t; CREATE TYPE t AS STRING;"
        "CREATE STREAM out AS SELECT v + 1 AS n, CAST(v AS t) + '!' AS s FROM a",
        inputs=[r("A", None, {"v": 1})],
        outputs=[r("OUT", None, {"N": 2, "S": "1!"})],
    )


def test_settings_hold_until_they_are_unset(run_case):
    wrap = "'ksql.persistence.wrap.single.values'"
    key = "'ksql.persistence.default.format.key'"
    run_case(
        JSON + f"SET {wrap} = 'FALSE'; SET {key} = 'JSON';"
        "CREATE STREAM a (k ARRAY<INT> KEY, v INT);"
        f"UNSET {wrap}; CREATE STREAM out AS SELECT * FROM a",
        inputs=[r("A", [1], 5)],
        outputs=[r("OUT", [1], {"V": 5})],
    )
    unset = f"SET {key} = 'JSON'; UNSET {key}; CREATE STREAM a (k ARRAY<INT> KEY, v INT)"
    run_case(JSON + unset, error="KAFKA")


def test_a_query_id_names_an_inserts_steps(weir, tmp_path):
    (tmp_path / "p.sql").write_text(
        JSON + "CREATE STREAM a (v INT); CREATE STREAM b (v INT);"
        "INSERT INTO b WITH (QUERY_ID='small') SELECT * FROM a WHERE v < 1;"
        "INSERT INTO b SELECT * FROM a WHERE v > 9;"
    )
    steps = weir("explain", tmp_path / "p.sql").stdout
    assert "B.small." in steps
    assert "B.from-A." in steps


def test_a_bare_select_takes_the_first_free_name(run_case):
    declared = "".join(f"CREATE STREAM result_{n} (v INT);" for n in ("3", "02", "4x", "9" * 20))
    run_case(
        JSON + declared + "".join(f"SELECT {n} AS n FROM result_3;" for n in (1, 2, 4)),
        inputs=[r("RESULT_3", None, {"v": 0})],
        outputs=[r(f"RESULT{end}", None, {"N": n}) for end, n in [("", 1), ("_2", 2), ("_4", 4)]],
    )


def test_an_insert_follows_a_replacement_with_the_same_columns(run_case):
    run_case(
        JSON + "CREATE STREAM a (v INT); CREATE STREAM b (v INT);"
        "CREATE STREAM out AS SELECT * FROM a; INSERT INTO out SELECT * FROM b;"
        "CREATE OR REPLACE STREAM out AS SELECT -v AS v FROM a",
        inputs=[r("A", None, {"v": 1}), r("B", None, {"v": 2})],
        outputs=[r("OUT", None, {"V": -1}), r("OUT", None, {"V": 2})],
    )


def test_an_insert_widens_numbers_to_a_decimal(run_case):
    run_case(
        JSON + "CREATE STREAM a (v DECIMAL(2, 1));"
        "CREATE STREAM b (x DECIMAL(4, 2), y DECIMAL(4, 2)) WITH (VALUE_FORMAT='DELIMITED');"
        "INSERT INTO b SELECT v AS x, -99 AS y FROM a",
        inputs=[r("A", None, {"v": 1.5})],
        outputs=[r("B", None, "1.50,-99.00")],
    )


def test_a_new_join_key_avoids_the_sources_names(run_case):
    run_case(
        JSON + "CREATE TABLE a (k INT PRIMARY KEY, rowkey INT);"
        "CREATE TABLE b (k INT PRIMARY KEY, v INT);"
        "CREATE TABLE out AS SELECT rowkey_1, rowkey, v FROM a FULL JOIN b ON a.k = b.k",
        inputs=[r("A", 1, {"rowkey": 7})],
        outputs=[r("OUT", 1, {"ROWKEY": 7, "V": None})],
    )


def test_a_sum_past_38_digits_is_rejected_and_changes_nothing(run_case):
    most = "9" * 38
    run_case(
        "CREATE STREAM a (k INT KEY, v DECIMAL(38, 0)) WITH (VALUE_FORMAT='DELIMITED');"
        "CREATE TABLE out AS SELECT k, SUM(v) FROM a GROUP BY k",
        inputs=[r("A", 1, most), r("A", 1, "1"), r("A", 1, "-1")],
        outputs=[r("OUT", 1, most), r("OUT", 1, most[:-1] + "8")],
        rejects={"function failed": 1},
    )
