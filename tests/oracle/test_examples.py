"""Joins, tables and clocks on which Weir and Kafka Streams agree, with literal results."""

import pytest

STREAMS = "L stream; R stream; J join_streams L R"


def test_a_window_includes_both_ends_and_every_pair(examples):
    examples.check(
        f"{STREAMS} before=2 after=5 grace=100",
        """
        L A@10 -> .
        R a@7  -> .
        R b@8  -> A+b@10
        R c@15 -> A+c@15
        R d@16 -> .
        R e@8  -> A+e@10
        L B@10 -> B+b@10, B+e@10, B+c@15
        """,
    )


def test_a_late_record_matches_what_is_still_kept(examples):
    answer = examples.check(
        f"{STREAMS} before=10 after=10",
        """
        L A@100   -> .
        R x=x@500 -> .
        R a@105   -> A+a@105
        L B@101   -> .
        """,
    )
    assert "weir reject (late) 3 J k B 101" in answer


def test_non_matches_come_by_time_side_key_and_arrival(examples):
    examples.check(
        f"{STREAMS} outer=1 before=10 after=10",
        """
        L b=B@1  -> .
        L a=A@1  -> .
        R c=c@1  -> .
        L a=A2@1 -> .
        R d=d@0  -> .
        L z=Z@12 -> d=-+d@0, c=-+c@1, a=A+-@1, a=A2+-@1, b=B+-@1
        """,
    )


def test_a_self_join_runs_the_left_side_and_then_the_right(examples):
    examples.check(
        "L stream; J join_streams L L before=10 after=10",
        """
        L A@0 -> A+A@0
        L B@5 -> B+A@5, A+B@5, B+B@5
        L C@3 -> C+A@3, C+B@5, A+C@3, C+C@3, B+C@5
        """,
    )


def test_a_versioned_table_is_read_as_of_the_record(examples):
    examples.check(
        "L stream; R table history=100; J join_table L R left=1",
        """
        R a@10    -> .
        R c@30    -> .
        R b@20    -> .
        R ~@40    -> .
        R j=z@15  -> .
        L A@9     -> A+-@9
        L B@29    -> B+b@29
        L C@40    -> C+-@40
        R x=x@200 -> .
        L D@29    -> . | D+-@29
        L j=E@29  -> j=E+z@29
        """,
    )


def test_grace_holds_stream_records_until_the_stream_moves_on(examples):
    examples.check(
        "L stream; R table history=100; J join_table L R left=1 grace=10",
        """
        L A@20   -> .
        L b=B@15 -> .
        R a@18   -> .
        R x=x@90 -> .
        L C@30   -> b=B+-@15, A+a@20
        L D@19   -> D+a@19
        """,
    )


@pytest.mark.parametrize(
    ("kind", "outputs"),
    [("", ". . A/f+x@3 . ~=C/f+x@5 ."), ("left=1", ". . A/f+x@3 B/g+-@4 ~=C/f+x@5 D/+-@6")],
)
def test_a_global_join_keeps_the_streams_key(examples, kind, outputs):
    inputs = ["R f=x@9", "L ~@2", "L A/f@3", "L B/g@4", "L ~=C/f@5", "L D/@6"]
    examples.check(f"L stream; R global; J join_table L R {kind}", script(inputs, outputs))


def script(inputs, outputs):
    return "\n".join(f"{a} -> {b}" for a, b in zip(inputs, outputs.split(), strict=True))


@pytest.mark.parametrize(
    ("kind", "outputs"),
    [
        ("", ". A+a@5 DEL@4 DEL@6 . . . DEL@10"),
        ("left=1", "A+-@5 A+a@5 DEL@4 DEL@6 . . B+-@9 B+-@10"),
        ("outer=1", "A+-@5 A+a@5 -+a@4 -+a@6 DEL@7 . B+-@9 B+-@10"),
    ],
)
def test_tables_joined_on_their_key(examples, kind, outputs):
    inputs = ["L A@5", "R a@3", "L ~@4", "L ~@6", "R ~@7", "R ~@8", "L B@9", "R ~@10"]
    examples.check(f"L table; R table; J join_tables L R {kind}", script(inputs, outputs))


@pytest.mark.parametrize(
    ("kind", "outputs"),
    [
        ("", ". A/f+x@2 . B/g+y@9 DEL@4 DEL@5 E/f+x@6 DEL@7 DEL@8"),
        ("left=1", "A/f+-@1 A/f+x@2 . B/g+y@9 C/h+-@4 D/+-@5 E/f+x@6 E/f+-@7 DEL@8"),
    ],
)
def test_tables_joined_on_a_foreign_key(examples, kind, outputs):
    inputs = ["L A/f@1", "R f=x@2", "R g=y@9", "L B/g@3", "L C/h@4", "L D/@5", "L E/f@6"]
    inputs += ["R f=~@7", "L ~@8"]
    examples.check(f"L table; R table; J join_foreign L R {kind}", script(inputs, outputs))


def test_a_value_that_returns_within_a_burst_is_joined_twice(examples):
    examples.check(
        "S stream; B flat_map_values S; L to_table B; R table; J join_foreign L R",
        """
        R f=x@1         -> .
        R g=y@1         -> .
        S A/f,B/g,A/f@2 -> A/f+x@2, A/f+x@2
        """,
    )


@pytest.mark.parametrize(("store", "row"), [("stored=1", "b"), ("history=100", "a")])
def test_an_older_update_is_sent_on_but_wins_only_without_versions(examples, store, row):
    examples.check(f"T table {store}", script(["T a@10", "T b@5", "T ~@12"], "a@10 b@5 DEL@12"))
    examples.check(
        f"T table {store}; S stream; J join_table S T left=1",
        script(["T a@10", "T b@5", "S A@11", "T ~@12", "S B@13"], f". . A+{row}@11 . B+-@13"),
    )


@pytest.mark.parametrize(
    ("steps", "outputs"),
    [
        ("T table stored=1; F filter T above=5", ". 7@2 DEL@3 ."),
        ("T table; F filter T above=5", "DEL@1 7@2 DEL@3 DEL@4"),
        ("T table; F filter T above=5 stored=1", "DEL@1 7@2 DEL@3 DEL@4"),
        ("T table history=100; F filter T above=5", "DEL@1 7@2 DEL@3 DEL@4"),
    ],
)
def test_a_filter_spares_needless_deletes_when_it_knows_old_values(examples, steps, outputs):
    examples.check(steps, script(["T 1@1", "T 7@2", "T 2@3", "T 3@4"], outputs))


def test_a_row_that_changes_group_is_subtracted_and_then_added(examples):
    examples.check(
        "T table; C count T",
        """
        T u=x@1 -> x=#1@1
        T u=x@2 -> x=#1@2
        T u=y@3 -> x=#0@3, y=#1@3
        """,
    )


def test_a_filtered_record_does_not_move_a_later_steps_clock(examples):
    examples.check(
        "S stream; F filter S above=5; A aggregate F size=10",
        """
        S 6@1  -> [0]=6@1
        S 1@50 -> .
        S 7@2  -> [0]=67@2
        """,
    )
