// Decision trees as a file gives them, in the terms that both of ONNX's encodings share.
#pragma once

#include <graft/graph.h>

namespace graft::ml {

// These two have the numbers of TreeEnsemble.
enum class Aggregate : uint8_t { average, sum, min, max };
enum class Mode : uint8_t { leq, lt, gte, gt, eq, neq, member, leaf };

// Every index is in range, but the nodes may share children, or form a cycle.
struct Ensemble {
  struct Node {
    double threshold = 0;
    uint32_t feature = 0;
    uint32_t if_true = 0, if_false = 0;
    uint32_t first = 0, count = 0;  // Of a leaf's votes, or of a test's members.
    Mode mode = Mode::leaf;
    bool missing_is_true = false;
  };
  struct Vote {
    double weight;
    uint32_t target;
  };

  std::vector<Node> nodes;
  std::vector<uint32_t> roots;
  std::vector<Vote> votes;
  std::vector<double> members;
  size_t targets = 0;
  Aggregate aggregate = Aggregate::sum;
};

// From TreeEnsembleClassifier or TreeEnsembleRegressor, whose leaves' attributes begin with
// `prefix`: "class" or "target".
Ensemble read_by_ids(Node node, std::string_view prefix, size_t targets);
// From TreeEnsemble.
Ensemble read_by_places(Node node, size_t targets);

}  // namespace graft::ml
