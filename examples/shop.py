"""Writes shop.sqlite, a table of made-up orders, and shop.csv, questions on it with their SQL."""

import csv
import random
import sqlite3
from itertools import product
from pathlib import Path

CITIES, ITEMS = ["Oslo", "Lima", "Pune", "Kobe"], ["tea", "rice", "soap", "ink"]

# Each part of a question, with the SQL that it stands for.
MEASURES = {"total": "sum", "average": "avg", "highest": "max", "lowest": "min"}
COLUMNS = {"price": "price", "quantity": "units", "weight": "kg"}
FILTERS = {f"in {city}": f"city = '{city}'" for city in CITIES}
FILTERS |= {f"of {item}": f"item = '{item}'" for item in ITEMS}
GROUPS = {"": "", " by city": " GROUP BY city", " by item": " GROUP BY item"}

for name in ("shop.sqlite", "shop.csv"):
    if Path(name).exists():
        raise SystemExit(f"{name} exists already, so nothing was written.")

random.seed(0)
with sqlite3.connect("shop.sqlite") as database:
    database.execute("CREATE TABLE orders (city TEXT, item TEXT, price INT, units INT, kg INT)")
    for city, item, _ in product(CITIES, ITEMS, range(10)):
        order = [city, item, *random.sample(range(1, 1000), 3)]
        database.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", order)

with open("shop.csv", "w", encoding="utf-8", newline="") as file:
    table = csv.writer(file)
    table.writerow(["question", "query"])
    for measure, column, which, group in product(MEASURES, COLUMNS, FILTERS, GROUPS):
        select = f"SELECT {MEASURES[measure]}({COLUMNS[column]}) FROM orders"
        query = f"{select} WHERE {FILTERS[which]}{GROUPS[group]}"
        table.writerow([f"{measure} {column} {which}{group}", query])
