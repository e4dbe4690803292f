// A library of two ops, for `stillgraph --ops` or to link into a program.
#include <math.h>
#include <stdio.h>

#include "stillgraph/c/op.h"

// x / (softness + |x|).
static int softsign_types(stillgraph_signature* call) {
  if (call->inputs[0].dtype.code == kDLFloat && call->inputs[0].dtype.bits == 32) return 0;
  snprintf(call->message, sizeof call->message, "x must be f32");
  return 3;
}

static int softsign(stillgraph_call* call) {
  const float *x = call->inputs[0].data, softness = (float)call->attributes[0].f;
  float* y = call->outputs[0].data;
  int64_t count = 1;
  for (int axis = 0; axis < call->inputs[0].ndim; ++axis) count *= call->inputs[0].shape[axis];
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] / (softness + fabsf(x[i]));
  return 0;
}

static const stillgraph_attribute softness = {.name = "softness", .kind = STILLGRAPH_FLOAT, .f = 1};
static const stillgraph_op softsign_op = {.version = STILLGRAPH_OP_VERSION,
                                          .name = "acme.Softsign",
                                          .inputs = "x",
                                          .outputs = "y",
                                          .attributes = &softness,
                                          .attribute_count = 1,
                                          .types = softsign_types,
                                          .host = softsign};

// Drops each id that repeats the one before it, so the values decide the result's size.
static int dedupe_types(stillgraph_signature* call) {
  const stillgraph_type* ids = &call->inputs[0];
  if (ids->dtype.code != kDLInt || ids->dtype.bits != 64 || ids->rank != 1) {
    snprintf(call->message, sizeof call->message, "ids must be a list of i64");
    return 3;
  }
  call->outputs[0].sizes[0] = call->new_size(call, ids->sizes[0]);
  return 0;
}

static int dedupe(stillgraph_call* call) {
  const int64_t* ids = call->inputs[0].data;
  int64_t *kept = call->outputs[0].data, count = 0;
  for (int64_t i = 0; i < call->inputs[0].shape[0]; ++i) {
    if (i == 0 || ids[i] != ids[i - 1]) kept[count++] = ids[i];
  }
  call->sizes[0] = count;
  return 0;
}

static const stillgraph_op dedupe_op = {.version = STILLGRAPH_OP_VERSION,
                                        .name = "acme.Dedupe",
                                        .inputs = "ids",
                                        .outputs = "kept",
                                        .types = dedupe_types,
                                        .host = dedupe};

const stillgraph_op* const stillgraph_ops[] = {&softsign_op, &dedupe_op, NULL};
