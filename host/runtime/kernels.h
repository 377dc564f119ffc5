// Compiling a program's kernels, which is where a model's weights leave its files.
#pragma once

#include "runtime/program.h"
#include "runtime/threads.h"

namespace graft {

// Gives a kernel to each step that has an executor. Of a constant that all its users have packed,
// no copy stays; any other is the program's own afterwards.
void compile_kernels(Program& program, const Threads& threads);

// Drops the graph's hold on a constant, unless a shape rule reads it.
void release_contents(ir::Value& value);

}  // namespace graft
