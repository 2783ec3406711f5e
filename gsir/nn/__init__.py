"""Networks and losses. Nothing here reads a file."""

from gsir.nn.encoder import EdgeConv, Encoder, pool

__all__ = ["EdgeConv", "Encoder", "pool"]
