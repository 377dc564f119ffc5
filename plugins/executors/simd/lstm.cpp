// LSTM: one product for the inputs of all steps, then one for each step's state.
#include "common/recurrent.h"
#include "matrix.h"

namespace graft::simd {
namespace {

bool claims(Node node) {
  const Recurrence layer("LSTM", node);
  return is_f32(node.input(Recurrence::x)) && is_f32_constant(node.input(Recurrence::w)) &&
         is_f32_constant(node.input(Recurrence::r)) &&
         (!node.input(Recurrence::bias) || is_f32_constant(node.input(Recurrence::bias))) &&
         !node.input(Recurrence::sequence_lens) && !node.input(Recurrence::peepholes) &&
         layer.has_default_activations && !layer.clip && !layer.input_forget && !layer.batch_first;
}

class Lstm {
 public:
  explicit Lstm(const Group& group)
      : layer_("LSTM", group.first()),
        size_(group.first().input(Recurrence::r).constant().dim(2)),
        input_(group.operand(group.first().input(Recurrence::x))),
        input_passes_(group.first().input(Recurrence::w).constant().dim(2)),
        state_passes_(size_) {
    const Node node = group.first();
    for (const auto state : {Recurrence::initial_h, Recurrence::initial_c})
      if (node.input(state)) initial_[state - Recurrence::initial_h] = group.operand(node.input(state));
    for (int64_t index = 0; index < layer_.directions(); ++index) {
      const auto pack = [&](Recurrence::Input input) {
        const Tensor weights = node.input(input).constant();
        const int64_t depth = weights.dim(2);
        memory_.push_back(group.pool().allocate(PackedMatrix::size(depth, gates())));
        PackedMatrix matrix(depth, gates(), memory_.back().get());
        matrix.pack(weights.data<float>() + index * gates() * depth, 1, depth);
        return matrix;
      };
      directions_.push_back({pack(Recurrence::w), pack(Recurrence::r), group.pool().allocate(gates())});
      if (const Tensor both = node.input(Recurrence::bias).constant()) {
        const float* bias = both.data<float>() + index * 2 * gates();
        std::transform(bias, bias + gates(), bias + gates(), directions_.back().bias.get(), std::plus());
      }
    }
  }

  void operator()(const Preparation& preparation) const {
    const Sizes shape = input_.shape(preparation);
    const int64_t steps = shape[0];
    const int64_t batch = shape[1];
    preparation.need_scratch((steps * gates() + 2 * size_) * batch * sizeof(float));
    preparation.run([this, steps, batch](const Call& call) {
      for (int64_t index = 0; index < layer_.directions(); ++index) run(call, index, steps, batch);
    });
  }

 private:
  struct Direction {
    PackedMatrix input_weights, state_weights;
    Floats bias;
  };

  int64_t gates() const { return 4 * size_; }

  void run(const Call& call, int64_t index, int64_t steps, int64_t batch) const {
    const Direction& direction = directions_[index];
    const int64_t state_size = batch * size_;
    float* sums = call.scratch<float>();
    const std::array<float*, 2> states{sums + steps * batch * gates(), sums + steps * batch * gates() + state_size};
    const auto [hidden, cell] = states;
    for (size_t i = 0; i < states.size(); ++i) {
      if (initial_[i]) {
        std::copy_n(initial_[i]->data(call) + index * state_size, state_size, states[i]);
      } else {
        std::fill_n(states[i], state_size, 0.0F);
      }
    }
    Product{{input_.data(call), input_passes_.depth()}, steps * batch, input_passes_,
            direction.input_weights, sums, gates(), {.bias = direction.bias.get()}}
        .run_shared(call);
    for (int64_t count = 0; count < steps; ++count) {
      const int64_t step = layer_.runs_backwards(index) ? steps - 1 - count : count;
      float* now = sums + step * batch * gates();
      Product{{hidden, size_}, batch, state_passes_, direction.state_weights, now, gates(), {}, true}
          .run_shared(call);
      for (int64_t n = 0; n < batch; ++n)
        lstm_cell(now + n * gates(), size_, cell + n * size_, hidden + n * size_);
      std::copy_n(hidden, state_size,
                  call.output().data<float>() + (step * layer_.directions() + index) * state_size);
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

const Family lstm{claims, [](const Group& group) { return Kernel{Lstm(group)}; }};

}  // namespace graft::simd
