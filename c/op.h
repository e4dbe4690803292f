// An op with a kernel of your own, in C99. It calls nothing in stillgraph, so a shared library of
// such ops needs only this header. docs/custom-ops.md has an example.
//
// The functions of an op may be called on several threads at once. Each returns 0, or else a code
// of gRPC's, such as 3 for an invalid argument, and then may write the cause to `message`.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): these are C's names.

enum { STILLGRAPH_OP_VERSION = 1, STILLGRAPH_MAX_RANK = 32, STILLGRAPH_MESSAGE_BYTES = 256 };

// `kind` says which fields have the value.
enum { STILLGRAPH_INT, STILLGRAPH_FLOAT, STILLGRAPH_STRING, STILLGRAPH_INTS, STILLGRAPH_FLOATS };
typedef struct {
  const char* name;
  int kind;
  int64_t i;
  double f;
  const char* s;
  const int64_t* ints;
  const double* floats;
  size_t count;  // Of `ints` or `floats`.
} stillgraph_attribute;

typedef struct {
  DLDataType dtype;
  int32_t rank;
  int64_t sizes[STILLGRAPH_MAX_RANK];
} stillgraph_type;

// What the rule for an op's types sees. A size that only a run will know is a negative number that
// stands for it: copy it, or give it to the two functions, but do no arithmetic on it.
typedef struct stillgraph_signature {
  void* user;
  const stillgraph_attribute* attributes;  // In the op's order.
  const stillgraph_type* inputs;
  stillgraph_type* outputs;  // For the rule to change. Each begins as the first input's type.
  // `operation` is '+', '-', '*' or '/', which rounds down.
  int64_t (*combine)(struct stillgraph_signature* signature, int64_t a, char operation, int64_t b);
  // A size that the kernel finds from the values, for whole axes of the outputs. `most` is -1 if
  // there is no bound. Each run then calls the kernel twice, first with no room for any such size.
  int64_t (*new_size)(struct stillgraph_signature* signature, int64_t most);
  char message[STILLGRAPH_MESSAGE_BYTES];
} stillgraph_signature;

// What a kernel sees, and only until it returns.
typedef struct {
  void* user;
  const stillgraph_attribute* attributes;
  // Both are dense, and on the device; that of an Ascend NPU is kDLExtDev. The kernel must write
  // all of each output, and none of an input.
  const DLTensor* inputs;
  const DLTensor* outputs;
  // One for each new_size. It begins as the room that the outputs have on those axes, and the
  // kernel sets it to how much of that it has filled, from position 0, or would need.
  int64_t* sizes;
  // On a device, the cudaStream_t or aclrtStream on which to queue the work. The device's context
  // is current.
  void* stream;
  char message[STILLGRAPH_MESSAGE_BYTES];
} stillgraph_call;

// It is copied when a graph is loaded. Its functions and `user` must outlive all that is made from
// that graph.
typedef struct {
  int version;          // STILLGRAPH_OP_VERSION.
  const char* name;     // It has a dot in it: "acme.Foo" is also the op Foo of ONNX's domain acme.
  const char* inputs;   // Their names, with spaces between.
  const char* outputs;  // Likewise.
  const stillgraph_attribute* attributes;  // With their defaults.
  size_t attribute_count;
  void* user;
  // Any of these may be null. A device that has no kernel refuses the op when it compiles.
  int (*types)(stillgraph_signature* signature);
  int (*host)(stillgraph_call* call);
  int (*cuda)(stillgraph_call* call);
  int (*ascend)(stillgraph_call* call);
} stillgraph_op;

// What a shared library of ops defines. The list ends with null.
__attribute__((visibility("default"))) extern const stillgraph_op* const stillgraph_ops[];

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif
