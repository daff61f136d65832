"""The guide to the code names only what exists, and a name in the code has one meaning."""

import re
from collections import Counter

from support import ROOT

PAGE = " ".join((ROOT / "docs/architecture.md").read_text().split())


def test_every_file_that_it_names_exists():
    files = set(re.findall(r"`(\w+/\w+\.[ch])`", PAGE))
    assert len(files) > 30
    assert [name for name in files if not (ROOT / "src" / name).is_file()] == []


def test_every_function_is_defined_in_the_file_that_it_gives():
    places = re.findall(r"`(\w+)` in `(\w+/\w+\.[ch])`", PAGE)
    assert len(places) > 20
    for function, name in places:
        source = (ROOT / "src" / name).read_text()
        assert re.search(rf"^\w[^;(\n]*\b{function}\([^;{{]*\{{", source, re.M), (function, name)


def test_no_struct_has_two_meanings():
    files = [*(ROOT / "src").rglob("*.[ch]"), *(ROOT / "include").rglob("*.h")]
    tags = Counter(tag for f in files for tag in re.findall(r"struct (weir_\w+) \{", f.read_text()))
    assert len(tags) > 100
    assert [tag for tag, count in tags.items() if count > 1] == []
