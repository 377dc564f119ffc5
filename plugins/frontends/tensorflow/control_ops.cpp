// Branches, loops, calls, and the lists that loops fill.
#include "scope.h"

namespace graft::tensorflow {
namespace {

// A subgraph with an argument for each operand. A constant is read directly instead, so that
// translations and kernels see it, unless it is only the start of a carried value.
struct Subgraph {
  Subgraph(const Draft& op, const Values& operands, size_t carried = 0)
      : builder(op.builder.subgraph()) {
    for (const Value operand : operands) {
      const bool varies = arguments.size() < carried;
      const Type type = operand.type();
      const Value argument = builder.argument(varies ? type.without_contents() : type);
      arguments.push_back(operand.constant() && !varies ? operand : argument);
    }
  }

  Graph giving(const Values& results) const {
    for (const Value result : results) builder.result(result);
    return builder.graph();
  }

  Builder builder;
  Values arguments;
};

Values branch(const Draft& op, const char* name, const std::vector<std::string_view>& functions) {
  require(!op.inputs.empty() && !functions.empty(), "it has nothing to choose by, or from");
  NodeSpec spec{name, op.inputs};
  spec.output_count = op.scope.function(functions[0]).results.size();
  if (spec.output_count == 0) return {};
  for (const std::string_view function : functions) {
    const Subgraph body(op, Values(op.inputs.begin() + 1, op.inputs.end()));
    spec.subgraphs.push_back(
        body.giving(op.scope.call(op, function, body.builder, body.arguments)));
  }
  return op.add(spec);
}

bool passes_through(const proto::Function& body, size_t index) {
  std::string_view source = body.results[index].node;
  for (size_t steps = 0; steps < body.body.nodes.size(); ++steps) {
    const proto::Node* node = body.body.find(source);
    if (!node || node->op != "Identity" || node->inputs.empty()) break;
    source = node->inputs[0].node;
  }
  return source == body.body.arguments[index];
}

// TensorFlow carries every value that a loop reads. Graft's While lists the invariant ones last.
Values while_loop(const Draft& op) {
  const proto::Function& function = op.scope.function(op.function("body"));
  const size_t count = op.inputs.size();
  require(count > 0 && function.results.size() == count && function.body.arguments.size() == count,
          "its body must take and give ", count, " values");
  std::vector<size_t> carried;
  std::vector<size_t> order;
  for (size_t i = 0; i < count; ++i)
    (i > 0 && passes_through(function, i) ? order : carried).push_back(i);
  order.insert_range(order.begin(), carried);

  const auto pick = [](const Values& values, const std::vector<size_t>& places) {
    Values picked;
    for (const size_t place : places) picked.push_back(values[place]);
    return picked;
  };
  const auto put_back = [&](const Values& values) {
    Values all = op.inputs;
    for (size_t i = 0; i < values.size(); ++i) all[order[i]] = values[i];
    return all;
  };
  NodeSpec spec{"While", pick(op.inputs, order), {{"num_carried", carried.size()}}, carried.size()};
  for (const std::string_view key : {"cond", "body"}) {
    const Subgraph part(op, spec.inputs, carried.size());
    const Values results =
        op.scope.call(op, op.function(key), part.builder, put_back(part.arguments), true);
    spec.subgraphs.push_back(part.giving(key == "body" ? pick(results, carried) : results));
  }
  return put_back(op.add(spec));
}

// What freezing makes of a Case. An index out of range takes the last way.
Values switch_by_index(const Draft& op) {
  const auto count = static_cast<int64_t>(op.part_count("num_outs"));
  const Value index = op.wide(op.input(1));
  const Value last = op.index(count - 1);
  const Value way =
      op.add("Where", {op.add("Less", {index, op.index(0)}), last, op.add("Min", {index, last})});
  Values ways(count);
  for (int64_t i = 0; i < count; ++i)
    ways[i] = op.add({"Switch", {op.input(0), op.add("Equal", {way, op.index(i)})}, {}, 2})[1];
  return ways;
}

Value enter(const Draft& op) {
  return op.add("Enter", op.inputs,
                {{"frame_name", op.text("frame_name")}, {"is_constant", op.flag("is_constant")}});
}

Value stated_element_shape(const Draft& op) {
  const auto shape = op.shape("element_shape");
  return shape ? op.ints(*shape) : Value();
}

Value reserve(const Draft& op, Value size, Value shape, std::string_view dtype = "element_dtype") {
  return op.add("ListReserve", {size, shape}, {{"dtype", op.dtype(dtype)}});
}

Value set_item(const Draft& op, const Values& operands, bool grows) {
  return op.add("ListSet", operands, {{"grows", grows}});
}

Values concatenate(const Draft& op, Value list, std::optional<Sizes> element_shape) {
  if (element_shape && !element_shape->empty()) (*element_shape)[0] = -1;
  return op.add({"ListConcat", {list, element_shape ? op.ints(*element_shape) : Value()}, {}, 2});
}

// An array travels as its flow value, the last input of each op. Its handle, the first, is a
// constant: whether the array grows, and then the items' shape if the file states it.
Values make_array(const Draft& op) {
  Sizes handle{op.flag("dynamic_size")};
  handle.append(op.shape("element_shape").value_or(Sizes()));
  return {op.ints(handle), reserve(op, op.input(0), stated_element_shape(op), "dtype")};
}

Value write_array(const Draft& op) {
  return set_item(op, {op.input(3), op.input(1), op.input(2)}, Sizes(op.fixed_list(0))[0] != 0);
}

Value read_array(const Draft& op) {
  const Sizes shape = Sizes(op.fixed_list(0)).slice(1);
  return op.add("ListGet", {op.input(2), op.input(1), shape.empty() ? Value() : op.ints(shape)});
}

Values concatenate_array(const Draft& op) {
  auto shape = op.shape("element_shape_except0");
  if (shape) shape->insert(0, -1);
  return concatenate(op, op.input(1), shape);
}

void add_tensor_array_ops(Translations& table) {
  table.insert({
      {"TensorArrayV3", make_array},
      {"TensorArrayWriteV3", write_array},
      {"TensorArrayReadV3", read_array},
      {"TensorArrayConcatV3", concatenate_array},
      {"TensorArrayGatherV3",
       [](const Draft& op) {
         return op.add("ListGather", {op.input(2), op.input(1), stated_element_shape(op)});
       }},
      {"TensorArrayScatterV3",
       [](const Draft& op) {
         return op.add("ListScatter", {op.input(3), op.input(1), op.input(2)});
       }},
      {"TensorArraySizeV3", [](const Draft& op) { return op.add("ListLength", {op.input(1)}); }},
  });
}

void add_tensor_list_ops(Translations& table) {
  table.insert({
      {"EmptyTensorList", [](const Draft& op) { return reserve(op, op.index(0), op.input(0)); }},
      {"TensorListReserve", [](const Draft& op) { return reserve(op, op.input(1), op.input(0)); }},
      {"TensorListFromTensor",
       [](const Draft& op) { return op.add("ListFromTensor", {op.input(0)}); }},
      {"TensorListSetItem",
       [](const Draft& op) {
         return set_item(op, op.inputs, op.flag("resize_if_index_out_of_bounds"));
       }},
      {"TensorListGetItem", renamed("ListGet")},
      {"TensorListStack", renamed("ListStack")},
      {"TensorListGather", renamed("ListGather")},
      {"TensorListScatterIntoExistingList",
       [](const Draft& op) {
         return op.add("ListScatter", {op.input(0), op.input(2), op.input(1)});
       }},
      {"TensorListPushBack", renamed("ListPush")},
      {"TensorListLength", renamed("ListLength")},
  });
  translate(table, {"TensorListConcat", "TensorListConcatV2"}, [](const Draft& op) {
    return concatenate(op, op.input(0), op.shape("element_shape"));
  });
}

}  // namespace

void add_control_ops(Translations& table) {
  translate(table, {"If", "StatelessIf"}, [](const Draft& op) {
    return branch(op, "If", {op.function("then_branch"), op.function("else_branch")});
  });
  translate(table, {"Case", "StatelessCase"},
            [](const Draft& op) { return branch(op, "Case", op.attribute("branches").functions); });
  translate(table, {"While", "StatelessWhile"}, while_loop);
  translate(table, {"PartitionedCall", "StatefulPartitionedCall"}, [](const Draft& op) {
    return op.scope.call(op, op.function("f"), op.builder, op.inputs);
  });

  translate(table, {"Switch"},
            [](const Draft& op) { return op.add({"Switch", op.inputs, {}, 2}); });
  translate(table, {"_SwitchN"}, switch_by_index);
  translate(table, {"Enter"}, enter);
  for (const char* name : {"Exit", "NextIteration", "LoopCond"}) table.emplace(name, renamed(name));

  const auto nothing = [](const Draft&) { return Values(); };
  translate(table, {"NoOp", "Assert", "TensorArrayCloseV3"}, nothing);
  // The scope and its caller read these themselves.
  translate(table, {"Merge", "ControlTrigger", "Placeholder", "PlaceholderV2"}, nothing);

  add_tensor_array_ops(table);
  add_tensor_list_ops(table);
}

}  // namespace graft::tensorflow
