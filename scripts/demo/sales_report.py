"""Something to profile: makes up a shop's orders, then parses, cleans, prices and reports them."""

import csv
import difflib
import io
import json
import random
import statistics
import textwrap
import time
from collections import defaultdict
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from fractions import Fraction

CATALOGUE = {"teapot": 2400, "kettle": 3900, "saucer": 450, "strainer": 700, "tea towel": 950, "mug": 1100}
DATE_FORMAT = "%d %b %Y %H:%M"


@dataclass
class Order:
    placed: datetime
    product: str
    quantity: int
    cents: int = 0


def with_typo(word: str) -> str:
    position = random.randrange(len(word))
    return word[:position] + word[position + 1 :]


def invent_orders(count: int) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for _ in range(count):
        placed = datetime(2025, 1, 1) + timedelta(minutes=random.randrange(500_000))
        product = random.choice(list(CATALOGUE))
        typed = with_typo(product) if random.random() < 0.25 else product
        writer.writerow([placed.strftime(DATE_FORMAT), typed, random.randint(1, 12)])
    return text.getvalue()


def parse_order(placed: str, product: str, quantity: str) -> Order:
    return Order(datetime.strptime(placed, DATE_FORMAT), product, int(quantity))


def load_orders(text: str) -> list[Order]:
    return [parse_order(*row) for row in csv.reader(io.StringIO(text))]


def fix_spelling(orders: list[Order]) -> None:
    for order in orders:
        if order.product not in CATALOGUE:
            order.product = difflib.get_close_matches(order.product, CATALOGUE, n=1)[0]


def discount(order: Order) -> Fraction:
    return Fraction(min(order.quantity, 10), 100) + Fraction(order.placed.weekday() >= 5, 20)


def price_orders(orders: list[Order]) -> None:
    for order in orders:
        order.cents = round(CATALOGUE[order.product] * order.quantity * (1 - discount(order)))


def summarise(orders: list[Order]) -> str:
    sales = defaultdict(list)
    for order in orders:
        sales[order.product, order.placed.month].append(order.cents)
    sentences = (
        f"In month {month}, {product} took {sum(cents)}, with a spread of {statistics.pstdev(cents):.0f}."
        for (product, month), cents in sorted(sales.items())
    )
    return textwrap.fill(" ".join(sentences))


def export_json(orders: list[Order]) -> str:
    return json.dumps([asdict(order) for order in orders[:600]], indent=2, default=str)


def write_report(orders: list[Order]) -> str:
    return summarise(orders) + export_json(orders)


def main() -> None:
    while time.process_time() < 3:
        orders = load_orders(invent_orders(2000))
        fix_spelling(orders)
        price_orders(orders)
        write_report(orders)


if __name__ == "__main__":
    main()
