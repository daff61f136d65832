"""A test for each row of docs/differences.md. Those that need no restart also show Kafka's side."""

import re
from pathlib import Path

import pytest

from oracle.compare import failure
from support import ROOT

STREAMS = "L stream; R stream; J join_streams L R"
GRACE = "L stream; R table history=1000; J join_table L R left=1 grace=10"
BURSTS = "S stream; B flat_map_values S; L to_table B; R table; J join_foreign L R"


def test_the_page_and_this_file_name_the_same_tests():
    page = (ROOT / "docs/differences.md").read_text().split("## SQL")[0]
    defined = set(re.findall(r"^def (test_\w+)\(examples", Path(__file__).read_text(), re.M))
    assert set(re.findall(r"`(test_\w+)`", page)) == defined


# Tables


def test_same_group_by_bytes(examples):
    examples.check("T table; C count T", "T u=%00%ff@1 -> %00%ff=#1@1\nT u=%00%ff@2 -> %00%ff=#1@2")


def test_old_value_of_new_aggregate(examples):
    examples.check(
        "S stream; A aggregate S; N map_values A; C count N",
        """
        S a=/g@1 -> g'=#1@1 | '=DEL@1, g'=#1@1
        S b=/g@2 -> g'=#2@2 | '=DEL@2, g'=#2@2
        """,
    )


def test_old_value_of_sliding_window(examples):
    examples.check(
        "S stream; A aggregate S sliding=10 grace=100; C count A",
        """
        S /g@100 -> g=#1@100
        S /g@104 -> g=#2@104, g=#3@104 | g=#2@104, g=#2@104
        """,
    )


def test_old_value_of_session(examples):
    examples.check(
        "S stream; A aggregate S gap=10; C count A",
        """
        S /g@5 -> g=#1@5
        S /g@5 -> g=#1@5 | g=#2@5
        """,
    )


def test_old_value_after_suppress(examples):
    examples.check(
        "S stream; A reduce S size=10; F suppress A; C count F",
        """
        S a=/g@1  -> .
        S b=/g@2  -> .
        S b=/g@3  -> .
        S b=/g@4  -> .
        S c=/g@10 -> g=#1@1, g=#2@4 | g=#1@1, g=#1@4
        """,
    )


def test_mapped_deletes(examples):
    mapped = "T table; M map_values T tombstones=1"
    examples.check(
        f"{mapped}; S stream; J join_table S M",
        "T ~@1 -> .\nS A@2 -> A+-'@2\nS j=B@3 -> . | j=B+-'@3",
    )
    examples.check(f"{mapped}; C count M", "T a=~@1 -> -'=#1@1\nT b=~@2 -> -'=#2@2 | -'=#1@2")


# Windows


def test_cogroup_clock(examples):
    examples.check(
        "L stream; R stream; A cogroup L R size=10",
        """
        L a@1  -> [0]=a@1
        L b@15 -> [10]=b@15
        R d@3  -> . | [0]=*d@3
        """,
    )


def test_sliding_window_sent_twice(examples):
    examples.check(
        "S stream; A aggregate S sliding=10 grace=100",
        """
        S a@100 -> [90]=a@100
        S b@104 -> [101]=b@104, [94]=ab@104
        S d@115 -> [105]=d@115, [105]=d@115
        """,
    )


def test_empty_sliding_window(examples):
    steps = "S stream; A aggregate S sliding=0"
    assert "error" in failure(examples.on_kafka(steps, "S a@1 -> ."))
    with pytest.raises(AssertionError, match="Weir: error .*A.*window_ms"):
        examples.on_weir(steps, "")


def test_session_at_retention_edge(examples):
    steps = "S stream; A aggregate S gap=10"
    start = "S a@0 -> [0,0]=a@0\nS j=x@10 -> j[10,10]=x@10\n"
    examples.check(steps, start + "S b@10 -> [0,0]=DEL@0, [0,10]=ab@10 | [10,10]=b@10")
    examples.check(steps, start + "S b@0 -> [0,0]=ab@0 | [0,0]=b@0")


def test_sliding_window_at_retention_edge(examples):
    examples.check(
        "S stream; A aggregate S sliding=10",
        """
        S a@100   -> [90]=a@100
        S j=x@109 -> j[99]=x@109
        S j=y@110 -> j[110]=y@110, j[100]=xy@110
        S b@110   -> [101]=b@110, [100]=ab@110 | [100]=b@110
        """,
    )


def test_final_result_after_a_gap(examples):
    examples.check("S stream; A aggregate S size=10 final=1", "S a@1 -> .\nS b@100 -> [0]=a@1 | .")


def test_one_final_result(examples):
    examples.check(
        "S stream; A aggregate S sliding=10; F suppress A",
        """
        S a@100   -> . | [90]=a@100
        S b@100   -> . | [90]=ab@100
        S j=x@101 -> [90]=ab@100 | j[91]=x@101
        """,
    )
    examples.check(
        "S stream; A aggregate S gap=10 retention=100; F suppress A",
        """
        S a@0     -> .
        S j=x@10  -> . | [0,0]=a@0
        S b@10    -> .
        S i=y@21  -> j[10,10]=x@10, [0,10]=ab@10
        """,
    )


def test_hopping_windows_with_gaps(examples):
    steps = "S stream; A aggregate S size=10 advance=12"
    script = "S a@9 -> [0]=a@9\nS b@10 -> .\nS c@11 -> .\nS d@12 -> [12]=d@12"
    assert "advancement interval" in failure(examples.on_kafka(steps, script))
    examples.on_weir(steps, script)


# Restarts. Kafka's driver cannot restart, so these show that Weir gives what Kafka gives without.


def test_closed_window_after_restart(examples):
    steps = "S stream; A aggregate S size=10"
    examples.check(steps, "S a@1 -> [0]=a@1\nS b@15 -> [10]=b@15\nrestart\nS c@2 -> .")
    examples.check(f"{steps}; F suppress A", "S a@1 -> .\nS b@15 -> [0]=a@1\nrestart\nS c@2 -> .")


def test_versioned_table_after_restart(examples):
    examples.check("T table history=10", "T a@100 -> a@100\nrestart\nT j=b@89 -> .")


def test_equal_records_across_restart(examples):
    examples.check(
        f"{STREAMS} before=5000 after=5000",
        """
        L A@1000 -> .
        L B@1000 -> .
        restart
        L C@1000 -> .
        R a@2000 -> A+a@2000, B+a@2000, C+a@2000
        """,
    )


def test_grace_buffer_after_restart(examples):
    examples.check(
        GRACE,
        """
        L A@0   -> .
        L B@5   -> .
        restart
        L C@10  -> A+-@0
        L D@20  -> B+-@5, C+-@10
        L E@40  -> D+-@20
        L F@400 -> E+-@40
        """,
    )


def test_grace_buffer_keys_after_restore(examples):
    examples.check(
        GRACE,
        """
        L customer1=A@100 -> .
        L customer2=B@105 -> .
        restart
        L customer1=C@106 -> .
        L customer2=D@115 -> customer1=A+-@100, customer2=B+-@105
        """,
    )


# Joins of two streams


def test_match_at_retention_edge(examples):
    examples.check(f"{STREAMS} after=10", "L A@0 -> .\nL x=X@10 -> .\nR a@10 -> A+a@10 | .")
    examples.check(STREAMS, "L A@5 -> .\nR a@5 -> A+a@5 | .")


def test_window_that_excludes_the_present(examples):
    examples.check(f"{STREAMS} before=-8 after=10", "L A@0 -> .\nL x=X@5 -> .\nR a@9 -> A+a@9 | .")


def test_non_match_waits_for_grace(examples):
    examples.check(
        f"{STREAMS} left=1 before=10 after=10 grace=50",
        """
        R x=x@100 -> .
        L A@80    -> . | A+-@80
        R a@85    -> A+a@85
        """,
    )


def test_no_match_after_a_non_match(examples):
    answer = examples.check(
        f"{STREAMS} left=1 before=10 after=10 grace=5",
        """
        L A@100   -> .
        R x=x@115 -> .
        R x=y@116 -> A+-@100
        R a@105   -> . | A+a@105
        """,
    )
    assert "weir reject (late) 3 J k a 105" in answer


def test_late_record_is_no_non_match(examples):
    answer = examples.check(
        f"{STREAMS} left=1 before=10 after=10",
        "R a@1 -> .\nR x=x@100 -> .\nL A@2 -> . | A+-@2",
    )
    assert "weir reject (late) 2 J k A 2" in answer


def test_lost_history_is_no_non_match(examples):
    answer = examples.check(
        "L stream; R table history=100; J join_table L R left=1",
        "R a@10 -> .\nR b@500 -> .\nL A@20 -> . | A+-@20",
    )
    assert any(line.startswith("weir reject (history") for line in answer)


def test_non_match_on_time(examples):
    examples.check(
        f"{STREAMS} left=1 before=10 after=10",
        """
        L a=A@0  -> .
        L b=B@5  -> .
        L c=C@9  -> .
        R x=x@11 -> a=A+-@0
        R x=x@16 -> b=B+-@5 | .
        R x=x@20 -> c=C+-@9 | b=B+-@5, c=C+-@9
        """,
    )
    examples.check(
        f"{STREAMS} left=1 before=100 after=10",
        """
        L A@0     -> .
        R x=x@11  -> A+-@0 | .
        R x=x@101 -> . | A+-@0
        """,
    )


def test_non_match_headers(examples):
    examples.check(
        f"{STREAMS} left=1 before=10 after=10",
        """
        L A@0 from own      -> .
        R x=x@11 from other -> A+-@0 from own | A+-@0 from other
        """,
    )


def test_self_join_keeps_every_result(examples):
    steps = "L stream; J join_streams L L"
    examples.check(f"{steps} before=-1 after=5", "L A@10 -> .\nL B@11 -> A+B@11")
    examples.check(f"{steps} outer=1 before=5 after=5", "L ~=N@10 -> ~=N+-@10, ~=-+N@10")


# Order


def test_held_result_is_not_late(examples):
    examples.check(
        "S stream; A reduce S size=10 final=1; U to_stream A; K select_key U; "
        "R stream; M merge K R; W count M regroup=1 size=10",
        """
        S /g@1  -> .
        R /g@5  -> g[0]=#1@5
        R /g@12 -> g[0]=#2@5, g[10]=#1@12 | g[10]=#1@12
        S /g@13 -> .
        """,
    )


def test_held_result_meets_the_row_of_its_time(examples):
    examples.check(
        f"{GRACE}; T table; K join_table J T",
        """
        T old@1  -> .
        L A@2    -> .
        T new@20 -> .
        L B@30   -> A+-+old@2 | A+-+new@2
        """,
    )


def test_held_record_keeps_its_version(examples):
    examples.check(
        GRACE,
        "R a@1 -> .\nL A@2 -> .\nR b@5000 -> .\nL x=X@12 -> A+a@2 | A+-@2",
    )


def test_record_meets_its_own_update(examples):
    examples.check(
        "S stream; M map_values S; T to_table S; J join_table M T left=1",
        "S a@1 -> a'+a@1 | a'+-@1",
    )


# Joins with tables


def test_null_key_with_grace(examples):
    script = "L A@5 -> .\nL ~=N@100 -> ~=N+-@100\nL B@14 -> .\nL C@15 -> A+-@5"
    assert "NullPointerException" in failure(examples.on_kafka(GRACE, script))
    examples.on_weir(GRACE, script)


def test_table_joined_with_itself(examples):
    steps = "T table; M map_values T; J join_tables T M"
    examples.check(steps, "T a@1 -> a+a'@1, a+a'@1\nT ~@2 -> DEL@2 | .")
    examples.check(f"{steps} left=1", "T a@1 -> a+a'@1, a+a'@1\nT ~@2 -> DEL@2")
    examples.check(f"{steps} outer=1", "T a@1 -> a+a'@1, a+a'@1\nT ~@2 -> DEL@2, DEL@2")
    examples.check(f"{steps}; C count J", "T /g@1 -> g'=#1@1, g'=#1@1 | g'=#1@1, g'=#2@1")


def test_lookup_while_suppress_releases(examples):
    examples.check(
        "T table; F suppress T limit=5; J join_tables F F outer=1",
        "T A@0 -> .\nT j=B@5 -> A+A@0, A+A@0 | A+-@0, -+A@0",
    )


@pytest.mark.parametrize("burst", ["-,B/h", "B/h,C/h", "B/,C/", "B/,-"])
def test_foreign_key_result_after_burst(examples, burst):
    examples.check(BURSTS, f"R f=x@1 -> .\nS A/f@2 -> A/f+x@2\nS {burst}@3 -> DEL@3 | .")


def test_foreign_key_result_after_both_sides_change(examples):
    """One record deletes the right row and then changes the left row that refers to it."""
    examples.check(
        "S stream; F filter S above=-99 negate=1; X stream; M merge F X; R to_table M; "
        "V map_values S; L to_table V; J join_foreign L R",
        """
        X -'=x@1  -> .
        S -'=/-@2 -> -'=/-'+x@2
        S -'=~@3  -> -'=DEL@3 | .
        """,
    )


def test_older_update_after_a_delete_that_replaced_a_version(examples):
    examples.check(
        "L table; R table history=6; J join_foreign L R left=1",
        "R f=x@6 -> .\nL A/f@7 -> A/f+x@7\nR f=~@6 -> A/f+-@6\nR f=y@5 -> . | A/f+y@5",
    )


def test_foreign_key_to_empty_value(examples):
    examples.check(
        "L table; R table; J join_foreign L R", "L A/f@1 -> .\nR f=%@2 -> A/f+@2 | DEL@2"
    )


def test_foreign_key_with_unstable_bytes(examples):
    examples.on_weir(
        "T table; L map_values T unstable=1 stored=1; R table; J join_foreign L R",
        "R f=x@1 -> .\nT A/f@2 -> 0A/f+x@2\nR f=y@3 -> 0A/f+y@3",
    )


def test_foreign_key_from_timer(examples):
    examples.on_weir(
        "S stream; P process S every=10 wall=1 keep_key=1; L to_table P; R table; "
        "J join_foreign L R",
        """
        R f=x@1    -> .
        S A/f@2    -> .
        advance 10 -> A/f+x@10
        """,
    )


# Failures


def test_reject_carries_its_record(examples):
    answer = examples.check("S stream; first sink S; M map_values S fails=1", "S b@7 h 1 -> .")
    assert "0 first k b 7 h 1" in answer
    assert "weir reject (function failed) 0 M k b 7 h 1" in answer
