/* The C boundary between the host and its plugins. C++ authors use the other headers instead.
 *
 * Everything here dates from ABI 1.0. A table starts with its size and only grows at the end.
 * Unless an entry says otherwise, a pointer is borrowed for the length of the call, and a string
 * is NUL-terminated UTF-8. Graph handles stay valid until the pass or the read returns; what they
 * point to stays valid until the next edit. */
#ifndef GRAFT_ABI_H
#define GRAFT_ABI_H
/* NOLINTBEGIN(modernize-*, performance-enum-size): this header is C. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GRAFT_ABI_MAJOR 1
#define GRAFT_ABI_MINOR 0

/* Whoever returns GRAFT_FAILED has first given the reason to GraftHost.set_error. */
typedef enum GraftStatus { GRAFT_OK, GRAFT_FAILED } GraftStatus;

typedef struct GraftGraph GraftGraph;
typedef struct GraftNode GraftNode;
typedef struct GraftValue GraftValue;
typedef struct GraftPassRun GraftPassRun;
typedef struct GraftRegistry GraftRegistry;

/* ---- Data ---------------------------------------------------------------------------------- */

#define GRAFT_MAX_RANK 12
#define GRAFT_RANK_UNKNOWN (-1)
#define GRAFT_RANK_DEAD (-2) /* The value lies on a branch that this run does not take. */

/* A number or, when its upper half is GRAFT_DIM_TAG, a handle to an expression. Equal handles are
 * equal dimensions, except GRAFT_DIM_UNKNOWN. Handles live as long as the process. */
typedef int64_t GraftDim;
#define GRAFT_DIM_TAG 0x5D1A5D1A
#define GRAFT_DIM_UNKNOWN ((GraftDim)GRAFT_DIM_TAG << 32)

typedef enum GraftDimOp {
  GRAFT_DIM_ADD,
  GRAFT_DIM_MULTIPLY,
  GRAFT_DIM_FLOOR_DIVIDE,
  GRAFT_DIM_MIN,
  GRAFT_DIM_MAX,
  GRAFT_DIM_BROADCAST
} GraftDimOp;

typedef struct GraftShape {
  int32_t rank;
  GraftDim dims[GRAFT_MAX_RANK];
} GraftShape;

/* An element of a string tensor. The bytes belong to the tensor's owner. */
typedef struct GraftString {
  const char* data;
  size_t size;
} GraftString;

typedef struct GraftTensor {
  void* data;    /* While a model loads, a large constant lies in its file: see `aligned_data`. */
  int32_t dtype; /* See graft/dtype.h. */
  int64_t count; /* Stored elements: the product of the shape, unless the layout pads. */
  GraftShape shape;
} GraftTensor;

/* What is known of a value. */
typedef struct GraftType {
  int32_t dtype;
  GraftShape shape;
  GraftShape elements;         /* The contents of a small integer tensor, if `rank` counts them. */
  const GraftTensor* constant; /* The contents, when wholly known. */
} GraftType;

/* What a value's axes mean ("NCHW") and how its bytes lie. Empty strings mean none and plain. */
typedef struct GraftPlacement {
  const char* format;
  const char* layout;
} GraftPlacement;

typedef enum GraftAttributeKind {
  GRAFT_ATTRIBUTE_NONE,   /* In a declaration: there is no default. */
  GRAFT_ATTRIBUTE_INT,    /* int64_t */
  GRAFT_ATTRIBUTE_FLOAT,  /* float */
  GRAFT_ATTRIBUTE_STRING, /* GraftString */
  GRAFT_ATTRIBUTE_INTS,
  GRAFT_ATTRIBUTE_FLOATS,
  GRAFT_ATTRIBUTE_STRINGS
} GraftAttributeKind;

typedef struct GraftAttribute {
  const char* name;
  GraftAttributeKind kind;
  const void* items;
  size_t count;
} GraftAttribute;

typedef struct GraftAttributes {
  const GraftAttribute* items;
  size_t count;
} GraftAttributes;

typedef struct GraftNames {
  const char* const* items;
  size_t count;
} GraftNames;

/* ---- The graph ----------------------------------------------------------------------------- */

/* Input `index` of `node` or, when `node` is null, result `index` of the value's graph. */
typedef struct GraftUse {
  GraftNode* node;
  size_t index;
} GraftUse;

typedef struct GraftValueInfo {
  size_t size;
  const char* name;
  GraftGraph* graph;
  GraftNode* producer; /* Null for an argument or a constant. */
  size_t index;        /* Among the producer's outputs or the graph's arguments. */
  bool is_argument;
  const GraftType* type;
  GraftPlacement placement;
  const char* device; /* The executor whose memory holds it; empty for the host's. */
  const GraftUse* uses;
  size_t use_count;
  GraftValue* fallback; /* The constant that an input of the model takes when not fed, or null. */
} GraftValueInfo;

/* Describes a node, both to read one and to add one. */
typedef struct GraftNodeInfo {
  size_t size;
  const char* op;
  const char* name;
  GraftValue* const* inputs; /* An omitted optional input is null. */
  size_t input_count;
  size_t output_count;
  GraftAttributes attributes; /* Only those that are written out. */
  GraftGraph* const* subgraphs;
  size_t subgraph_count;
  GraftNode* const* control_inputs;
  size_t control_input_count;
  const char* executor; /* Empty unless a pass has pinned the node to one. */
  /* Ignored by add_node: */
  GraftGraph* graph;
  GraftValue* const* outputs;
  uint32_t traits;
  const char* fault; /* Why the node cannot run; empty if it can. */
  bool is_erased;
  uint64_t value_inputs; /* Its op's. */
} GraftNodeInfo;

typedef struct GraftGraphInfo {
  size_t size;
  GraftNode* parent; /* Null for the model's own graph. */
  GraftValue* const* arguments;
  size_t argument_count;
  GraftValue* const* results;
  size_t result_count;
} GraftGraphInfo;

/* What a model's file says of one of its outputs. */
typedef struct GraftOutputInfo {
  size_t size;
  const char* name;
  const GraftType* declared;
} GraftOutputInfo;

/* ---- Ops ----------------------------------------------------------------------------------- */

enum {
  GRAFT_TRAIT_PURE = 1,          /* Equal inputs give equal outputs. */
  GRAFT_TRAIT_ELEMENTWISE = 2,   /* With NumPy's broadcasting. */
  GRAFT_TRAIT_COMMUTATIVE = 4,   /* The order of the inputs does not matter. */
  GRAFT_TRAIT_GROWS = 8,         /* Small inputs can give a huge output. */
  GRAFT_TRAIT_READS_SHAPES = 16, /* It never reads its inputs' contents. */
  GRAFT_TRAIT_ACCEPTS_DEAD = 32, /* It runs although some inputs are dead. */
  GRAFT_TRAIT_MAKES_DEAD = 64,   /* Its shape rule may declare an output dead. */
  GRAFT_TRAIT_BOUNDED = 128,     /* The kernel finds the output shapes, within a bound. */
  GRAFT_TRAIT_COMPUTED = 256,    /* The kernel finds the output shapes, with no bound. */
  GRAFT_TRAIT_BACK_EDGE = 512,   /* Its edges close a loop: sorting and shape rules omit them. */
  GRAFT_TRAIT_MOVES = 1024       /* It gives its input in another layout, or in other memory. */
};

/* One application of a shape rule, at compile time or at run time. */
typedef struct GraftInference {
  size_t size;
  GraftNode* node;                /* For attributes and subgraphs only: its types may be vaguer. */
  const GraftType* const* inputs; /* An omitted optional input is null. */
  size_t input_count;
  GraftType* outputs;
  size_t output_count;
  bool at_run_time;
} GraftInference;

/* An input or output of a node or, when `subgraph` is not -1, an argument or result of that one. */
typedef struct GraftPort {
  int32_t subgraph;
  bool is_output;
  size_t index;
} GraftPort;

/* Receives what a format rule says. */
typedef struct GraftFormatSink {
  size_t size;
  void* self;
  void (*anchor)(void* self, GraftPort port, const char* format);
  /* Axis i of `to` means what axis axes[i] of `from` does. With no axes, they share a format. */
  void (*link)(void* self, GraftPort from, GraftPort to, const int64_t* axes, size_t axis_count);
} GraftFormatSink;

typedef struct GraftOp {
  size_t size;
  const char* name;
  void* self;
  GraftAttributes attributes; /* All that it accepts, with their defaults. */
  size_t min_inputs, max_inputs;
  size_t min_outputs, max_outputs;
  size_t subgraph_count; /* SIZE_MAX for one or more. */
  uint32_t traits;
  uint64_t value_inputs; /* Bit i: the shape rule reads the contents of input i. */
  GraftStatus (*infer)(void* self, const GraftInference* inference);
  GraftStatus (*formats)(void* self, GraftNode* node, const GraftFormatSink* sink); /* Or null. */
} GraftOp;

/* ---- Kernels ------------------------------------------------------------------------------- */

/* A node's operands during a run. Outputs are allocated, unless the op is bounded or computed. */
typedef struct GraftCall {
  size_t size;
  const GraftTensor* const* inputs; /* An omitted optional input is null. */
  size_t input_count;
  const GraftTensor* const* outputs;
  size_t output_count;
  void* scratch; /* Aligned to 64 bytes. */
  size_t threads;
} GraftCall;

typedef enum GraftAliasKind {
  GRAFT_ALIAS_NONE,
  GRAFT_ALIAS_VIEW,      /* The output is the input's memory, from `offset` bytes on. */
  GRAFT_ALIAS_OVERWRITE, /* The output may take the input's memory. */
  GRAFT_ALIAS_EXTEND     /* The output starts with the input's bytes, and may lie where they do. */
} GraftAliasKind;

typedef struct GraftAlias {
  GraftAliasKind kind;
  size_t input;
  size_t offset;
} GraftAlias;

/* A kernel made ready for one set of shapes. One run uses it at a time. */
typedef struct GraftPrepared {
  size_t size;
  void* self;
  GraftStatus (*run)(void* self, const GraftCall* call); /* Null when views do all the work. */
  void (*destroy)(void* self);                           /* Or null. */
  size_t scratch_bytes;
  GraftAlias* aliases; /* The host's array, one for each output. */
} GraftPrepared;

/* A node, compiled. Concurrent runs share it. */
typedef struct GraftKernel {
  size_t size;
  void* self;
  /* `call` has shapes, and the contents of the value inputs of the op and of the kernel. */
  GraftStatus (*prepare)(void* self, const GraftCall* call, GraftPrepared* prepared);
  void (*destroy)(void* self);
  uint64_t value_inputs;  /* Bit i: `prepare` reads the contents of input i. */
  uint64_t packed_inputs; /* Bit i: the kernel has its own copy of constant input i. */
  bool runs_subgraphs;    /* The host compiles the node's subgraphs for run_subgraph. */
} GraftKernel;

typedef void (*GraftTask)(void* self, int64_t begin, int64_t end, size_t worker);

/* ---- Parts --------------------------------------------------------------------------------- */

typedef enum GraftPartKind {
  GRAFT_PART_FRONTEND,
  GRAFT_PART_OPS,
  GRAFT_PART_PASS,
  GRAFT_PART_LAYOUT,
  GRAFT_PART_EXECUTOR
} GraftPartKind;

/* The head of each part's table. The table and all it points to live until `destroy`. */
typedef struct GraftPart {
  size_t size; /* Of the whole table. */
  GraftPartKind kind;
  const char* name;
  const char* summary;
  GraftAttributes options; /* With their defaults. */
  void* self;
  void (*destroy)(void* self); /* Or null. */
} GraftPart;

typedef struct GraftSource {
  size_t size;
  GraftString bytes;
  const char* path;   /* Empty for a model given as bytes. */
  GraftNames outputs; /* The outputs that the user wants; empty for the model's own. */
} GraftSource;

typedef struct GraftFrontend {
  GraftPart part;
  GraftStatus (*recognizes)(void* self, const GraftSource* source, bool* answer);
  GraftStatus (*read)(void* self, const GraftSource* source, GraftGraph* graph);
  /* Or null. Reads a file that holds one tensor, as a named constant. */
  GraftStatus (*read_tensor)(void* self, const GraftSource* source, GraftGraph* graph,
                             GraftValue** constant);
  /* Or null. Writes the model to `path`, and any further files beside it. */
  GraftStatus (*write)(void* self, GraftGraph* graph, const char* path);
} GraftFrontend;

typedef struct GraftOps {
  GraftPart part;
  const GraftOp* const* ops;
  size_t op_count;
} GraftOps;

typedef struct GraftPass {
  GraftPart part;
  GraftNames needs, establishes, destroys; /* Properties of the graph. */
  GraftStatus (*run)(void* self, GraftPassRun* run, GraftGraph* graph, GraftAttributes options);
} GraftPass;

typedef struct GraftLayout {
  GraftPart part;
  GraftStatus (*stored_count)(void* self, const char* format, const GraftShape* shape,
                              int64_t* count);
  GraftStatus (*convert)(void* self, const char* format, const GraftTensor* from,
                         const GraftTensor* to, bool to_plain);
} GraftLayout;

typedef enum GraftCopyKind {
  GRAFT_COPY_TO_DEVICE,
  GRAFT_COPY_TO_HOST,
  GRAFT_COPY_ON_DEVICE
} GraftCopyKind;

typedef struct GraftExecutor {
  GraftPart part;
  GraftNames needs;   /* Properties of the graph. */
  GraftNames layouts; /* Layout parts, which the host loads with the executor. */
  GraftStatus (*open)(void* self, GraftAttributes options, size_t threads, void** instance);
  void (*close)(void* instance);
  GraftStatus (*claims)(void* instance, GraftNode* node, bool* answer);
  /* Whether it would run `group`, which starts with a node that it claims, and `next` as one. */
  GraftStatus (*extends)(void* instance, GraftNode* const* group, size_t group_size,
                         GraftNode* next, bool* answer);
  /* Both arrays start plain. The strings written to them last until the next call. */
  GraftStatus (*choose_layouts)(void* instance, GraftNode* node, GraftPlacement* inputs,
                                GraftPlacement* outputs);
  GraftStatus (*compile)(void* instance, GraftNode* node, GraftKernel* kernel);
  /* Or null. Where it is set, kernels only enqueue their work, and this drains the queue. */
  GraftStatus (*wait)(void* instance);
  bool compiles_concurrently; /* Several threads may call `compile` at once, on different nodes. */

  /* All three or none, for a device with its own memory. Its kernels get their scratch and their
   * operands there, apart from constants and the op's value inputs. The host only adds offsets to
   * such an address. A block may be released while enqueued work still uses it. */
  GraftStatus (*allocate)(void* instance, size_t bytes, void** address);
  void (*release)(void* instance, void* address);
  /* In the queue's order. A source in the host's memory has been read when this returns. */
  GraftStatus (*copy)(void* instance, void* to, const void* from, size_t bytes, GraftCopyKind kind);
  /* Or null. By the time this thread's next `wait` returns, `nanoseconds` says when the queue got
   * here, on CLOCK_MONOTONIC. */
  GraftStatus (*record_time)(void* instance, int64_t* nanoseconds);
} GraftExecutor;

/* ---- The host ------------------------------------------------------------------------------ */

typedef enum GraftLogLevel { GRAFT_LOG_DEBUG, GRAFT_LOG_INFO, GRAFT_LOG_WARNING } GraftLogLevel;

typedef enum GraftLabel {
  GRAFT_LABEL_NAME,
  GRAFT_LABEL_FORMAT,
  GRAFT_LABEL_LAYOUT,
  GRAFT_LABEL_DEVICE
} GraftLabel;

/* Makes one rewrite's edits. Unless it sets `fired`, they are discarded. */
typedef struct GraftRule {
  const char* name;
  const char* op; /* Empty for every op. */
  void* self;
  GraftStatus (*apply)(void* self, GraftNode* node, bool* fired);
} GraftRule;

typedef struct GraftHost {
  size_t size;

  void (*set_error)(const char* message);
  const char* (*last_error)(void); /* Of this thread; valid until its next set_error. */
  void (*log)(GraftLogLevel level, const char* message);
  GraftStatus (*add_part)(GraftRegistry* registry, const GraftPart* part);

  GraftDim (*dim_symbol)(const char* name);
  GraftDim (*dim_apply)(GraftDimOp op, GraftDim a, GraftDim b);
  void (*dim_range)(GraftDim dim, int64_t* min, int64_t* max);
  const char* (*dim_text)(GraftDim dim); /* Lives as long as the process. */

  /* Reading a graph. The caller sets `info->size`. */
  void (*graph_info)(GraftGraph* graph, GraftGraphInfo* info);
  void (*node_info)(GraftNode* node, GraftNodeInfo* info);
  void (*value_info)(GraftValue* value, GraftValueInfo* info);
  GraftStatus (*sorted_nodes)(GraftGraph* graph, GraftNode* const** nodes, size_t* count);
  const GraftAttribute* (*find_attribute)(GraftNode* node, const char* name); /* Or its default. */
  const GraftShape* (*expected_shape)(GraftNode* node, size_t input);         /* Or null. */
  GraftStatus (*format_rule)(GraftNode* node, const GraftFormatSink* sink);
  void (*output_info)(GraftGraph* graph, size_t result, GraftOutputInfo* info);
  /* Entry `index` of the model's metadata; false past the last. */
  bool (*metadata)(GraftGraph* graph, size_t index, const char** key, GraftString* value);
  /* The data of a tensor at an address that suits its type, copied out of the file if need be. */
  void* (*aligned_data)(const GraftTensor* tensor);

  /* Editing a graph. In a pass, only within a rewrite. */
  GraftStatus (*add_graph)(GraftGraph* any, GraftGraph** subgraph); /* add_node adopts it. */
  GraftStatus (*add_argument)(GraftGraph* graph, const GraftType* type, GraftValue** value);
  GraftStatus (*set_fallback)(GraftValue* input, GraftValue* constant);
  /* Maps a further file of the model, such as its weights, for as long as the model loads. */
  GraftStatus (*map_file)(GraftGraph* graph, const char* path, GraftString* bytes);
  /* Copies `tensor`, unless it is large and lies in a mapped file. If it has no data, the caller
   * fills the constant before using it. */
  GraftStatus (*add_constant)(GraftGraph* graph, const GraftTensor* tensor, GraftValue** value);
  /* Infers the outputs' types. Constants may come from any graph; other inputs only from this.
   * The node stands for the same user's nodes as `origin` or, when that is null, as the nodes that
   * its rewrite erases. */
  GraftStatus (*add_node)(GraftGraph* graph, const GraftNodeInfo* info, GraftNode* origin,
                          GraftNode** node);
  GraftStatus (*add_result)(GraftGraph* graph, GraftValue* value, const char* name,
                            const GraftType* declared); /* Both may be null. */
  GraftStatus (*set_use)(GraftGraph* graph, GraftUse use, GraftValue* value);
  /* Leaves alone the uses by nodes that the same rewrite added. */
  GraftStatus (*replace_uses)(GraftValue* value, GraftValue* replacement);
  GraftStatus (*set_label)(GraftValue* value, GraftLabel label, const char* text);
  GraftStatus (*set_control_inputs)(GraftNode* node, GraftNode* const* nodes, size_t count);
  GraftStatus (*set_expected_shape)(GraftNode* node, size_t input, const GraftShape* shape);
  GraftStatus (*erase_node)(GraftNode* node); /* It must be unused. */
  GraftStatus (*set_metadata)(GraftGraph* graph, const char* key, GraftString value);
  GraftStatus (*parse_text)(GraftGraph* graph, GraftString text);

  /* For shape rules: applies the rules of a subgraph's nodes. */
  GraftStatus (*infer_subgraph)(const GraftInference* inference, size_t subgraph,
                                const GraftType* arguments, size_t argument_count,
                                GraftType* results);

  /* For passes. */
  GraftStatus (*rewrite)(GraftPassRun* run, const GraftRule* rule, GraftNode* node,
                         bool* committed);
  /* Offers the rules each node, in subgraphs too, and again after each rewrite near it. */
  GraftStatus (*apply_rules)(GraftPassRun* run, const GraftRule* rules, size_t count);
  GraftStatus (*infer_types)(GraftPassRun* run);
  void (*report)(GraftPassRun* run, const char* note); /* Shown by `graft inspect`. */
  /* Runs a node on its constant inputs with the named executor; adds one constant an output. */
  GraftStatus (*evaluate)(GraftPassRun* run, GraftNode* node, const char* executor,
                          GraftValue** outputs);
  /* These three ask the first executor that claims the node, or the group's first node. */
  GraftStatus (*executor_of)(GraftPassRun* run, GraftNode* node, const char** name); /* Or "". */
  GraftStatus (*executor_extends)(GraftPassRun* run, GraftNode* const* group, size_t group_size,
                                  GraftNode* next, bool* answer);
  GraftStatus (*executor_layouts)(GraftPassRun* run, GraftNode* node, GraftPlacement* inputs,
                                  GraftPlacement* outputs);
  /* The executor that would run the node if its outputs were put on that device; "" if the first
   * that claims it works in the host's memory. */
  GraftStatus (*device_for)(GraftPassRun* run, GraftNode* node, const char** name);

  /* For kernels. */
  void (*parallel_for)(const GraftCall* call, int64_t count, GraftTask task, void* self);
  /* Sizes an output of a bounded or computed op. With `keep`, its first bytes stay. */
  GraftStatus (*allocate_output)(const GraftCall* call, size_t output, const GraftShape* shape,
                                 bool keep);
  /* Fills an output from a tensor of its size that lies in the same memory, a device's too. */
  GraftStatus (*copy_to_output)(const GraftCall* call, size_t output, const GraftTensor* from);
  /* Memory that lasts until the model's run ends, for the contents of strings and sequences. */
  GraftStatus (*allocate_for_run)(const GraftCall* call, size_t bytes, void** memory);
  /* Result i lands in output into[i] of the calling node, which may also be an argument. Where that
   * is -1, the result is valid until the next call. Either way, results[i] points to it. */
  GraftStatus (*run_subgraph)(const GraftCall* call, size_t subgraph,
                              const GraftTensor* const* arguments, const int32_t* into,
                              const GraftTensor** results);
  const GraftLayout* (*find_layout)(GraftNode* node, const char* name); /* Or null. */
} GraftHost;

/* What a plugin's one exported function, `const GraftPlugin* graft_plugin(void)`, returns. */
typedef struct GraftPlugin {
  uint32_t abi_major, abi_minor;
  GraftStatus (*load)(const GraftHost* host, GraftRegistry* registry);
} GraftPlugin;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */
#endif
