// Executors: parts that claim nodes and compile them into kernels.
#pragma once

#include <graft/kernel.h>
#include <graft/layout.h>

#include <memory>

namespace graft {

// One is opened for each loaded model.
class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // Asked before and after layouts are assigned; the answer should not depend on them.
  virtual bool claims(Node node) const = 0;
  virtual Kernel compile(Node node) const = 0;

  // Whether it would run `group` and then `next` as one kernel. It later gets a "Fused" node whose
  // subgraph is some prefix of the group, with one result.
  virtual bool extends(const std::vector<Node>& /*group*/, Node /*next*/) const { return false; }

  // `layouts` starts plain; the node's inputs say how they lie now.
  virtual void choose_layouts(Node /*node*/, NodeLayouts& /*layouts*/) const {}

  // For an executor with a queue: returns when all that its kernels enqueued has finished.
  virtual void wait() const {}
  // For traces. By the time this thread's next `wait` returns, `nanoseconds` says when the queue
  // got here, on std::chrono::steady_clock. It may stay 0.
  virtual void record_time(int64_t* /*nanoseconds*/) const {}

  // For a device with its own memory. It gets the nodes whose outputs a pass has put there, and its
  // kernels find scratch and operands there, apart from constants and the op's value inputs. The
  // host only adds offsets to an address, and may release a block that enqueued work still uses.
  virtual void* allocate(size_t /*bytes*/) const { fail("it has no memory of its own"); }
  virtual void release(void* /*address*/) const noexcept {}
  // In the queue's order. A source in the host's memory must have been read when this returns.
  virtual void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/,
                    GraftCopyKind /*kind*/) const {
    fail("it has no memory of its own");
  }
};

// What an executor is opened with: its options, and how many threads the model may use.
struct ExecutorOptions : Attributes {
  size_t threads = 1;
};

struct ExecutorDefinition {
  std::string name;
  std::string summary;
  std::function<std::unique_ptr<Executor>(const ExecutorOptions& options)> open;
  Attributes options;                // With their defaults.
  std::vector<const char*> needs;    // Properties of the graph.
  std::vector<const char*> layouts;  // The layout parts that it may choose.
  bool has_queue = false;
  bool compiles_concurrently = false;  // Then several threads may be in `compile` at once.
  bool has_memory = false;
};

template <>
struct detail::Binding<ExecutorDefinition> {
  explicit Binding(ExecutorDefinition executor) : definition(std::move(executor)) {}

  struct Instance {
    std::unique_ptr<Executor> executor;
    NodeLayouts chosen;  // Owns the strings of the last answer.
  };
  static const Executor& executor(void* self) { return *static_cast<Instance*>(self)->executor; }

  static GraftStatus open(void* self, GraftAttributes options, size_t threads, void** instance) {
    return guard([&] {
      const ExecutorOptions opening{Attributes(options), threads};
      *instance = new Instance{definition_of<ExecutorDefinition>(self).open(opening)};
    });
  }
  static void close(void* self) { delete static_cast<Instance*>(self); }
  static GraftStatus claims(void* self, GraftNode* node, bool* answer) {
    return guard([&] { *answer = executor(self).claims(Node(node)); });
  }
  static GraftStatus extends(void* self, GraftNode* const* group, size_t size, GraftNode* next,
                             bool* answer) {
    return guard([&] { *answer = executor(self).extends(wrap<Node>(group, size), Node(next)); });
  }
  static GraftStatus choose_layouts(void* self, GraftNode* raw, GraftPlacement* inputs,
                                    GraftPlacement* outputs) {
    return guard([&] {
      const Node node(raw);
      NodeLayouts& chosen = static_cast<Instance*>(self)->chosen;
      chosen = {std::vector<Placement>(node.input_count()),
                std::vector<Placement>(node.output_count())};
      executor(self).choose_layouts(node, chosen);
      const auto write = [](const std::vector<Placement>& from, GraftPlacement* to, size_t count) {
        for (size_t i = 0; i < count; ++i)
          to[i] = {from.at(i).format.c_str(), from.at(i).layout.c_str()};
      };
      write(chosen.inputs, inputs, node.input_count());
      write(chosen.outputs, outputs, node.output_count());
    });
  }
  static GraftStatus compile(void* self, GraftNode* node, GraftKernel* raw) {
    return guard([&] {
      auto kernel = std::make_unique<Kernel>(executor(self).compile(Node(node)));
      raw->value_inputs = mask_of(kernel->value_inputs);
      raw->packed_inputs = mask_of(kernel->packed_inputs);
      raw->runs_subgraphs = kernel->runs_subgraphs;
      raw->prepare = prepare;
      raw->destroy = [](void* owned) { delete static_cast<Kernel*>(owned); };
      raw->self = kernel.release();
    });
  }
  static GraftStatus prepare(void* self, const GraftCall* call, GraftPrepared* prepared) {
    return guard([&] { static_cast<Kernel*>(self)->prepare(Preparation(call, prepared)); });
  }
  static GraftStatus wait(void* self) {
    return guard([&] { executor(self).wait(); });
  }
  static GraftStatus allocate(void* self, size_t bytes, void** address) {
    return guard([&] { *address = executor(self).allocate(bytes); });
  }
  static void release(void* self, void* address) { executor(self).release(address); }
  static GraftStatus copy(void* self, void* to, const void* from, size_t bytes,
                          GraftCopyKind kind) {
    return guard([&] { executor(self).copy(to, from, bytes, kind); });
  }
  static GraftStatus record_time(void* self, int64_t* nanoseconds) {
    return guard([&] { executor(self).record_time(nanoseconds); });
  }

  ExecutorDefinition definition;
  GraftExecutor table{part_head(this, GRAFT_PART_EXECUTOR, definition.options.raw()),
                      to_abi(definition.needs),
                      to_abi(definition.layouts),
                      open,
                      close,
                      claims,
                      extends,
                      choose_layouts,
                      compile,
                      definition.has_queue ? wait : nullptr,
                      definition.compiles_concurrently,
                      definition.has_memory ? allocate : nullptr,
                      definition.has_memory ? release : nullptr,
                      definition.has_memory ? copy : nullptr,
                      definition.has_queue ? record_time : nullptr};
};

}  // namespace graft
