// Fourier transforms. A signal's last axis has one entry if it is real, and two if it is complex.
#include "special/special.h"

namespace graft::ops {
namespace {

using namespace basic;

Dim scalar_integer(const Inference& op, size_t index) {
  const auto elements = scalar_input(op, index, indices).elements();
  return elements ? elements->at(0) : Dim::unknown();
}

Dim positive(Dim size, const char* name) {
  require(size.range().second > 0, name, " is ", size, "; it must be at least 1");
  return size;
}

// The spectrum of a real signal mirrors itself, so its first half says all.
Dim one_side_of(Dim length) { return floor_div(length, 2) + 1; }

void require_real_or_complex(const Type& signal) {
  const Dim parts = signal.dim(-1);
  require(!differ(parts, 1) || !differ(parts, 2), "the signal is ", signal,
          "; its last axis must have size 1 or 2");
}

void infer_dft(const Inference& op) {
  const Type x = input_of(op, 0, floats);
  const Dim stated_axis = op.has_input(2) ? scalar_integer(op, 2) : -2;
  if (!x.has_rank() || !stated_axis.is_static()) return op.set_output(0, with_unknown_dims(x));
  require_real_or_complex(x);
  const size_t axis = normalize_axis(stated_axis.value(), x.rank());
  require(axis + 1 < x.rank(), "the last axis holds the parts of a number, not a signal");

  Shape shape = x.shape();
  const bool gives_reals = op.flag("onesided") && op.flag("inverse");
  const Dim natural = gives_reals ? (shape[axis] - 1) * 2 : shape[axis];
  const Dim length = positive(op.has_input(1) ? scalar_integer(op, 1) : natural, "the length");
  shape[axis] = op.flag("onesided") && !gives_reals ? one_side_of(length) : length;
  shape.back() = gives_reals ? 1 : 2;
  op.set_output(0, x.with_shape(shape));
}

// PyTorch leaves out the last axis of a real signal.
void infer_stft(const Inference& op) {
  const Type x = input_of(op, 0, floats);
  if (!x.has_rank(2)) {
    network::expect_shape(op, 0, "signal", unknown_shape(3));
    require_real_or_complex(x);
  }
  const Dim step = positive(scalar_integer(op, 1), "frame_step");
  const Dim natural = op.has_input(2) ? op.input(2).count() : x.dim(1);
  const Dim length = positive(op.has_input(3) ? scalar_integer(op, 3) : natural, "frame_length");
  network::expect_operand(op, 2, "window", {length});

  const Dim slack = x.dim(1) - length;
  require(slack.range().second >= 0, "a frame of ", length, " does not fit in a signal of ",
          x.dim(1));
  const Dim frames = step.is_static() ? floor_div(slack, step) + 1 : Dim::unknown();
  const Dim bins = op.flag("onesided") ? one_side_of(length) : length;
  op.set_output(0, x.with_shape({x.dim(0), frames, bins, 2}));
}

void infer_mel_weight_matrix(const Inference& op) {
  const DType dtype = dtype_from_number(op.integer("output_datatype"));
  require(numbers.contains(dtype), "the weights cannot be ", dtype);
  const Dim bands = positive(scalar_integer(op, 0), "num_mel_bins");
  const Dim length = positive(scalar_integer(op, 1), "dft_length");
  scalar_input(op, 2, indices);
  scalar_input(op, 3, floats);
  scalar_input(op, 4, floats);
  op.set_output(0, {dtype, {one_side_of(length), bands}});
}

}  // namespace

void add_signal_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "DFT",
                 .inputs = {1, 3},
                 .attributes = {{"inverse", 0}, {"onesided", 0}},
                 .traits = pure_and_grows,
                 .value_inputs = {1, 2},
                 .infer = infer_dft});
  ops.push_back({.name = "STFT",
                 .inputs = {2, 4},
                 .attributes = {{"onesided", 1}},
                 .traits = pure_and_grows,
                 .value_inputs = {1, 3},
                 .infer = infer_stft});
  ops.push_back({.name = "MelWeightMatrix",
                 .inputs = {5},
                 .attributes = {{"output_datatype", 1}},
                 .traits = pure_and_grows,
                 .value_inputs = {0, 1},
                 .infer = infer_mel_weight_matrix});
}

}  // namespace graft::ops
