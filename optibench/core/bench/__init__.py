"""`Bench`, the only thing that moves devices, and the measurements that it makes with them."""

from optibench.core.bench.bench import Bench

__all__ = ["Bench"]
