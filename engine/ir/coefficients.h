// The constants of the Exp, Tanh and Gelu that the CPU and CUDA share, so that they round
// alike. This file is also compiled by NVRTC, so it has only scalars and includes nothing.
//
// Each polynomial is a weighted minimax fit. Those of Exp and Tanh err by under 5e-9.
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

// Gelu(x) = Relu(x) - a * Q(a), where a = |x| and Q is the upper tail of the normal distribution.
// Q(a) is e^(-a^2/2) divided by a nearly linear function: kRootTwoPi * a + 2 - a * above(a) /
// below(a). Only its distance from the line is fitted, so the fit's rounding matters little. It is
// good to 3e-8 of the divisor.
constexpr float kRootTwoPi = 2.50662827F;
constexpr float kGeluAbove0 = 94.4227178F, kGeluAbove1 = 57.9255902F, kGeluAbove2 = 16.301206F,
                kGeluAbove3 = 1.99974768F;
constexpr float kGeluBelow0 = 103.663525F, kGeluBelow1 = 94.6894202F, kGeluBelow2 = 40.8524913F,
                kGeluBelow3 = 9.39817178F, kGeluBelow4 = 1;
// Beyond this, either Gelu is 0 or x in f32.
constexpr float kGeluReach = 15;

// Gelu with tanh is x / (1 + e^-u), where u = sqrt(8 / pi) * (x + 0.044715 * x^3). Each coefficient
// of u is the sum of two doubles.
constexpr double kGeluLinearHigh = 0x1.9884533d43651p+0, kGeluLinearLow = -0x1.cbc0d30ebfd15p-54;
constexpr double kGeluCubicHigh = 0x1.2444f2a4d8b4bp-4, kGeluCubicLow = -0x1.6c843a29d1c70p-61;

}  // namespace stillgraph::internal::coefficients
