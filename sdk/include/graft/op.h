// Op definitions: attributes, traits, a shape rule and a format rule.
#pragma once

#include <graft/format.h>
#include <graft/plugin.h>

#include <limits>

namespace graft {

// One application of a shape rule. At compile time the types may be partly unknown; at run time
// all shapes are static, and the op's value inputs are constants. A rule is pure, sets every
// output, and fails on any operands that its kernels could not safely run.
class Inference : public AttributeReader<Inference> {
 public:
  explicit Inference(const GraftInference* raw) : raw_(raw) {}

  bool at_run_time() const { return raw_->at_run_time; }
  size_t input_count() const { return raw_->input_count; }
  size_t output_count() const { return raw_->output_count; }
  bool has_input(size_t index) const { return index < input_count() && raw_->inputs[index]; }
  Type input(size_t index) const {
    require(has_input(index), "input ", index, " is missing");
    return Type(*raw_->inputs[index]);
  }

  // Does nothing for an optional output that the node lacks.
  void set_output(size_t index, const Type& type) const {
    if (index < output_count()) raw_->outputs[index] = type.raw();
  }

  // For a bounded op: a size that only its kernel finds. A run reserves room for the bound.
  Dim at_most(Dim bound) const { return raw_->at_run_time ? bound : Dim::unknown(); }

  Graph subgraph(size_t index) const { return Node(raw_->node).subgraph(index); }

  // The results of a subgraph, given its arguments.
  std::vector<Type> infer_subgraph(size_t index, const std::vector<Type>& arguments) const {
    std::vector<GraftType> raw_arguments;
    raw_arguments.reserve(arguments.size());
    for (const Type& argument : arguments) raw_arguments.push_back(argument.raw());
    std::vector<GraftType> results(subgraph(index).results().size());
    detail::check(detail::host->infer_subgraph(raw_, index, raw_arguments.data(),
                                               raw_arguments.size(), results.data()));
    return {results.begin(), results.end()};
  }

  const GraftAttribute* find(const char* name) const { return Node(raw_->node).find(name); }

 private:
  const GraftInference* raw_;
};

struct Arity {
  static constexpr size_t any = std::numeric_limits<size_t>::max();
  size_t min = 1;  // Inputs before this many may not be omitted.
  size_t max = min;
};

struct Op {
  std::string name;  // Outside ONNX's default domain, "domain.Name".
  Arity inputs;
  Arity outputs;
  Attributes attributes;  // All that it accepts: {"axis", -1} has a default, {"perm"} has none.
  uint32_t traits = GRAFT_TRAIT_PURE;
  std::vector<size_t> value_inputs;  // Those whose contents the shape rule needs at run time.
  size_t subgraphs = 0;              // Arity::any for one or more.
  std::function<void(const Inference&)> infer;
  std::function<void(Node, const FormatRule&)> formats;  // With none, formats stop here.
};

struct OpLibrary {
  std::string name;
  std::string summary;
  std::vector<Op> ops;
};

template <>
struct detail::Binding<OpLibrary> {
  explicit Binding(OpLibrary library) : definition(std::move(library)) {
    ops.reserve(definition.ops.size());
    for (Op& op : definition.ops) pointers.push_back(&ops.emplace_back(bind(op)));
    table.ops = pointers.data();
    table.op_count = pointers.size();
  }

  static GraftOp bind(Op& op) {
    return {sizeof(GraftOp),
            op.name.c_str(),
            &op,
            op.attributes.raw(),
            op.inputs.min,
            op.inputs.max,
            op.outputs.min,
            op.outputs.max,
            op.subgraphs,
            op.traits,
            mask_of(op.value_inputs),
            infer,
            op.formats ? formats : nullptr};
  }
  static GraftStatus infer(void* self, const GraftInference* inference) {
    return guard([&] { static_cast<Op*>(self)->infer(Inference(inference)); });
  }
  static GraftStatus formats(void* self, GraftNode* node, const GraftFormatSink* sink) {
    return guard([&] { static_cast<Op*>(self)->formats(Node(node), FormatRule(sink)); });
  }

  OpLibrary definition;
  std::vector<GraftOp> ops;
  std::vector<const GraftOp*> pointers;
  GraftOps table{part_head(this, GRAFT_PART_OPS), nullptr, 0};
};

}  // namespace graft
