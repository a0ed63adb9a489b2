"""Linear layers and their ReLUs as one compiled kernel, for long runs on the CPU.

torch sends each layer's whole output through memory. The kernel takes a tile of rows through all the layers while it
is in the cache. Each sum is taken in the order of the inputs, so a row's result does not depend on its neighbours.
"""

import ctypes
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from llvmlite import binding, ir
from torch import Tensor

from marl_stats.policies.operations import Activation, Dense
from marl_stats.policies.recurrence import Cell

# Six outputs by a tile of rows fill most of the vector registers.
_OUTPUTS_AT_ONCE = 6
_INT, _FLOAT = ir.IntType(64), ir.FloatType()
_FLOATS = _FLOAT.as_pointer()
_COMPILING = threading.Lock()


def chained(operations: Sequence[Any]) -> list[Any]:
    """A network's operations, with each stretch of linear layers and ReLUs as one."""
    stretches: list[Any] = []
    for operation in operations:
        layers = stretches[-1] if stretches and isinstance(stretches[-1], list) else []
        if _is_plain(operation) and layers:
            layers.append((operation, False))
        elif _is_plain(operation):
            stretches.append([(operation, False)])
        elif operation == Activation("relu") and layers:
            layers[-1] = layers[-1][0], True
        elif isinstance(operation, Cell):
            stretches.append(Cell(*chained([operation.from_input]), *chained([operation.from_state])))
        else:
            stretches.append(operation)
    return [DenseChain(one) if isinstance(one, list) else one for one in stretches]


def _is_plain(layer: Any) -> bool:
    """Whether it is a linear layer whose memory the kernel may read as it does."""
    if not isinstance(layer, Dense) or layer.bias.shape != layer.weight.shape[:-1]:
        return False
    return all(one.dtype == torch.float32 and one.is_cpu and one.numel() for one in (layer.weight, layer.bias))


class DenseChain:
    """Linear maps in turn, each with whether a ReLU follows it. It takes and gives what `Dense` does."""

    def __init__(self, layers: Sequence[tuple[Dense, bool]]) -> None:
        self._layers = [(Dense(one.weight.contiguous(), one.bias.contiguous()), relu) for one, relu in layers]
        # What the kernel reads of each layer: the addresses of weight and bias, outputs, inputs and the ReLU.
        rows = [
            (one.weight.data_ptr(), one.bias.data_ptr(), *one.weight.shape[-2:], relu) for one, relu in self._layers
        ]
        self._table = np.array(rows, np.int64)
        self._widest = int(self._table[:, 2].max())
        self._is_joined = bool((self._table[1:, 3] == self._table[:-1, 2]).all())
        self.weight, self.bias = self._layers[-1][0].weight, self._layers[-1][0].bias
        with _COMPILING:
            self._kernel, self._tile, _ = _compiled()

    def __call__(self, units: Tensor) -> Tensor:
        first, last, rows = self._layers[0][0].weight, self.weight, units.shape[-1]
        fits = units.dtype == first.dtype and units.shape[:-1] == (*first.shape[:-2], first.shape[-1])
        if rows < self._tile or not (fits and self._is_joined):
            for layer, relu in self._layers:
                units = layer(units).relu_() if relu else layer(units)
            return units
        units = units if units.stride(-1) == 1 else units.contiguous()
        result, scratch = torch.empty(*last.shape[:-1], rows), torch.empty(2, self._widest, self._tile)
        shares = len(units) if units.ndim == 3 else 1
        self._kernel(
            *(self._table.ctypes.data, len(self._table), shares, rows),
            *(units.data_ptr(), units.stride(0), units.stride(-2)),
            *(result.data_ptr(), scratch.data_ptr(), self._widest),
        )
        return result


@cache
def _compiled() -> tuple[Callable[..., None], int, Any]:
    """The kernel for this processor, the rows in its tile, and the engine that keeps its code alive."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features()
    tile = 64 if features.get("avx512f") else 16
    machine = binding.Target.from_default_triple().create_target_machine(
        binding.get_host_cpu_name(), features.flatten(), jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(_module(tile))), machine)
    engine.finalize_object()
    kernel = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 10)(engine.get_function_address("chain"))
    return kernel, tile, engine


def _module(tile: int) -> ir.Module:
    module = ir.Module()
    chain = ir.Function(module, ir.FunctionType(ir.VoidType(), [_INT] * 10), "chain")
    table, depth, shares, rows, units, share_stride, unit_stride, result, scratch, widest = chain.args
    code = _Code(chain.append_basic_block(), tile)
    with code.loop(shares) as share, code.loop(rows, tile) as start, code.loop(depth) as layer:
        # The last tile overlaps the one before it.
        row = code.least(start, code.sub(rows, _INT(tile)))
        entry = code.gep(code.inttoptr(table, _INT.as_pointer()), [code.mul(layer, _INT(5))])
        weight, bias, outputs, inputs, relu = (code.load(code.gep(entry, [_INT(field)])) for field in range(5))
        # Hidden layers take turns with the two halves of the scratch space.
        half, odd = code.mul(widest, _INT(tile)), code.and_(layer, _INT(1))
        is_first, is_last = code.equal(layer, _INT(0)), code.equal(code.add(layer, _INT(1)), depth)
        given = code.at(units, code.add(code.mul(share, share_stride), row))
        earlier_outputs = code.mul(share, outputs)
        wanted = code.at(result, code.add(code.mul(earlier_outputs, rows), row))
        _layer(
            code,
            weight=code.at(weight, code.mul(earlier_outputs, inputs)),
            bias=code.at(bias, earlier_outputs),
            sizes=(outputs, inputs),
            floor=code.select(code.equal(relu, _INT(1)), _FLOAT(0), _FLOAT(-math.inf)),
            source=code.select(is_first, given, code.at(scratch, code.mul(odd, half))),
            target=code.select(is_last, wanted, code.at(scratch, code.sub(half, code.mul(odd, half)))),
            strides=(code.select(is_first, unit_stride, _INT(tile)), code.select(is_last, rows, _INT(tile))),
        )
    code.ret_void()
    return module


def _layer(
    code: "_Code", *, weight: Any, bias: Any, sizes: tuple, floor: Any, source: Any, target: Any, strides: tuple
) -> None:
    """target = max(weight @ source + bias, floor), on one tile. NaN stays NaN."""
    (outputs, inputs), (source_stride, target_stride) = sizes, strides
    with code.loop(outputs, _OUTPUTS_AT_ONCE) as first:
        # Past the end, the last output is worked out again.
        last = code.sub(outputs, _INT(1))
        group = [code.least(code.add(first, _INT(offset)), last) for offset in range(_OUTPUTS_AT_ONCE)]
        weights = [code.gep(weight, [code.mul(output, inputs)]) for output in group]
        before = code.block
        with code.loop(inputs) as unit:
            so_far = [code.phi(code.vector) for _ in group]
            seen = code.load(code.tile_at(source, code.mul(unit, source_stride)), align=4)
            factors = [code.spread(code.load(code.gep(own, [unit]))) for own in weights]
            sums = [code.multiply_add(factor, seen, total) for factor, total in zip(factors, so_far, strict=True)]
            for total, following in zip(so_far, sums, strict=True):
                total.add_incoming(code.vector(None), before)
                total.add_incoming(following, code.block)
        for output, total in zip(group, sums, strict=True):
            value, lowest = code.fadd(total, code.spread(code.load(code.gep(bias, [output])))), code.spread(floor)
            value = code.select(code.fcmp_ordered("<", value, lowest), lowest, value)
            code.store(value, code.tile_at(target, code.mul(output, target_stride)), align=4)


class _Code(ir.IRBuilder):  # type: ignore[misc]
    """LLVM's builder, with loops and with vectors that hold a tile."""

    def __init__(self, block: ir.Block, tile: int) -> None:
        super().__init__(block)
        self.vector = ir.VectorType(_FLOAT, tile)
        signature = ir.FunctionType(self.vector, [self.vector] * 3)
        self._multiply_add = ir.Function(self.module, signature, f"llvm.fmuladd.v{tile}f32")

    @contextmanager
    def loop(self, stop: Any, step: int = 1) -> Iterator[Any]:
        """Like `range(0, stop, step)`, but the body runs at least once."""
        before, body, after = self.block, self.append_basic_block(), self.append_basic_block()
        self.branch(body)
        self.position_at_end(body)
        index = self.phi(_INT)
        yield index
        following = self.add(index, _INT(step))
        index.add_incoming(_INT(0), before)
        index.add_incoming(following, self.block)
        self.cbranch(self.icmp_signed("<", following, stop), body, after)
        self.position_at_end(after)

    def equal(self, first: Any, second: Any) -> Any:
        return self.icmp_signed("==", first, second)

    def least(self, first: Any, second: Any) -> Any:
        return self.select(self.icmp_signed("<", first, second), first, second)

    def at(self, address: Any, offset: Any) -> Any:
        return self.gep(self.inttoptr(address, _FLOATS), [offset])

    def tile_at(self, floats: Any, offset: Any) -> Any:
        return self.bitcast(self.gep(floats, [offset]), self.vector.as_pointer())

    def spread(self, number: Any) -> Any:
        first = self.insert_element(self.vector(None), number, _INT(0))
        return self.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), self.vector.count)(None))

    def multiply_add(self, first: Any, second: Any, third: Any) -> Any:
        return self.call(self._multiply_add, [first, second, third])
