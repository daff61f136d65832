"""Hourly sales for each site that sent the buyers: SQL that calls back into Python."""

from contextlib import closing
from urllib.parse import urlsplit

import weir

SCRIPT = """
CREATE STREAM orders (product STRING, count INT, referrer STRING, at BIGINT) WITH (TIMESTAMP='at');
CREATE TABLE products (id STRING PRIMARY KEY, price DECIMAL(6, 2));

SELECT IFNULL(site(referrer), 'unknown') AS site, SUM(count * price) AS sales
FROM orders JOIN products ON product = id
WINDOW TUMBLING (SIZE 1 HOUR)
GROUP BY IFNULL(site(referrer), 'unknown')
EMIT FINAL;
"""
MINUTE = 60_000
ORDERS = [
    ("lamp", 1, "https://www.example.org/review", 5 * MINUTE),
    ("mug", 4, "https://example.org/", 20 * MINUTE),
    ("sofa", 1, "https://example.net/", 30 * MINUTE),
    ("mug", 1, "not a link", 40 * MINUTE),
    ("lamp", 2, "https://example.net/?q=lamp", 70 * MINUTE),
]


def site(url: str) -> str:
    if not (host := urlsplit(url).hostname):
        raise ValueError("it has no host")
    return host.removeprefix("www.")


def main() -> None:
    functions = [weir.Function(site, [weir.STRING], weir.STRING)]
    with closing(weir.Pipeline(SCRIPT, functions)) as pipeline:
        pipeline.push("products", id="lamp", price="18.50")
        pipeline.push("products", id="mug", price="7.99")
        results = []
        for product, count, referrer, at in ORDERS:
            results += pipeline.push(
                "orders", product=product, count=count, referrer=referrer, at=at
            )
        for row in sorted(str(row) for _, row in results + pipeline.finish()):
            print(row)
        print("rejected:", pipeline.rejects)


if __name__ == "__main__":
    main()
