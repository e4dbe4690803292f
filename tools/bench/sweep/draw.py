"""Draws the sweep's cases: a feed with a realistic shape and dtype, and one step or a few."""

import math
from contextlib import suppress

import numpy as np
from case import Case, Step, UnsuitableError, Value, require
from elementwise_steps import ELEMENTWISE_STEPS
from movement_steps import MOVEMENT_STEPS
from product_steps import PRODUCT_STEPS
from quantized_steps import QUANTIZED_STEPS
from reduction_steps import REDUCTION_STEPS
from vision_steps import CONVOLUTION_STEPS, DETECTION_STEPS, SAMPLING_STEPS

MIN_FEED_BYTES, MAX_FEED_BYTES = 4 << 10, 32 << 20
DTYPES = [*["f4"] * 12, "f8", "f8", "f2", "u1", "u1", "i4", "i8", "i8", "?"]

STEPS = {
    "Element-wise": ELEMENTWISE_STEPS,
    "Movement": MOVEMENT_STEPS,
    "Along axes": REDUCTION_STEPS,
    "Products": PRODUCT_STEPS,
    "Convolutions": CONVOLUTION_STEPS,
    "Pools, resizing and detection": SAMPLING_STEPS + DETECTION_STEPS,
    "Quantized products": QUANTIZED_STEPS,
}
CHAINS = "Chains"
FAMILIES = [*STEPS, CHAINS]
# Cases take their families in this order, so that every seed has the same mix.
TURNS = [*FAMILIES, "Element-wise", "Movement", "Along axes", CHAINS, CHAINS]
# Most links of a real chain are element-wise.
LINKS = [*ELEMENTWISE_STEPS * 3, *MOVEMENT_STEPS, *REDUCTION_STEPS, *PRODUCT_STEPS]
LINKS += [*CONVOLUTION_STEPS, *SAMPLING_STEPS]


def draw_shape(case: Case, elements: int) -> list[int]:
    """Draws the sizes that a model would fix, and then free ones that make about `elements`."""
    free = 0  # Marks a size that is drawn at the end.
    batch = case.one_of(1, 1, case.between(2, 32))
    few = case.one_of(2, 3, 3, 4, case.between(5, 32))
    width = case.one_of(1 << case.between(4, 11), 3 << case.between(3, 9), case.between(8, 4096))
    channels = case.one_of(3, 8 * case.between(1, 64), case.between(2, 100))
    shape = case.one_of(
        [free],  # A signal or a column.
        [free, few],  # Points, boxes or class scores.
        [free, width],  # A table or embeddings.
        [batch, free],  # Logits.
        [free, free],  # A matrix or a grey image.
        [batch, free, width],  # Tokens.
        [free, free, case.one_of(3, 3, 4)],  # An HWC image.
        [batch, channels, free],  # Audio features.
        [batch, channels, free, free],  # NCHW.
        [batch, free, free, channels],  # NHWC.
        [batch, case.between(2, 16), free, case.one_of(32, 64, 80, 128)],  # Attention heads.
        [batch, few, free, free, free],  # A volume.
    )
    left = elements / math.prod(size for size in shape if size != free)
    require(left >= 2)
    side = left ** (1 / shape.count(free))
    # Powers of two are common, and collide in the caches.
    if case.chance(0.25):
        return [size or 1 << int(math.log2(side)) for size in shape]
    return [size or max(1, int(side * case.rng.uniform(0.7, 1.4))) for size in shape]


def start(rng: np.random.Generator, size: int, step: Step) -> Case:
    """A feed of about `size` bytes that suits the step, and that step."""
    case = Case(rng)
    dtype = np.dtype(case.one_of(*DTYPES))
    shape = draw_shape(case, size // dtype.itemsize)
    if case.chance(0.5):
        # A symbol stands for its size in all feeds, so it must not take GatherND's 1 or 2 columns.
        sizes = dict.fromkeys(size for size in shape[:-1] or shape if size > 2)
        case.symbols = dict(zip(sizes, case.one_of("n", "nm"), strict=False))
    step(case, case.feed(case.random(dtype, shape)))
    return case


def extended(case: Case, x: Value) -> Case:
    while True:
        with suppress(UnsuitableError):
            longer = case.copy()
            longer.one_of(*LINKS)(longer, x)
            return longer


def family_of(number: int) -> str:
    return TURNS[number % len(TURNS)]


def draw(seed: int, number: int) -> Case:
    """Each case has its own random stream, so one can be drawn again without those before it."""
    rng = np.random.default_rng([seed, number])
    dice, family = Case(rng), family_of(number)
    step = dice.one_of(*STEPS.get(family, LINKS))
    while True:
        with suppress(UnsuitableError):
            case = start(rng, dice.between(MIN_FEED_BYTES, MAX_FEED_BYTES), step)
            for _ in range(dice.between(1, 4) if family == CHAINS else 0):
                require(len(case.results) == 1 and case.results[0].array.size > 1)
                case = extended(case, case.results[0])
            return case
        # Some steps, such as those with two results, can never begin a chain.
        if family == CHAINS:
            step = dice.one_of(*LINKS)
