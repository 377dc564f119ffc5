// Chains of nodes that scale and shift each channel by constants.
#pragma once

#include <graft/graph.h>

namespace graft {

// Whether float32 holds a number, and with it all those that are not negligible beside it.
bool keeps_precision(double largest);
bool fits_float(double number);

// y[c] = scale[c] * x[c] + shift[c]
struct ChannelMap {
  explicit ChannelMap(size_t channels) : scale(channels, 1), shift(channels, 0) {}

  bool scales() const;
  bool shifts() const;
  // This map and then `next`; none if that leaves the range of float32.
  std::optional<ChannelMap> then(const ChannelMap& next) const;

  std::vector<double> scale;
  std::vector<double> shift;
};

struct Chain {
  Value end;  // The value at the far end from where the search began.
  ChannelMap map;
  size_t length = 0;
};

// Which axis of a tensor holds its channels.
struct Channels {
  size_t rank;
  size_t axis;
  size_t count;
};

// One number a channel; none unless the value is a float32 constant that varies along no other
// axis, and adds no axis when broadcast.
std::optional<std::vector<double>> per_channel(Value value, const Channels& channels);

// The longest chain that starts at the node; `x` is the input that it maps.
Chain chain_from(Node first, Value x, const Channels& channels);

// The longest chain that ends in `y` and serves nothing else.
Chain chain_into(Value y, const Channels& channels, bool may_shift);

}  // namespace graft
