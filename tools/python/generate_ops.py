"""Writes a function for each op, and its type stubs, from what `stillgraph ops --json` prints.

Usage: generate_ops.py OPS.json OUT.py OUT.pyi
"""

import json
import keyword
import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# NumPy or PyTorch write these as one word.
ONE_WORD = """ArgMax ArgMin ArgSort CopySign Filter2D IsFinite IsInf IsNan NonZero
SearchSorted SignBit TopK""".split()  # noqa: SIM905

TYPES = {
    "b": "bool",
    "dtype": "DTypeLike",
    "f": "float",
    "floats": "float | Sequence[float]",
    "i": "int",
    "ints": "int | Sequence[int]",
    "s": "str",
    "size": "Size",
    "sizes": "Size | Sequence[Size] | NDArray[Any]",
}

# The optional attributes that may be given by position, where that is not `axis` or `axes`.
BY_POSITION = {
    "Fft": "length axis",
    "GaussianBlur": "size sigma",
    "Slice": "",
    "Sobel": "dx dy",
    "Split": "count",
}

# What an `axis` that is left out means. NumPy's None flattens, so only those that do may take it.
DEFAULT_AXES = {
    op: axis
    for axis, ops in {
        "None": "ArgMax ArgMin CumulativeProd CumulativeSum",
        "0": "Concat Gather Scatter Slice Split Stack WeightedGather",
        "-2": "Fft",
        "-1": "ArgSort DequantizeLinear Interpolate LayerNorm LogSoftmax OneHot QuantizeLinear "
        "RmsNorm Softmax Sort TakeAlongAxis TopK Windows",
    }.items()
    for op in ops.split()
}

HEADER = """# Generated from the registry of ops by generate_ops.py.
# The first overload that fits is the right one.
# mypy: disable-error-code="overload-overlap"
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, overload

from numpy.typing import NDArray

from ._apply import apply, decided, either, input_or_attr, one_axis, pieces_of
from ._builder import Builder
from ._core import Op
from ._dtype import DTypeLike, Size
from ._tensor import Array, Data
from ._value import Operand, Value
"""


@dataclass
class Parameter:
    name: str
    type: str  # With INPUT where an operand goes.
    default: str | None = None

    def declared(self, operand: str) -> str:
        type = self.type.replace("INPUT", operand) + " | None" * (self.default == "None")
        return f"{self.name}: {type}" + (f" = {self.default}" if self.default else "")


def parameter_of(attribute: dict[str, Any]) -> Parameter:
    choices = attribute["choices"]
    type = f"Literal{choices}" if choices else TYPES[attribute["field"]]
    default = repr(choices[0]) if choices else "False" if type == "bool" else "None"
    return Parameter(attribute["name"], type, None if attribute["required"] else default)


class Function:
    def __init__(self, op: dict[str, Any]) -> None:
        self.op = op
        spelled = op["name"].replace("MatMul", "Matmul")
        words = [spelled] if spelled in ONE_WORD else re.findall("[A-Z][^A-Z]*", spelled)
        self.name = "_".join(words).lower()
        self.name += "_" * keyword.iskeyword(self.name)
        self.attributes = [attribute["name"] for attribute in op["attributes"]]
        self.takes_shape = "shape" in op["inputs"] and "shape" in self.attributes
        self.takes_axis = "axes" in self.attributes and op["name"] != "Transpose"
        self.takes_builder = len(op["inputs"]) == op["optional_inputs"]
        self.result = f"{op['name']}Result" if len(op["outputs"]) > 1 else None

    def parameters(self) -> tuple[list[Parameter], list[Parameter]]:
        """Those that may be given by position, and the others."""
        names = self.op["inputs"]
        first_optional = len(names) - self.op["optional_inputs"]
        type = "Sequence[INPUT]" if self.op["variadic_inputs"] else "INPUT"
        every = {
            name: Parameter(name, type, None if index < first_optional else "None")
            for index, name in enumerate(names)
        }
        every |= {each["name"]: parameter_of(each) for each in self.op["attributes"]}
        if "axis" in every and every["axis"].default:
            every["axis"].default = DEFAULT_AXES[self.op["name"]]
        if self.takes_shape:
            every["shape"] = Parameter("shape", f"{TYPES['sizes']} | INPUT")
        usual = "" if self.op["optional_inputs"] else "axes" if "axes" in every else "axis"
        leading = [*names, *BY_POSITION.get(self.op["name"], usual).split()]
        if "border" in every:
            leading.remove("value")
        positional = [each for each in every.values() if each.default is None]
        positional.sort(key=lambda each: each.name != "equation")
        positional += [each for each in every.values() if each.default and each.name in leading]
        others = [each for each in every.values() if each not in positional]
        return positional, others + [Parameter("axis", TYPES["ints"], "None")] * self.takes_axis

    def signature(self, operand: str, value: str, builder: str) -> str:
        positional, others = ([p.declared(operand) for p in group] for group in self.parameters())
        others += [f"builder: {builder}"] * self.takes_builder
        result = self.result or (f"list[{value}]" if self.op["variadic_outputs"] else value)
        return (
            f"def {self.name}({', '.join(positional + ['*'] * bool(others) + others)}) -> {result}:"
        )

    def docstring(self) -> str:
        summary = re.sub(r"\. In C\+\+.*", "", self.op["summary"])
        paragraphs = [f"{self.op['name']}: {summary}.", self.op["family_summary"]]
        if self.takes_axis:
            paragraphs.append("axis is another name for axes.")
        if self.takes_builder:
            paragraphs.append("With a builder it adds a node to that, and otherwise runs at once.")
        text = "\n\n".join(textwrap.fill(paragraph, 96) for paragraph in paragraphs)
        text = textwrap.indent(text.replace("\\", "\\\\").replace('"', '\\"'), "    ").lstrip()
        return f'    """{text}\n    """'

    def body(self) -> str:
        def packed(names: list[str]) -> str:
            return f"({''.join(f'{name}, ' for name in names).rstrip()})"

        inputs, attributes, lines = self.op["inputs"], self.attributes, []
        if self.takes_shape:
            lines.append("shape, sizes = input_or_attr(shape)")
            attributes = ["sizes" if name == "shape" else name for name in attributes]
        if self.op["name"] == "If":
            lines.append("condition = decided(condition)")
        if self.takes_axis:
            attributes = ["either(axes, axis)" if name == "axes" else name for name in attributes]
        if DEFAULT_AXES.get(self.op["name"], "None") != "None":
            attributes = ["one_axis(axis)" if name == "axis" else name for name in attributes]
        given = f"pieces_of({inputs[0]})" if self.op["variadic_inputs"] else packed(inputs)
        builder = ", builder" * self.takes_builder
        call = f"apply(_{self.op['name']}, {given}, {packed(attributes)}{builder})"
        if self.result:
            call = f"{self.result}(*{call})"
        elif not self.op["variadic_outputs"]:
            call += "[0]"
        return "\n".join(f"    {line}" for line in [*lines, f"return {call}"])

    def result_class(self) -> list[str]:
        fields = "".join(f"    {name}: Any\n" for name in self.op["outputs"])
        doc = f'    """What {self.name} gives."""\n\n'
        return [f"class {self.result}(NamedTuple):\n{doc}{fields}"] if self.result else []

    def source(self) -> list[str]:
        signature = self.signature("Operand", "Any", "Builder | None = None")
        function = f"{signature}\n{self.docstring()}\n{self.body()}\n"
        return [*self.result_class(), f"_{self.op['name']} = Op({self.op['name']!r})\n", function]

    def stubs(self) -> list[str]:
        forms = [("Data", "Array", "None = None"), ("Operand", "Value", "Builder")]
        overloads = [f"@overload\n{self.signature(*form)}\n{self.docstring()}\n" for form in forms]
        return [*self.result_class(), *overloads]


def main(ops: str, source: str, stubs: str) -> None:
    functions = [Function(op) for op in json.loads(Path(ops).read_text())]
    names = [name for each in functions for name in (each.name, each.result) if name]
    start = [HEADER, f"__all__ = {names}\n"]
    Path(source).write_text("\n\n".join(start + [p for f in functions for p in f.source()]))
    Path(stubs).write_text("\n".join(start + [p for f in functions for p in f.stubs()]))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
