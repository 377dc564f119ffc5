// The host's side of the ABI: each entry turns C arguments into a call, and an exception into a
// status.
#include "loader/host_table.h"

#include <cstring>

#include "compiler/pass_run.h"
#include "ir/dims.h"
#include "ir/edit.h"
#include "ir/inference.h"
#include "ir/text.h"
#include "messages/log.h"
#include "runtime/frame.h"

namespace graft {
namespace {

using detail::guard;

thread_local std::string last_error;

// A plugin built with an older SDK gets the part of the table that it knows. Any other has it built
// in place, which takes a third of the time of a copy.
template <class Info, class... Fields>
void answer(Info* asked, Fields... fields) {
  if (asked->size >= sizeof(Info)) [[likely]] {
    new (asked) Info{sizeof(Info), fields...};
  } else {
    const Info whole{sizeof(Info), fields...};
    std::memcpy(asked, &whole, asked->size);
  }
}

const StepCall& step_call(const GraftCall* call) { return *static_cast<const StepCall*>(call); }

constexpr void add_basics(GraftHost& host) {
  host.set_error = [](const char* message) { last_error = std::string(message); };
  host.last_error = [] { return last_error.c_str(); };
  host.log = write_log;
  host.add_part = [](auto* registry, auto* part) {
    return guard([&] { add_part(registry, part); });
  };
  host.dim_symbol = ir::dim_symbol;
  host.dim_apply = ir::dim_apply;
  host.dim_range = ir::dim_range;
  host.dim_text = ir::dim_text;
}

constexpr void add_reading(GraftHost& host) {
  host.graph_info = [](GraftGraph* graph, GraftGraphInfo* info) {
    answer(info, graph->parent, graph->arguments.data(), graph->arguments.size(),
           graph->results.values.data(), graph->results.values.size());
  };
  host.node_info = [](GraftNode* node, GraftNodeInfo* info) {
    answer(info, node->op.c_str(), node->name.c_str(), node->inputs.values.data(),
           node->inputs.values.size(), node->outputs.size(), node->attributes.raw(),
           node->subgraphs.data(), node->subgraphs.size(), node->control_inputs.data(),
           node->control_inputs.size(), node->executor.c_str(), node->graph, node->outputs.data(),
           node->definition ? node->definition->traits : 0, node->fault.c_str(), node->is_erased,
           node->definition ? node->definition->value_inputs : 0);
  };
  host.value_info = [](GraftValue* value, GraftValueInfo* info) {
    const GraftPlacement placement{value->format.c_str(), value->layout.c_str()};
    answer(info, value->name.c_str(), value->graph, value->producer, value->index,
           value->is_argument, &value->type.raw(), placement, value->device.c_str(),
           value->uses.data(), value->uses.size(), value->fallback);
  };
  host.sorted_nodes = [](GraftGraph* graph, GraftNode* const** nodes, size_t* count) {
    return guard([&] {
      *nodes = graph->sorted().data();
      *count = graph->sorted().size();
    });
  };
  host.find_attribute = [](GraftNode* node, const char* name) {
    return node->find_attribute(name);
  };
  host.expected_shape = [](GraftNode* node, size_t input) -> const GraftShape* {
    const auto found = node->expected_shapes.find(input);
    return found == node->expected_shapes.end() ? nullptr : &found->second.shape;
  };
  host.format_rule = [](GraftNode* node, const GraftFormatSink* sink) {
    const GraftOp* op = node->definition;
    return node->fault.empty() && op->formats ? op->formats(op->self, node, sink) : GRAFT_OK;
  };
  host.output_info = [](GraftGraph* graph, size_t result, GraftOutputInfo* info) {
    answer(info, graph->result_names[result].c_str(), &graph->declared_results[result].raw());
  };
  host.metadata = [](GraftGraph* graph, size_t index, const char** key, GraftString* value) {
    const auto& entries = graph->model->metadata;
    if (index >= entries.size()) return false;
    const auto& [name, text] = *std::next(entries.begin(), static_cast<ptrdiff_t>(index));
    *key = name.c_str();
    *value = {text.data(), text.size()};
    return true;
  };
  host.aligned_data = aligned_data;
  host.find_layout = [](GraftNode* node, const char* name) {
    return node->graph->model->find_layout(name);
  };
}

constexpr void add_editing(GraftHost& host) {
  host.add_graph = [](GraftGraph* any, GraftGraph** graph) {
    return guard([&] { *graph = ir::add_graph(*any->model); });
  };
  host.add_argument = [](GraftGraph* graph, const GraftType* type, GraftValue** value) {
    return guard([&] { *value = ir::add_argument(*graph, Type(*type)); });
  };
  host.set_fallback = [](GraftValue* input, GraftValue* constant) {
    return guard([&] { ir::set_fallback(input, constant); });
  };
  host.map_file = [](GraftGraph* graph, const char* path, GraftString* bytes) {
    return guard([&] {
      const std::string_view mapped = graph->model->map_file(path);
      *bytes = {mapped.data(), mapped.size()};
    });
  };
  host.add_constant = [](GraftGraph* graph, const GraftTensor* tensor, GraftValue** value) {
    return guard([&] {
      ir::Model& model = *graph->model;
      if (!model.is_in_pass) model.allowance.spend_on(*tensor);
      *value = ir::add_constant(*graph, model.files.borrow_or_copy(*tensor));
    });
  };
  host.add_node = [](GraftGraph* graph, const GraftNodeInfo* info, GraftNode* origin,
                     GraftNode** node) {
    return guard([&] { *node = ir::add_node(*graph, *info, origin); });
  };
  host.add_result = [](GraftGraph* graph, GraftValue* value, const char* name,
                       const GraftType* declared) {
    return guard([&] {
      ir::add_result(*graph, value, name ? name : "", declared ? Type(*declared) : Type());
    });
  };
  host.set_use = [](GraftGraph* graph, GraftUse use, GraftValue* value) {
    return guard([&] { ir::set_use(*graph, use, value); });
  };
  host.replace_uses = [](GraftValue* value, GraftValue* replacement) {
    return guard([&] { ir::replace_uses(value, replacement); });
  };
  host.set_label = [](GraftValue* value, GraftLabel label, const char* text) {
    return guard([&] {
      require(value != nullptr, "a value to label is missing");
      ir::set_label(*value, label, text);
    });
  };
  host.set_control_inputs = [](GraftNode* node, GraftNode* const* nodes, size_t count) {
    return guard([&] { ir::set_control_inputs(*node, {nodes, nodes + count}); });
  };
  host.set_expected_shape = [](GraftNode* node, size_t input, const GraftShape* shape) {
    return guard([&] { ir::set_expected_shape(*node, input, shape); });
  };
  host.erase_node = [](GraftNode* node) { return guard([&] { ir::erase_node(*node); }); };
  host.set_metadata = [](GraftGraph* graph, const char* key, GraftString value) {
    return guard([&] { graph->model->metadata[key].assign(value.data, value.size); });
  };
  host.parse_text = [](GraftGraph* graph, GraftString text) {
    return guard([&] { ir::parse_text(*graph, {text.data, text.size}); });
  };
  host.infer_subgraph = [](const GraftInference* inference, size_t index,
                           const GraftType* arguments, size_t count, GraftType* results) {
    return guard([&] { ir::infer_subgraph(*inference, index, {arguments, count}, results); });
  };
}

constexpr void add_pass_calls(GraftHost& host) {
  host.rewrite = [](GraftPassRun* run, const GraftRule* rule, GraftNode* node, bool* committed) {
    return guard([&] { *committed = run->rewrite(*rule, node); });
  };
  host.apply_rules = [](GraftPassRun* run, const GraftRule* rules, size_t count) {
    return guard([&] { run->apply_rules({rules, count}); });
  };
  host.infer_types = [](GraftPassRun* run) { return guard([&] { run->infer_types(); }); };
  host.report = [](GraftPassRun* run, const char* note) { run->report.notes.emplace_back(note); };
  host.evaluate = [](GraftPassRun* run, GraftNode* node, const char* executor,
                     GraftValue** outputs) {
    return guard([&] {
      const auto constants = run->evaluate(*node, executor);
      std::copy(constants.begin(), constants.end(), outputs);
    });
  };
  host.executor_of = [](GraftPassRun* run, GraftNode* node, const char** name) {
    return guard([&] {
      const OpenExecutor* executor = run->executors().find(*node);
      *name = executor ? executor->name() : "";
    });
  };
  host.device_for = [](GraftPassRun* run, GraftNode* node, const char** name) {
    return guard([&] {
      const OpenExecutor* device = run->executors().device_for(*node);
      *name = device ? device->name() : "";
    });
  };
  host.executor_extends = [](GraftPassRun* run, GraftNode* const* group, size_t size,
                             GraftNode* next, bool* extends) {
    return guard([&] {
      const OpenExecutor* executor = size > 0 ? run->executors().find(*group[0]) : nullptr;
      *extends = executor && executor->extends({group, size}, *next);
    });
  };
  host.executor_layouts = [](GraftPassRun* run, GraftNode* node, GraftPlacement* inputs,
                             GraftPlacement* outputs) {
    return guard([&] {
      if (const OpenExecutor* executor = run->executors().find(*node))
        executor->choose_layouts(*node, inputs, outputs);
    });
  };
}

constexpr void add_kernel_calls(GraftHost& host) {
  host.parallel_for = [](const GraftCall* call, int64_t count, GraftTask task, void* self) {
    step_call(call).frame->run_state.threads.parallel_for(count, task, self);
  };
  host.allocate_output = [](const GraftCall* call, size_t output, const GraftShape* shape,
                            bool keep) {
    const StepCall& own = step_call(call);
    return guard([&] { own.frame->allocate_output(own.step, output, *shape, keep); });
  };
  host.copy_to_output = [](const GraftCall* call, size_t output, const GraftTensor* from) {
    const StepCall& own = step_call(call);
    return guard([&] { own.frame->copy_to_output(own.step, output, Tensor(from)); });
  };
  host.allocate_for_run = [](const GraftCall* call, size_t bytes, void** memory) {
    auto& blocks = step_call(call).frame->run_state.lasting_memory;
    return guard([&] { *memory = blocks.emplace_back(bytes).data(); });
  };
  host.run_subgraph = [](const GraftCall* call, size_t index, const GraftTensor* const* arguments,
                         const int32_t* into, const GraftTensor** results) {
    const StepCall& own = step_call(call);
    return guard([&] { own.frame->run_subgraph(own.step, index, arguments, into, results); });
  };
}

constexpr GraftHost table = [] {
  GraftHost host{sizeof(GraftHost)};
  add_basics(host);
  add_reading(host);
  add_editing(host);
  add_pass_calls(host);
  add_kernel_calls(host);
  return host;
}();

// The host uses the SDK's classes too.
[[gnu::constructor]] void connect_sdk() { detail::host = &table; }

}  // namespace

const GraftHost& host_table() { return table; }

}  // namespace graft
