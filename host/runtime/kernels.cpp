#include "runtime/kernels.h"

#include <atomic>
#include <mutex>

#include "runtime/segments.h"

namespace graft {
namespace {

// Less than this is packed sooner than a thread starts.
constexpr size_t fewest_shared_bytes = size_t{1} << 20;

// Those of its subgraphs too.
template <class Visit>
void for_each_input(const ir::Node& node, const Visit& visit) {
  for (ir::Value* input : node.inputs.values)
    if (input) visit(*input);
  for (ir::Graph* subgraph : node.subgraphs)
    for (const ir::Node* inner : subgraph->sorted()) for_each_input(*inner, visit);
}

class KernelCompiler {
 public:
  explicit KernelCompiler(Program& program) : program_(program), readers_(program.slots.size()) {
    for (size_t slot = 0; slot < readers_.size(); ++slot)
      if (const ir::Value* value = program.slots[slot].value) readers_[slot] = value->uses.size();
  }

  void run(const Threads& threads) {
    for (Step& step : program_.steps) {
      if (!step.executor) continue;
      if (step.executor->compiles_concurrently()) {
        size_t bytes = 0;
        for_each_input(*step.node,
                       [&](const ir::Value& input) { bytes += size_of(input.contents); });
        jobs_.push_back({bytes, [this, &step] { compile(step); }});
      } else {
        compile(step);
        copy_unpacked_constants(step);
      }
    }
    run_jobs(threads);
    for (Slot& slot : program_.slots) slot.constant = owned(slot.constant);
  }

 private:
  struct Job {
    size_t bytes;
    std::function<void()> work;
  };

  static size_t size_of(const Array& array) { return array.view().byte_size(); }

  // Each kernel packs a copy of its own, however many read the same constant.
  static size_t packed_bytes(const Step& step) {
    size_t bytes = 0;
    const auto add = [&](const ir::Value& input) { bytes += size_of(input.contents); };
    for (size_t i = 0; i < step.inputs.size(); ++i)
      if (step.inputs[i] != no_slot && has_bit(step.kernel.packed_inputs, i))
        add(*step.node->inputs.values[i]);
    if (!step.kernel.runs_subgraphs)
      for (ir::Graph* body : step.node->subgraphs)
        for (const ir::Node* inner : body->sorted()) for_each_input(*inner, add);
    return bytes;
  }

  // The file remembers these copies for later.
  void copy_unpacked_constants(const Step& step) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] == no_slot || has_bit(step.kernel.packed_inputs, i)) continue;
      if (const Array& constant = program_.slots[step.inputs[i]].constant; is_borrowed(constant))
        jobs_.push_back({size_of(constant), [constant] { owned(constant); }});
    }
  }

  void run_jobs(const Threads& threads) {
    size_t bytes = 0;
    for (const Job& job : jobs_) bytes += job.bytes;
    // Weights should lie in the order of their use, but a long job must not start last.
    std::ranges::stable_partition(jobs_, [&](const Job& job) { return job.bytes > bytes / 8; });
    std::atomic<size_t> next = 0;
    threads.on_each(bytes < fewest_shared_bytes ? 1 : threads.count(), [&] {
      for (size_t job = next++; job < jobs_.size(); job = next++) jobs_[job].work();
    });
  }

  void compile(Step& step) {
    try {
      step.kernel = step.executor->compile(*step.node);
      if (step.kernel.destroy) step.kernel_owner.reset(step.kernel.self, step.kernel.destroy);
      note_uncounted(packed_bytes(step));
    } catch (const Error& error) {
      fail(step.node->describe(), ": ", error.what());
    }
    step.value_inputs = step.node->definition->value_inputs | step.kernel.value_inputs;

    if (!step.kernel.runs_subgraphs)
      for (ir::Graph* body : step.node->subgraphs)
        for (const ir::Node* inner : body->sorted()) for_each_input(*inner, release_contents);
    for (size_t i = 0; i < step.inputs.size(); ++i)
      if (step.inputs[i] != no_slot && has_bit(step.kernel.packed_inputs & ~step.value_inputs, i))
        drop_reader(*step.node->inputs.values[i], step.inputs[i]);
  }

  void drop_reader(ir::Value& value, SlotId slot) {
    if (!value.is_constant() || --std::atomic_ref(readers_[slot]) > 0) return;
    release_contents(value);
    if (value.type.constant()) return;
    Array& constant = program_.slots[slot].constant;
    GraftTensor described = *constant.view().raw();
    described.data = nullptr;
    constant = Array(described, nullptr);
  }

  Program& program_;
  std::vector<size_t> readers_;  // By slot: the uses that may still need a constant's contents.
  std::vector<Job> jobs_;
};

}  // namespace

void compile_kernels(Program& program, const Threads& threads) {
  KernelCompiler(program).run(threads);
}

void release_contents(ir::Value& value) {
  const auto read_by_rule = [](GraftUse use) {
    return use.node && use.node->definition &&
           has_bit(use.node->definition->value_inputs, use.index);
  };
  if (!value.type.constant() || value.type.constant().count() <= largest_planned_value ||
      std::any_of(value.uses.begin(), value.uses.end(), read_by_rule))
    return;
  release_pages(value.contents);
  value.type = value.type.without_contents();
  value.contents = {};
}

}  // namespace graft
