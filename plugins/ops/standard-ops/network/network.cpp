#include "network/network.h"

#include "basic/rules.h"
#include "common/axis_order.h"
#include "families.h"

namespace graft::ops {
namespace network {

void expect_dtype(const Inference& op, size_t input, const char* name, DType dtype) {
  if (!op.has_input(input) || dtype == DType::undefined) return;
  const DType actual = op.input(input).dtype();
  require(actual == dtype || actual == DType::undefined, "input \"", name, "\" is ", actual,
          "; it must be ", dtype);
}

void expect_shape(const Inference& op, size_t input, const char* name, const Shape& shape) {
  if (!op.has_input(input) || !op.input(input).has_rank()) return;
  const Shape actual = op.input(input).shape();
  require(!differ(actual, shape), "input \"", name, "\" has shape ", actual, "; it must have ",
          shape);
}

void expect_operand(const Inference& op, size_t input, const char* name, const Shape& shape) {
  expect_dtype(op, input, name, op.input(0).dtype());
  expect_shape(op, input, name, shape);
}

void expect_broadcasts_to(const Inference& op, size_t input, const char* name, const Type& target) {
  if (!op.has_input(input) || !op.input(input).has_rank() || !target.has_rank()) return;
  const Shape from = op.input(input).shape();
  const Shape to = target.shape();
  bool fits = from.size() <= to.size();
  for (size_t i = 1; fits && i <= from.size(); ++i)
    fits = from[from.size() - i].is(1) || !differ(from[from.size() - i], to[to.size() - i]);
  require(fits, "input \"", name, "\" has shape ", from, ", which does not broadcast to ", to);
}

Shape shape_or_unknown(const Type& type, size_t rank) {
  return type.has_rank() ? type.shape() : Shape::filled(rank, Dim::unknown());
}

void anchor_images(Node node, const FormatRule& rule) {
  for (const Port port : {Port::input(0), Port::output(0)}) {
    const Type type = port.on(node).type();
    const std::string format = type.has_rank() ? AxisOrder(node).image_format(type.rank()) : "";
    if (!format.empty()) rule.anchor(port, format);
  }
}

}  // namespace network

namespace {

// The same logical tensor, with its bytes laid out anew.
Op convert_layout() {
  return {.name = "ConvertLayout",
          .attributes = {{"format"}, {"from", ""}, {"to", ""}},
          .traits = GRAFT_TRAIT_PURE | GRAFT_TRAIT_MOVES,
          .infer =
              [](const Inference& op) {
                const Type x = basic::input_of(op, 0, basic::tensors);
                require(op.text("from").empty() != op.text("to").empty(),
                        "exactly one of \"from\" and \"to\" must name a layout");
                require(!x.has_rank() || x.rank() == op.text("format").size(), "format ",
                        op.text("format"), " does not fit ", x);
                op.set_output(0, x.without_contents());
              },
          .formats =
              [](Node node, const FormatRule& rule) {
                const std::string format(node.text("format"));
                rule.anchor(Port::input(0), format);
                rule.anchor(Port::output(0), format);
              }};
}

// The same bytes, in the memory that the output's label names. The host runs it.
Op transfer() {
  return {.name = "Transfer", .traits = GRAFT_TRAIT_MOVES, .infer = [](const Inference& op) {
            const Type x = op.input(0);
            require(!is_indirect(x.dtype()), x.dtype(), " cannot leave the host's memory");
            op.set_output(0, x.without_contents());
          }};
}

}  // namespace

void add_network_ops(std::vector<Op>& ops) {
  add_window_ops(ops);
  add_matrix_ops(ops);
  add_normalization_ops(ops);
  add_resize_ops(ops);
  add_recurrent_ops(ops);
  add_selection_ops(ops);
  add_quantization_ops(ops);
  add_quantized_function_ops(ops);
  ops.push_back(convert_layout());
  ops.push_back(transfer());
}

}  // namespace graft::ops
