// The constants of the f32 Exp and Tanh that the CPU and CUDA share, so that they round alike. This
// file is also compiled by NVRTC, so it has only scalars and includes nothing.
//
// Each polynomial is a weighted minimax fit, with an error below 5e-9 on its range.
#pragma once

namespace stillgraph::internal::coefficients {

// e^x = 2^n * e^r, where n is x * log2(e) rounded and r = x - n * ln(2). ln(2) is split in two, and
// the first part has so few bits that its product with n is exact.
constexpr float kLog2E = 1.44269504F, kLn2High = 0.693359375F, kLn2Low = -2.12194440e-4F;

// Beyond these arguments, e^x is 0 or infinite in f32.
constexpr float kExpIsZero = -104, kExpIsInfinite = 89;

// e^r = 1 + r + kExp2 * r^2 + ... + kExp6 * r^6, for |r| < 0.347.
constexpr float kExp2 = 0.49999994F, kExp3 = 0.166665211F, kExp4 = 0.041668389F,
                kExp5 = 0.0083687352F, kExp6 = 0.00138145592F;

// tanh(x) = x + kTanh3 * x^3 + ... + kTanh11 * x^11, for |x| < kTanhSeriesLimit.
constexpr float kTanhSeriesLimit = 0.625F;
constexpr float kTanh3 = -0.333332807F, kTanh5 = 0.133314416F, kTanh7 = -0.0537397154F,
                kTanh9 = 0.020639088F, kTanh11 = -0.00570498733F;

}  // namespace stillgraph::internal::coefficients
