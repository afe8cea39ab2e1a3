#include "engine/packed_weights.h"

#include <set>

#include "base/environment.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/shared_file.h"
#include "cpu/executor.h"
#include "cpu/pack.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

// Changes whenever the packed bytes would. A packed sample of each type stands for the format itself, so no
// version number has to be kept in step with the kernels.
uint64_t content_stamp(const ModelFiles& files, const Plan& plan, const Budget& budget, ThreadPool& pool) {
  const size_t strip_rows = budget.settings.kernels->strip_rows;
  std::string facts;
  for (const MappedFile& file : files.mappings) facts += file.identity();
  std::set<TensorType> sampled;
  for (MatrixId id = 0; id < plan.matrices.size(); ++id) {
    const Matrix& matrix = plan.matrices[id];
    facts += fmt::format("{} {} {} {};", type_info(matrix.type).name, matrix.rows, matrix.columns,
                         budget.layout.matrices[id]);
    if (!sampled.insert(matrix.type).second) continue;
    const Matrix strip = select_rows(matrix, {0, std::min(strip_rows, matrix.rows)});
    std::string sample(cpu::packed_bytes(strip, strip_rows), '\0');
    cpu::pack(strip, strip_rows, pool, sample.data());
    facts += sample;
  }
  return hash_bytes(facts);
}

// One folder for each model, holding at most one packed file.
fs::path folder_for(const ModelFiles& files) {
  const std::string caches = user_folder("XDG_CACHE_HOME", ".cache");
  if (caches.empty())
    fail("the model does not fit in memory, and there is no cache folder; set XDG_CACHE_HOME");
  const fs::path model = fs::absolute(files.path).lexically_normal();
  return fs::path(caches) / "hearth/packed" /
         fmt::format("{:.80}-{:016x}", model.stem().string(), hash_bytes(model.string()));
}

}  // namespace

PackedWeights::PackedWeights(const ModelFiles& files, const Plan& plan, const Budget& budget,
                             ThreadPool& pool) {
  const size_t bytes = budget.layout.weight_bytes;
  const auto fill = [&](char* output) {
    cpu::pack_weights(plan, budget.layout, budget.settings, pool, output);
  };
  if (!budget.weights_mapped) {
    memory_.emplace(bytes).commit(bytes);
    fill(memory_->data());
    return;
  }

  const fs::path folder = folder_for(files);
  const fs::path path = folder / fmt::format("{:016x}.weights", content_stamp(files, plan, budget, pool));
  const FileLock lock(folder / "lock", [] { log_info("waiting for another process to pack this model"); });
  log_info(fmt::format("the weights ({}) do not fit in memory, so they run from {}", format_bytes(bytes),
                       path.string()));
  std::error_code missing;
  if (fs::file_size(path, missing) != bytes) {
    for (const fs::directory_entry& outdated : fs::directory_iterator(folder)) {
      if (outdated.path().filename() != "lock") fs::remove(outdated);
    }
    log_info("packing them into that file, which is done once");
    create_file_in_place(path, bytes, fill);
  }
  file_.emplace(path);
}

}  // namespace hearth
