#include "verify/reduce.h"

#include <ranges>

#include "files.h"
#include "ir/text.h"
#include "messages/progress.h"
#include "npy.h"
#include "verify/surgery.h"

namespace graft::cli {
namespace {

bool fits_in_files(const Sample& sample) {
  const auto is_tensor = [](const Array& array) { return !is_container(array.view().dtype()); };
  return std::ranges::all_of(sample.inputs, is_tensor) &&
         std::ranges::all_of(sample.expected, is_tensor);
}

// Adds the nodes that feed these and, if `both_ways`, those that they feed.
NodeSet grown(NodeSet nodes, size_t steps, bool both_ways) {
  std::vector<const ir::Node*> rim(nodes.begin(), nodes.end());
  const auto reach = [&](const ir::Node* node) {
    if (node && nodes.insert(node).second) rim.push_back(node);
  };
  for (; steps > 0 && !rim.empty(); --steps) {
    for (const ir::Node* node : std::exchange(rim, {})) {
      std::ranges::for_each(node->control_inputs, reach);
      for (const ir::Value* input : node->inputs.values) reach(input ? input->producer : nullptr);
      for (const ir::Value* output : node->outputs)
        for (const GraftUse use : output->uses) reach(both_ways ? use.node : nullptr);
    }
  }
  return nodes;
}

class Reducer {
 public:
  Reducer(const Testbed& testbed, ir::Snapshot model, const Verdict& verdict,
          const Judge::Settings& settings)
      : model(std::move(model)),
        sample(*verdict.sample),
        testbed_(testbed),
        kind_(verdict.kind),
        settings_{
            .seed = settings.seed, .timeout = settings.timeout, .tolerance = settings.tolerance} {}

  // Tries ever wider surroundings of the suspects, in the innermost graph first.
  void cut_around(const std::vector<std::string>& suspects) {
    const std::set<std::string> names(suspects.begin(), suspects.end());
    const auto is_named = [&](const std::string& name) { return names.contains(name); };
    std::unordered_map<const ir::Graph*, NodeSet> seeds;
    for (const ir::Node* node : ir::all_nodes(*model))
      if (std::ranges::any_of(node->origins, is_named))
        for (; node; node = node->graph->parent) seeds[node->graph].insert(node);

    const std::vector<ir::Graph*> graphs = model->graphs();
    for (ir::Graph* graph : std::views::reverse(graphs)) {
      for (size_t radius = 0, tried = 0;; radius = 2 * radius + 1) {
        const NodeSet nodes = grown(seeds[graph], radius, true);
        if (std::exchange(tried, nodes.size()) == nodes.size()) break;
        if (shrink_to(*graph, nodes)) return;
      }
    }
  }

  // Drops runs of nodes, ever shorter ones, for as long as the fault stays.
  void drop_nodes() {
    for (size_t length = model->root->sorted().size() / 2; length > 0; length /= 2) {
      for (size_t first = 0; first < model->root->sorted().size();) {
        const std::vector<ir::Node*>& all = model->root->nodes;
        NodeSet kept(all.begin(), all.end());
        for (size_t i = first; i < std::min(first + length, all.size()); ++i) kept.erase(all[i]);
        if (kept.empty() || !shrink_to(*model->root, kept)) first += length;
      }
    }
  }

  ir::Snapshot model;
  Sample sample;

 private:
  bool shrink_to(ir::Graph& graph, const NodeSet& nodes) {
    try {
      Slice part = slice(graph, nodes, outputs_of(graph, nodes));
      Judge::Settings settings = settings_;
      if (!graph.parent) settings.inputs = real_inputs(part);
      Judge judge(testbed_, *part.model, settings);
      const Verdict verdict = judge([&] {
        Compiler compiler(testbed_.pipeline());
        compiler.resume(*part.model);
        compiler.run_passes();
        return testbed_.as_it_is(compiler.model());
      });
      if (verdict.kind != kind_ || !fits_in_files(*verdict.sample)) return false;
      sample = *verdict.sample;
      model = std::move(part.model);
      return true;
    } catch (const Error&) {
      return false;  // A cut can leave something that is no model, such as half of a loop.
    }
  }

  // What flows along the cut edges in the reference's run. Where that cannot be had, as within a
  // TensorFlow loop, there are none, and random ones stand in.
  std::map<std::string, Array> real_inputs(const Slice& part) const {
    NodeSet sources;
    for (const ir::Value* input : part.inputs)
      if (input->producer) sources.insert(input->producer);
    try {
      const Slice before = slice(*model->root, grown(sources, SIZE_MAX, false), part.inputs);
      std::vector<Array> arrays(before.inputs.size());
      for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = sample.inputs[before.inputs[i]->index];
      arrays = testbed_.on_reference(*before.model)(arrays, settings_.timeout);
      std::map<std::string, Array> named;
      for (const ir::Value* input : part.model->root->arguments)
        named[input->name] = arrays[input->index];
      return named;
    } catch (const Error&) {
      return {};
    }
  }

  const Testbed& testbed_;
  Verdict::Kind kind_;
  Judge::Settings settings_;
};

// The text form names a node after its first output.
std::string text_with_node_names(const ir::Model& model) {
  const auto copy = ir::copy_of(model);
  for (const ir::Node* node : ir::all_nodes(*copy))
    if (!node->name.empty() && !node->outputs.empty()) node->outputs.front()->name = node->name;
  return ir::print_text(*copy);
}

void write_arrays(const std::filesystem::path& folder, const char* prefix,
                  const std::vector<Array>& arrays) {
  for (size_t i = 0; i < arrays.size(); ++i)
    write_npy(folder / cat(prefix, i, ".npy"), arrays[i].view());
}

}  // namespace

size_t reduce(const Testbed& testbed, const ir::Snapshot& original, const Verdict& verdict,
              const std::vector<std::string>& suspects, const Judge::Settings& settings,
              const std::filesystem::path& folder) {
  const Progress progress("reducing");
  Reducer reducer(testbed, original, verdict, settings);
  reducer.cut_around(suspects);
  reducer.drop_nodes();
  require(fits_in_files(reducer.sample), "it needs a sequence or a map, which no .npy file holds");

  const std::filesystem::path data = folder / "test_data_set_0";
  make_folder(data);
  write_file(folder / "model.graft", {text_with_node_names(*reducer.model)});
  write_arrays(data, "input_", reducer.sample.inputs);
  write_arrays(data, "output_", reducer.sample.expected);
  return ir::all_nodes(*reducer.model).size();
}

}  // namespace graft::cli
