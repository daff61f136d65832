"""Regular expressions give what Java's give, or are refused. WEIR_REGEX_ROUNDS tries more."""

import base64
import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from support.pipelines import declare, json_lines

SOURCE = declare("s", "n INT, p STRING, t STRING, r STRING")
QUERY = (
    "SELECT n, REGEXP_EXTRACT_ALL(p, t), REGEXP_EXTRACT_ALL(p, t, 1), REGEXP_REPLACE(t, p, r), "
    "REGEXP_SPLIT_TO_ARRAY(t, p) FROM s"
)

# Patterns that people write, or that PCRE2 reads in another way. None may be refused.
USUAL = r"""
[a-z&&[^aeiou]]+ [a-c[x-z]] [^a[b]] [\w&&\D]+ [a-z&&def] [\w-.]+ []a] [^]a] [a-] [+&] \p{Alpha}+
\p{Punct} \p{Lower} \P{Upper} \p{XDigit} \p{Space} \p{IsAlphabetic}+ \p{IsLatin}+ \p{IsGreek} \pL
\p{sc=Han} \p{gc=Nd} \p{IsLu} (?i)\p{Lu} (?i)\p{Lower} (?U)\w+ (?U)\d (?U)\s (?U)\b (?U)[\W\d]
(?U)\p{Alnum} (?i)é (?iu)é (?i)k (?iu)k (?i)[j-t]+ (?iu)[j-t]+ (?iu)σ (?iu)straße (?i)[^k] (?i:a)b
\b \B \b\w+\b \bé .+ (?s).+ (?d).+ $ (?m)$ (?m)^ (?md)^ (?d)$ \Z \z \A ^\s*|\s*$ \R \R+ \R\n \h+ \v
\V \0101 \011 \x41 \x{e9} \u00e9 \u0041\x{42} \cJ \ca \e \Qa.b\E+ \Q[ (?x)[a\x20b]\.#c \G\w \G
(?<word>\w+) (?<c>.)\k<c> (.)\1 (a)\11 (a)|b (a*)*b (\w+?)(\d*) (?=(\w+)) (?<=a|bc). (?<!\d)\d{2}
a*+ (?>a|ab)c (\w)+ (?:(\w+),?)+ x* , ,* (?=b) (?<=a) \s* \\ ] } (\d{1,3}\.){3}\d{1,3}
[^\p{Ll}\W] b{0,2}\R?+b+
""".split()
USUAL += ["", "(?x) a + [b c] # note\n | \\  "]
TEXTS = [
    "",
    "abc,def,,xyz,,",
    "aab a.b.. bcd_9 a1 [A]{B}\\ 10.0.0.1",
    "café CAFÉ e\u0301x \u0301_\u0301 K\u212a\u017f ΣσςΩ Straße 漢 ٣\u00a0",
    "a\r\nb\rc\u0085d\u2028\x0b\t\x1b!\n",
    "ab\r\n",
]
REPLACEMENTS = [
    "<$0>",
    "<$0>",
    "[$1]",
    "$10",
    "$01",
    "${word}",
    "\\$1\\\\",
    "\\n",
    "$",
    "a\\",
    "${1}",
]

ATOMS = r"""
a a a b b c A é É k s _ 1 , - ] } & # . . \. \d \D \w \W \s \S \h \v \R \b \B ^ $ \A \z \Z \G \1 \1
\k<word> \n \r \x61 \u0062 \0141 \Qa\E \Q\E \p{L} \P{Ll} \p{Lu} \p{Upper} \p{Alpha} \p{IsLower} \pN
(?i) (?iu) (?-i) (?m) (?s) (?d) (?x) (?U) \K \X \g1 (?#) \N \o{1}
""".split()
MEMBERS = (
    r"a b c A é k - - ^ ] & && && a-c B-k é-ſ \w \W \d \S \v \b \- \p{Ll} \P{L} \Qa-\E".split()
)
OPENERS = ["(", "(", "(", "(?:", "(?:", "(?<word>", "(?>", "(?=", "(?!", "(?<=", "(?<!", "(?i:"]
REPEATS = "* * + + ? ? *? +? ?? *+ ++ ?+ {2} {0,2} {1,} {1,2}? {0,1} {2}+ {,2} {".split()


def random_class(dice, depth):
    def member():
        return random_class(dice, 0) if depth and dice.random() < 0.25 else dice.choice(MEMBERS)

    members = [member() + " " * (dice.random() < 0.05) for _ in range(dice.randint(1, 4))]
    return "[" + "^" * (dice.random() < 0.3) + "".join(members) + "]"


def random_pattern(dice, depth=3):
    pattern = ""
    for _ in range(dice.randint(0 if depth < 3 else 1, 3)):
        kind = dice.random()
        if kind < 0.35 and depth:
            pattern += dice.choice(OPENERS) + random_pattern(dice, depth - 1) + ")"
        else:
            pattern += random_class(dice, 1) if kind > 0.85 else dice.choice([*ATOMS, *"ab ab" * 6])
        pattern += dice.choice(REPEATS) if dice.random() < 0.3 else ""
        pattern += "|" if dice.random() < 0.15 else ""
    return pattern


def random_text(dice):
    letters = dice.choice(["ab", "abc ", "aabbcAéÉkK\u212a\u017f_1,-]&# \n\r\u0085\u0301"])
    return "".join(dice.choices(letters, k=dice.randrange(9)))


def compare(folder, cases):
    """Returns the cases that were refused."""
    lines = (",".join(base64.b64encode(s.encode()).decode() for s in case) for case in cases)
    program = Path(__file__).with_name("Regex.java")
    java = subprocess.check_output(["java", program], input="\n".join(lines) + "\n", text=True)
    expected = [json.loads(line) for line in java.splitlines()]
    rows = ({"n": n, "p": p, "t": t, "r": r} for n, (p, t, r) in enumerate(cases))
    folder.write("s.jsonl", json_lines(rows))
    done = folder.run(SOURCE + QUERY, "--ledger", "ledger.json")
    actual = {row.pop("N"): list(row.values()) for row in done.rows}
    wrong = [(cases[n], expected[n], got) for n, got in actual.items() if got != expected[n]]
    assert not wrong, "\n".join(map(repr, sorted(wrong, key=lambda w: len(w[0][0]))[:20]))
    assert folder.rejected("function failed") == len(cases) - len(actual)
    return [case for n, case in enumerate(cases) if n not in actual]


def test_usual_patterns_are_translated(folder):
    dice = random.Random(1)
    cases = [(pattern, text, dice.choice(REPLACEMENTS)) for pattern in USUAL for text in TEXTS]
    assert compare(folder, cases) == []


def test_no_pattern_matches_differently(folder):
    dice = random.Random(2)
    cases = []
    for _ in range(1500 * int(os.environ.get("WEIR_REGEX_ROUNDS", "1"))):
        pattern = dice.choice(["", "", "", "(?x)", "(?i)", "(?m)"]) + random_pattern(dice)
        cases += [(pattern, random_text(dice), dice.choice(REPLACEMENTS)) for _ in range(3)]
    assert len(compare(folder, cases)) < len(cases) * 0.65


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("[[:alpha:]]", "\\p{Alpha}"),
        ("a\\Kb", "\\K is"),
        ("(?P<n>a)", "no such group"),
        ("a{,2}", "a count is written"),
        ("\\p{InGreek}", "write a block as a range"),
        ("(?<=a+)b", "a fixed length"),
    ],
)
def test_a_constant_pattern_is_refused_before_the_run(folder, pattern, words):
    folder.write("s.jsonl", "")
    done = folder.run(f"{SOURCE} SELECT REGEXP_EXTRACT('{pattern}', t) FROM s", status=2)
    assert words in done.stderr


def test_a_character_past_the_basic_plane_stays_whole(folder):
    folder.write("s.jsonl", json_lines([{"t": "a😀b"}]))
    query = "SELECT REGEXP_REPLACE(t, '', '-') a, REGEXP_REPLACE(t, '\\uD83D\\uDE00', '') b FROM s"
    assert folder.run(SOURCE + query).rows == [{"A": "-a-😀-b-", "B": "ab"}]
