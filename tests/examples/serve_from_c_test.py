import subprocess

from cli import EMULATOR
from serving_models import check_output, write_models


def test_it_swaps_an_onnx_model_with_a_kernel_of_its_own(tmp_path):
    command = [*EMULATOR, "examples/serve_from_c", *write_models(tmp_path)]
    check_output(subprocess.check_output(command, text=True, timeout=60))
