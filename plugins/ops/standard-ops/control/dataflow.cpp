// Control flow without subgraphs: dead values, and the frames that structure-loops makes into
// While.
#include "control.h"

namespace graft::ops {
namespace {

// The outputs have no contents, since folding them would lose their deadness. Until a run, even a
// side that is never taken keeps its shape, which the layouts and kernels there rely on.
void infer_switch(const Inference& op) {
  const Type data = op.input(0);
  const Type predicate = op.input(1);
  require_single(predicate, DType::boolean, "the predicate");
  for (const size_t side : {0, 1}) op.set_output(side, data.without_contents());
  if (const auto truth = predicate.integers(); truth && op.at_run_time())
    op.set_output(truth->at(0) != 0 ? 0 : 1, Type::dead(data.dtype()));
}

void data_formats(Node node, const FormatRule& rule) {
  for (size_t i = 0; i < node.output_count(); ++i) rule.share(Port::input(0), Port::output(i));
}

// An omitted input is never live, and of several live ones a run takes the first. `slots` numbers
// the inputs for output 1.
void infer_merge(const Inference& op) {
  const Ints slots = op.ints("slots");
  require(slots.empty() || slots.size() == op.input_count(), "it has ", op.input_count(),
          " inputs and ", slots.size(), " slots");
  std::optional<Type> merged;
  DType dtype = DType::undefined;
  for (size_t i = 0; i < op.input_count() && !(merged && op.at_run_time()); ++i) {
    if (!op.has_input(i)) continue;
    const Type input = op.input(i);
    dtype = input.dtype();
    if (!input.is_dead()) merged = merged ? either(*merged, input) : input.without_contents();
  }
  op.set_output(0, merged.value_or(Type::dead(dtype)));
  op.set_output(1, merged ? Type(DType::i32, {}) : Type::dead(DType::i32));
}

void merge_formats(Node node, const FormatRule& rule) {
  for (size_t i = 0; i < node.input_count(); ++i) rule.share(Port::input(i), Port::output(0));
}

// A variable's size may change with each iteration.
void infer_enter(const Inference& op) {
  const Type input = op.input(0);
  const bool keeps_type = op.flag("is_constant") || !input.has_rank();
  op.set_output(0,
                keeps_type ? input : input.with_shape(Shape::filled(input.rank(), Dim::unknown())));
}

void infer_forward(const Inference& op) { op.set_output(0, op.input(0).without_contents()); }
void infer_token(const Inference& op) { op.set_output(0, Type(DType::boolean, {})); }

}  // namespace

void add_dataflow_ops(std::vector<Op>& ops) {
  ops.push_back({.name = "Switch",
                 .inputs = {2},
                 .outputs = {2},
                 .traits = GRAFT_TRAIT_MAKES_DEAD,
                 .value_inputs = {1},
                 .infer = infer_switch,
                 .formats = data_formats});
  ops.push_back({.name = "Merge",
                 .inputs = {0, Arity::any},
                 .outputs = {1, 2},
                 .attributes = {Attribute("slots")},
                 .traits = GRAFT_TRAIT_ACCEPTS_DEAD | GRAFT_TRAIT_MAKES_DEAD,
                 .infer = infer_merge,
                 .formats = merge_formats});
  // For back ends that need a value in memory of its own, as some do before a Merge.
  ops.push_back({.name = "Copy",
                 .attributes = {{"for_merge", 0}},
                 .traits = 0,
                 .infer = infer_forward,
                 .formats = data_formats});
  ops.push_back({.name = "NoOp", .inputs = {0}, .traits = 0, .infer = infer_token});
  ops.push_back({.name = "ControlTrigger",
                 .inputs = {0},
                 .traits = GRAFT_TRAIT_ACCEPTS_DEAD,
                 .infer = infer_token});

  ops.push_back({.name = "Enter",
                 .attributes = {{"frame_name", ""}, {"is_constant", 0}},
                 .traits = 0,
                 .infer = infer_enter});
  ops.push_back({.name = "LoopCond", .traits = 0, .infer = infer_forward});
  ops.push_back({.name = "NextIteration", .traits = GRAFT_TRAIT_BACK_EDGE, .infer = infer_forward});
  ops.push_back({.name = "Exit", .traits = 0, .infer = infer_forward});
}

}  // namespace graft::ops
