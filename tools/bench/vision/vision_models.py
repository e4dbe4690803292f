"""Times vision networks beside ONNX Runtime and OpenVINO. docs/performance.md has the method."""

import sys
from pathlib import Path

import numpy as np
from answers import agree
from cells import duration, line
from measure import FIRST_ANSWER, OURS, PEAK_MEMORY, TIME, Figures, record
from model_table import parser_of, print_table
from programs import HERE, numbers_from, output_of
from vision_exports import NETWORKS

ORT, OPENVINO = "ONNX Runtime", "OpenVINO"
TOLERANCE = 1e-3


def exported(name: str) -> Path:
    folder = Path(sys.prefix, "vision-models", name)
    if not (folder / "model.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        output_of(sys.executable, "-B", HERE / "vision/vision_exports.py", name, folder)
    return folder


def answers_agree(ours: Path, theirs: Path) -> bool:
    expected, actual = (list(np.load(path).values()) for path in (ours, theirs))
    if len(expected) > 1:
        # Boxes whose scores differ only in their last bits may come in either order.
        expected, actual = ([np.sort(each, axis=0) for each in all] for all in (expected, actual))
    return all(agree(a, b, TOLERANCE) for a, b in zip(expected, actual, strict=True))


def row_of(name: str, scratch: Path, rounds: int, seconds: float) -> str:
    files = exported(name) / "model.onnx", exported(name) / "feeds.npz"
    figures: Figures = {}
    for _ in range(rounds):
        for mode, contenders in ("median", [OURS, ORT, OPENVINO]), ("footprint", [OURS, ORT]):
            for each in contenders:
                command = HERE / "time_model_peer.py", each, *files, scratch / f"{each}.npz"
                record(
                    figures,
                    each,
                    numbers_from(sys.executable, "-B", *command, mode, 0, seconds),
                    mode,
                )
    if not answers_agree(scratch / f"{OURS}.npz", scratch / f"{ORT}.npz"):
        sys.exit(f"{name}: {ORT} and stillgraph disagree")
    times = figures[TIME]
    speed_up = min(times[ORT], times[OPENVINO]) / times[OURS]
    ratios = speed_up, *(figures[of][ORT] / figures[of][OURS] for of in (FIRST_ANSWER, PEAK_MEMORY))
    return line(name, *map(duration, times.values()), *(f"{ratio:.2f}x" for ratio in ratios))


def main() -> None:
    options = parser_of("vision_models", __doc__, seconds=1).parse_args()
    print_table(
        ["Network", OURS, ORT, OPENVINO], {name: name for name in NETWORKS}, row_of, options
    )


if __name__ == "__main__":
    main()
