// Ops that read or write elements by index. Their kernels check the indices themselves.
#include "basic/rules.h"
#include "common/formats.h"

namespace graft::ops {
namespace {

using namespace basic;

Type with_gathered_elements(const Type& output, const Type& data, const Type& positions) {
  if (!data.has_rank(1)) return output;
  const auto elements = short_elements(data);
  auto taken = elements ? short_elements(positions) : std::nullopt;
  if (!taken) return output;
  const auto size = static_cast<int64_t>(elements->size());
  for (Dim& item : *taken) {
    const bool is_inside = item.is_static() && item.value() >= -size && item.value() < size;
    item = is_inside ? (*elements)[(item.value() + size) % size] : Dim::unknown();
  }
  return output.with_elements(*taken);
}

void infer_gather(const Inference& op) {
  const Type data = input_of(op, 0, tensors);
  const Type positions = input_of(op, 1, indices);
  if (!data.has_rank() || !positions.has_rank()) return op.set_output(0, Type(data.dtype()));
  const size_t axis = normalize_axis(op.integer("axis"), data.rank());
  Shape shape = data.shape().slice(0, axis);
  shape.append(positions.shape());
  shape.append(data.shape().slice(axis + 1));
  op.set_output(0, with_gathered_elements(data.with_shape(shape), data, positions));
}

// The elements that input 1 picks from input 0, one an index.
Type picked_elements(const Inference& op) {
  const Type data = input_of(op, 0, tensors);
  const Type positions = input_of(op, 1, indices);
  if (!positions.has_rank()) return with_unknown_dims(data);
  if (data.has_rank()) {
    const size_t axis = normalize_axis(op.integer("axis"), data.rank());
    bool fits = positions.has_rank(data.rank());
    for (size_t i = 0; fits && i < data.rank(); ++i)
      fits = i == axis || positions.shape()[i].range().first <= data.shape()[i].range().second;
    require(fits, "the indices, ", positions, ", do not fit the data, ", data);
  }
  return positions.with_dtype(data.dtype());
}

// The slices that input 1 picks from input 0, one a tuple of indices.
Type picked_slices(const Inference& op, int64_t batch_dims) {
  const Type data = input_of(op, 0, tensors);
  const Type positions = input_of(op, 1, indices);
  const Dim tuple = positions.dim(-1);
  if (!data.has_rank() || !tuple.is_static()) return Type(data.dtype());
  const auto batch = static_cast<size_t>(batch_dims);
  const bool fits = batch < positions.rank() && batch + tuple.value() <= data.rank() &&
                    !differ(data.shape().slice(0, batch), positions.shape().slice(0, batch));
  require(fits, "the indices, ", positions, ", do not fit the data, ", data);
  Shape shape = positions.shape();
  shape.pop_back();
  shape.append(data.shape().slice(batch + tuple.value()));
  return data.with_shape(shape);
}

void infer_scatter(const Inference& op, const Type& picked) {
  require_choice(op, "reduction", {"none", "add", "mul", "max", "min", "mean"});
  const std::string_view reduction = op.text("reduction");
  const Accepted& reduced = reduction == "mean" ? numbers : numbers_or_bools;
  const Type updates = input_of(op, 2, reduction == "none" ? tensors : reduced);
  common_dtype(picked.dtype(), updates.dtype());
  require(!picked.has_rank() || !updates.has_rank() || !differ(picked.shape(), updates.shape()),
          "the updates are ", updates, "; the indices pick ", picked);
  op.set_output(0, op.input(0).without_contents());
}

void infer_trilu(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  require(!input.has_rank() || input.rank() >= 2, "the input is ", input, "; it needs two axes");
  if (op.has_input(1)) scalar_input(op, 1, indices);
  op.set_output(0, input.without_contents());
}

void infer_reverse_sequence(const Inference& op) {
  const Type input = input_of(op, 0, tensors);
  const int64_t batch_axis = op.integer("batch_axis");
  require((batch_axis == 0 || batch_axis == 1) && op.integer("time_axis") == 1 - batch_axis,
          "one of \"batch_axis\" and \"time_axis\" must be 0, and the other 1");
  require(!input.has_rank() || input.rank() >= 2, "the input is ", input, "; it needs two axes");
  const Dim lengths = input_of(op, 1, indices).count();
  require(!differ(lengths, input.dim(batch_axis)), "there are ", lengths,
          " lengths for a batch of ", input.dim(batch_axis));
  op.set_output(0, input.without_contents());
}

void infer_tensor_scatter(const Inference& op) {
  require_choice(op, "mode", {"linear", "circular"});
  const Type cache = input_of(op, 0, tensors);
  const Type update = op.input(1);
  op.set_output(0, cache.with_dtype(common_dtype(cache.dtype(), update.dtype())));
  require(!op.has_input(2) || !differ(input_of(op, 2, indices).count(), cache.dim(0)),
          "there must be one write index for each of the batch of ", cache.dim(0));
  if (!cache.has_rank() || !update.has_rank()) return;

  const size_t axis = normalize_axis(op.integer("axis"), cache.rank());
  require(axis > 0, "the sequence cannot lie along the batch axis");
  Shape shape = update.shape();
  const Dim count = std::exchange(shape[axis], cache.shape()[axis]);
  require(!differ(shape, cache.shape()) && (shape[axis] - count).range().second >= 0,
          "an update of ", update, " does not fit in a cache of ", cache);
}

}  // namespace

void add_indexing_ops(std::vector<Op>& ops) {
  ops.push_back(
      {.name = "Gather", .inputs = {2}, .attributes = {{"axis", 0}}, .infer = infer_gather});
  ops.push_back({.name = "GatherElements",
                 .inputs = {2},
                 .attributes = {{"axis", 0}},
                 .infer = [](const Inference& op) { op.set_output(0, picked_elements(op)); }});
  ops.push_back({.name = "GatherND",
                 .inputs = {2},
                 .attributes = {{"batch_dims", 0}},
                 .infer = [](const Inference& op) {
                   op.set_output(0, picked_slices(op, op.integer("batch_dims")));
                 }});
  ops.push_back({.name = "ScatterElements",
                 .inputs = {3},
                 .attributes = {{"axis", 0}, {"reduction", "none"}},
                 .infer = [](const Inference& op) { infer_scatter(op, picked_elements(op)); },
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "ScatterND",
                 .inputs = {3},
                 .attributes = {{"reduction", "none"}},
                 .infer = [](const Inference& op) { infer_scatter(op, picked_slices(op, 0)); },
                 .formats = share_format_with_first_input});
  ops.push_back({.name = "TensorScatter",
                 .inputs = {2, 3},
                 .attributes = {{"axis", -2}, {"mode", "linear"}},
                 .infer = infer_tensor_scatter});
  ops.push_back({.name = "ReverseSequence",
                 .inputs = {2},
                 .attributes = {{"batch_axis", 1}, {"time_axis", 0}},
                 .infer = infer_reverse_sequence});
  ops.push_back({.name = "Trilu",
                 .inputs = {1, 2},
                 .attributes = {{"upper", 1}},
                 .infer = infer_trilu,
                 .formats = share_format_with_first_input});
}

}  // namespace graft::ops
