// A user's program that links the readers of files, and with them the codecs.
#include <iostream>

#include "stillgraph/engine/io/tensor_file.h"

int main() {
  const auto image = stillgraph::Tensor::Of<uint8_t>({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  std::cout << stillgraph::SaveTensor(*image, "image.png") << " "
            << stillgraph::LoadTensor("image.png").value().ToString() << "\n"
            << stillgraph::SaveTensors({{"image", *image}}, "image.npz") << " "
            << stillgraph::LoadTensors("image.npz").value()["image"].ToString() << "\n";
}
