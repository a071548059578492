"""Seeds that depend on names and never on position, so that adding work changes no other result."""

from hashlib import sha256


def derive_seed(seed: int, *names: object) -> int:
    """A 31-bit seed, which every library accepts, for the thing that these names identify."""
    text = "\x1f".join(str(part) for part in (seed, *names))
    return int.from_bytes(sha256(text.encode()).digest()[:4]) >> 1
