// RNN, GRU and LSTM.
#include "common/recurrent.h"

#include "network/network.h"

namespace graft::ops {
namespace {

using namespace network;

void infer_recurrent(const Inference& op, const Recurrence& layer) {
  const Shape x = shape_or_unknown(op.input(Recurrence::x), 3);
  require(x.size() == 3, "input \"X\" has shape ", x, "; it must have rank 3");
  const Dim steps = x[layer.batch_first ? 1 : 0];
  const Dim batch = x[layer.batch_first ? 0 : 1];
  const Dim directions = layer.directions();
  const Dim hidden =
      op.has("hidden_size") ? Dim(op.integer("hidden_size")) : op.input(Recurrence::r).dim(-1);
  require(!hidden.is_static() || hidden.value() > 0, "the hidden size must be at least 1");
  const Dim gates = hidden * layer.gates;
  const Shape state =
      layer.batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};

  expect_operand(op, Recurrence::w, "W", {directions, gates, x[2]});
  expect_operand(op, Recurrence::r, "R", {directions, gates, hidden});
  expect_operand(op, Recurrence::bias, "B", {directions, gates * 2});
  expect_dtype(op, Recurrence::sequence_lens, "sequence_lens", DType::i32);
  expect_shape(op, Recurrence::sequence_lens, "sequence_lens", {batch});
  expect_operand(op, Recurrence::initial_h, "initial_h", state);
  expect_operand(op, Recurrence::initial_c, "initial_c", state);
  expect_operand(op, Recurrence::peepholes, "P", {directions, hidden * 3});

  const DType dtype = op.input(Recurrence::x).dtype();
  Shape y = state;
  y.insert(layer.batch_first ? 1 : 0, steps);
  op.set_output(0, Type(dtype, y));
  op.set_output(1, Type(dtype, state));
  op.set_output(2, Type(dtype, state));
}

Op recurrent(const char* name, size_t inputs, size_t outputs, Attributes attributes) {
  for (const char* optional :
       {"activation_alpha", "activation_beta", "activations", "clip", "hidden_size"})
    attributes.set(optional);
  attributes.set({"direction", "forward"}).set({"layout", 0});
  return {.name = name,
          .inputs = {3, inputs},
          .outputs = {1, outputs},
          .attributes = attributes,
          .infer = [name](const Inference& op) { infer_recurrent(op, Recurrence(name, op)); }};
}

}  // namespace

void add_recurrent_ops(std::vector<Op>& ops) {
  ops.push_back(recurrent("RNN", 6, 2, {}));
  ops.push_back(recurrent("GRU", 6, 2, {{"linear_before_reset", 0}}));
  ops.push_back(recurrent("LSTM", 8, 3, {{"input_forget", 0}}));
}

}  // namespace graft::ops
