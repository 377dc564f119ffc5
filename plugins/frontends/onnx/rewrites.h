// The differences between versions that take more than a row in the table of versions.cpp.
#pragma once

#include "draft.h"

namespace graft::onnx {

void align_second_operand(Draft& binary);
void align_slope(Draft& prelu);
void count_equal_parts(Draft& split);
void flatten_from_axis(Draft& softmax);
void ignore_negative_indices(Draft& one_hot);
void normalize_each_activation(Draft& batch_norm);
void omit_empty_inputs(Draft& resize);
void resize_asymmetrically(Draft& resize);
void spell_out_unless_matrices(Draft& gemm);
void spread_over_channels(Draft& group_norm);
void train_if_statistics_are_wanted(Draft& batch_norm);

// These undo some of them.
void fill_omitted_inputs(Draft& resize);
void leave_parts_to_outputs(Draft& split);
void leave_training_to_outputs(Draft& batch_norm);
void require_last_axis(Draft& softmax);

}  // namespace graft::onnx
