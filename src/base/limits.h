#pragma once

#include <cstddef>

// Limits on outside input, set well above real use. docs/limits.md lists the same values.
namespace hearth::limits {

constexpr size_t kMiB = size_t{1} << 20;

constexpr size_t kJsonDepth = 256;
constexpr size_t kJsonValues = 8'000'000;

constexpr size_t kGgufKeys = 65'536;
constexpr size_t kGgufString = 256 * kMiB;
constexpr size_t kGgufArray = 16'000'000;
constexpr size_t kGgufMetadata = 1024 * kMiB;
constexpr size_t kTensors = 1'000'000;
constexpr size_t kTensorDimensions = 4;
constexpr size_t kShards = 4096;

constexpr size_t kLayers = 4096;
constexpr size_t kVocabulary = 4'000'000;
constexpr size_t kTokenBytes = 1024;
constexpr size_t kWordBytes = 64 * kMiB;  // text that a tokenizer cannot split
constexpr size_t kExperts = 65'536;
constexpr size_t kHeadSize = 512;
constexpr size_t kConvolutionTaps = 8;
constexpr size_t kWidth = 1 << 20;
constexpr size_t kThreads = 1024;
constexpr size_t kContext = 1 << 30;

constexpr size_t kTemplateBytes = 1 * kMiB;
constexpr size_t kTemplateDepth = 256;
constexpr size_t kTemplateSteps = 100'000'000;
constexpr size_t kTemplateOutput = 128 * kMiB;
constexpr size_t kTemplateMemory = 2048 * kMiB;
constexpr size_t kMessages = 100'000;
constexpr size_t kTools = 4096;

constexpr size_t kSchemaDepth = 100;
constexpr size_t kSchemaProperties = 100'000;
constexpr size_t kEnumValues = 100'000;
constexpr size_t kRepeats = 2'147'483'647;
constexpr size_t kGrammarBytes = 16 * kMiB;
constexpr size_t kGrammarDepth = 256;
constexpr size_t kGrammarSteps = 16'000'000;
constexpr size_t kGrammarBranches = 4'000'000;  // steps for one token's mask

constexpr size_t kHubListingBytes = 64 * kMiB;
constexpr size_t kHubListingPages = 1000;

constexpr size_t kPromptBytes = 64 * kMiB;
constexpr size_t kStopStrings = 256;
constexpr size_t kStopStringBytes = 4096;
constexpr size_t kChoices = 128;
constexpr size_t kTopLogprobs = 1024;
constexpr size_t kQueuedRequests = 1024;

constexpr size_t kHeaderBytes = 65'536;
constexpr size_t kHeaderSeconds = 30;
constexpr size_t kBodyBytes = 64 * kMiB;
constexpr size_t kAllBodyBytes = 1024 * kMiB;
constexpr size_t kConnections = 4096;
constexpr size_t kIdleSeconds = 120;
constexpr size_t kUnsentBytes = 16 * kMiB;
constexpr size_t kReplyScores = 1'000'000;
constexpr size_t kEmbeddingInputs = 16'384;

}  // namespace hearth::limits
