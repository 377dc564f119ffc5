// Loop, Scan and While.
#include "common/loop_ports.h"
#include "common/truth.h"
#include "control.h"

namespace graft::ops {
namespace {

// Unlike `same`, this holds two unknown dimensions equal.
bool says_the_same(const Type& a, const Type& b) {
  const GraftShape& x = a.raw().shape;
  const GraftShape& y = b.raw().shape;
  return a.dtype() == b.dtype() && x.rank == y.rank &&
         std::equal(x.dims, x.dims + std::max(x.rank, 0), y.dims);
}

// With no trips a symbolic dimension becomes 0, so only the static ones are promised.
Type stacked_type(const Type& item, Dim trips) {
  if (!item.has_rank()) return Type(item.dtype());
  Shape shape{trips};
  for (const Dim dim : item.shape()) shape.push_back(dim.is_static() ? dim : Dim::unknown());
  return item.with_shape(shape);
}

// Widens the carried arguments until they hold for every iteration, then sets the outputs.
// Each round forgets a dimension or a rank, so it ends. Gives the body's results, and leaves
// `arguments` as the body sees them.
std::vector<Type> infer_iterations(const Inference& op, const LoopPorts& ports,
                                   std::vector<Type>& arguments, Dim trips) {
  const auto carried = std::span(arguments).subspan(ports.header, ports.carried);
  for (Type& type : carried) type = type.without_contents();

  std::vector<Type> results;
  for (bool settled = false; !settled;) {
    results = infer_call(op, ports.body, arguments, ports.first_result + op.output_count());
    settled = true;
    for (size_t i = 0; i < carried.size(); ++i) {
      const Type wider = either(carried[i], results[ports.first_result + i]);
      settled = settled && says_the_same(wider, carried[i]);
      carried[i] = wider;
    }
  }

  for (size_t i = 0; i < op.output_count(); ++i) {
    op.set_output(
        i, i < carried.size() ? carried[i] : stacked_type(results[ports.first_result + i], trips));
  }
  return results;
}

void infer_loop(const Inference& op) {
  const auto ports = LoopPorts::of_loop(op);
  if (op.has_input(0)) require_single(op.input(0), DType::i64, "the trip count");
  if (op.has_input(1)) require_single(op.input(1), DType::boolean, "the condition");
  auto arguments = operand_types(op, ports.header);
  arguments.insert(arguments.begin(), {Type(DType::i64, {}), Type(DType::boolean, {})});
  const auto results = infer_iterations(op, ports, arguments, Dim::unknown());
  require_single(results[0], DType::boolean, "the body's condition");
}

void infer_while(const Inference& op) {
  const auto ports = LoopPorts::of_while(op);
  require(op.output_count() == ports.carried, "it carries ", ports.carried, " values and has ",
          op.output_count(), " outputs");
  auto arguments = operand_types(op, 0);
  infer_iterations(op, ports, arguments, Dim::unknown());
  require_truth_value(infer_call(op, 0, arguments, 1)[0].dtype());
}

void require_directions(const Inference& op, const char* attribute, size_t count) {
  const Ints directions = op.ints(attribute);
  require(directions.empty() || directions.size() == count, attribute, " has ", directions.size(),
          " entries and needs ", count);
  for (const int64_t direction : directions)
    require(direction == 0 || direction == 1, attribute, " may hold only 0 and 1");
}

void infer_scan(const Inference& op) {
  const auto ports = LoopPorts::of_scan(op);
  require(ports.sliced > 0, "there is nothing to scan");
  require_directions(op, "scan_input_directions", ports.sliced);
  require_directions(op, "scan_output_directions", op.output_count() - ports.carried);

  auto arguments = operand_types(op, 0);
  Dim length = Dim::unknown();
  for (Type& sliced : std::span(arguments).subspan(ports.first_sliced(), ports.sliced)) {
    require(!sliced.has_rank(0), "a scalar cannot be scanned");
    const auto agreed = unify(length, sliced.dim(0));
    require(agreed.has_value(), "the scanned inputs have lengths ", length, " and ", sliced.dim(0));
    length = *agreed;
    if (sliced.has_rank()) sliced = sliced.with_shape(sliced.shape().slice(1));
  }
  infer_iterations(op, ports, arguments, length);
}

// Sliced and stacked ports differ in rank across the edge, so they are tied to nothing.
void share_with_body(Node node, const LoopPorts& ports, const FormatRule& rule) {
  for (size_t i = 0; i < ports.carried; ++i) {
    const Port argument = Port::argument(ports.body, ports.header + i);
    const Port result = Port::result(ports.body, ports.first_result + i);
    rule.share(Port::input(ports.header + i), argument);
    rule.share(argument, result);
    rule.share(Port::output(i), result);
  }
  for (size_t i = ports.first_invariant(); i < node.input_count(); ++i)
    rule.share(Port::input(i), Port::argument(ports.body, i));
}

void while_formats(Node node, const FormatRule& rule) {
  share_with_body(node, LoopPorts::of_while(node), rule);
  for (size_t i = 0; i < node.input_count(); ++i) rule.share(Port::input(i), Port::argument(0, i));
}

}  // namespace

void add_loop_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "Loop",
                 .inputs = {0, Arity::any},
                 .outputs = {1, Arity::any},
                 .attributes = {{"num_carried", 0}},
                 .traits = GRAFT_TRAIT_COMPUTED,
                 .subgraphs = 1,
                 .infer = infer_loop,
                 .formats = [](Node node, const FormatRule& rule) {
                   share_with_body(node, LoopPorts::of_loop(node), rule);
                 }});
  ops.push_back({.name = "While",
                 .inputs = {1, Arity::any},
                 .outputs = {1, Arity::any},
                 .attributes = {{"num_carried", 0}},
                 .traits = GRAFT_TRAIT_COMPUTED,
                 .subgraphs = 2,
                 .infer = infer_while,
                 .formats = while_formats});
  ops.push_back({.name = "Scan",
                 .inputs = {1, Arity::any},
                 .outputs = {1, Arity::any},
                 .attributes = {{"num_states", 0},
                                {"num_scan_inputs", 1},
                                {"scan_input_directions"},
                                {"scan_output_directions"}},
                 .traits = GRAFT_TRAIT_COMPUTED,
                 .subgraphs = 1,
                 .infer = infer_scan,
                 .formats = [](Node node, const FormatRule& rule) {
                   share_with_body(node, LoopPorts::of_scan(node), rule);
                 }});
}

}  // namespace graft::ops
