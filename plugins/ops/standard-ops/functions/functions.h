// Ops that have no kernel: the pass expand-functions rewrites them. Their rules say what the
// outputs are, and leave to the ops of the expansion what those check anyway.
#pragma once

#include "basic/rules.h"
#include "families.h"
#include "network/network.h"

namespace graft::ops::functions {

using namespace basic;
using namespace network;

// Output 0 has the type of input 0.
void infer_like_input(const Inference& op);

int64_t positive(const Inference& op, const char* attribute);
// A cache's keys and values come together or not at all.
void require_both_or_neither(const Inference& op, size_t first, const char* names);

// [batch, heads, tokens, depth], also for [batch, tokens, heads * depth] with a count in `heads`.
Shape by_head(const Inference& op, size_t input, const char* heads);
// The same shape after the tokens of a cache, if that input is there.
Shape after_past(const Inference& op, size_t past, Shape heads);
// The caches of cosines and sines, from input `first` on, must suit heads of this depth.
void expect_angles(const Inference& op, size_t first, Dim depth);

}  // namespace graft::ops::functions
