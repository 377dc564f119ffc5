#include "network/network.h"

namespace graft::generic {
namespace network {

bool takes_floats(Node node) { return is_float(node.input(0).dtype()); }
bool takes_reals(Node node) { return takes_floats(node) || is_integer(node.input(0).dtype()); }

namespace {

Kernel compile_convert_layout(Node node) {
  const bool to_plain = node.text("to").empty();
  const LayoutConverter converter(node, std::string(node.text(to_plain ? "from" : "to")));
  return Kernel::of([=, format = std::string(node.text("format"))](const Call& call) {
    converter.convert(format, call.input(0), call.output(), to_plain);
  });
}

}  // namespace
}  // namespace network

void add_network_kernels(KernelTable& table) {
  using namespace network;
  add_convolutions(table);
  add_pools(table);
  add_products(table);
  add_einsum(table);
  add_normalizations(table);
  add_softmaxes(table);
  add_resize(table);
  add_recurrent(table);
  add_selections(table);
  add_quantization(table);
  add_non_max_suppression(table);
  table["ConvertLayout"] = {compile_convert_layout};
}

}  // namespace graft::generic
