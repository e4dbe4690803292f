"""The fused workloads in the compilers that also fuse: XLA and torch.compile."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from typing import Any

from graph_peers import Call
from graph_text import Arrays


def with_xla(function: Callable[..., Sequence[Any]], arrays: Arrays) -> Call:
    import jax

    jax.config.update("jax_enable_x64", True)
    inputs = [jax.device_put(x) for x in arrays.values()]
    outputs = list(function(*inputs))
    # Each call is given the last one's results, and XLA writes into their memory.
    compiled = jax.jit(lambda _, *xs: function(*xs), donate_argnums=0, keep_unused=True)

    def run() -> list[Any]:
        outputs[:] = jax.block_until_ready(compiled(outputs, *inputs))
        return outputs

    return run


def with_inductor(function: Callable[..., Sequence[Any]], arrays: Arrays) -> Call:
    import torch
    import torch._inductor.config

    # With conda-forge's build, vector code needs SLEEF but is not linked to it. The compiler's own
    # trial of such code would fail, and it would fall back to scalar loops without a word.
    ctypes.CDLL(f"{sys.prefix}/lib/libsleef.so", ctypes.RTLD_GLOBAL)
    torch._inductor.config.cpp.vec_isa_ok = True
    inputs = [torch.from_numpy(x) for x in arrays.values()]
    outputs = function(*inputs)

    def into_outputs() -> list[Any]:
        return [out.copy_(y) for out, y in zip(outputs, function(*inputs), strict=True)]

    compiled: Call = torch.compile(into_outputs, fullgraph=True, dynamic=False)
    return compiled


def xla_clean_and_scale(arrays: Arrays) -> Call:
    import jax
    import jax.numpy as jnp

    def function(x: Any) -> list[Any]:
        return [jax.nn.silu(jnp.clip((jnp.where(jnp.isfinite(x), x, 0) - 0.5) / 1.7, -3, 3))]

    return with_xla(function, arrays)


def inductor_clean_and_scale(arrays: Arrays) -> Call:
    import torch

    def function(x: Any) -> list[Any]:
        return [torch.nn.functional.silu(((torch.nan_to_num(x, 0, 0, 0) - 0.5) / 1.7).clamp(-3, 3))]

    return with_inductor(function, arrays)


def xla_inspection(arrays: Arrays) -> Call:
    import jax.numpy as jnp

    def mean(image: Any) -> Any:
        columns = image.sum(axis=0, dtype=jnp.uint32)
        return columns.sum(axis=0, dtype=jnp.uint64) / image[..., 0].size

    def function(a: Any, b: Any) -> list[Any]:
        d = jnp.maximum(a, b) - jnp.minimum(a, b)
        means, squares = mean(d), mean(jnp.square(d.astype(jnp.uint16)))
        return [means, jnp.sqrt(squares - means**2), d.max(), d.argmax(), (d > 40).sum(dtype="i4")]

    return with_xla(function, arrays)


def inductor_inspection(arrays: Arrays) -> Call:
    import torch

    def mean(image: Any) -> Any:
        return image.sum(0, dtype=torch.int32).sum(0).double() / image[..., 0].numel()

    def function(a: Any, b: Any) -> list[Any]:
        d = torch.maximum(a, b) - torch.minimum(a, b)
        means, squares = mean(d), mean(d.int() * d.int())
        return [means, (squares - means**2).sqrt(), d.max(), d.argmax(), (d > 40).sum()]

    return with_inductor(function, arrays)


COMPILER_PEERS: dict[str, dict[str, Callable[[Arrays], Call]]] = {
    "clean_and_scale": {"XLA": xla_clean_and_scale, "torch.compile": inductor_clean_and_scale},
    "inspection": {"XLA": xla_inspection, "torch.compile": inductor_inspection},
}
