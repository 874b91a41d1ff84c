"""Adds up made-up orders. One line takes most of the time."""

import json

blocked_customers = list(range(1000, 1600))


def parse(line: str) -> dict[str, int]:
    order: dict[str, int] = json.loads(line)
    return order


def is_blocked(customer: int) -> bool:
    return customer in blocked_customers


def add_up(lines: list[str]) -> int:
    total = 0
    for line in lines:
        order = parse(line)
        if not is_blocked(order["customer"]):
            total += order["cents"]
    return total


print(add_up(['{"customer": 7, "cents": 250}'] * 150_000), "cents")
