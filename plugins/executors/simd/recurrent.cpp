// RNN, GRU and LSTM: one product for the inputs of all steps, then those of each step's state.
#include "common/recurrent.h"

#include "matrix.h"

namespace graft::simd {
namespace {

bool claims(Node node) {
  const Recurrence layer(node.op(), node);
  return is_f32(node.input(Recurrence::x)) && is_f32_constant(node.input(Recurrence::w)) &&
         is_f32_constant(node.input(Recurrence::r)) &&
         (!node.input(Recurrence::bias) || is_f32_constant(node.input(Recurrence::bias))) &&
         !node.input(Recurrence::peepholes) && layer.has_default_activations && !layer.clip &&
         !layer.input_forget && !layer.batch_first;
}

class Recurrent {
 public:
  explicit Recurrent(const Group& group)
      : layer_(group.first().op(), group.first()),
        size_(group.first().input(Recurrence::r).constant().dim(2)),
        input_(group.operand(group.first().input(Recurrence::x))),
        input_passes_(group.first().input(Recurrence::w).constant().dim(2)),
        state_passes_(size_) {
    for (const auto state : {Recurrence::initial_h, Recurrence::initial_c})
      if (const Value value = group.first().input(state))
        initial_[state - Recurrence::initial_h] = group.operand(value);
    for (int64_t index = 0; index < layer_.directions(); ++index)
      directions_.push_back(pack_direction(group, index));
  }

  void operator()(const Preparation& preparation) const {
    const Sizes shape = input_.shape(preparation);
    const int64_t steps = shape[0];
    const int64_t batch = shape[1];
    preparation.need_scratch((steps * width() + 2 * size_) * batch * sizeof(float));
    preparation.run([this, steps, lengths = std::vector(batch, steps)](const Call& call) mutable {
      const Tensor given = call.input(Recurrence::sequence_lens);
      for (int64_t item = 0; given && item < std::ssize(lengths); ++item)
        lengths[item] = checked_length(given, item, steps);
      for (int64_t index = 0; index < layer_.directions(); ++index)
        run(call, index, steps, lengths);
    });
  }

 private:
  // A GRU's last gate sees the state only through the reset gate, so it has a product of its own.
  struct Direction {
    PackedMatrix input_weights, state_weights, last_gate_weights;
    Floats bias;  // Of all the gates, and then the one that a GRU's reset gate scales.
  };
  struct Step {
    const Call& call;
    const Direction& direction;
    int64_t batch;
    float* gates;
    float* hidden;
    float* cell;  // Working space in a GRU.
    bool is_odd;
  };

  bool is_gru() const { return layer_.cell == Recurrence::Cell::gru; }
  int64_t width() const { return layer_.gates * size_; }

  Direction pack_direction(const Group& group, int64_t index) {
    const auto pack = [&](Recurrence::Input input, int64_t first_gate, int64_t gates) {
      const Tensor weights = group.first().input(input).constant();
      const int64_t depth = weights.dim(2);
      memory_.push_back(group.pool().allocate(PackedMatrix::size(depth, gates * size_)));
      PackedMatrix matrix(depth, gates * size_, memory_.back().get());
      matrix.pack(weights_in_place(weights) + (index * width() + first_gate * size_) * depth, 1,
                  depth);
      if (input == Recurrence::w) matrix.balance(group.pool());
      return matrix;
    };
    Direction direction{pack(Recurrence::w, 0, layer_.gates),
                        pack(Recurrence::r, 0, is_gru() ? 2 : layer_.gates),
                        is_gru() ? pack(Recurrence::r, 2, 1) : PackedMatrix(),
                        group.pool().allocate(width() + size_ + line_floats)};
    if (const Tensor both = group.first().input(Recurrence::bias).constant()) {
      const float* of_input = both.data<float>() + index * 2 * width();
      float* bias = direction.bias.get();
      std::copy_n(of_input, width(), bias);
      for (int64_t i = 0; i < width(); ++i)
        bias[layer_.linear_before_reset && i >= 2 * size_ ? i + size_ : i] += of_input[width() + i];
    }
    return direction;
  }

  void add_product(const Step& step, const float* state, const PackedMatrix& weights,
                   float* sums) const {
    const Product product{{state, size_}, step.batch, state_passes_, weights, sums,
                          width(),        {},         true};
    // Weights that overflow the cache are walked to and fro, so that each step starts with those
    // that are still in it.
    constexpr int64_t cached_floats = 128 << 10;
    if (!step.is_odd || size_ * width() <= cached_floats) return product.run_shared(step.call);
    share_product(step.call, step.batch, size_, weights.columns(), std::ssize(weights.panels()),
                  [&](int64_t row, int64_t end, int64_t first, int64_t panel) {
                    while (panel-- > first)
                      product.run_part(step.call, row, end, weights.panels().subspan(panel, 1));
                  });
  }

  void rnn_step(const Step& step) const {
    add_product(step, step.hidden, step.direction.state_weights, step.gates);
    const Rows sums{step.gates, size_, 1};
    apply_operation({Opcode::tanh}, sums, sums, step.hidden, size_, step.batch, size_);
  }

  void lstm_step(const Step& step) const {
    add_product(step, step.hidden, step.direction.state_weights, step.gates);
    for (int64_t n = 0; n < step.batch; ++n)
      lstm_cell(step.gates + n * width(), size_, step.cell + n * size_, step.hidden + n * size_);
  }

  void gru_step(const Step& step) const {
    const auto apply = [&](Opcode code, const Rows& a, const Rows& b, const Rows& into) {
      apply_operation({code}, a, b, const_cast<float*>(into.data), into.stride, step.batch, size_);
    };
    const auto gate = [&](int64_t index) { return Rows{step.gates + index * size_, width(), 1}; };
    const Rows update = gate(0), reset = gate(1), candidate = gate(2);
    const Rows hidden{step.hidden, size_, 1}, spare{step.cell, size_, 1};

    add_product(step, step.hidden, step.direction.state_weights, step.gates);
    apply(Opcode::sigmoid, update, update, update);
    apply(Opcode::sigmoid, reset, reset, reset);
    if (layer_.linear_before_reset) {
      Product{{step.hidden, size_},
              step.batch,
              state_passes_,
              step.direction.last_gate_weights,
              step.cell,
              size_,
              {.bias = step.direction.bias.get() + width()}}
          .run_shared(step.call);
      apply(Opcode::multiply, spare, reset, spare);
      apply(Opcode::add, candidate, spare, candidate);
    } else {
      apply(Opcode::multiply, hidden, reset, spare);
      add_product(step, step.cell, step.direction.last_gate_weights, step.gates + 2 * size_);
    }
    // hidden = candidate + update * (hidden - candidate)
    apply(Opcode::tanh, candidate, candidate, candidate);
    apply(Opcode::subtract, hidden, candidate, hidden);
    apply(Opcode::multiply, hidden, update, hidden);
    apply(Opcode::add, hidden, candidate, hidden);
  }

  void advance(const Step& step) const {
    if (layer_.cell == Recurrence::Cell::lstm) return lstm_step(step);
    is_gru() ? gru_step(step) : rnn_step(step);
  }

  void run(const Call& call, int64_t index, int64_t steps, Ints lengths) const {
    const int64_t batch = std::ssize(lengths);
    const Direction& direction = directions_[index];
    const int64_t state_size = batch * size_;
    float* sums = call.scratch<float>();
    float* hidden = sums + steps * batch * width();
    const std::array states{hidden, hidden + state_size};
    std::fill_n(hidden, 2 * state_size, 0.0F);
    for (size_t i = 0; i < states.size(); ++i)
      for (int64_t item = 0; initial_[i] && item < batch; ++item)
        if (lengths[item] > 0)
          std::copy_n(initial_[i]->data(call) + index * state_size + item * size_, size_,
                      states[i] + item * size_);
    Product{{input_.data(call), input_passes_.depth()},
            steps * batch,
            input_passes_,
            direction.input_weights,
            sums,
            width(),
            {.bias = direction.bias.get()}}
        .run_shared(call);
    for (int64_t count = 0; count < steps; ++count) {
      const int64_t time = layer_.runs_backwards(index) ? steps - 1 - count : count;
      float* y = call.output().data<float>() + (time * layer_.directions() + index) * state_size;
      // Neighbours that are all within their lengths step together. The others keep their states.
      for (int64_t item = 0, end = 0; item < batch; item = end) {
        const bool is_within = time < lengths[item];
        while (end < batch && (time < lengths[end]) == is_within) ++end;
        const int64_t at = item * size_;
        if (is_within) {
          advance({call, direction, end - item, sums + (time * batch + item) * width(), hidden + at,
                   states[1] + at, count % 2 == 1});
          std::copy(hidden + at, hidden + end * size_, y + at);
        } else {
          std::fill(y + at, y + end * size_, 0.0F);
        }
      }
    }
    for (size_t i = 0; i < states.size(); ++i)
      if (const Tensor last = call.output(i + 1))
        std::copy_n(states[i], state_size, last.data<float>() + index * state_size);
  }

  Recurrence layer_;
  int64_t size_;
  Operand input_;
  std::array<std::optional<Operand>, 2> initial_;  // Hidden, cell.
  Passes input_passes_, state_passes_;
  std::vector<Floats> memory_;
  std::vector<Direction> directions_;
};

}  // namespace

const Family recurrent{claims, [](const Group& group) { return Kernel{Recurrent(group)}; }};

}  // namespace graft::simd
