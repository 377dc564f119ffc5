#include "runtime/program.h"

#include "messages/progress.h"
#include "runtime/devices.h"
#include "runtime/kernels.h"
#include "runtime/segments.h"

namespace graft {
namespace {

void check_placement(const char* port, size_t index, const ir::Value* value,
                     GraftPlacement wanted) {
  if (!value ||
      (value->layout == wanted.layout && (value->layout.empty() || value->format == wanted.format)))
    return;
  const auto text = [](const std::string& layout) { return layout.empty() ? "plain" : layout; };
  fail("its executor wants ", port, " ", index, " in the layout ", text(wanted.layout),
       ", but it is ", text(value->layout), "; a pass must assign layouts last");
}

void check_layouts(ir::Node& node, const OpenExecutor& executor) {
  std::vector<GraftPlacement> inputs(node.inputs.values.size(), {"", ""});
  std::vector<GraftPlacement> outputs(node.outputs.size(), {"", ""});
  executor.choose_layouts(node, inputs.data(), outputs.data());
  for (size_t i = 0; i < inputs.size(); ++i)
    check_placement("input", i, node.inputs.values[i], inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i)
    check_placement("output", i, node.outputs[i], outputs[i]);
}

// A file may give a constant any label, but only the elements that its shape lists.
void check_stored_count(const ir::Value& constant, const GraftLayout& layout) {
  const GraftTensor& tensor = *constant.contents.view().raw();
  int64_t count = 0;
  const bool fits = layout.stored_count(layout.part.self, constant.format.c_str(), &tensor.shape,
                                        &count) == GRAFT_OK;
  require(fits && count == tensor.count, "the constant \"", constant.name,
          "\" does not have the elements of the layout ", constant.layout);
}

class ProgramBuilder {
 public:
  ProgramBuilder(ir::Graph& graph, const Executors& executors)
      : graph_(graph), executors_(executors) {}

  Program build(const Threads& threads) {
    for (ir::Value* argument : graph_.arguments) add_slot(argument);
    program_.argument_count = graph_.arguments.size();
    const auto add_constants = [&](const GraftOperands& operands) {
      for (ir::Value* value : operands.values) {
        if (!value || !value->is_constant() || slots_.contains(value)) continue;
        add_slot(value);
        program_.slots.back().constant = value->contents;
      }
    };
    for (const ir::Node* node : graph_.sorted()) add_constants(node->inputs);
    add_constants(graph_.results);

    program_.steps.reserve(graph_.nodes.size());
    for (ir::Node* node : graph_.sorted()) add_step(*node);
    for (const ir::Value* result : graph_.results.values)
      program_.results.push_back(slots_.at(result));
    compile_kernels(program_, threads);
    if (executors_.has_device()) check_devices(program_);
    for (Step& step : program_.steps)
      if (step.kernel.runs_subgraphs)
        for (ir::Graph* subgraph : step.node->subgraphs)
          step.subprograms.push_back(compile_program(*subgraph, executors_, threads));
    for (ir::Value* argument : graph_.arguments) release_contents(*argument);
    divide_into_segments(program_);
    return std::move(program_);
  }

 private:
  size_t memory_index(const DeviceMemory* device) {
    auto& memories = program_.memories;
    const size_t index = std::ranges::find(memories, device) - memories.begin();
    if (index == memories.size()) memories.push_back(device);
    return index;
  }

  SlotId add_slot(const ir::Value* value) {
    const auto id = static_cast<SlotId>(program_.slots.size());
    Slot& slot = program_.slots.emplace_back(Slot{value});
    if (value && !value->device.empty()) {
      require(!value->is_constant(), "the constant \"", value->name, "\" cannot be on a device");
      slot.memory = memory_index(executors_.device_of(*value));
    }
    if (value && !value->layout.empty()) {
      slot.layout = graph_.model->find_layout(value->layout);
      require(slot.layout != nullptr, "no executor of the pipeline has the layout \"",
              value->layout, '"');
      if (value->is_constant()) check_stored_count(*value, *slot.layout);
    }
    return slots_[value] = id;
  }

  void add_step(ir::Node& node) {
    Step& step = program_.steps.emplace_back();
    step.node = &node;
    // A back edge has no slot yet; compiling the loop's kernels will refuse it.
    for (const ir::Value* input : node.inputs.values)
      step.inputs.push_back(input && !input->is_back_edge() ? slots_.at(input) : no_slot);
    for (const ir::Node* control : node.control_inputs)
      step.controls.push_back(tokens_.at(control));
    for (const ir::Value* output : node.outputs) step.outputs.push_back(add_slot(output));
    if (node.control_user_count > 0) step.token = tokens_[&node] = add_slot(nullptr);
    if (node.fault.empty()) select_executor(step);
    program_.uses_queues |= step.executor && step.executor->has_queue();
    if (step.executor && step.executor->has_memory()) step.memory = memory_index(step.executor);
    step.report = report_of(node, step.executor);
  }

  void select_executor(Step& step) const {
    try {
      step.executor = &executors_.select(*step.node);
      check_layouts(*step.node, *step.executor);
    } catch (const Error& error) {
      fail(step.node->describe(), ": ", error.what());
    }
  }

  ir::Graph& graph_;
  const Executors& executors_;
  Program program_;
  std::unordered_map<const ir::Value*, SlotId> slots_;
  std::unordered_map<const ir::Node*, SlotId> tokens_;
};

}  // namespace

Program compile_program(ir::Graph& graph, const Executors& executors, const Threads& threads) {
  std::optional<Progress> progress;
  if (!graph.parent) progress.emplace("compiling kernels");
  return ProgramBuilder(graph, executors).build(threads);
}

void check_runnable(const ir::Model& model) {
  model.verify_edges_agree();
  std::map<std::string, const ir::Node*> unknown;
  const ir::Node* cause = nullptr;
  for (ir::Graph* graph : model.graphs()) {
    for (const ir::Node* node : graph->sorted()) {
      if (!node->definition) unknown.try_emplace(node->op, node);
      if (!cause && !node->fault.empty() && !node->inherits_fault) cause = node;
    }
  }
  std::vector<std::string> examples;
  examples.reserve(unknown.size());
  for (const auto& [op, node] : unknown)
    examples.push_back(node->origins.empty() ? op : cat(op, " (node \"", node->origins[0], "\")"));
  require(unknown.empty(), "no plugin of the pipeline defines these ops: ", join(examples),
          "; add their library to its \"ops\", or start one with `graft new op`");

  for (const ir::Node* node : model.root->sorted()) {
    if (node->has_trait(GRAFT_TRAIT_MAKES_DEAD)) break;  // From here on, a run may avoid a fault.
    if (node->fault.empty()) continue;
    const ir::Node* named = node->inherits_fault && cause ? cause : node;
    fail(named->describe(), ": ", named->fault);
  }
  for (const auto* ends : {&model.root->arguments, &model.root->results.values})
    for (const ir::Value* value : *ends) {
      require(value->layout.empty(), "the model's input or output \"", value->name,
              "\" has the layout ", value->layout, "; it must be plain");
      require(value->device.empty(), "the model's input or output \"", value->name, "\" is on ",
              value->device, "; it must be on the host");
    }
}

NodeReport report_of(const ir::Node& node, const OpenExecutor* executor) {
  std::string name = node.name;
  if (name.empty() && !node.origins.empty()) name = node.origins.front();
  if (name.empty() && !node.outputs.empty()) name = node.outputs.front()->name;
  return {name.empty() ? node.op : name, node.op, executor ? executor->name() : "", node.origins};
}

}  // namespace graft
