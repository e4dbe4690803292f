// How the double's insides fail. Each exported function catches this and returns its code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillgraph::test::ascend {

enum Code {
  kInvalidParam = 100000,
  kUninitialized = 100001,
  kRepeatInitialize = 100002,
  kRepeatFinalize = 100037,
  kRuntimeParamInvalid = 107000,
  kInvalidDeviceId = 107001,
  kContextNull = 107002,
  kStreamContext = 107003,
  kAddressUnaligned = 107008,
  kInvalidHandle = 107017,
  kStreamCaptured = 107027,
  kCaptureModeForbids = 107030,
  kOperatorParamNull = 161001,
  kOperatorParamInvalid = 161002,
  kFeatureNotSupported = 207000,
  kOutOfMemory = 207001,
  kNoDevice = 207004,
  kNoStreamResource = 207008,
  kCoreException = 507015,
  kOperatorInner = 561000,
  kOperatorInnerNull = 561103,
};

struct Error {
  int code;
  std::string message;
  bool breach = true;  // False if the caller broke no rule.
};

inline void Append(std::string& text, std::string_view part) { text += part; }
void Append(std::string& text, int64_t number);
void Append(std::string& text, const std::vector<int64_t>& shape);

template <class... Parts>
std::string Words(const Parts&... parts) {
  std::string text;
  (Append(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Refuse(int code, const Parts&... complaint) {
  throw Error{code, Words(complaint...)};
}

template <class... Parts>
void Require(bool condition, int code, const Parts&... complaint) {
  if (!condition) Refuse(code, complaint...);
}

// Fails a call whose caller is not to blame.
[[noreturn]] void Decline(int code, std::string message);

}  // namespace stillgraph::test::ascend
