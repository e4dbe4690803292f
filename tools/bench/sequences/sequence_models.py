"""Times models whose lengths change beside their peers. docs/performance.md has the method."""

import sys
from pathlib import Path

import numpy as np
from cells import duration, line
from measure import OURS
from model_table import parser_of, print_table
from programs import ENVIRONMENT, HERE, numbers_from
from sequence_rows import ROWS, Row

ORT, OPENVINO = "ONNX Runtime", "OpenVINO"


def line_of(row: Row, scratch: Path, rounds: int, seconds: float) -> str:
    # OpenVINO 2026.5 refuses DynamicQuantizeLSTM.
    engines = [OURS, ORT] + [OPENVINO] * ("int8" not in row.name)
    best, model = dict.fromkeys(engines, np.full(3, np.inf)), row.model()
    for engine in engines * rounds:
        script, answer = HERE / "sequences/time_sequences.py", scratch / f"{engine}.npy"
        words = engine, ROWS.index(row), model, answer, seconds
        best[engine] = np.minimum(best[engine], numbers_from(sys.executable, "-B", script, *words))
    ours, theirs = (np.load(scratch / f"{engine}.npy") for engine in (OURS, ORT))
    if row.tolerance and not np.abs(ours - theirs).max() <= row.tolerance * np.abs(theirs).max():
        sys.exit(f"{row.name}: {ORT} and stillgraph disagree")
    times = [duration(best[each][0]) if each in best else "" for each in (OURS, ORT, OPENVINO)]
    speed_up = min(best[peer][0] for peer in engines[1:]) / best[OURS][0]
    ratios = speed_up, *best[ORT][1:] / best[OURS][1:]
    return line(row.name, *times, *(f"{ratio:.2f}x" for ratio in ratios))


def main() -> None:
    # NumPy's BLAS spins on a core after its import, which would fall in any engine's first pass.
    ENVIRONMENT["OPENBLAS_NUM_THREADS"] = "1"
    options = parser_of("sequence_models", __doc__, seconds=0.5).parse_args()
    print_table(["Model", OURS, ORT, OPENVINO], {row.name: row for row in ROWS}, line_of, options)


if __name__ == "__main__":
    main()
