// The attributes and operands of RNN, GRU and LSTM.
#pragma once

#include <graft/tensor.h>

#include <optional>

#include "common/attribute_source.h"

namespace graft {

struct GateActivation {
  enum class Kind : uint8_t {
    relu,
    tanh,
    sigmoid,
    affine,
    leaky_relu,
    thresholded_relu,
    scaled_tanh,
    hard_sigmoid,
    elu,
    softsign,
    softplus,
  };

  double operator()(double x) const;

  Kind kind;
  float alpha = 0;
  float beta = 0;
};

struct Recurrence {
  enum class Cell : uint8_t { rnn, gru, lstm };
  enum class Direction : uint8_t { forward, reverse, bidirectional };
  enum Input : uint8_t { x, w, r, bias, sequence_lens, initial_h, initial_c, peepholes };

  // `op` is "RNN", "GRU" or "LSTM".
  Recurrence(std::string_view op, const AttributeSource& attributes);

  int64_t directions() const { return direction == Direction::bidirectional ? 2 : 1; }
  bool runs_backwards(int64_t index) const { return direction == Direction::reverse || index == 1; }
  // One direction's: f for RNN; f, g for GRU; f, g, h for LSTM.
  std::span<const GateActivation> activations_of(int64_t index) const;

  Cell cell;
  int64_t gates;  // In the weights' order: GRU has z, r, h; LSTM has i, o, f, c.
  Direction direction;
  bool batch_first;  // The attribute "layout".
  bool input_forget;
  bool linear_before_reset;
  std::optional<float> clip;
  std::vector<GateActivation> activations;
  bool has_default_activations;
};

// One of the operand sequence_lens.
inline int64_t checked_length(Tensor lengths, int64_t item, int64_t steps) {
  const auto length = lengths.at<int64_t>(item);
  require(length >= 0 && length <= steps, "sequence ", item, " has length ", length,
          "; the input has ", steps, " steps");
  return length;
}

}  // namespace graft
