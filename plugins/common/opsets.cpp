#include "common/opsets.h"

#include <graft/frontend.h>

#include <ranges>

namespace graft {
namespace {

constexpr std::pair<int64_t, std::string_view> new_ops[] = {
    {7,
     "Abs Acos Add And ArgMax ArgMin Asin Atan AveragePool BatchNormalization Cast Ceil Clip "
     "Concat Constant Conv ConvTranspose Cos DepthToSpace Div Dropout Elu Equal Exp Flatten Floor "
     "GRU Gather Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater HardSigmoid Hardmax "
     "Identity If InstanceNormalization LRN LSTM LeakyRelu Less Log LogSoftmax Loop "
     "LpNormalization LpPool MatMul Max MaxPool MaxRoiPool Mean Min Mul Multinomial Neg Not Or "
     "PRelu Pad Pow RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Reciprocal "
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum ReduceSumSquare Relu Reshape Selu Shape Sigmoid Sin Size Slice Softmax Softplus "
     "Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh Tile TopK Transpose Unsqueeze "
     "Upsample Xor"},
    {8, "Expand Scan"},
    {9,
     "Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN MaxUnpool "
     "MeanVarianceNormalization NonZero OneHot Scatter Shrink Sign Sinh TfIdfVectorizer Where"},
    {10,
     "ConvInteger DequantizeLinear IsInf MatMulInteger Mod NonMaxSuppression QLinearConv "
     "QLinearMatMul QuantizeLinear Resize ReverseSequence RoiAlign StringNormalizer "
     "ThresholdedRelu"},
    {11,
     "BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear GatherElements GatherND Range "
     "Round ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase "
     "SequenceInsert SequenceLength SplitToSequence Unique"},
    {12,
     "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    {14, "HardSwish Trilu"},
    {15, "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement"},
    {16, "GridSample"},
    {17,
     "BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT "
     "SequenceMap"},
    {18, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im GroupNormalization Mish"},
    {19, "DeformConv"},
    {20, "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit"},
    {23, "Attention RMSNormalization RotaryEmbedding"},
    {24, "Swish TensorScatter"},
    {26, "BitCast CumProd"},
    {27, "CausalConvWithState LinearAttention"},
    {28, "SwiGLU"},
    {29, "DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack Unpack"},
};

}  // namespace

int64_t first_opset_of(std::string_view op) {
  static const auto opsets = [] {
    std::unordered_map<std::string_view, int64_t> by_op;
    for (const auto& [opset, names] : new_ops)
      for (const auto name : std::views::split(names, ' ')) by_op[std::string_view(name)] = opset;
    return by_op;
  }();
  const auto found = opsets.find(op);
  return found == opsets.end() ? no_opset : found->second;
}

bool can_write(Graph any, std::string_view op) {
  const auto metadata = metadata_of(any);
  const auto target = metadata.find(target_opset_key);
  if (target == metadata.end()) return true;
  // ONNX Runtime loads opset 24, but has no kernel for its Swish.
  return op != "Swish" && std::stoll(target->second) >= first_opset_of(op);
}

}  // namespace graft
