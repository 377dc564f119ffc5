// What the page of `graft view` shows. controls.js reads it as JSON.
#pragma once

#include <graft/session.h>

namespace graft::cli {

struct Picture {
  struct Source {
    std::string id;
    bool is_control = false;
    bool closes_loop = false;
    bool operator==(const Source&) const = default;
  };

  // A node or, as a port, an argument or a result of a graph.
  struct Node {
    std::string id, scope;
    bool is_port = false;
    std::string op, name, executor, text, fault;
    std::vector<std::string> from;
    std::vector<std::string> members;  // The ops of a group.
    std::vector<std::string> outputs;  // Their types.
    std::vector<Source> sources;
    size_t subgraphs = 0;
    double seconds = 0;
    bool operator==(const Node&) const = default;
  };

  struct Stage {
    std::string name;
    std::map<std::string, size_t> rewrites;
    std::vector<size_t> nodes;  // Places in Picture::nodes; stages share those that stay alike.
  };

  std::string model, pipeline, why_not_timed;
  std::vector<std::string> executors;
  std::vector<Node> nodes;
  std::vector<Stage> stages;
};

std::string picture_json(const Picture& picture);

}  // namespace graft::cli
