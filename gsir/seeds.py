"""Independent seeds, each named by what it is for."""

import hashlib


def derive_seed(*keys: object) -> int:
    digest = hashlib.sha256("/".join(map(str, keys)).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1
