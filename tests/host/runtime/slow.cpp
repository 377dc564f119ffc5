// A device with a queue, whose kernels are as slow as any can be: none finishes before the host
// waits for it. So the order of events does not depend on timing, and a wait that is missing shows
// as a wrong answer. Each event is a line of the file that the option `log` names.
#include <graft/executor.h>
#include <graft/op.h>

#include <fstream>

namespace {

using namespace graft;

void pass_on(const Call& call) {
  std::copy_n(call.input(0).data(), call.input(0).byte_size(), call.output().data());
}

void keep_positives(const Call& call) {
  const auto items = call.input(0).span<float>();
  const auto is_positive = [](float item) { return item > 0; };
  const Tensor output = call.allocate_output(0, {std::ranges::count_if(items, is_positive)});
  std::ranges::copy_if(items, output.data<float>(), is_positive);
}

void check(const Call& call) {
  require(call.input(0).at<float>(0) >= 0, "the device met a negative number");
  pass_on(call);
}

class Slow : public Executor {
 public:
  explicit Slow(const Attributes& options) : log_(std::string(options.text("log"))) {}

  bool claims(Node node) const override { return node.op().starts_with("Slow"); }

  Kernel compile(Node node) const override {
    const auto work = node.is("Slow") ? pass_on : node.is("SlowCheck") ? check : keep_positives;
    return {[this, work, name = std::string(node.name())](const Preparation& preparation) {
      note("prepare", name);
      preparation.run([this, work, &name](const Call& call) {
        note("launch", name);
        queue_.emplace_back([this, work, call, &name] {
          work(call);
          note("finish", name);
        });
      });
    }};
  }

  // A failure drops the rest of the queue.
  void wait() const override {
    for (const auto& job : std::exchange(queue_, {})) job();
  }

 private:
  void note(const char* event, const std::string& node) const {
    log_ << event << ' ' << node << '\n' << std::flush;
  }

  mutable std::ofstream log_;
  mutable std::vector<std::function<void()>> queue_;
};

void infer_copy(const Inference& op) { op.set_output(0, op.input(0).without_contents()); }
void infer_positives(const Inference& op) { op.set_output(0, {DType::f32, {Dim::unknown()}}); }

}  // namespace

GRAFT_PLUGIN(registry) {
  registry.add(OpLibrary{
      "slow.ops",
      "Ops for the slow device",
      {{.name = "Slow", .infer = infer_copy},
       {.name = "SlowCheck", .infer = infer_copy},
       {.name = "SlowPositives", .traits = GRAFT_TRAIT_BOUNDED, .infer = infer_positives}}});
  registry.add(ExecutorDefinition{
      .name = "slow",
      .summary = "Runs nothing until the host waits",
      .open = [](const Attributes& options) { return std::make_unique<Slow>(options); },
      .options = {{"log", std::string_view()}},
      .has_queue = true});
}
