#include "runtime/devices.h"

#include <graft/format.h>

namespace graft {
namespace {

void check_device(const char* port, size_t index, Value value, std::string_view wanted) {
  const auto text = [](std::string_view device) { return device.empty() ? "the host" : device; };
  require(!value || value.device() == wanted, "it needs ", port, " ", index, " on ", text(wanted),
          ", but that is on ", text(value ? value.device() : ""),
          "; a pass must insert transfers last");
}

void check_operands(const Step& step) {
  const Node node(step.node);
  const std::string_view device = step.executor->device();
  for (const Value output : node.outputs()) check_device("output", output.index(), output, device);
  if (node.has_trait(GRAFT_TRAIT_READS_SHAPES) && device.empty()) return;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const ir::Value* input = step.node->inputs.values[i];
    const bool is_for_host = (input && input->is_constant()) || has_bit(step.value_inputs, i);
    check_device("input", i, node.input(i), is_for_host ? "" : device);
  }
}

// A value crosses a subgraph's edge where it lies. The kernel itself reads or writes the others.
void check_edges(Node node) {
  const auto links = format_facts(node).links;
  const auto check = [&](const char* name, Port port) {
    const auto is_here = [&](Port other) {
      return other.raw.subgraph == port.raw.subgraph && other.raw.is_output == port.raw.is_output &&
             other.raw.index == port.raw.index;
    };
    bool is_linked = false;
    for (const auto& [from, to, axes] : links) {
      const Value other = is_here(from) ? to.on(node) : is_here(to) ? from.on(node) : Value();
      if (!other || !axes.empty()) continue;
      check_device(name, port.raw.index, port.on(node), other.device());
      is_linked = true;
    }
    if (!is_linked) check_device(name, port.raw.index, port.on(node), "");
  };
  for (size_t i = 0; i < node.input_count(); ++i) check("input", Port::input(i));
  for (size_t i = 0; i < node.output_count(); ++i) check("output", Port::output(i));
  for (int32_t k = 0; k < std::ssize(node.subgraphs()); ++k) {
    const size_t arguments = node.subgraph(k).arguments().size();
    const size_t results = node.subgraph(k).results().size();
    for (size_t i = 0; i < arguments; ++i) check("argument", Port::argument(k, i));
    for (size_t i = 0; i < results; ++i) check("result", Port::result(k, i));
  }
}

}  // namespace

void check_devices(const Program& program) {
  for (const Step& step : program.steps) {
    if (!step.executor || is_transfer(*step.node)) continue;
    try {
      step.kernel.runs_subgraphs ? check_edges(Node(step.node)) : check_operands(step);
    } catch (const Error& error) {
      fail(step.node->describe(), ": ", error.what());
    }
  }
}

}  // namespace graft
