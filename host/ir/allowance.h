// How much a model's files may unfold to. Functions, sparse tensors and constant expressions let a
// few bytes describe any amount of memory and work.
#pragma once

#include <graft/abi.h>

#include <map>
#include <string>

namespace graft::ir {

// Of subgraphs within subgraphs. Whatever walks a graph recurses into them.
inline constexpr size_t deepest_nesting = 64;

// Each limit is a fixed amount plus a multiple of the files' size. Passing one is an error.
class Allowance {
 public:
  void add_file(size_t bytes) { file_bytes_ += bytes; }
  // For the same files, with nothing spent.
  Allowance renewed() const;

  // While a frontend reads.
  void spend_on(const GraftNodeInfo& node);
  void spend_on(const GraftTensor& constant);

  // For the nodes that a pass computes at compile time.
  void require_folding_left(const std::string& pass);
  void spend_on_folding(const std::string& pass, double seconds);
  void spend_on_folding(const std::string& pass, const GraftTensor& result);

 private:
  struct Folding {
    size_t bytes = 0;
    double seconds = 0;
  };

  size_t file_bytes_ = 0;
  size_t node_bytes_ = 0;
  size_t constant_bytes_ = 0;
  std::map<std::string, Folding> folding_;  // By pass.
};

}  // namespace graft::ir
