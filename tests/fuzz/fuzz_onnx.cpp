// Reads an ONNX model, or a tensor, a sequence or an optional as ONNX's test data has them.
#include "harness.h"
#include "ir/edit.h"
#include "reading.h"

namespace graft::fuzz {

void fuzz(std::string_view input) {
  Compiler compiler(pipeline_of("onnx"), on_one_thread);
  const GraftFrontend& frontend = *compiler.pipeline().frontends.front();
  const GraftString bytes{input.data(), input.size()};
  const GraftSource source{sizeof(GraftSource), bytes, "", {}};
  for (const DType container : {DType::undefined, DType::sequence, DType::optional}) {
    ir::Graph* graph = ir::add_graph(compiler.model());
    ir::add_argument(*graph,
                     Type(is_container(container) ? nest(container, DType::f32) : container));
    ir::Value* constant = nullptr;
    frontend.read_tensor(frontend.part.self, &source, graph, &constant);
  }
  Compiler(compiler.pipeline(), on_one_thread).read(input);
}

std::string mutate(std::string_view input, std::string_view donor, Random& random) {
  return mutate_message(input, donor, random);
}

}  // namespace graft::fuzz
