#include "plan.h"

#include <pthread.h>

#include "parts.h"

// omp.h comes with the compiler, and other tools cannot always read it.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int);
extern "C" int omp_pause_resource_all(int kind);

namespace graft::onednn {
namespace {

using Tag = dnnl::memory::format_tag;

constexpr auto f32 = dnnl::memory::data_type::f32;
constexpr size_t cache_line = 64;

Dims dims_of(const Sizes& sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace

const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

Desc describe(const Sizes& shape, std::string_view layout) {
  if (layout.empty()) return describe_strided(shape, strides_of(shape));
  require(is_blocked(layout), "oneDNN cannot read the layout \"", layout, '"');
  constexpr std::array by8{Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c};
  constexpr std::array by16{Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c};
  return {dims_of(shape), f32, (layout == blocked8 ? by8 : by16).at(shape.size() - 3)};
}

Desc describe_strided(const Sizes& shape, const Sizes& strides) {
  return {dims_of(shape), f32, dims_of(strides)};
}

Desc any_layout(const Desc& desc) { return {desc.dims(), f32, Tag::any}; }

Sizes shape_of(const Desc& desc) { return {desc.data.dims, desc.data.dims + desc.data.ndims}; }

std::string_view layout_of(const Desc& desc) {
  const dnnl_blocking_desc_t& blocking = desc.data.format_desc.blocking;
  if (blocking.inner_nblks == 0) return {};
  return blocking.inner_blks[0] == 8 ? blocked8 : blocked16;
}

dnnl::primitive_attr attributes_with(const dnnl::post_ops& post_ops) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_post_ops(post_ops);
  return attributes;
}

ThreadLimit::ThreadLimit(size_t threads) : before_(omp_get_max_threads()) {
  // A forked child would wait for OpenMP's threads for ever. Ended first, they start anew in both.
  constexpr int pause_soft = 1;
  [[maybe_unused]] static const int once =
      pthread_atfork([] { omp_pause_resource_all(pause_soft); }, nullptr, nullptr);
  omp_set_num_threads(static_cast<int>(threads));
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(before_); }

Buffer Buffer::holding(const dnnl::memory& memory) {
  return {memory.get_desc(), [memory](const Call&) { return memory.get_data_handle(); }};
}

Weights::Weights(Tensor constant, const Desc& desc) : desc_(desc), source_(desc, cpu()) {
  std::copy_n(constant.data(), constant.byte_size(),
              static_cast<std::byte*>(source_.get_data_handle()));
}

Buffer Weights::in_layout(const Desc& wanted) {
  const std::lock_guard lock(mutex_);
  for (const dnnl::memory& memory : converted_)
    if (memory.get_desc() == wanted) return Buffer::holding(memory);
  if (source_.get_desc() != wanted) {
    dnnl::memory target(wanted, cpu());
    dnnl::reorder(source_, target).execute(dnnl::stream(cpu()), source_, target);
    source_ = target;
  }
  return Buffer::holding(converted_.emplace_back(source_));
}

Buffer Plan::output(std::string_view layout) const {
  return {describe(preparation_.output().shape(), layout),
          [](const Call& call) { return call.output().data(); }};
}

Buffer Plan::temporary(const Desc& desc) {
  const size_t offset = scratch_bytes_;
  scratch_bytes_ += (desc.get_size() + cache_line - 1) / cache_line * cache_line;
  return {desc, [offset](const Call& call) { return call.scratch() + offset; }};
}

void Plan::add(const dnnl::primitive_desc_base& primitive, std::map<int, Buffer> arguments) {
  require(static_cast<bool>(primitive), "oneDNN has no primitive for these shapes");
  if (const Desc scratchpad = primitive.scratchpad_desc(); scratchpad.get_size() > 0)
    arguments[DNNL_ARG_SCRATCHPAD] = temporary(scratchpad);
  std::unordered_map<int, dnnl::memory> memories;
  for (const auto& [role, buffer] : arguments) memories[role] = {buffer.desc, cpu(), nullptr};

  steps_.emplace_back([code = dnnl::primitive(primitive.get()), arguments = std::move(arguments),
                       memories](const Call& call, const dnnl::stream& stream) {
    for (const auto& [role, buffer] : arguments)
      memories.at(role).set_data_handle(buffer.address(call));
    code.execute(stream, memories);
  });
}

void Plan::reorder(const Buffer& from, const Buffer& to) {
  add(dnnl::reorder::primitive_desc(cpu(), from.desc, cpu(), to.desc, attributes_with()),
      {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

Buffer Plan::reordered(const Buffer& from, const Desc& desc) {
  if (from.desc == desc) return from;
  Buffer to = temporary(desc);
  reorder(from, to);
  return to;
}

void Plan::move_to_output(const Buffer& from, const Buffer& output) {
  if (from.input) preparation_.may_overwrite(0, *from.input);
  steps_.emplace_back([=, bytes = from.desc.get_size()](const Call& call, const dnnl::stream&) {
    if (from.address(call) != output.address(call))
      std::memcpy(output.address(call), from.address(call), bytes);
  });
}

// By way of a plain tensor, so that the padding of a blocked one is zero.
void Plan::fill(const Buffer& buffer, float value) {
  const Sizes shape = shape_of(buffer.desc);
  const Buffer plain = temporary(describe(shape));
  steps_.emplace_back([=](const Call& call, const dnnl::stream&) {
    std::fill_n(static_cast<float*>(plain.address(call)), product(shape), value);
  });
  reorder(plain, buffer);
}

void Plan::commit() && {
  preparation_.need_scratch(scratch_bytes_);
  preparation_.run([steps = std::move(steps_), stream = dnnl::stream(cpu())](const Call& call) {
    const ThreadLimit limit(call.threads());
    for (const Step& step : steps) step(call, stream);
  });
}

Kernel planned_kernel(std::function<void(Plan&)> build) {
  return {[build = std::move(build)](const Preparation& preparation) {
    const ThreadLimit limit(preparation.threads());
    Plan plan(preparation);
    if (preparation.output().count() > 0) build(plan);
    std::move(plan).commit();
  }};
}

}  // namespace graft::onednn
