// Ops that make, pick and move elements.
#include "draft.h"

namespace graft::tensorflow {
namespace {

// Constants stay constants, which the translations of their users may need.
Values identity(const Draft& op) {
  Values values = op.node.op == "IdentityN" ? op.inputs : Values{op.input(0)};
  for (Value& value : values)
    if (!value.constant()) value = op.add("Identity", {value});
  return values;
}

Values shapes(const Draft& op) {
  Values values = op.inputs;
  for (Value& value : values) value = op.cast(op.shape_of(value), op.dtype("out_type", DType::i32));
  return values;
}

Value count_of(const Draft& op, Value value) {
  return op.cast(op.add("Size", {value}), op.dtype("out_type", DType::i32));
}

Value filled(const Draft& op, Value shape, Value item) {
  return op.add("ConstantOfShape", {shape, item});
}

Translation filled_like(double item) {
  return [item](const Draft& op) { return filled(op, op.shape_of(op.input(0)), op.number(item)); };
}

Value squeeze(const Draft& op) {
  const auto& axes = op.attribute("squeeze_dims").integers;
  return op.add("Squeeze", {op.input(0), axes.empty() ? Value() : op.builder.list(axes)});
}

Value concat(const Draft& op) {
  const size_t axis_input = op.node.op == "Concat" ? 0 : op.inputs.size() - 1;
  const int64_t axis = op.fixed(axis_input);
  Values parts = op.inputs;
  parts.erase(parts.begin() + static_cast<ptrdiff_t>(axis_input));
  return op.add("Concat", parts, {{"axis", axis}});
}

Value pack(const Draft& op) {
  const int64_t axis = op.integer("axis", 0);
  Values parts = op.inputs;
  for (Value& part : parts) part = op.unsqueeze(part, {axis});
  return op.add("Concat", parts, {{"axis", axis}});
}

Values unpack(const Draft& op) {
  Values parts(op.part_count("num"));
  for (int64_t i = 0; i < std::ssize(parts); ++i)
    parts[i] = op.add("Gather", {op.input(0), op.index(i)}, {{"axis", op.integer("axis", 0)}});
  return parts;
}

Values split_equally(const Draft& op) {
  const size_t count = op.part_count("num_split");
  return op.add({"Split", {op.input(1)}, {{"axis", op.fixed(0)}, {"num_outputs", count}}, count});
}

// A size of -1 takes the rest.
Values split_by_sizes(const Draft& op) {
  const int64_t axis = op.fixed(2);
  const Value sizes = op.wide(op.input(1));
  const Value others = op.add("ReduceSum", {op.add("Max", {sizes, op.index(0)})});
  const Value rest = op.add("Sub", {op.size_of(op.input(0), axis), others});
  const Value all = op.add("Where", {op.add("Less", {sizes, op.index(0)}), rest, sizes});
  return op.add({"Split", {op.input(0), all}, {{"axis", axis}}, op.part_count("num_split")});
}

Value slice(const Draft& op) {
  const Value begin = op.wide(op.input(1));
  const Value size = op.wide(op.input(2));
  const Value end = op.add(
      "Where", {op.add("Less", {size, op.index(0)}), op.index(far), op.add("Add", {begin, size})});
  return op.add("Slice", {op.input(0), begin, end});
}

// x[a:b:c, None, i, ...]  =>  Gather(Slice(Unsqueeze(x)), i)
// Once the new axes are in, entry k is about axis k. After an ellipsis it counts from the end, so
// the rank need not be known.
class StridedSlice {
 public:
  explicit StridedSlice(const Draft& op) : op_(op) {
    Dim length = Dim::unknown();
    for (const size_t input : {1, 2, 3})
      if (!length.is_static()) length = op.input(input).type().count();
    require(length.is_static() && length.value() < 32, "the number of indices must be known");
    int64_t shift = 0;
    for (int64_t k = 0; k < length.value(); ++k) {
      if (is_set("ellipsis_mask", k)) {
        require(shift == 0, "it has two ellipses");
        shift = length.value();
      } else if (is_set("new_axis_mask", k)) {
        added_.push_back(k - shift);
      } else if (is_set("shrink_axis_mask", k)) {
        // Each goes before any whose removal would renumber it.
        indexed_.insert(shift == 0 ? indexed_.begin() : indexed_.end(), {k, k - shift});
      } else if (!is_whole(k)) {
        entries_.push_back(k);
        axes_.push_back(k - shift);
      }
    }
  }

  Value add() const {
    Value x = op_.unsqueeze(op_.input(0), added_);
    if (!axes_.empty()) {
      const Value steps = items(3, op_.ints(entries_));
      x = op_.add("Slice", {x, bounds(1, "begin_mask", steps, 0, far),
                            bounds(2, "end_mask", steps, far, -far), op_.ints(axes_), steps});
    }
    for (const auto& [k, axis] : indexed_)
      x = op_.add("Gather", {x, items(1, op_.index(k))}, {{"axis", axis}});
    return x == op_.input(0) ? identity(op_)[0] : x;
  }

 private:
  bool is_set(std::string_view mask, int64_t k) const {
    return (op_.integer(mask, 0) >> k & 1) != 0;
  }

  bool is_whole(int64_t k) const {
    const Tensor steps = op_.input(3).constant();
    return is_set("begin_mask", k) && is_set("end_mask", k) && steps && steps.at<int64_t>(k) == 1;
  }

  Value items(size_t input, Value places) const {
    const Tensor all = op_.input(input).constant();
    if (!all) return op_.add("Gather", {op_.wide(op_.input(input)), places});
    auto picked = places.constant().to_vector<int64_t>();
    for (int64_t& item : picked) item = all.at<int64_t>(item);
    return op_.builder.constant(DType::i64, places.constant().shape(), picked.data());
  }

  // A masked bound is an end of the axis; the step's sign says which.
  Value bounds(size_t input, std::string_view mask, Value steps, int64_t forwards,
               int64_t backwards) const {
    const Value given = items(input, op_.ints(entries_));
    PerAxis<bool> is_open;
    for (const int64_t k : entries_) is_open.push_back(is_set(mask, k));
    if (!std::ranges::contains(is_open, true)) return given;
    if (given.constant() && steps.constant()) {
      auto chosen = given.constant().to_vector<int64_t>();
      for (int64_t i = 0; i < std::ssize(chosen); ++i)
        if (is_open[i]) chosen[i] = steps.constant().at<int64_t>(i) > 0 ? forwards : backwards;
      return op_.builder.list(chosen);
    }
    const Value ends = op_.add("Where", {op_.add("Greater", {steps, op_.index(0)}),
                                         op_.index(forwards), op_.index(backwards)});
    return op_.add("Where", {op_.builder.list(is_open), ends, given});
  }

  const Draft& op_;
  Sizes added_;
  Sizes entries_;  // Those that slice, and their axes.
  Sizes axes_;
  std::vector<std::pair<int64_t, int64_t>> indexed_;  // Entries and axes.
};

Value reverse(const Draft& op) {
  const size_t count = op.fixed_list(1).size();
  const auto all = [&](int64_t item) { return op.ints(Sizes::filled(count, item)); };
  return op.add("Slice", {op.input(0), all(-1), all(-far), op.input(1), all(-1)});
}

// Appends axes of size one, so that `value` broadcasts against the first axes of `target`.
Value aligned_to_front(const Draft& op, Value value, Value target) {
  if (value.type().has_rank() && target.type().has_rank()) {
    Sizes axes;
    for (size_t axis = value.type().rank(); axis < target.type().rank(); ++axis)
      axes.push_back(static_cast<int64_t>(axis));
    return op.unsqueeze(value, axes);
  }
  const Value missing = op.add("Sub", {op.rank_of(target), op.rank_of(value)});
  return op.reshape(value, op.joined({op.shape_of(value), filled(op, missing, op.index(1))}));
}

Value select(const Draft& op) {
  return op.add("Where",
                {aligned_to_front(op, op.input(0), op.input(1)), op.input(1), op.input(2)});
}

Value reverse_sequence(const Draft& op) {
  const Value x = op.input(0);
  const auto along = [&](Value list, int64_t axis) {
    Sizes shape = Sizes::filled(axis, 1);
    shape.push_back(-1);
    return aligned_to_front(op, op.reshape(list, op.ints(shape)), x);
  };
  const int64_t axis = op.integer("seq_dim");
  const Value count = op.add("Gather", {op.shape_of(x), op.index(axis)});
  const Value step = along(op.add("Range", {op.index(0), count, op.index(1)}), axis);
  const Value length = along(op.wide(op.input(1)), op.integer("batch_dim", 0));
  const Value mirrored = op.add("Sub", {op.add("Sub", {length, op.index(1)}), step});
  const Value sources = op.add("Where", {op.add("Less", {step, length}), mirrored, step});
  return op.add("GatherElements", {x, op.add("Expand", {sources, op.shape_of(x)})},
                {{"axis", axis}});
}

Value gather(const Draft& op) {
  int64_t axis = op.inputs.size() > 2 ? op.fixed(2) : 0;
  int64_t batch_dims = op.integer("batch_dims", 0);
  if (batch_dims == 0) return op.add("Gather", {op.input(0), op.input(1)}, {{"axis", axis}});
  if (axis < 0) axis += static_cast<int64_t>(op.input(0).type().rank());
  if (batch_dims < 0) batch_dims += static_cast<int64_t>(op.input(1).type().rank());
  require(axis == batch_dims, "Graft needs the axis to follow the batch axes directly");
  return op.add("GatherND", {op.input(0), op.unsqueeze(op.input(1), {-1})},
                {{"batch_dims", batch_dims}});
}

Value scatter_into_zeros(const Draft& op) {
  const Value zeros = filled(op, op.input(2), op.number(0, op.dtype("T")));
  return op.add("ScatterND", {zeros, op.input(0), op.input(1)}, {{"reduction", "add"}});
}

// A negative index selects nothing, where Graft's would count from the end.
Value one_hot(const Draft& op) {
  const Value indices = op.wide(op.input(0));
  const Value depth = op.wide(op.input(1));
  const Value inside = op.add("Where", {op.add("Less", {indices, op.index(0)}), depth, indices});
  const Value items = op.joined({op.unsqueeze(op.input(3), {0}), op.unsqueeze(op.input(2), {0})});
  return op.add("OneHot", {inside, depth, items}, {{"axis", op.integer("axis", -1)}});
}

// A mirror image that repeats the edge, for which Graft's Pad has no mode.
Value pad_symmetrically(const Draft& op) {
  const std::vector<int64_t> pairs = op.fixed_list(1);
  Value x = op.input(0);
  for (int64_t axis = 0; axis < std::ssize(pairs) / 2; ++axis) {
    const auto backwards = [&](int64_t first, int64_t end) {
      return op.add("Slice", {x, op.ints({first}), op.ints({end}), op.ints({axis}), op.ints({-1})});
    };
    const int64_t before = pairs[2 * axis];
    const int64_t after = pairs[2 * axis + 1];
    require(before >= 0 && after >= 0, "paddings ", pairs, " must not be negative");
    Values parts{x};
    if (before > 0) parts.insert(parts.begin(), backwards(before - 1, -far));
    if (after > 0) parts.push_back(backwards(-1, -1 - after));
    x = op.add("Concat", parts, {{"axis", axis}});
  }
  return x;
}

Value pad(const Draft& op) {
  if (op.text("mode") == "SYMMETRIC") return pad_symmetrically(op);
  return op.add(
      "Pad",
      {op.input(0), pads_from_pairs(op, op.input(1)), op.inputs.size() > 2 ? op.input(2) : Value()},
      {{"mode", op.text("mode") == "REFLECT" ? "reflect" : "constant"}});
}

Values top_k(const Draft& op) {
  const Value k = op.has("k") ? op.index(op.integer("k")) : op.wide(op.input(1));
  const Values top = op.add({"TopK", {op.input(0), k}, {}, 2});
  return {top[0], op.cast(top[1], op.dtype("index_type", DType::i32))};
}

Values unique(const Draft& op) {
  const Values found = op.add({"Unique", op.inputs, {{"sorted", 0}}, 4});
  const DType dtype = op.dtype("out_idx", DType::i32);
  Values values{found[0], op.cast(found[2], dtype)};
  if (op.node.op == "UniqueWithCounts") values.push_back(op.cast(found[3], dtype));
  return values;
}

}  // namespace

Value pads_from_pairs(const Draft& op, Value pairs) {
  const Tensor known = pairs.constant();
  if (!known) return op.reshape(op.transpose(op.wide(pairs), {1, 0}), op.ints({-1}));
  std::vector<int64_t> pads;
  for (const int64_t side : {0, 1})
    for (int64_t i = side; i < known.count(); i += 2) pads.push_back(known.at<int64_t>(i));
  return op.builder.list(pads);
}

void add_array_ops(Translations& table) {
  table.insert({
      {"Const",
       [](const Draft& op) {
         return proto::add_constant(op.builder, op.attribute("value").tensor);
       }},
      {"Size", [](const Draft& op) { return count_of(op, op.input(0)); }},
      {"Rank", [](const Draft& op) { return count_of(op, op.shape_of(op.input(0))); }},
      {"Fill", [](const Draft& op) { return filled(op, op.input(0), op.input(1)); }},
      {"Transpose",
       [](const Draft& op) { return op.transpose(op.input(0), Ints(op.fixed_list(1))); }},
      {"Where", [](const Draft& op) { return op.transpose(op.add("NonZero", op.inputs), {1, 0}); }},
      {"StridedSlice", [](const Draft& op) { return StridedSlice(op).add(); }},
      {"Reshape", renamed("Reshape", {{"allowzero", 1}})},
      {"ExpandDims", renamed("Unsqueeze")},
      {"BroadcastTo", renamed("Expand")},
      {"Tile", renamed("Tile")},
      {"GatherNd", renamed("GatherND")},
      {"TensorScatterUpdate", renamed("ScatterND")},
      {"TensorScatterAdd", renamed("ScatterND", {{"reduction", "add"}})},
      {"ScatterNd", scatter_into_zeros},
      {"ZerosLike", filled_like(0)},
      {"OnesLike", filled_like(1)},
      {"Squeeze", squeeze},
      {"Pack", pack},
      {"Unpack", unpack},
      {"Split", split_equally},
      {"SplitV", split_by_sizes},
      {"Slice", slice},
      {"ReverseV2", reverse},
      {"ReverseSequence", reverse_sequence},
      {"Select", select},
      {"OneHot", one_hot},
  });
  translate(table,
            {"Identity", "IdentityN", "Snapshot", "StopGradient", "PreventGradient",
             "CheckNumerics", "EnsureShape", "Print", "PlaceholderWithDefault"},
            identity);
  translate(table, {"Shape", "ShapeN"}, shapes);
  translate(table, {"Concat", "ConcatV2"}, concat);
  translate(table, {"Gather", "GatherV2"}, gather);
  translate(table, {"Pad", "PadV2", "MirrorPad"}, pad);
  translate(table, {"TopK", "TopKV2"}, top_k);
  translate(table, {"Unique", "UniqueWithCounts"}, unique);
}

}  // namespace graft::tensorflow
