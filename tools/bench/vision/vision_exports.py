"""Writes a vision network with seeded weights: vision_exports.py NAME FOLDER.

That gives `model.onnx`, and `feeds.npz` with one image or clip.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import nn
from torchvision import models


class UNet(nn.Module):  # type: ignore[misc]
    """Ronneberger, Fischer and Brox's network, with padding, batch norms and half the channels."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512)) -> None:
        super().__init__()

        def block(before: int, after: int) -> Any:
            layers = []
            for channels in (before, after):
                layers += [
                    nn.Conv2d(channels, after, 3, padding=1),
                    nn.BatchNorm2d(after),
                    nn.ReLU(),
                ]
            return nn.Sequential(*layers)

        rising = widths[-2::-1]
        self.down = nn.ModuleList(map(block, (3, *widths), widths))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, stride=2) for n in rising)
        self.up = nn.ModuleList(block(2 * n, n) for n in rising)
        self.classes = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Any) -> Any:
        skipped = [self.down[0](x)]
        for down in self.down[1:]:
            skipped.append(down(nn.functional.max_pool2d(skipped[-1], 2)))
        x = skipped.pop()
        for enlarge, up in zip(self.enlarge, self.up, strict=True):
            x = up(torch.cat([skipped.pop(), enlarge(x)], 1))
        return self.classes(x)


def torchvision(name: str, **options: Any) -> Callable[[], Any]:
    return lambda: models.get_model(name, **options)


UNTRAINED = {"weights_backbone": None}
PHOTO = (1, 3, 224, 224)
NETWORKS: dict[str, tuple[Callable[[], Any], tuple[int, ...]]] = {
    "MobileNetV3": (torchvision("mobilenet_v3_large"), PHOTO),
    "EfficientNet-B0": (torchvision("efficientnet_b0"), PHOTO),
    "ConvNeXt-T": (torchvision("convnext_tiny"), PHOTO),
    "LR-ASPP": (torchvision("lraspp_mobilenet_v3_large", **UNTRAINED), (1, 3, 520, 520)),
    "SSDLite": (torchvision("ssdlite320_mobilenet_v3_large", **UNTRAINED), (1, 3, 320, 320)),
    "Faster R-CNN": (
        torchvision("fasterrcnn_mobilenet_v3_large_320_fpn", box_score_thresh=0.0, **UNTRAINED),
        (1, 3, 320, 320),
    ),
    "RegNetY-800MF": (lambda: timm.create_model("regnety_008"), PHOTO),
    "DenseNet-121": (torchvision("densenet121"), PHOTO),
    "GhostNet": (lambda: timm.create_model("ghostnet_100"), PHOTO),
    "Res2Net-50": (lambda: timm.create_model("res2net50_26w_4s"), PHOTO),
    "U-Net": (UNet, (1, 3, 256, 256)),
    "R3D-18": (torchvision("r3d_18"), (1, 3, 16, 112, 112)),
    "R(2+1)D-18": (torchvision("r2plus1d_18"), (1, 3, 16, 112, 112)),
}


def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    make, shape = NETWORKS[name]
    network = make().eval()
    # Without statistics the activations would die out, and any answer would pass.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            layer.train().momentum = 1
    with torch.no_grad():
        network(torch.rand(4, *shape[1:]))
    images = torch.rand(shape)
    np.savez(folder / "feeds.npz", images=images.numpy())
    torch.onnx.export(
        network.eval(), (images,), folder / "model.onnx", input_names=["images"], dynamo=False
    )


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
