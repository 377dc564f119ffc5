#include "channel_map.h"

#include <cmath>
#include <limits>

#include "common/axis_order.h"

namespace graft {
namespace {

bool any_differs(const std::vector<double>& items, double number) {
  return std::count(items.begin(), items.end(), number) != std::ssize(items);
}

bool has_channels(Node node, const Channels& channels) {
  return normalize_axis(AxisOrder(node).channel_axis(), channels.rank) == channels.axis;
}

std::optional<ChannelMap> bias_map(Node node, const Channels& channels) {
  const auto bias = per_channel(node.input(1), {1, 0, channels.count});
  if (!bias || !has_channels(node, channels)) return std::nullopt;
  ChannelMap map(channels.count);
  map.shift = *bias;
  return map;
}

// (x - mean) / sqrt(variance + epsilon) * scale + bias
std::optional<ChannelMap> normalization_map(Node node, const Channels& channels) {
  if (!has_channels(node, channels) || node.flag("training_mode") || node.output_count() != 1)
    return std::nullopt;
  const auto parameter = [&](size_t input) {
    return per_channel(node.input(input), {1, 0, channels.count});
  };
  const auto scale = parameter(1);
  const auto bias = parameter(2);
  const auto mean = parameter(3);
  const auto variance = parameter(4);
  if (!scale || !bias || !mean || !variance) return std::nullopt;

  const double epsilon = node.real("epsilon");
  ChannelMap map(channels.count);
  for (size_t c = 0; c < channels.count; ++c) {
    map.scale[c] = (*scale)[c] / std::sqrt((*variance)[c] + epsilon);
    map.shift[c] = (*bias)[c] - (*mean)[c] * map.scale[c];
  }
  return map;
}

// What the node does to its input `x`; none unless that is to scale and shift its channels.
std::optional<ChannelMap> map_of(Node node, Value x, const Channels& channels) {
  if (!node || !node.fault().empty()) return std::nullopt;
  const Type type = x.type();
  if (type.dtype() != DType::f32 || !type.has_rank(channels.rank) ||
      !type.dim(channels.axis).is(channels.count))
    return std::nullopt;
  const bool is_first = node.input(0) == x;
  if (node.is("BatchNormalization") && is_first) return normalization_map(node, channels);
  if (node.is("BiasAdd") && is_first) return bias_map(node, channels);

  const auto operand = per_channel(node.input(is_first ? 1 : 0), channels);
  if (!operand) return std::nullopt;
  ChannelMap map(channels.count);
  if (node.is("Mul")) {
    map.scale = *operand;
  } else if (node.is("Add")) {
    map.shift = *operand;
  } else if (node.is("Div") && is_first) {
    for (size_t c = 0; c < channels.count; ++c) map.scale[c] /= (*operand)[c];
  } else if (node.is("Sub")) {
    map.shift = *operand;
    for (double& item : is_first ? map.shift : map.scale) item = -item;
  } else {
    return std::nullopt;
  }
  return map;
}

}  // namespace

bool fits_float(double number) { return std::abs(number) <= std::numeric_limits<float>::max(); }

bool keeps_precision(double largest) {
  using Limits = std::numeric_limits<float>;
  return fits_float(largest) && largest >= Limits::min() / Limits::epsilon();
}

bool ChannelMap::scales() const { return any_differs(scale, 1); }
bool ChannelMap::shifts() const { return any_differs(shift, 0); }

std::optional<ChannelMap> ChannelMap::then(const ChannelMap& next) const {
  ChannelMap both(scale.size());
  double largest = 0;
  for (size_t c = 0; c < scale.size(); ++c) {
    both.scale[c] = next.scale[c] * scale[c];
    both.shift[c] = next.scale[c] * shift[c] + next.shift[c];
    if (!fits_float(both.scale[c]) || !fits_float(both.shift[c])) return std::nullopt;
    largest = std::max(largest, std::abs(both.scale[c]));
  }
  if (largest > 0 && !keeps_precision(largest)) return std::nullopt;
  return both;
}

std::optional<std::vector<double>> per_channel(Value value, const Channels& channels) {
  const Tensor tensor = value.constant();
  if (!tensor || tensor.dtype() != DType::f32 || tensor.rank() > channels.rank) return std::nullopt;
  const auto items = tensor.span<const float>();
  if (items.size() == 1) return std::vector<double>(channels.count, items[0]);
  const size_t from_end = channels.rank - channels.axis;
  if (items.size() != channels.count || tensor.rank() < from_end ||
      tensor.dims()[tensor.rank() - from_end] != tensor.count())
    return std::nullopt;
  return std::vector<double>(items.begin(), items.end());
}

Chain chain_from(Node first, Value x, const Channels& channels) {
  Chain chain{x, ChannelMap(channels.count)};
  for (Node node = first;; node = chain.end.only_user()) {
    const auto step = map_of(node, chain.end, channels);
    const auto longer = step ? chain.map.then(*step) : std::nullopt;
    if (!longer) return chain;
    chain = {node.output(), *longer, chain.length + 1};
  }
}

Chain chain_into(Value y, const Channels& channels, bool may_shift) {
  Chain chain{y, ChannelMap(channels.count)};
  while (const Node node = chain.end.use_count() == 1 ? chain.end.producer() : Node()) {
    const Value x = node.input(node.input(0).constant() ? 1 : 0);
    const auto step = x ? map_of(node, x, channels) : std::nullopt;
    const auto longer = step ? step->then(chain.map) : std::nullopt;
    if (!longer || (longer->shifts() && !may_shift)) break;
    chain = {x, *longer, chain.length + 1};
  }
  return chain;
}

}  // namespace graft
