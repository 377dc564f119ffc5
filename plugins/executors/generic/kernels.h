#pragma once

#include <graft/executor.h>

#include <unordered_map>

namespace graft::generic {

struct KernelEntry {
  std::function<Kernel(Node)> compile;
  std::function<bool(Node)> supports;  // With none, it supports every node of its op.
};

using KernelTable = std::unordered_map<std::string_view, KernelEntry>;  // By op.

void add_basic_kernels(KernelTable& table);
void add_network_kernels(KernelTable& table);

}  // namespace graft::generic
