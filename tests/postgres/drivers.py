"""Uses the world `keep` as a Python program would. The PG* variables say where it is."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import psycopg
import psycopg2

ROW = {
    "flag": True,
    "tiny": 255,
    "long": -(2**63),
    "wide": 2**64 - 1,
    "vast": 2**128 - 1,
    "debt": Decimal(-(10**20)),
    "single": 0.5,
    "twice": float("-inf"),
    "note": "it's \\ ünïcödé; --",
    "data": b"\x00\xff",
    "who": "0123456789abcdef0123456789abcdef",
    "moment": datetime(1969, 7, 20, 21, 17, 40, 250, timezone(timedelta(hours=1))),
    "span": -timedelta(days=2, seconds=1, microseconds=5),
    "mood": "Angry",
}


def round_trip(cursor, mark, **options):
    cursor.execute("DELETE FROM sample")
    names, values = ", ".join(ROW), list(ROW.values())
    cursor.execute(f"INSERT INTO sample ({names}) VALUES ({', '.join([mark] * len(ROW))})", values)
    assert cursor.rowcount == 1
    same = " AND ".join(f"{name} = {mark}" for name in ROW)
    cursor.execute(f"SELECT {names} FROM sample WHERE {same}", values, **options)
    found = [bytes(it) if isinstance(it, memoryview) else it for it in cursor.fetchone()]
    assert found == values, (mark, found)


for driver in psycopg2, psycopg:
    connection = driver.connect("")
    cursor = connection.cursor()
    cursor.execute("SELECT count(*) FROM chest WHERE gold > %s", [1])
    assert cursor.fetchall() == [(0,)]
    try:
        cursor.execute("DELETE FROM chest")
        raise AssertionError("a write ran inside a transaction")
    except driver.errors.ActiveSqlTransaction as error:
        assert "autocommit" in str(error)
    connection.rollback()
    connection.autocommit = True
    round_trip(cursor, "%s")

round_trip(cursor, "%t")
round_trip(cursor, "%b", binary=True)
cursor.executemany("INSERT INTO sample (word, path) VALUES (%s, %s)", [(n, "[]") for n in range(9)])
for n in range(9):
    cursor.execute("SELECT word, path FROM sample WHERE word = %s", [n], prepare=True)
    assert cursor.fetchall() == [(n, [])]
for mark in "%t", "%b":
    numbers = [Decimal("5.00"), Decimal("-0.000025"), Decimal("0"), date(1970, 1, 2)]
    cursor.execute(f"SELECT {mark}::int, {mark}::f64, {mark}::int, {mark}::bigint", numbers)
    assert cursor.fetchall() == [(5, -0.000025, 0, 86_400_000_000)]
print("all agree")
