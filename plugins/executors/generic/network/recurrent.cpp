// RNN, GRU and LSTM, one direction of one sequence at a time.
#include "common/recurrent.h"

#include "network/matrix.h"
#include "network/network.h"
#include "network/widened.h"

namespace graft::generic::network {
namespace {

// One direction's weights, and the state that they advance.
template <class T>
class Cell {
 public:
  Cell(const Recurrence& layer, const Operands& call, int64_t direction)
      : layer_(layer),
        activations_(layer.activations_of(direction)),
        inputs_(call.input(Recurrence::w).dim(2)),
        hidden_(call.input(Recurrence::r).dim(2)),
        w_(part(call.input(Recurrence::w), direction)),
        r_(part(call.input(Recurrence::r), direction)),
        bias_(part(call.input(Recurrence::bias), direction)),
        peepholes_(part(call.input(Recurrence::peepholes), direction)),
        from_x_(layer.gates * hidden_),
        from_h_(layer.gates * hidden_) {}

  // Updates `h` and, in an LSTM, `c`.
  void step(const T* x, T* h, T* c) {
    for (int64_t gate = 0; gate < layer_.gates; ++gate) {
      project(gate, w_, x, inputs_, bias_, from_x_);
      project_state(gate, h);
    }
    switch (layer_.cell) {
      case Recurrence::Cell::rnn: return step_rnn(h);
      case Recurrence::Cell::gru: return step_gru(h);
      default: return step_lstm(h, c);
    }
  }

 private:
  static const T* part(Tensor tensor, int64_t direction) {
    return tensor ? tensor.data<T>() + direction * (tensor.count() / tensor.dim(0)) : nullptr;
  }

  // sums[gate] = weights[gate] * vector + bias[gate]
  void project(int64_t gate, const T* weights, const T* vector, int64_t length, const T* bias,
               std::vector<T>& sums) const {
    const int64_t first = gate * hidden_;
    for (int64_t i = first; i < first + hidden_; ++i) sums[i] = bias ? bias[i] : 0;
    multiply_add(Matrix<T>::dense(weights + first * length, hidden_, length),
                 Matrix<T>::dense(vector, length, 1), &sums[first], 1);
  }
  void project_state(int64_t gate, const T* h) {
    project(gate, r_, h, hidden_, bias_ ? bias_ + layer_.gates * hidden_ : nullptr, from_h_);
  }

  double sum(int64_t gate, int64_t unit) const {
    return from_x_[gate * hidden_ + unit] + from_h_[gate * hidden_ + unit];
  }
  double activate(size_t function, double x) const {
    return activations_[function](layer_.clip ? std::clamp<double>(x, -*layer_.clip, *layer_.clip)
                                              : x);
  }

  void step_rnn(T* h) const {
    for (int64_t i = 0; i < hidden_; ++i) h[i] = static_cast<T>(activate(0, sum(0, i)));
  }

  void step_gru(T* h) {
    enum Gate : uint8_t { update, reset, candidate };
    const auto apply_reset = [&](T* values) {
      for (int64_t i = 0; i < hidden_; ++i) values[i] *= static_cast<T>(activate(0, sum(reset, i)));
    };
    if (layer_.linear_before_reset) {
      apply_reset(&from_h_[candidate * hidden_]);
    } else {
      std::vector<T> kept(h, h + hidden_);
      apply_reset(kept.data());
      project_state(candidate, kept.data());
    }
    for (int64_t i = 0; i < hidden_; ++i) {
      const double z = activate(0, sum(update, i));
      h[i] = static_cast<T>((1 - z) * activate(1, sum(candidate, i)) + z * h[i]);
    }
  }

  void step_lstm(T* h, T* c) const {
    enum Gate : uint8_t { input, output, forget, candidate };
    for (int64_t i = 0; i < hidden_; ++i) {
      const auto open = [&](Gate gate) {
        return activate(0, sum(gate, i) + (peepholes_ ? peepholes_[gate * hidden_ + i] * c[i] : 0));
      };
      const double admitted = open(input);
      const double kept = layer_.input_forget ? 1 - admitted : open(forget);
      c[i] = static_cast<T>(kept * c[i] + admitted * activate(1, sum(candidate, i)));
      h[i] = static_cast<T>(open(output) * activations_[2](c[i]));
    }
  }

  const Recurrence& layer_;
  std::span<const GateActivation> activations_;
  int64_t inputs_;
  int64_t hidden_;
  const T* w_;
  const T* r_;
  const T* bias_;  // Null if omitted, like the next.
  const T* peepholes_;
  std::vector<T> from_x_;
  std::vector<T> from_h_;
};

// The vector along the last axis at `index`, which is [steps, directions, batch] without the axes
// that the tensor lacks. With the batch first, the last of those indices moves to the front.
template <class T>
T* vector_at(Tensor tensor, Sizes index, bool batch_first) {
  if (batch_first) std::rotate(index.begin(), index.end() - 1, index.end());
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis)
    offset = (offset + index[axis]) * tensor.dims()[axis + 1];
  return tensor.data<T>() + offset;
}

template <class T>
void run_sequence(const Recurrence& layer, const Operands& call, int64_t direction, int64_t item) {
  const Tensor x = call.input(Recurrence::x);
  const Tensor lengths = call.input(Recurrence::sequence_lens);
  const int64_t steps = x.dim(layer.batch_first ? 1 : 0);
  const int64_t length = lengths ? checked_length(lengths, item, steps) : steps;

  const int64_t hidden = call.input(Recurrence::r).dim(2);
  const auto load = [&](Tensor initial) {
    if (!initial || length == 0) return std::vector<T>(hidden);
    const T* first = vector_at<T>(initial, {direction, item}, layer.batch_first);
    return std::vector<T>(first, first + hidden);
  };
  const auto store = [&](const std::vector<T>& state, Tensor output, const Sizes& index) {
    if (output) std::copy_n(state.begin(), hidden, vector_at<T>(output, index, layer.batch_first));
  };

  Cell<T> cell(layer, call, direction);
  std::vector<T> h = load(call.input(Recurrence::initial_h));
  std::vector<T> c = load(call.input(Recurrence::initial_c));
  for (int64_t i = 0; i < length; ++i) {
    const int64_t step = layer.runs_backwards(direction) ? length - 1 - i : i;
    cell.step(vector_at<T>(x, {step, item}, layer.batch_first), h.data(), c.data());
    store(h, call.output(0), {step, direction, item});
  }
  store(h, call.output(1), {direction, item});
  store(c, call.output(2), {direction, item});
}

Kernel compile_recurrent(Node node) {
  return float_kernel([layer = Recurrence(node.op(), node)]<class T>(T, const Operands& call) {
    std::fill_n(call.output().data<T>(), call.output().count(), 0);  // For steps past a length.
    const int64_t batch = call.input(Recurrence::x).dim(layer.batch_first ? 0 : 1);
    for (int64_t direction = 0; direction < layer.directions(); ++direction)
      for (int64_t item = 0; item < batch; ++item) run_sequence<T>(layer, call, direction, item);
  });
}

}  // namespace

void add_recurrent(KernelTable& table) {
  for (const char* op : {"RNN", "GRU", "LSTM"}) table[op] = {compile_recurrent, takes_floats};
}

}  // namespace graft::generic::network
