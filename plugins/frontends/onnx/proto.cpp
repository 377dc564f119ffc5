// The numbers in the switches are the field numbers of onnx.proto.
#include "proto.h"

#include <cstring>

#include "common/wire_fields.h"
#include "order.h"
#include "types.h"

namespace graft::onnx::proto {
namespace {

std::string_view domain_of(std::string_view name) { return name == "ai.onnx" ? "" : name; }

void append_integers(Fields& fields, std::vector<int64_t>& items) {
  fields.integers([&](int64_t item) { items.push_back(item); });
}

void append_reals(Fields& fields, std::vector<float>& items) {
  const std::string_view bytes = fields.reals<float>();
  for (size_t at = 0; at < bytes.size(); at += sizeof(float))
    std::memcpy(&items.emplace_back(), &bytes[at], sizeof(float));
}

void add_entry(std::string_view message, Entries& entries) {
  std::string_view key, value;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: key = fields.bytes(); break;
      case 2: value = fields.bytes(); break;
      default: fields.skip();
    }
  }
  entries[key] = value;
}

void add_opset(std::string_view message, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: domain = domain_of(fields.bytes()); break;
      case 2: version = fields.integer(); break;
      default: fields.skip();
    }
  }
  require(version > 0 || !domain.empty(), "its opset has no version");
  opsets[domain] = version;
}

Tensor tensor(std::string_view message) {
  Tensor tensor{.message = message};
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: append_integers(fields, tensor.dims); break;
      case 2: tensor.data_type = fields.integer(); break;
      case 8: tensor.name = fields.bytes(); break;
      case 9: tensor.raw_data = fields.bytes(); break;
      case 13: add_entry(fields.bytes(), tensor.external_data); break;
      case 14: tensor.is_external = fields.integer() == 1; break;
      default: fields.skip();
    }
  }
  return tensor;
}

SparseTensor sparse_tensor(std::string_view message) {
  SparseTensor sparse;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: sparse.values = tensor(fields.bytes()); break;
      case 2: sparse.indices = tensor(fields.bytes()); break;
      case 3: append_integers(fields, sparse.dims); break;
      default: fields.skip();
    }
  }
  return sparse;
}

ValueInfo value_info(std::string_view message) {
  ValueInfo info;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1: info.name = fields.bytes(); break;
      case 2: info.type = parse_type(fields.bytes()); break;
      default: fields.skip();
    }
  }
  require(!info.name.empty(), "an input or output has no name");
  return info;
}

// A writer may leave out a value that is zero or empty, but not a tensor or a graph.
void complete(Attribute& attribute) {
  using enum Attribute::Kind;
  const auto expect = [&](bool present) {
    require(present, "attribute \"", attribute.name, "\" has no value");
  };
  switch (attribute.kind) {
    case real: return attribute.reals.resize(1);
    case integer:
    case type: return attribute.integers.resize(1);
    case text: return attribute.texts.resize(1);
    case tensor: return expect(attribute.tensor != nullptr);
    case sparse_tensor: return expect(attribute.sparse_tensor != nullptr);
    case graph: return expect(attribute.graph != nullptr);
    default: return expect(attribute.kind != undefined);
  }
}

// For the messages that can hold nodes.
class Parser {
 public:
  Model model(std::string_view message) {
    Model model;
    bool has_graph = false;
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case 1: model.ir_version = fields.integer(); break;
        case 2: model.producer_name = fields.bytes(); break;
        case 4: model.domain = fields.bytes(); break;
        case 5: model.version = fields.integer(); break;
        case 6: model.description = fields.bytes(); break;
        case 7:
          model.graph = graph(fields.bytes());
          has_graph = true;
          break;
        case 8: add_opset(fields.bytes(), model.opsets); break;
        case 14: add_entry(fields.bytes(), model.metadata); break;
        case 25: model.functions.push_back(function(fields.bytes())); break;
        default: fields.skip();
      }
    }
    require(has_graph, "it has no graph");
    require(!model.opsets.empty(), "it names no opset");
    return model;
  }

 private:
  Graph graph(std::string_view message) {
    require(depth_++ <= max_depth, "its graphs nest more than ", max_depth, " deep");
    Graph graph{.message = message};
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case 1: graph.nodes.push_back(node(fields.bytes())); break;
        case 2: graph.name = fields.bytes(); break;
        case 5: graph.initializers.push_back(tensor(fields.bytes())); break;
        case 11: graph.inputs.push_back(value_info(fields.bytes())); break;
        case 12: graph.outputs.push_back(value_info(fields.bytes())); break;
        case 15: graph.sparse_initializers.push_back(sparse_tensor(fields.bytes())); break;
        default: fields.skip();
      }
    }
    --depth_;
    arrange(graph);
    return graph;
  }

  Function function(std::string_view message) {
    Function function;
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case 1: function.name = fields.bytes(); break;
        case 4: function.body.inputs.push_back({fields.bytes()}); break;
        case 5: function.body.outputs.push_back({fields.bytes()}); break;
        case 7: function.body.nodes.push_back(node(fields.bytes())); break;
        case 9: add_opset(fields.bytes(), function.opsets); break;
        case 10: function.domain = domain_of(fields.bytes()); break;
        case 11: function.defaults.push_back(attribute(fields.bytes())); break;
        case 13: function.overload = fields.bytes(); break;
        default: fields.skip();
      }
    }
    arrange(function.body);
    return function;
  }

  Node node(std::string_view message) {
    const size_t place = node_count_++;
    Node node;
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case 1: node.inputs.push_back(fields.bytes()); break;
        case 2: node.outputs.push_back(fields.bytes()); break;
        case 3: node.name = fields.bytes(); break;
        case 4: node.op = fields.bytes(); break;
        case 5: node.attributes.push_back(attribute(fields.bytes())); break;
        case 7: node.domain = domain_of(fields.bytes()); break;
        case 8: node.overload = fields.bytes(); break;
        default: fields.skip();
      }
    }
    require(!node.op.empty(), "node ", place, " has no op");
    if (node.name.empty()) node.name = cat(node.op, '_', place);
    return node;
  }

  Attribute attribute(std::string_view message) {
    Attribute attribute{.message = message};
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case 1: attribute.name = fields.bytes(); break;
        case 2:
        case 7: append_reals(fields, attribute.reals); break;
        case 3:
        case 8: append_integers(fields, attribute.integers); break;
        case 4:
        case 9: attribute.texts.emplace_back(fields.bytes()); break;
        case 5: attribute.tensor = std::make_shared<Tensor>(tensor(fields.bytes())); break;
        case 6: attribute.graph = std::make_shared<Graph>(graph(fields.bytes())); break;
        case 14:
          attribute.integers = {static_cast<int64_t>(parse_type(fields.bytes()).dtype())};
          break;
        case 20: attribute.kind = static_cast<Attribute::Kind>(fields.integer()); break;
        case 21: attribute.reference = fields.bytes(); break;
        case 22:
          attribute.sparse_tensor = std::make_shared<SparseTensor>(sparse_tensor(fields.bytes()));
          break;
        default: fields.skip();
      }
    }
    if (attribute.reference.empty()) complete(attribute);
    return attribute;
  }

  int depth_ = 0;
  size_t node_count_ = 0;
};

template <class Parse>
auto explained(std::string_view what, const Parse& parse) {
  try {
    return parse();
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the ONNX ", what, " is truncated or damaged: a field runs past the end");
  } catch (const protozero::exception&) {
    fail("the ONNX ", what, " is damaged: it is not valid protobuf");
  } catch (const Error& error) {
    fail("the ONNX ", what, " is damaged or unsupported: ", error.what());
  }
}

}  // namespace

Model parse_model(std::string_view bytes) {
  return explained("model", [&] { return Parser().model(bytes); });
}

Tensor parse_tensor(std::string_view bytes) {
  return explained("tensor", [&] { return tensor(bytes); });
}

}  // namespace graft::onnx::proto
