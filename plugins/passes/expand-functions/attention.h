// What the many spellings of attention and of rotary embeddings have in common.
#pragma once

#include <limits>

#include "expansions.h"

namespace graft::functions {

inline constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

// Reshapes a tensor of unknown rank to the rank that the op needs.
Expr with_rank(const Expr& x, size_t rank);
// [batch, tokens, heads * depth]  =>  [batch, tokens, heads, depth]
Expr split_heads(const Expr& x, int64_t heads);
// [batch, tokens, heads, depth]  =>  [batch, tokens, heads * depth]
inline Expr join_heads(const Expr& x) { return reshape(x, Sizes{0, 0, -1}); }
// Between [batch, tokens, heads, depth] and [batch, heads, tokens, depth].
inline Expr swap_heads_and_tokens(const Expr& x) { return transpose(x, {0, 2, 1, 3}); }

// The queries, keys or values.
struct Heads {
  Expr x;             // Either [batch, tokens, heads * depth] or [batch, heads, tokens, depth].
  int64_t count = 0;  // Needed for the former.
  Expr known_tokens;  // With it, a mask does not depend on `x`, and so can serve every layer.

  bool is_split() const { return x.type().has_rank(4); }
  Expr split() const { return is_split() ? x : swap_heads_and_tokens(split_heads(x, count)); }
  Expr joined() const { return is_split() ? join_heads(swap_heads_and_tokens(x)) : x; }
  Expr tokens() const { return known_tokens ? known_tokens : dim(x, -2); }
  // These tokens after those of a cache, if there is one.
  Heads after(const Expr& past) const {
    return past ? Heads{concat({past, split()}, 2), count, dim(past, 2) + tokens()} : *this;
  }
};

// Softmax(cap(q @ k^T * scale) + mask) @ v, where adjacent heads of q may share one of k and v.
struct Attention {
  // What the spelled-out form computes on its way, each [batch, heads, queries, keys].
  struct Steps {
    Expr scaled, capped, masked, weights;
  };

  // In the layout of `q`. It is one graft.Attention, unless a setting needs the steps.
  Expr output() const;
  Steps steps() const;
  Expr blend(const Expr& weights) const;

  // Adds `score` to the mask where `condition` holds.
  void hide(const Expr& condition, double score = minus_infinity);
  // [keys] and [queries, 1]. The first query comes after `past` tokens.
  Expr key_positions() const { return iota(k.tokens()); }
  Expr query_positions(const Expr& past) const {
    return plus(unsqueeze(iota(q.tokens()), {1}), past);
  }
  // Adds a mask that may cover only the first keys, and hides the rest.
  void add_short_mask(const Expr& scores);

  Heads q, k, v;
  float scale = 0;  // Zero stands for 1 / sqrt(depth).
  float softcap = 0;
  Expr mask;
  Expr sinks;  // For each head, a score that takes its share of the softmax and has no value.
  DType precision = DType::undefined;  // Of the softmax; by default that of `q`.
  bool zeroes_hidden_rows = false;     // A query that sees no key gives zeros, not NaN.
};

// x * scale, or x / sqrt(depth) if `scale` is zero. The depth is the last axis of `queries`.
Expr scaled(const Expr& x, float scale, const Expr& queries);

// Turns pairs of each head's first elements by their tokens' angles. `x` has either layout of
// Heads; `cos` and `sin` are [batch, tokens, pairs]. With no count, a head has just these pairs.
Expr rotate(const Heads& x, const Expr& cos, const Expr& sin, bool is_interleaved);

}  // namespace graft::functions
