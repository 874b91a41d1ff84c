"""A service that uses memory in three ways, of which one is a leak."""

import time

audit_log: list[bytes] = []


def load_catalogue() -> bytes:
    return bytes(20_000_000)


def render_page(catalogue: bytes) -> bytes:
    return catalogue[:500_000]


def remember(page: bytes) -> None:
    audit_log.append(page[:100_000])


def handle_request(catalogue: bytes) -> None:
    page = render_page(catalogue)
    remember(page)


catalogue = load_catalogue()
for _ in range(1000):
    handle_request(catalogue)
    time.sleep(0.001)
